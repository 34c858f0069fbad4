//! The layer's builder methods.

use core::fmt;
use core::marker::PhantomData;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use http::{Request, Response};
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::exchange::{HttpExchange, HttpRules};
use super::request_body::RequestBody;
use crate::adapters::call::Call;
use crate::adapters::call::methods::adapter_methods;
use crate::adapters::call::settings::Settings;
use crate::adapters::http_rules::RetryReport;
use crate::adapters::tower::RetryService;
use crate::adapters::transport::HttpOptions;
use crate::adapters::transport::body::BoxError;
use crate::adapters::transport::methods::http_methods;
use crate::adapters::transport::origins::Origin;
use crate::adapters::transport::response_body::ResponseBody;
use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::retry::Retry;
use crate::send::SendUnlessWasm;

/// Retries for an HTTP or gRPC client that is a tower service. The request's body need not be `Clone`.
///
/// It retries the statuses that [`http::classify`](crate::http::classify) lists, and every error that
/// is not known to be final. It does so only for [idempotent](crate::http::is_idempotent) requests,
/// which are safe to send twice. Its closures get the status and headers, and only
/// [`classify_body`](Self::classify_body) gets the body.
///
/// When it gives up, you get the last response or error. Each response has a [`RetryReport`] in its
/// extensions. To change the rules for one request, put [`Idempotent`](crate::http::Idempotent) or a
/// [`Policy`](crate::Policy) in its extensions.
///
/// The final errors are those of hyper-util, tonic and reqwest for an untrusted certificate, a port that
/// does not speak TLS, a proxy that refuses the password and a URL that cannot be used. The layer knows
/// those libraries' errors when they are boxed too, but not inside an error type of your own.
///
/// A resent body is identical, trailers included. One that fails, panics or passes the
/// [`replay_limit`](Self::replay_limit) is not sent again.
///
/// So that a waiting call holds no connection, it reads its last response's body into memory, up to
/// 64 KiB and for up to a second. All of the layer's calls share 8 MiB for this. See [`ResponseBody`].
///
/// `B` is the type of the requests' body, and `E` the inner service's error. The inner service must be
/// `Clone + Send + 'static`; on wasm32 it need not be `Send`.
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
#[must_use = "add it to a stack with `ServiceBuilder::layer`"]
pub struct HttpRetryLayer<C, B, E> {
    settings: Settings<C, Request<()>, Response<()>, E>,
    rules: HttpRules,
    body: PhantomData<fn(B)>,
}

/// The service that [`HttpRetryLayer`] makes of `S`. `B` is the type of the requests' body, `R` that
/// of the inner service's responses' body, and `E` the inner service's error.
///
/// ```
/// use holdoff::tower::{HttpRetryService, RequestBody};
/// use hyper_util::client::legacy::{Client, Error, connect::HttpConnector};
/// # mod hyper { pub mod body { pub struct Incoming; } }
///
/// type Inner = Client<HttpConnector, RequestBody<String>>;
///
/// struct Api {
///     client: HttpRetryService<Inner, String, hyper::body::Incoming, Error>,
/// }
/// ```
pub type HttpRetryService<S, B, R, E> = RetryService<S, Request<B>, Response<ResponseBody<R>>, E>;

impl<C, B, E> HttpRetryLayer<C, B, E> {
    /// Retries HTTP with `retry`. If that has no budget, each origin (a scheme, host and port) gets a
    /// [standard one](crate::Budget::standard), which this layer's clones and all their services share.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # use holdoff::tower::HttpRetryLayer;
    /// let layer = HttpRetryLayer::new(retry);
    /// # let _: HttpRetryLayer<_, String, ()> = layer;
    /// ```
    pub fn new(retry: Retry<C>) -> Self {
        let rules = HttpRules {
            options: HttpOptions::default(),
            grpc: None,
            retry_codes: None,
            replay_limit: 64 * 1024,
        };
        Self { settings: Settings::new(retry), rules, body: PhantomData }
    }

    /// Retries gRPC: a transport error, or `UNAVAILABLE` before any message has arrived.
    ///
    /// `is_idempotent` gets a path such as `/shop.Orders/Get`, and says whether that method is safe
    /// to call twice. A call whose connection never opened is retried for any method.
    /// `grpc-retry-pushback-ms` is a hint, and a negative one means stop. A request's
    /// `grpc-timeout` covers all of its attempts.
    ///
    /// tonic's requests have no host in their URI, so they all share one budget. Make a layer for each
    /// channel.
    ///
    /// # Compared with gRPC's own retries
    ///
    /// Those are specified in gRFC A6, `A6-client-retries.md` in the `grpc/proposal` repository.
    ///
    /// | | gRFC A6 | holdoff |
    /// |---|---|---|
    /// | configuration | codes, delays and limits for each method, from a service config | your closure, `retry_codes` and the `Policy`; a request can carry its own `Policy` |
    /// | which methods | any that has a retry policy | those that your closure calls safe |
    /// | attempts | 5 at most, unless the client raises that | as the policy says |
    /// | response headers | end all retrying | are held for up to 100 ms once the request has been sent whole, because tonic sends them before a stream's first error |
    /// | a stream that is reset, as by `INTERNAL_ERROR`, `CANCEL` or `ENHANCE_YOUR_CALM` | is retried only if its status is listed, and only before the headers | is retried for a safe method, until the first message |
    /// | a failure to connect | is left to the retry policy | is retried for any method |
    /// | a call that had a connection, but never left the client | is retried for any method until its deadline, and uses no attempt | is retried for any method, and uses an attempt |
    /// | a call that the server refused unseen | is retried once, at once, for any method | is retried for a safe method |
    /// | `grpc-retry-pushback-ms` | replaces the wait, and restarts the backoff | is the least that the wait can be |
    /// | a pushback that is negative or unreadable | means no retry | the same |
    /// | the deadline | covers all attempts | the same |
    /// | a request larger than the buffer | is not retried | the same; the buffer holds a message of 4 MiB, or `replay_limit` |
    /// | throttling | fails the call at once | makes it wait, unless you call `.fail_fast()` |
    /// | hedging | can replace retrying | is not in the layer |
    /// | `grpc-previous-rpc-attempts` | is sent | is not; the response has a `RetryReport` |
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
        layer.rules.grpc = Some(Arc::new(is_idempotent));
        // The largest message that a server accepts by default, and the five bytes before it.
        layer.rules.replay_limit = 4 * 1024 * 1024 + 5;
        layer
    }

    adapter_methods!(
        Response<()>,
        E,
        "holdoff::tower::HttpRetryLayer::<_, String, std::io::Error>::new(retry)",
        "error.kind() == std::io::ErrorKind::TimedOut"
    );
    http_methods!(
        Request<()>,
        Response<()>,
        rules.options,
        "holdoff::tower::HttpRetryLayer::<_, String, std::io::Error>::new(retry)"
    );

    /// Drops an attempt that has no response after `per_attempt`, and treats it as having failed
    /// with `error()`, as [`Run::timeout`](crate::Run::timeout) does. With
    /// [`max_elapsed`](crate::Policy::max_elapsed), this bounds the whole call. The time starts
    /// again whenever an upload advances. The socket's buffers hide how much has arrived, so it also
    /// gets a second more for each 128 KiB that has been sent, up to 80 s. Reading the response's
    /// body is not limited.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::HttpRetryLayer::<_, String, std::io::Error>::new(retry);
    /// let layer = layer.timeout(std::time::Duration::from_secs(10), || std::io::ErrorKind::TimedOut.into());
    /// ```
    pub fn timeout(
        mut self,
        per_attempt: Duration,
        error: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_timeout(per_attempt, error);
        self
    }

    /// Retries these gRPC status codes, in place of `UNAVAILABLE` alone. They are the
    /// `retryableStatusCodes` of a service config, as numbers or as `tonic::Code`s.
    ///
    /// They apply to the methods that are safe to call twice, and a server's pushback still holds.
    /// A failure to connect is retried whatever the codes. On a layer that was not made by
    /// [`grpc`](Self::grpc), they apply to any response with a `grpc-status` header, and the rules for
    /// HTTP say which requests are safe.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # use holdoff::tower::HttpRetryLayer;
    /// let layer = HttpRetryLayer::grpc(retry, |_| true)
    ///     .retry_codes([tonic::Code::ResourceExhausted, tonic::Code::Unavailable]);
    /// # let _: HttpRetryLayer<_, String, ()> = layer;
    /// ```
    pub fn retry_codes(mut self, codes: impl IntoIterator<Item: Into<i32>>) -> Self {
        self.rules.retry_codes = Some(codes.into_iter().map(Into::into).collect());
        self
    }

    /// Records at most this much of a request's body, in place of 64 KiB, or 4 MiB for gRPC. Recording
    /// copies those bytes, and does not wait for them. A larger body is sent again only if its attempt failed before that much of
    /// it had been read, as when the connection is refused.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let layer = holdoff::tower::HttpRetryLayer::<_, String, std::io::Error>::new(retry);
    /// let layer = layer.replay_limit(1024 * 1024);
    /// ```
    pub fn replay_limit(mut self, bytes: usize) -> Self {
        self.rules.replay_limit = bytes;
        self
    }
}

impl<S, C, B, R, E> Layer<S> for HttpRetryLayer<C, B, E>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error = E, Future: SendUnlessWasm>,
    S: Clone + SendUnlessWasm + 'static,
    C: Clock<Delay: SendUnlessWasm> + Clone + Send + Sync + 'static,
    B: Body + SendUnlessWasm + 'static,
    R: Body<Error: Into<BoxError>> + SendUnlessWasm + 'static,
    E: fmt::Debug + SendUnlessWasm + 'static,
{
    type Service = HttpRetryService<S, B, R, E>;

    fn layer(&self, inner: S) -> Self::Service {
        let layer = Arc::new(self.clone());
        RetryService::new(inner, move |service, request: Request<B>| {
            let (layer, (head, body)) = (Arc::clone(&layer), request.into_parts());
            let head = Request::from_parts(head, ());
            Box::pin(async move {
                let mut call = layer.start(service, &head, body);
                let reply = call.run().await?;
                let (attempts, gave_up) = (call.attempts, call.gave_up);
                Ok(reply.into_response(RetryReport { attempts, hedged: false, gave_up }))
            })
        })
    }
}

impl<C: Clock, B: Body, E: fmt::Debug> HttpRetryLayer<C, B, E> {
    /// `head` is borrowed, so that the call's future does not hold room for it twice.
    fn start<'a, S, R>(
        &'a self,
        service: S,
        head: &'a Request<()>,
        body: B,
    ) -> Call<'a, C, HttpExchange<'a, S, B, C>>
    where
        S: Service<Request<RequestBody<B>>, Response = Response<R>, Error = E> + Clone,
        R: Body<Error: Into<BoxError>>,
    {
        let (Self { settings, rules, .. }, uri) = (self, head.uri());
        let origin =
            Origin(uri.scheme_str().unwrap_or(""), uri.host().unwrap_or(""), uri.port_u16());
        let policy = rules.policy_for(head, settings.retry.policy());
        let retry = settings.for_call(policy, || rules.options.origins.budget(&origin));
        let pause = rules.options.pause(&origin);
        let exchange = HttpExchange::new(
            service,
            head,
            body,
            rules,
            settings.retry.clock(),
            settings.timeout.is_some(),
        );
        Call::new(settings, retry, pause, exchange)
    }
}

impl<C: Clone, B, E> Clone for HttpRetryLayer<C, B, E> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), rules: self.rules.clone(), body: PhantomData }
    }
}

impl<C: fmt::Debug, B, E> fmt::Debug for HttpRetryLayer<C, B, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpRetryLayer").field(&self.settings).finish()
    }
}
