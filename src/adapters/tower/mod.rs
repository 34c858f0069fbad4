//! Retries for a `tower` service: [`RetryLayer`] for any, and with the `http` feature,
//! `HttpRetryLayer` for HTTP and gRPC clients.

mod exchange;
#[cfg(feature = "http")]
mod http_layer;
mod layer;
mod service;

#[cfg(feature = "http")]
pub use self::http_layer::layer::{HttpRetryLayer, HttpRetryService};
#[cfg(feature = "http")]
pub use self::http_layer::request_body::RequestBody;
pub use self::layer::RetryLayer;
pub use self::service::{ResponseFuture, RetryService};
#[cfg(feature = "http")]
pub use super::transport::response_body::{BodyError, ResponseBody};
