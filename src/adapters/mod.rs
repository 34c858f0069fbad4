//! Retries for clients. Every adapter is the loop in `call`, with an `Exchange` of its own.

#[cfg(any(feature = "tower", feature = "reqwest"))]
mod call;
#[cfg(feature = "http")]
pub mod http_rules;
#[cfg(feature = "reqwest")]
pub mod reqwest;
#[cfg(feature = "tower")]
pub mod tower;
#[cfg(any(all(feature = "tower", feature = "http"), feature = "reqwest"))]
mod transport;
