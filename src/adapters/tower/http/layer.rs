//! The layer, its service and their future.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::sync::Arc;

use http::{Request, Response};
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::exchange::{HttpExchange, HttpRules};
use super::replay::RequestBody;
use crate::adapters::call::Call;
use crate::adapters::hooks::{CallHook, ClassifyExchange};
use crate::adapters::http_client::origins::Origins;
use crate::adapters::http_client::response_body::ResponseBody;
use crate::adapters::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::retry::Retry;

/// A layer that retries an HTTP or gRPC client, with any request body, `Clone` or not.
///
/// It sends an [idempotent](crate::http::is_idempotent) request again after a status that
/// [`http::classify`](crate::http::classify) retries, or an error that may pass by itself. On giving
/// up, the caller gets the last response, whole, or the last error, unchanged. Each response carries
/// a [`RetryReport`](crate::http::RetryReport).
///
/// A request's extensions may hold [`Idempotent`](crate::http::Idempotent), or a
/// [`Policy`](crate::Policy) of its own.
///
/// ```
/// # #[cfg(feature = "tokio")] {
/// use holdoff::tower::{HttpRetryLayer, RequestBody};
/// use holdoff::{Policy, Retry, TokioClock};
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
///
/// let client = tower::ServiceBuilder::new()
///     .layer(HttpRetryLayer::new(Retry::new(Policy::default(), TokioClock)))
///     .service(Client::builder(TokioExecutor::new()).build_http::<RequestBody<String>>());
/// # }
/// ```
#[derive(Clone)]
#[must_use = "add it to a stack with `ServiceBuilder::layer`"]
pub struct HttpRetryLayer<C, H = ()>(Settings<C, H, HttpRules>);

impl<C> HttpRetryLayer<C> {
    /// Retries HTTP by `retry`. If that has no budget, each origin gets a `Budget::new(100, 0.2)`,
    /// which this layer's clones and all their services share.
    pub fn new(retry: Retry<C>) -> Self {
        let (replay_limit, origins) = (64 * 1024, Origins::default());
        let rules = HttpRules { grpc: None, assume_idempotent: false, replay_limit, origins };
        Self(Settings::new(retry, rules))
    }

    /// Retries gRPC: a transport error, or `UNAVAILABLE` before any message has arrived.
    ///
    /// `is_idempotent` gets a path such as `/shop.Orders/Get`, and says whether that method is safe
    /// to call twice. `grpc-retry-pushback-ms` is a hint, and a negative one means stop. A request's
    /// `grpc-timeout` covers all of its attempts.
    ///
    /// ```
    /// # #[cfg(feature = "tokio")] {
    /// # use holdoff::{Retry, TokioClock};
    /// # use holdoff::tower::{HttpRetryLayer, RequestBody};
    /// # fn wrap(retry: Retry<TokioClock>, channel: tonic::transport::Channel) {
    /// let channel = tower::ServiceBuilder::new()
    ///     .layer(HttpRetryLayer::grpc(retry, |method| method.ends_with("/Get")))
    ///     .map_request(|request: http::Request<_>| request.map(tonic::body::Body::new))
    ///     .service(channel);
    /// # fn fits(_: impl tonic::client::GrpcService<tonic::body::Body>) {}
    /// # fits(channel);
    /// # } }
    /// ```
    pub fn grpc(
        retry: Retry<C>,
        is_idempotent: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let mut layer = Self::new(retry);
        layer.0.own.grpc = Some(Arc::new(is_idempotent));
        layer
    }
}

impl<C, H> HttpRetryLayer<C, H> {
    adapter_methods!(HttpRetryLayer<C, H>, response: (Response<()>), error: for<Error> (Error));
    timeout_method!(HttpRetryLayer<C, H>);

    /// Like [`classify_response`](Self::classify_response), for a rule that needs the request too.
    pub fn classify_exchange<P: Fn(&Request<()>, &Response<()>) -> Verdict>(
        self,
        classify: P,
    ) -> HttpRetryLayer<C, (H, ClassifyExchange<P>)> {
        HttpRetryLayer(self.0.and(ClassifyExchange(classify)))
    }

    /// Treats every request as safe to send twice, POST and PATCH included.
    pub fn assume_idempotent(mut self) -> Self {
        self.0.own.assume_idempotent = true;
        self
    }

    /// Records at most this much of a request's body, in place of 64 KiB. Recording never delays
    /// the sending. A larger body is sent once, whole.
    pub fn replay_limit(mut self, bytes: usize) -> Self {
        self.0.own.replay_limit = bytes;
        self
    }
}

impl<S, C: Clone, H: Clone> Layer<S> for HttpRetryLayer<C, H> {
    type Service = HttpRetryService<S, C, H>;

    fn layer(&self, inner: S) -> Self::Service {
        HttpRetryService { inner, settings: Arc::new(self.0.clone()) }
    }
}

/// The service that [`HttpRetryLayer`] makes. It treats `poll_ready` as
/// [`RetryService`](crate::tower::RetryService) does.
#[derive(Clone)]
pub struct HttpRetryService<S, C, H = ()> {
    inner: S,
    settings: Arc<Settings<C, H, HttpRules>>,
}

impl<S, C, H, B, R> Service<Request<B>> for HttpRetryService<S, C, H>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error: fmt::Debug> + Clone,
    C: Clock,
    H: CallHook<Request<()>, Response<()>, S::Error>,
    B: Body,
    R: Body,
{
    type Response = Response<ResponseBody<R>>;
    type Error = S::Error;
    type Future = HttpResponseFuture<S, B, R, C, H>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let usual = self.settings.retry.policy();
        let policy = self.settings.own.policy_for(&request, usual);
        let time_limit = policy.unwrap_or(usual).elapsed_limit();
        let send = |rules: &_| HttpExchange::start(&mut self.inner, request, rules, time_limit);
        HttpResponseFuture { call: Call::start(Arc::clone(&self.settings), policy, send) }
    }
}

pin_project_lite::pin_project! {
    /// The future of an [`HttpRetryService`]. `B` is the request's body, and `R` the response's.
    #[must_use = "futures do nothing unless awaited"]
    pub struct HttpResponseFuture<S, B, R, C, H = ()>
    where
        S: Service<Request<RequestBody<B>>, Response = Response<R>>,
        S::Error: fmt::Debug,
        B: Body,
        R: Body,
        C: Clock,
    {
        #[pin]
        call: Call<HttpExchange<S, B>, Arc<Settings<C, H, HttpRules>>, C::Delay>,
    }
}

impl<S, B: Body, R: Body, C: Clock, H> Future for HttpResponseFuture<S, B, R, C, H>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error: fmt::Debug>,
    H: CallHook<Request<()>, Response<()>, S::Error>,
{
    type Output = Result<Response<ResponseBody<R>>, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().call.poll(cx)
    }
}

impl<C: fmt::Debug, H> fmt::Debug for HttpRetryLayer<C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpRetryLayer").field(&self.0).finish()
    }
}

impl<S: fmt::Debug, C: fmt::Debug, H> fmt::Debug for HttpRetryService<S, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpRetryService").field(&self.inner).field(&self.settings).finish()
    }
}

impl<S, B: Body, R: Body, C: Clock, H> fmt::Debug for HttpResponseFuture<S, B, R, C, H>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error: fmt::Debug>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpResponseFuture").finish_non_exhaustive()
    }
}
