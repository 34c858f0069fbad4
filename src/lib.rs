//! Retries with backoff, for async, blocking and `no_std` code.
//!
//! A [`Policy`] says how long to wait between attempts and when to give up. A clock does the
//! waiting. A [`Retry`] joins the two, and retries your operations. With the `tokio` feature:
//!
//! ```
//! # #[cfg(feature = "tokio")] {
//! use holdoff::{Backoff, Jitter, Policy, Retry, TokioClock};
//! use std::io::{self, ErrorKind};
//! use std::time::Duration;
//! use tokio::net::TcpStream;
//!
//! const DELAYS: Backoff = Backoff::doubling(Duration::from_millis(200), Duration::from_secs(5));
//! static RETRY: Retry<TokioClock> =
//!     Retry::new(Policy::new(DELAYS, Jitter::Full).max_attempts(5), TokioClock);
//!
//! async fn connect(address: &str) -> io::Result<TcpStream> {
//!     let stream = RETRY
//!         .run(|| TcpStream::connect(address))
//!         .when(|error| error.kind() == ErrorKind::ConnectionRefused)
//!         .on_retry(|error, event| eprintln!("{error}; retrying in {:?}", event.delay))
//!         .await?;
//!     Ok(stream)
//! }
//! # }
//! ```
//!
//! One operation's attempts, from the first until it succeeds or gives up, are called a run.
//!
//! | to do this | see |
//! |---|---|
//! | retry an async operation | [`Retry::run`] and [`Run`] |
//! | retry a blocking operation | [`Retry::blocking`] |
//! | retry in a loop of your own | [`Attempts`] |
//! | choose the delays and the limits | [`Policy`], [`Backoff`] and [`Jitter`] |
//! | test without sleeping | `ManualClock` and `AnyClock`, in [`clock`] |
//! | keep retries from overloading a service | `Budget` |
//! | export metrics | `Retry::observe` |
//! | give a client retries | the adapters in the `reqwest` and `tower` modules |
//! | schedule a stored job's next attempt | [`Policy::after_failure`] |
//! | make the decisions with no clock and no I/O | [`RetryController`] |
//!
//! # Features
//!
//! Features only add. With none, the crate is `no_std` and needs no allocator.
//!
//! | feature | adds | another crate's types in our API |
//! |---|---|---|
//! | `std` (default) | `StdClock`, `ManualClock`, `AnyClock`, `CancelHandle`, `Retry::observe` | |
//! | `tokio`, `smol`, `wasm`, `embassy` | that runtime's clock | |
//! | `stream` | streams that reconnect | `futures-core` 0.3 |
//! | `serde` | [`Policy`] in configuration files and environment variables | `serde` 1 |
//! | `tracing` | an event for each retry and for giving up | |
//! | `http` | which responses and requests to retry, and servers' hints | `http` 1 |
//! | `tower` | a layer for any service | `tower-layer` and `tower-service` 0.3 |
//! | `tower` and `http` | a layer for HTTP and gRPC clients | those, `http-body` 1 and `bytes` 1 |
//! | `reqwest` | a middleware, and rules for plain `reqwest` | `reqwest` 0.13, `reqwest-middleware` 0.5, `http` 1 and `bytes` 1 |
//!
//! # Versions
//!
//! When a crate in the last column has a breaking release, moving to it is a breaking release of
//! holdoff too, such as 0.4 to 0.5. The same goes for `tokio` 1, `embassy-time` 0.5 and `tracing`
//! 0.1: their types are not in our API, but your program must use the same version as we do. Other
//! dependencies can change in any release.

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
pub use adapters::http_rules as http;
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
#[cfg(feature = "std")]
pub use retry::observe::RunEvent;
pub use retry::parts::hooks::RetryEvent;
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
    pub use crate::retry::parts::as_retry::AsRetry;
    pub use crate::retry::parts::cancel::{AsyncSignal, BlockingSignal, CancelOn};
    pub use crate::retry::parts::hooks::{
        Classify, ErrorHook, HookSet, Hooks, OnRetry, Timeout, When,
    };
    pub use crate::retry::parts::outcome::{ClassifyValue, ErrorSlot, Until, ValueHook, Widen};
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
#[doc = include_str!("../docs/application.md")]
#[doc = include_str!("../docs/budget.md")]
#[doc = include_str!("../docs/configuration.md")]
#[doc = include_str!("../docs/grpc.md")]
#[doc = include_str!("../docs/http.md")]
#[doc = include_str!("../docs/integrations.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/policy.md")]
#[doc = include_str!("../docs/recipes.md")]
mod manual {}
