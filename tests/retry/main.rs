//! The core, by topic, on virtual time.

#![cfg(all(feature = "std", not(target_arch = "wasm32")))]

mod any_clock;
mod backoff;
mod backoff_properties;
mod budget;
mod call_sites;
mod cancellation;
mod controller;
mod cost;
mod errors;
mod forms;
mod health;
mod hedging;
mod hints;
mod holding_off;
#[cfg(feature = "stream")]
mod idle_streams;
mod limits;
mod loop_form;
mod manual_clock;
mod observing;
mod policy;
mod polling;
#[cfg(feature = "stream")]
mod reconnect;
mod spread;
mod stalls;
mod stateless;
mod strategies;
mod support;
mod timeouts;
mod types;
