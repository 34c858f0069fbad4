//! Retries for `reqwest`: [`RetryMiddleware`] for every request of a client, or [`fetch`] inside a
//! run, which also covers reading the body.

// A browser manages its own connections, and its responses have no extensions.
#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "browser_reply.rs")]
mod reply;

mod errors;
mod exchange;
mod fetch;
mod middleware;

pub use self::errors::classify_error;
pub use self::fetch::{FetchError, fetch};
pub use self::middleware::RetryMiddleware;
