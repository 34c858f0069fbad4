//! The service that both layers make.

use core::task::{Context, Poll};
use core::{fmt, mem};
use std::sync::Arc;

use tower_service::Service;

use crate::send::BoxFuture;

/// The future of a [`RetryService`]. It is `Send`, except on wasm32.
///
/// ```
/// use holdoff::tower::{ResponseFuture, RetryService};
/// use tower::Service;
///
/// fn ping<S: Clone>(ready: &mut RetryService<S, (), u64, String>) -> ResponseFuture<u64, String> {
///     ready.call(())
/// }
/// ```
pub type ResponseFuture<Response, Error> = BoxFuture<'static, Result<Response, Error>>;

/// The service `S` with retries, as a retry layer makes it. The other parameters are the types that
/// this service takes and returns.
///
/// It calls `poll_ready` before every attempt. An error from `poll_ready` means that the inner
/// service is finished, so it is returned and not retried.
///
/// ```
/// use holdoff::tower::RetryService;
///
/// struct Cache<Connection> {
///     connection: RetryService<Connection, String, Option<String>, std::io::Error>,
/// }
/// ```
pub struct RetryService<S, Request, Response, Error> {
    inner: S,
    // The layer makes these two, so that `impl Service` needs no `'static` bound. With one, rustc
    // cannot prove that a future that uses a service with a boxed error is `Send`.
    poll_ready: fn(&mut S, &mut Context<'_>) -> Poll<Result<(), Error>>,
    start: Arc<dyn Fn(S, Request) -> ResponseFuture<Response, Error> + Send + Sync>,
}

impl<S, Request, Response, Error> RetryService<S, Request, Response, Error> {
    /// `start` gets a service that is ready, and makes the future of one call.
    pub(super) fn new<InnerRequest>(
        inner: S,
        start: impl Fn(S, Request) -> ResponseFuture<Response, Error> + Send + Sync + 'static,
    ) -> Self
    where
        S: Service<InnerRequest, Error = Error>,
    {
        Self { inner, poll_ready: S::poll_ready, start: Arc::new(start) }
    }
}

impl<S: Clone, Request, Response, Error> Service<Request>
    for RetryService<S, Request, Response, Error>
{
    type Response = Response;
    type Error = Error;
    type Future = ResponseFuture<Response, Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        (self.poll_ready)(&mut self.inner, cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        // The call takes the service that was polled, which holds whatever that reserved.
        let clone = self.inner.clone();
        (self.start)(mem::replace(&mut self.inner, clone), request)
    }
}

impl<S: Clone, Request, Response, Error> Clone for RetryService<S, Request, Response, Error> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), start: Arc::clone(&self.start), ..*self }
    }
}

impl<S: fmt::Debug, Request, Response, Error> fmt::Debug
    for RetryService<S, Request, Response, Error>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService").field("inner", &self.inner).finish_non_exhaustive()
    }
}
