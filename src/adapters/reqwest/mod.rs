//! Retries for `reqwest`: [`RetryMiddleware`] for every request of a client, or [`fetch`] inside a
//! run, which also covers reading the body.
//!
//! `use holdoff::*` imports this module, which then hides the `reqwest` crate. Import the names that
//! you need, or write `::reqwest` for the crate.

// A browser manages its own connections and bodies, and its responses have no extensions.
#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "browser.rs")]
#[cfg_attr(not(all(target_family = "wasm", target_os = "unknown")), path = "native.rs")]
mod platform;

mod errors;
mod exchange;
mod fetch;
mod hedge;
mod middleware;

pub use self::errors::{classify_error, classify_reqwest_error};
pub use self::fetch::{FetchError, fetch};
pub use self::middleware::RetryMiddleware;
