//! The layer for any service.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::sync::Arc;

use tower_layer::Layer;
use tower_service::Service;

use super::copy::{AssumeIdempotent, CopyRequest, CopyRule, KnowsWhatToResend};
use super::exchange::CopyExchange;
use crate::adapters::call::Call;
use crate::adapters::hooks::CallHook;
use crate::adapters::settings::{Settings, default_budget};
use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::retry::Retry;

/// A layer that retries a `Clone` service, and keeps its response and error types.
///
/// It cannot tell which requests are safe to repeat, so it needs
/// [`assume_idempotent`](Self::assume_idempotent) or [`copy_request`](Self::copy_request). By
/// default it retries every error and accepts every response. On giving up, the caller gets the last
/// response or error, which a call keeps while it waits.
///
/// `H` is the closures, and `Q` the rule for requests.
///
/// ```
/// # use holdoff::{ManualClock, Policy, Retry};
/// # use std::io::{Error, ErrorKind};
/// # let retry = Retry::new(Policy::default(), ManualClock::new());
/// use holdoff::tower::RetryLayer;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let retry = RetryLayer::new(retry)
///     .assume_idempotent()
///     .when(|error: &Error| error.kind() == ErrorKind::TimedOut);
/// let service = ServiceBuilder::new()
///     .layer(retry)
///     .service_fn(|name: &'static str| async move { Ok::<_, Error>(name.len()) });
///
/// assert_eq!(pollster::block_on(service.oneshot("holdoff"))?, 7);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use = "add it to a stack with `ServiceBuilder::layer`"]
// Where the compiler drops our message for a missing rule, it quotes the next line instead.
pub struct RetryLayer<C, H = (), Q = ()>(Settings<C, H, Q>); // Needs .assume_idempotent() or .copy_request(f).

impl<C> RetryLayer<C> {
    /// Retries by `retry`. If that has no budget, this makes a `Budget::new(100, 0.2)`, which its
    /// clones and all their services share.
    pub fn new(retry: Retry<C>) -> Self {
        let mut settings = Settings::new(retry, ());
        if settings.budgets_by_origin() {
            settings.retry = settings.retry.shared_budget(Arc::new(default_budget()));
        }
        Self(settings)
    }
}

impl<C, H> RetryLayer<C, H> {
    /// Says that every request is safe to send twice, and copies it with `Clone`.
    pub fn assume_idempotent(self) -> RetryLayer<C, H, AssumeIdempotent> {
        RetryLayer(self.0.map(|hooks, ()| (hooks, AssumeIdempotent)))
    }

    /// Copies requests with `copy`. A request for which it returns `None` is sent once.
    pub fn copy_request<F: Fn(&Request) -> Option<Request>, Request>(
        self,
        copy: F,
    ) -> RetryLayer<C, H, CopyRequest<F>> {
        RetryLayer(self.0.map(|hooks, ()| (hooks, CopyRequest(copy))))
    }
}

impl<C, H, Q> RetryLayer<C, H, Q> {
    adapter_methods!(RetryLayer<C, H, Q>, response: for<Response> (Response), error: for<Error> (Error));
    timeout_method!(RetryLayer<C, H, Q>);
}

impl<S, C: Clone, H: Clone, Q: Clone> Layer<S> for RetryLayer<C, H, Q>
where
    Self: KnowsWhatToResend,
{
    type Service = RetryService<S, C, H, Q>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService { inner, settings: Arc::new(self.0.clone()) }
    }
}

/// The service that [`RetryLayer`] makes.
///
/// It calls `poll_ready` before every attempt. An error from `poll_ready` means that the inner
/// service is finished, so it is returned and not retried.
#[derive(Clone)]
pub struct RetryService<S, C, H = (), Q = AssumeIdempotent> {
    inner: S,
    settings: Arc<Settings<C, H, Q>>,
}

impl<S, C, H, Q, Request> Service<Request> for RetryService<S, C, H, Q>
where
    S: Service<Request> + Clone,
    C: Clock,
    H: CallHook<(), S::Response, S::Error>,
    Q: CopyRule<Request>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S, Request, C, H, Q>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let send = |rule: &Q| CopyExchange::start(&mut self.inner, request, rule);
        ResponseFuture { call: Call::start(Arc::clone(&self.settings), None, send) }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`RetryService`].
    #[must_use = "futures do nothing unless awaited"]
    pub struct ResponseFuture<S, Request, C, H = (), Q = AssumeIdempotent>
    where
        S: Service<Request>,
        C: Clock,
        Q: CopyRule<Request>,
    {
        #[pin]
        call: Call<CopyExchange<S, Request, Q>, Arc<Settings<C, H, Q>>, C::Delay>,
    }
}

impl<S, Request, C, H, Q> Future for ResponseFuture<S, Request, C, H, Q>
where
    S: Service<Request>,
    C: Clock,
    H: CallHook<(), S::Response, S::Error>,
    Q: CopyRule<Request>,
{
    type Output = Result<S::Response, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().call.poll(cx)
    }
}

impl<C: fmt::Debug, H, Q> fmt::Debug for RetryLayer<C, H, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryLayer").field(&self.0).finish()
    }
}

impl<S: fmt::Debug, C: fmt::Debug, H, Q> fmt::Debug for RetryService<S, C, H, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryService").field(&self.inner).field(&self.settings).finish()
    }
}

impl<S: Service<Request>, Request, C: Clock, H, Q: CopyRule<Request>> fmt::Debug
    for ResponseFuture<S, Request, C, H, Q>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
