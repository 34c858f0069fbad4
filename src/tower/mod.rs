//! Retries for a `tower` service.

mod future;
mod rules;

use core::fmt;
use core::task::{Context, Poll};
use std::sync::Arc;

use tower_layer::Layer;
use tower_service::Service;

use crate::retry::hooks::{Classify, ErrorHook, When};
use crate::{Clock, Retry, Verdict};
use rules::{CopyRule, ResponseRule, Rules};

pub use future::ResponseFuture;

/// A layer that retries a `Clone` service, and keeps its response and error types.
///
/// By default it clones every request, retries every error and accepts every response. It cannot
/// tell which requests are safe to repeat: say so with [`copy_request`](Self::copy_request). On
/// giving up, the caller gets the last response or error.
///
/// `E`, `R` and `Q` are the closures for errors, responses and requests, or `()` for the default.
///
/// ```
/// # use holdoff::{ManualClock, Policy, Retry};
/// # use std::io::{Error, ErrorKind};
/// # let retry = Retry::new(Policy::default(), ManualClock::new());
/// use holdoff::tower::RetryLayer;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let service = ServiceBuilder::new()
///     .layer(RetryLayer::new(retry).when(|error: &Error| error.kind() == ErrorKind::TimedOut))
///     .service_fn(|name: &'static str| async move { Ok::<_, Error>(name.len()) });
///
/// assert_eq!(pollster::block_on(service.oneshot("holdoff"))?, 7);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use = "add it to a stack with `ServiceBuilder::layer`"]
pub struct RetryLayer<C, E = (), R = (), Q = ()> {
    retry: Retry<C>,
    rules: Rules<E, R, Q>,
}

impl<C> RetryLayer<C> {
    /// Retries by `retry`. If that has no budget, this makes a `Budget::new(100, 0.2)`, which its
    /// clones and all their services share.
    pub fn new(retry: Retry<C>) -> Self {
        Self {
            retry: retry.or_default_budget(),
            rules: Rules { errors: (), responses: (), requests: () },
        }
    }
}

impl<C, E, R, Q> RetryLayer<C, E, R, Q> {
    /// Retries with no budget at all.
    pub fn without_budget(self) -> Self {
        Self { retry: self.retry.without_budget(), ..self }
    }
}

impl<C, R, Q> RetryLayer<C, (), R, Q> {
    /// Retries only the errors for which `is_transient` is true.
    pub fn when<P: Fn(&Error) -> bool, Error>(
        self,
        is_transient: P,
    ) -> RetryLayer<C, When<P>, R, Q> {
        self.with_error_rule(When(is_transient))
    }

    /// Asks `classify` what each error means, which lets it pass on a server's hint.
    pub fn classify<P: Fn(&Error) -> Verdict, Error>(
        self,
        classify: P,
    ) -> RetryLayer<C, Classify<P>, R, Q> {
        self.with_error_rule(Classify(classify))
    }

    fn with_error_rule<E>(self, errors: E) -> RetryLayer<C, E, R, Q> {
        let Rules { errors: (), responses, requests } = self.rules;
        RetryLayer { retry: self.retry, rules: Rules { errors, responses, requests } }
    }
}

impl<C, E, Q> RetryLayer<C, E, (), Q> {
    /// Asks `classify` about each response. [`Verdict::Stop`] accepts it, as a success.
    pub fn classify_response<R: Fn(&Response) -> Verdict, Response>(
        self,
        classify: R,
    ) -> RetryLayer<C, E, R, Q> {
        let Rules { errors, responses: (), requests } = self.rules;
        RetryLayer { retry: self.retry, rules: Rules { errors, responses: classify, requests } }
    }
}

impl<C, E, R> RetryLayer<C, E, R> {
    /// Copies requests with `copy` in place of `Clone`. A request for which it returns `None` is
    /// sent once. For HTTP, pass `holdoff::http::copy_if_idempotent`.
    pub fn copy_request<Q: Fn(&Request) -> Option<Request>, Request>(
        self,
        copy: Q,
    ) -> RetryLayer<C, E, R, Q> {
        let Rules { errors, responses, requests: () } = self.rules;
        RetryLayer { retry: self.retry, rules: Rules { errors, responses, requests: copy } }
    }
}

impl<S, C, E, R, Q> Layer<S> for RetryLayer<C, E, R, Q>
where
    C: Clone,
    E: Clone,
    R: Clone,
    Q: Clone,
{
    type Service = RetryService<S, C, E, R, Q>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService { inner, retry: Arc::new(self.retry.clone()), rules: self.rules.clone() }
    }
}

/// The service that [`RetryLayer`] makes.
///
/// It calls `poll_ready` before every attempt. An error from `poll_ready` means that the inner
/// service is finished, so it is returned and not retried.
#[derive(Clone)]
pub struct RetryService<S, C, E = (), R = (), Q = ()> {
    inner: S,
    // Each call keeps a handle, which is quicker than a copy.
    retry: Arc<Retry<C>>,
    rules: Rules<E, R, Q>,
}

impl<S, C, E, R, Q, Request> Service<Request> for RetryService<S, C, E, R, Q>
where
    S: Service<Request> + Clone,
    C: Clock,
    E: ErrorHook<S::Error> + Clone,
    R: ResponseRule<S::Response> + Clone,
    Q: CopyRule<Request> + Clone,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S, Request, C, E, R, Q>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request) -> Self::Future {
        ResponseFuture::start(&mut self.inner, request, Arc::clone(&self.retry), self.rules.clone())
    }
}

impl<C: fmt::Debug, E, R, Q> fmt::Debug for RetryLayer<C, E, R, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer").field("retry", &self.retry).finish_non_exhaustive()
    }
}

impl<S: fmt::Debug, C: fmt::Debug, E, R, Q> fmt::Debug for RetryService<S, C, E, R, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService")
            .field("inner", &self.inner)
            .field("retry", &self.retry)
            .finish_non_exhaustive()
    }
}
