//! One way to build and call either HTTP adapter, over a modelled server or the network.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::{HttpRetryLayer, RequestBody};
use holdoff::{Clock, Retry, Verdict};
use http::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use reqwest::Body;
use reqwest_middleware::{Middleware, Next};
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::support::middleware::stack;

pub type Outcome = Result<Response<Body>, BoxError>;

/// A server, or a client with retries.
pub type Handler = Arc<dyn Fn(Request<Body>) -> BoxFuture<'static, Outcome> + Send + Sync>;

pub fn handler<F: Future<Output = Outcome> + Send + 'static>(
    answer: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
) -> Handler {
    Arc::new(move |request| answer(request).boxed())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adapter {
    Middleware,
    Layer,
}

pub const ADAPTERS: [Adapter; 2] = [Adapter::Middleware, Adapter::Layer];

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub resend_rejected: bool,
    pub pause_on_hint: bool,
    pub fail_fast: bool,
    pub without_budget: bool,
    pub timeout: Option<Duration>,
    pub classify_status: Option<fn(u16) -> Option<Verdict>>,
    pub classify_body: Option<fn(&[u8]) -> Option<Verdict>>,
    /// Only the middleware hedges.
    pub hedge: Option<Duration>,
}

impl Adapter {
    /// With no `model`, requests go to the network.
    pub fn client(
        self,
        retry: Retry<impl Clock<Delay: Send> + Clone + Send + Sync + 'static>,
        options: Options,
        model: Option<Handler>,
    ) -> Handler {
        macro_rules! configure {
            ($adapter:expr) => {{
                let adapter = $adapter;
                let adapter =
                    if options.resend_rejected { adapter.resend_rejected() } else { adapter };
                let adapter = if options.pause_on_hint { adapter.pause_on_hint() } else { adapter };
                let adapter = match options.classify_status {
                    Some(classify) => {
                        adapter.classify_response(move |reply| classify(reply.status().as_u16()))
                    }
                    None => adapter,
                };
                let adapter = match options.classify_body {
                    Some(classify) => adapter.classify_body(move |_, body| classify(body)),
                    None => adapter,
                };
                let adapter =
                    if options.without_budget { adapter.without_budget() } else { adapter };
                if options.fail_fast { adapter.fail_fast() } else { adapter }
            }};
        }
        if self == Self::Middleware {
            let retries = configure!(RetryMiddleware::new(retry));
            let retries = options.timeout.into_iter().fold(retries, RetryMiddleware::timeout);
            let retries = options.hedge.into_iter().fold(retries, RetryMiddleware::hedge);
            let client =
                model.into_iter().fold(stack(retries), |stack, model| stack.with(Model(model)));
            let client = Arc::new(client.build());
            return handler(move |request| {
                let client = Arc::clone(&client);
                async move { Ok(client.execute(request.try_into()?).await?.into()) }
            });
        }
        let layer = configure!(HttpRetryLayer::new(retry));
        let bound =
            |layer: HttpRetryLayer<_, _, _>, timeout| layer.timeout(timeout, || "timed out".into());
        let inner = model.unwrap_or_else(|| {
            let hyper = Client::builder(TokioExecutor::new()).build_http();
            handler(move |request| hyper.request(request).map(|answer| Ok(answer?.map(Body::wrap))))
        });
        let inner =
            service_fn(move |request: Request<RequestBody<Body>>| inner(request.map(Body::wrap)));
        let service = options.timeout.into_iter().fold(layer, bound).layer(inner);
        handler(move |request| {
            service.clone().oneshot(request).map(|answer| Ok(answer?.map(Body::wrap)))
        })
    }
}

/// Answers in place of the network. Its errors are ones that the middleware retries.
struct Model(Handler);

#[async_trait::async_trait]
impl Middleware for Model {
    async fn handle(
        &self,
        request: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let broken = |error| std::io::Error::new(std::io::ErrorKind::TimedOut, error);
        let answer = self.0(request.try_into()?).await;
        answer.map(Into::into).map_err(broken).map_err(reqwest_middleware::Error::middleware)
    }
}

/// No request to this leaves the process, because a model answers it.
pub const MODEL_URL: &str = "http://127.0.0.1:1/";

pub fn request(method: &str, url: &str, body: impl Into<Body>) -> Request<Body> {
    Request::builder().method(method).uri(url).body(body.into()).unwrap()
}

pub fn respond(status: u16, headers: &[(&str, &str)]) -> Outcome {
    let head =
        headers.iter().fold(Response::builder(), |head, (name, value)| head.header(*name, *value));
    Ok(head.status(status).body(Body::default())?)
}
