//! Retries for a `tower` service: [`RetryLayer`] for any, and with the `http` feature,
//! `HttpRetryLayer` for HTTP and gRPC clients.

/// Gives a layer its `timeout` method. The arguments are as for `adapter_methods`.
macro_rules! timeout_method {
    ($adapter:ident<C, H $(, $more:ident)?>) => {
        /// Drops an attempt that has no response after `per_attempt`, and treats it as having
        /// failed with `error()`, as [`Run::timeout`](crate::Run::timeout) does. With
        /// [`max_elapsed`](crate::Policy::max_elapsed), this bounds the whole call. Reading the
        /// response's body is not limited.
        pub fn timeout<M: Fn() -> Error, Error>(
            self,
            per_attempt: core::time::Duration,
            error: M,
        ) -> $adapter<C, (H, crate::retry::hooks::Timeout<M>) $(, $more)?> {
            $adapter(self.0.and(crate::retry::hooks::Timeout(per_attempt, error)))
        }
    };
}

pub(crate) mod copy;
mod exchange;
#[cfg(feature = "http")]
mod http;
mod layer;

#[cfg(feature = "http")]
pub use self::http::layer::{HttpResponseFuture, HttpRetryLayer, HttpRetryService};
#[cfg(feature = "http")]
pub use self::http::replay::RequestBody;
pub use self::layer::{ResponseFuture, RetryLayer, RetryService};
#[cfg(feature = "http")]
pub use super::http_client::response_body::ResponseBody;
