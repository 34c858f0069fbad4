//! Retries with backoff, evenly spread jitter and budgets, on a clock you can fake.
//!
//! With the `tokio` feature:
//!
//! ```
//! # #[cfg(feature = "tokio")] {
//! use holdoff::{Policy, Retry, TokioClock};
//! use std::io::{self, ErrorKind};
//! use tokio::net::TcpStream;
//!
//! static RETRY: Retry<TokioClock> = Retry::new(Policy::DEFAULT, TokioClock);
//!
//! async fn connect(address: &str) -> io::Result<TcpStream> {
//!     RETRY
//!         .run(|| TcpStream::connect(address))
//!         .when(|error| error.kind() == ErrorKind::ConnectionRefused)
//!         .plain()
//!         .await
//! }
//! # }
//! ```
//!
//! [`Policy::DEFAULT`] makes 4 attempts, with jittered delays that double from 100 ms. [`Retry`]
//! lists the other forms: blocking, your own loop, and hedged. In a test, a `ManualClock` records
//! the waits and does not sleep.
//!
//! # Layers
//!
//! Each knows only those above it.
//!
//! | layer | job |
//! |---|---|
//! | [`Backoff`], [`Jitter`] | attempt number to delay, as pure functions |
//! | [`Policy`] | those delays, and the limits on a run |
//! | [`Clock`], [`BlockingClock`] | the time, the timers and the random seed for jitter |
//! | [`RetryController`] | every decision: wait this long, or stop for this reason |
//! | [`Retry`] | drives the controller as a future, a blocking call, your own loop or a stream |
//! | `http`, `tower`, `reqwest` | drive it for a client, and know what its responses mean |
//!
//! # Features
//!
//! Features only add. With none, the crate is `no_std` and needs no allocator.
//!
//! | feature | adds |
//! |---|---|
//! | `std` (default) | `StdClock`, `ManualClock`, `CancelHandle`, budgets in an `Arc` |
//! | `tokio`, `smol`, `wasm`, `embassy` | that runtime's clock |
//! | `stream` | streams that reconnect |
//! | `serde` | [`Policy`] in configuration files and environment variables |
//! | `tracing` | an event for each retry and for giving up |
//! | `http` | which responses and requests to retry, and servers' hints |
//! | `tower` | a layer; with `http`, also one for HTTP and gRPC clients |
//! | `reqwest` | a `reqwest-middleware` middleware, and rules for plain `reqwest` |

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "serde")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[cfg(any(feature = "http", feature = "tower"))]
mod adapters;
pub mod clock;
mod controller;
mod delay;
mod nanos;
mod policy;
mod retry;
mod sealed;
#[cfg(feature = "std")]
mod send;

#[cfg(feature = "http")]
pub use adapters::http;
#[cfg(feature = "reqwest")]
pub use adapters::reqwest;
#[cfg(feature = "tower")]
pub use adapters::tower;
#[cfg(feature = "embassy")]
#[doc(inline)]
pub use clock::EmbassyClock;
#[cfg(all(feature = "smol", not(all(target_family = "wasm", target_os = "unknown"))))]
#[doc(inline)]
pub use clock::SmolClock;
#[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
#[doc(inline)]
pub use clock::StdClock;
#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
#[doc(inline)]
pub use clock::TokioClock;
#[cfg(feature = "wasm")]
#[doc(inline)]
pub use clock::WasmClock;
#[cfg(feature = "std")]
#[doc(inline)]
pub use clock::{AnyBlockingClock, AnyClock, ManualClock};
#[doc(inline)]
pub use clock::{BlockingClock, Clock};
pub use controller::RetryController;
#[cfg(target_has_atomic = "32")]
pub use controller::budget::Budget;
pub use controller::verdict::{Decision, StopReason, Verdict};
pub use delay::backoff::Backoff;
pub use delay::jitter::Jitter;
pub use delay::series::Delays;
pub use policy::Policy;
pub use policy::validate::PolicyError;
pub use retry::Retry;
pub use retry::attempts::Attempts;
pub use retry::blocking::Blocking;
#[cfg(feature = "std")]
pub use retry::cancel_handle::CancelHandle;
pub use retry::error::{PollError, RetryError};
pub use retry::hooks::RetryEvent;
#[cfg(feature = "std")]
pub use retry::observe::RunEvent;
pub use retry::plain::Plain;
#[cfg(feature = "stream")]
pub use retry::reconnect::Reconnect;
pub use retry::run::Run;

/// The types that builder methods put in a run's type parameters, and the sealed traits that bound
/// them. You need them only to spell such a type out, or to be generic over one.
///
/// ```
/// use holdoff::parts::{AsRetry, HookSet};
/// use holdoff::{Attempts, BlockingClock, RetryError};
///
/// fn read_sensor<R, H>(mut attempts: Attempts<R, H>) -> Result<u8, RetryError<H::Error>>
/// where
///     R: AsRetry<Clock: BlockingClock>,
///     H: HookSet<u8, &'static str>,
/// {
///     loop {
///         if let Some(reading) = attempts.check_blocking(Ok(21))? {
///             return Ok(reading);
///         }
///     }
/// }
/// ```
pub mod parts {
    pub use crate::retry::as_retry::AsRetry;
    pub use crate::retry::cancel::{AsyncSignal, BlockingSignal, CancelOn};
    pub use crate::retry::hooks::{Classify, ErrorHook, HookSet, Hooks, OnRetry, Timeout, When};
    pub use crate::retry::outcome::{ErrorSlot, Until, ValueHook, Widen};
    #[cfg(feature = "std")]
    pub use crate::send::SendUnlessWasm;
}

/// Compiles and runs the snippets in the manual.
#[cfg(all(
    doctest,
    feature = "reqwest",
    feature = "serde",
    feature = "stream",
    feature = "tokio",
    feature = "tower"
))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/choosing.md")]
#[doc = include_str!("../docs/configuration.md")]
#[doc = include_str!("../docs/http.md")]
#[doc = include_str!("../docs/integrations.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/policy.md")]
#[doc = include_str!("../docs/recipes.md")]
mod manual {}
