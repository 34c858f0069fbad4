//! Retries for clients. Every adapter is the loop in `call.rs`, with an `Exchange` of its own.

#[cfg(any(feature = "tower", feature = "reqwest"))]
mod before;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod call;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod exchange;
#[cfg(feature = "http")]
pub mod http;
#[cfg(any(all(feature = "tower", feature = "http"), feature = "reqwest"))]
mod http_client;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod judge;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod pause;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod progress;
#[cfg(feature = "reqwest")]
pub mod reqwest;
#[cfg(any(feature = "tower", feature = "reqwest"))]
mod settings;
#[cfg(feature = "tower")]
pub mod tower;
