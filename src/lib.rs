//! Retries with backoff, evenly spread jitter and budgets, on a clock you can fake.
//!
//! ```
//! use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry};
//! use std::time::Duration;
//!
//! let backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(8));
//! let clock = ManualClock::new(); // In production: TokioClock, StdClock, ...
//! let retry = Retry::new(Policy::new(backoff, Jitter::None), clock.clone());
//!
//! let mut replies = [Err("busy"), Err("busy"), Ok("hello")].into_iter();
//! let reply = retry.blocking(|| replies.next().unwrap()).run();
//!
//! assert_eq!(reply, Ok("hello"));
//! assert_eq!(clock.schedule(), [Duration::from_secs(1), Duration::from_secs(2)]);
//! ```
//!
//! # Layers
//!
//! Each knows only those above it.
//!
//! | layer | job |
//! |---|---|
//! | [`Backoff`], [`Jitter`] | attempt number to delay, as pure functions |
//! | [`Policy`] | those delays, and the limits on a run |
//! | [`RetryController`] | every decision: wait this long, or stop for this reason |
//! | [`Clock`], [`BlockingClock`] | the only door to time and entropy |
//! | [`Retry`] | drives the controller as a future, a blocking call, your own loop or a stream |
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
//! | `http` | which responses and requests to retry, and `Retry-After` |
//! | `tower` | a layer |
//! | `reqwest` | a `reqwest-middleware` middleware |

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "serde")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod backoff;
#[cfg(target_has_atomic = "32")]
mod budget;
pub mod clock;
mod controller;
mod curve;
mod delays;
mod error;
#[cfg(feature = "http")]
pub mod http;
mod jitter;
mod nanos;
mod policy;
#[cfg(feature = "reqwest")]
pub mod reqwest;
mod retry;
mod spread;
#[cfg(feature = "tower")]
pub mod tower;
mod verdict;

#[cfg(target_has_atomic = "32")]
use core::sync::atomic::AtomicU32;

pub use backoff::Backoff;
#[cfg(target_has_atomic = "32")]
pub use budget::Budget;
#[cfg(feature = "embassy")]
pub use clock::EmbassyClock;
#[cfg(feature = "std")]
pub use clock::ManualClock;
#[cfg(all(feature = "smol", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use clock::SmolClock;
#[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use clock::StdClock;
#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use clock::TokioClock;
#[cfg(feature = "wasm")]
pub use clock::WasmClock;
pub use clock::{BlockingClock, Clock};
pub use controller::RetryController;
pub use delays::Delays;
pub use error::{PollError, RetryError};
pub use jitter::Jitter;
pub use policy::{Policy, PolicyError};
pub use retry::Retry;
pub use retry::attempts::Attempts;
pub use retry::blocking::Blocking;
#[cfg(feature = "std")]
pub use retry::cancel_handle::CancelHandle;
pub use retry::hooks::RetryEvent;
#[cfg(feature = "stream")]
pub use retry::reconnect::Reconnect;
pub use retry::run::Run;
pub use verdict::{Decision, StopReason, Verdict};

/// The types that builder methods put in a run's type parameters. You need them only to spell
/// such a type out, as in a struct field.
pub mod parts {
    pub use crate::retry::cancel::{CancelOn, Cancellable};
    pub use crate::retry::hooks::{Classify, Hooks, OnRetry, Until, When};
    pub use crate::retry::timeout::Timeout;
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
#[doc = include_str!("../docs/configuration.md")]
#[doc = include_str!("../docs/integrations.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/policy.md")]
#[doc = include_str!("../docs/recipes.md")]
mod manual {}
