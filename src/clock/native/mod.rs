//! The clocks built on `std::time`.

mod from_sleep;
#[cfg(feature = "smol")]
mod smol;
mod thread;
#[cfg(feature = "tokio")]
mod tokio;
mod yielding;

pub(super) use self::from_sleep::FromSleep;
#[cfg(feature = "smol")]
pub use self::smol::{SmolClock, SmolDelay};
pub use self::thread::StdClock;
#[cfg(feature = "tokio")]
pub use self::tokio::{TokioClock, TokioDelay};
