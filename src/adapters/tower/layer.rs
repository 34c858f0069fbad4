//! The layer for any service.

use core::fmt;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use tower_layer::Layer;
use tower_service::Service;

use super::exchange::{CopyExchange, CopyRequest};
use super::service::RetryService;
use crate::adapters::call::Call;
use crate::adapters::call::methods::adapter_methods;
use crate::adapters::call::settings::Settings;
use crate::clock::Clock;
use crate::controller::budget::Budget;
use crate::controller::verdict::Verdict;
use crate::retry::Retry;
use crate::send::SendUnlessWasm;

/// A layer that retries a `Clone` service, and keeps its response and error types.
///
/// It cannot tell which requests are safe to repeat, so it needs
/// [`assume_idempotent`](Self::assume_idempotent) or [`copy_request`](Self::copy_request). By
/// default it retries every error and accepts every response. On giving up, the caller gets the last
/// response or error, which a call keeps during its delay.
///
/// A response may hold a connection that the retry needs, so the call drops it before it waits for the
/// service. If `max_elapsed` then passes, the call gives up with the error of its [`timeout`](Self::timeout).
/// With no `timeout`, it goes on waiting and makes that one attempt. An error is kept until the deadline.
///
/// `Request`, `Response` and `Error` are the types of the service that it wraps. `CAN_COPY` is false
/// until the layer has been told what it may send twice. The service must be `Clone + Send +
/// 'static`; on wasm32 it need not be `Send`.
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
#[must_use = "add it to a stack with `ServiceBuilder::layer`"]
#[rustfmt::skip]
// For a layer with no rule, the compiler may quote the next line in place of our own message.
pub struct RetryLayer<C, Request, Response, Error, const CAN_COPY: bool = true> /* needs .assume_idempotent() or .copy_request(f) */ {
    settings: Settings<C, (), Response, Error>,
    default_budget: Arc<Budget>,
    copy: Arc<CopyRequest<Request>>,
}

impl<C, Request, Response, Error> RetryLayer<C, Request, Response, Error, false> {
    /// Retries by `retry`. If that has no budget, this makes a [`Budget::standard`], which its
    /// clones and all their services share.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// let layer = holdoff::tower::RetryLayer::new(retry).assume_idempotent();
    /// # let _: holdoff::tower::RetryLayer<_, (), (), ()> = layer;
    /// ```
    pub fn new(retry: Retry<C>) -> Self {
        let default_budget = Arc::new(Budget::standard());
        Self { settings: Settings::new(retry), default_budget, copy: Arc::new(|_| None) }
    }

    /// Says that every request is safe to send twice, and copies it with `Clone`.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::RetryLayer::<_, String, String, std::io::Error, false>::new(retry);
    /// let layer = layer.assume_idempotent();
    /// ```
    pub fn assume_idempotent(self) -> RetryLayer<C, Request, Response, Error>
    where
        Request: Clone,
    {
        self.copy_request(|request| Some(request.clone()))
    }

    /// Copies requests with `copy`. A request for which it returns `None` is sent once.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::RetryLayer::<_, String, String, std::io::Error, false>::new(retry);
    /// let layer = layer.copy_request(|command| command.starts_with("GET ").then(|| command.clone()));
    /// ```
    pub fn copy_request(
        self,
        copy: impl Fn(&Request) -> Option<Request> + Send + Sync + 'static,
    ) -> RetryLayer<C, Request, Response, Error> {
        let Self { settings, default_budget, .. } = self;
        RetryLayer { settings, default_budget, copy: Arc::new(copy) }
    }
}

impl<C, Request, Response, Error, const CAN_COPY: bool>
    RetryLayer<C, Request, Response, Error, CAN_COPY>
{
    adapter_methods!(
        Response,
        Error,
        "holdoff::tower::RetryLayer::<_, String, String, std::io::Error, false>::new(retry)",
        "error.kind() == std::io::ErrorKind::TimedOut"
    );

    /// Asks `classify` what each response means. It returns a [`Verdict`], or an `Option` of one.
    ///
    /// [`Verdict::Stop`] accepts a response as it is, and so does `None` unless another rule has an
    /// opinion. With several rules, any can accept it and the longest wait wins.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::RetryLayer::<_, String, String, std::io::Error, false>::new(retry);
    /// let layer = layer.classify_response(|reply| (reply == "BUSY").then_some(holdoff::Verdict::Retry));
    /// ```
    pub fn classify_response<V: Into<Option<Verdict>>>(
        mut self,
        classify: impl Fn(&Response) -> V + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_response_rule(move |_, response| classify(response).into());
        self
    }

    /// Drops an attempt that has no response after `per_attempt`, and treats it as having failed
    /// with `error()`, as [`Run::timeout`](crate::Run::timeout) does. With
    /// [`max_elapsed`](crate::Policy::max_elapsed), this bounds the whole call. Reading the
    /// response's body is not limited.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::RetryLayer::<_, String, String, std::io::Error, false>::new(retry);
    /// let layer = layer.timeout(std::time::Duration::from_secs(10), || std::io::ErrorKind::TimedOut.into());
    /// ```
    pub fn timeout(
        mut self,
        per_attempt: Duration,
        error: impl Fn() -> Error + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_timeout(per_attempt, error);
        self
    }
}

/// Gives a layer that has no rule for requests a compiler message that says so.
#[diagnostic::on_unimplemented(
    message = "tell the retry layer what is safe to resend, with `.assume_idempotent()` or `.copy_request(f)`",
    note = "for HTTP and gRPC, use `HttpRetryLayer`"
)]
pub trait KnowsWhatToResend {}

impl<C, Request, Response, Error> KnowsWhatToResend for RetryLayer<C, Request, Response, Error> {}

impl<S, C, Request, Response, Error, const CAN_COPY: bool> Layer<S>
    for RetryLayer<C, Request, Response, Error, CAN_COPY>
where
    Self: KnowsWhatToResend,
    S: Service<Request, Response = Response, Error = Error, Future: SendUnlessWasm>,
    S: SendUnlessWasm + 'static,
    C: Clock<Delay: SendUnlessWasm> + Clone + Send + Sync + 'static,
    Request: SendUnlessWasm + 'static,
    Response: SendUnlessWasm + 'static,
    Error: SendUnlessWasm + 'static,
{
    type Service = RetryService<S, Request, Response, Error>;

    fn layer(&self, inner: S) -> Self::Service {
        let layer = Arc::new(self.clone());
        RetryService::new(inner, move |service, request| {
            let layer = Arc::clone(&layer);
            Box::pin(async move {
                let retry = layer.settings.for_call(None, || Arc::clone(&layer.default_budget));
                let exchange = CopyExchange { service, next: Some(request), copy: &*layer.copy };
                Call::new(&layer.settings, retry, None, exchange).run().await
            })
        })
    }
}

impl<C: Clone, Request, Response, Error, const CAN_COPY: bool> Clone
    for RetryLayer<C, Request, Response, Error, CAN_COPY>
{
    fn clone(&self) -> Self {
        let (default_budget, copy) = (Arc::clone(&self.default_budget), Arc::clone(&self.copy));
        Self { settings: self.settings.clone(), default_budget, copy }
    }
}

impl<C: fmt::Debug, Request, Response, Error, const CAN_COPY: bool> fmt::Debug
    for RetryLayer<C, Request, Response, Error, CAN_COPY>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryLayer").field(&self.settings).finish()
    }
}
