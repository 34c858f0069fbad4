//! What `classify_body` adds to a call, in both HTTP adapters. A model answers in place of the network.

#[expect(dead_code, reason = "this needs only the clock")]
mod support;

use std::future::ready;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytes::Bytes;
use criterion::Criterion;
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Policy, Retry};
use http::{Extensions, Request, Response};
use http_body_util::Full;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use support::{NoWait, finish};
use tower::{Layer, ServiceExt, service_fn};

const URL: &str = "http://127.0.0.1:1/";

/// Answers every other request with a 429 that has this body, if there is one.
struct Model(Option<Bytes>, AtomicU32);

impl Model {
    fn answer(&self) -> Response<Bytes> {
        let page = self.0.clone().filter(|_| self.1.fetch_add(1, Relaxed) % 2 == 0);
        let head = Response::builder().status(if page.is_some() { 429 } else { 200 });
        head.body(page.unwrap_or_default()).unwrap()
    }
}

#[async_trait::async_trait]
impl Middleware for Model {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Ok(self.answer().into())
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let retry = Retry::new(Policy::DEFAULT, NoWait);
    let look = |body: &[u8]| {
        black_box(body);
        None
    };
    for size in [None, Some(300), Some(50_000), Some(8 << 20)] {
        let model = || Model(size.map(|size| vec![b'.'; size].into()), AtomicU32::new(0));
        for has_rule in [false, true] {
            let name = |adapter| format!("{adapter}/429 of {size:?} bytes/rule: {has_rule}");

            let plain = RetryMiddleware::new(retry.clone());
            let middleware =
                if has_rule { plain.classify_body(move |_, body| look(body)) } else { plain };
            let client =
                ClientBuilder::new(reqwest::Client::new()).with(middleware).with(model()).build();
            criterion.bench_function(&name("middleware"), |b| {
                b.iter(|| finish(client.get(URL).send()).unwrap())
            });

            let (plain, model) = (HttpRetryLayer::new(retry.clone()), std::sync::Arc::new(model()));
            let layer =
                if has_rule { plain.classify_body(move |_, body| look(body)) } else { plain };
            let service =
                layer.layer(service_fn(move |_| ready(Ok::<_, ()>(model.answer().map(Full::new)))));
            let call = || finish(service.clone().oneshot(Request::new(String::new()))).unwrap();
            criterion.bench_function(&name("layer"), |b| b.iter(call));
        }
    }
}
