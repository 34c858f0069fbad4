//! The clocks built on `std::time`.

#[cfg(feature = "smol")]
mod smol;
mod thread;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod yielding;

#[cfg(feature = "smol")]
pub use self::smol::{SmolClock, SmolDelay};
pub use self::thread::StdClock;
#[cfg(feature = "tokio")]
pub use self::tokio::{TokioClock, TokioDelay};
