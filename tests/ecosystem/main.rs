//! Each integration, against the real crate that it integrates with.

#![cfg(not(target_arch = "wasm32"))]

#[cfg(feature = "serde")]
mod config;
#[cfg(feature = "http")]
mod http_rules;
#[cfg(feature = "reqwest")]
mod reqwest_middleware;
#[cfg(feature = "serde")]
mod stored_format;
#[cfg(feature = "tower")]
mod tower_layer;
#[cfg(all(feature = "std", feature = "tracing"))]
mod tracing_events;
