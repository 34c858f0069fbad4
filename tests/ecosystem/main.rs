//! Each integration, against the real crate that it integrates with.

#![cfg(not(target_arch = "wasm32"))]

#[cfg(all(feature = "http", any(feature = "reqwest", feature = "tower")))]
#[macro_use(apply)]
extern crate macro_rules_attribute;

#[cfg(all(feature = "http", any(feature = "reqwest", feature = "tower")))]
#[macro_use]
#[path = "../support/socket_test.rs"]
mod socket_test;

#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod classify_body;
#[cfg(feature = "serde")]
mod config;
#[cfg(all(feature = "http", feature = "tower"))]
mod error_text;
#[cfg(all(feature = "http", feature = "tokio", feature = "tower"))]
mod grpc;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod holding;
#[cfg(all(feature = "http", feature = "tokio", feature = "tower"))]
mod http_bodies;
#[cfg(all(feature = "http", feature = "tokio", feature = "tower"))]
mod http_layer;
#[cfg(feature = "http")]
mod http_rules;
#[cfg(feature = "serde")]
mod layered_config;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod model_check;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod pausing;
#[cfg(feature = "reqwest")]
mod reqwest_fetch;
#[cfg(feature = "reqwest")]
mod reqwest_middleware;
#[cfg(all(feature = "reqwest", feature = "tokio"))]
mod reqwest_outages;
#[cfg(feature = "reqwest")]
mod reqwest_waiting;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod resending;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod stalls;
#[cfg(feature = "serde")]
mod stored_format;
#[cfg(all(feature = "http", any(feature = "reqwest", feature = "tower")))]
mod support;
#[cfg(feature = "tower")]
mod tower_layer;
#[cfg(all(feature = "std", feature = "tracing"))]
mod tracing_events;
#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
mod uploads;
