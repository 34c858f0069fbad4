//! A whole request that succeeds, on a connection that is kept alive, with and without retries.
//!
//! The clients take turns, one request each, so that a change in the machine's speed meets all alike.

use std::time::Instant;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Retry, TokioClock};
use http::{Method, Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use tower::{Layer, Service, ServiceExt};

use crate::setup::{self, INITIAL, MAX, RETRIES};
use crate::tower_layer::TowerPolicy;

/// A method, the size of its body, and how many times each client sends it.
const REQUESTS: [(Method, usize, usize); 3] =
    [(Method::GET, 0, 20_000), (Method::PUT, 32 << 10, 10_000), (Method::PUT, 4 << 20, 300)];

/// Sends a request, and reads the whole response.
type Sender = Box<dyn Fn(Request<Bytes>) -> LocalBoxFuture<'static, ()>>;

#[tokio::main(flavor = "current_thread")]
pub async fn print() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/orders/1234", listener.local_addr().unwrap());
    let answer = async |body: axum::body::Body| {
        body.collect().await.unwrap();
        "ok"
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let clients = clients();
    let mut rows = clients.each_ref().map(|(name, _)| format!("| {name} |"));
    let mut order: Vec<_> = (0..clients.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for (method, size, count) in REQUESTS {
        let request = Request::builder().method(method).uri(&url);
        let request = request.body(Bytes::from(vec![0; size])).unwrap();
        let mut times = clients.each_ref().map(|_| Vec::new());
        for _ in 0..count {
            random.shuffle(&mut order);
            for &client in &order {
                let began = Instant::now();
                clients[client].1(request.clone()).await;
                times[client].push(began.elapsed());
            }
        }
        for (row, mut times) in rows.iter_mut().zip(times) {
            times.sort();
            *row += &format!(" {:.1} µs |", times[count / 2].as_secs_f64() * 1e6);
        }
    }
    println!("\n| client | GET | PUT of 32 KiB | PUT of 4 MiB |\n|---|--:|--:|--:|");
    println!("{}", rows.join("\n"));
}

fn clients() -> [(&'static str, Sender); 6] {
    let retry = || Retry::new(setup::holdoff(2.0), TokioClock);
    // Large uploads differ more between connections than between clients, so the clients share them.
    let hyper = Client::builder(TokioExecutor::new()).build_http();
    let reqwest = reqwest::Client::builder().no_proxy().build().unwrap();
    let reqwest = || ClientBuilder::new(reqwest.clone());
    let delays = ExponentialBackoff::builder().retry_bounds(INITIAL, MAX);
    let peer = RetryTransientMiddleware::new_with_policy(delays.build_with_max_retries(RETRIES));
    [
        ("hyper", with_hyper(hyper.clone().map_request(boxed))),
        (
            "hyper, holdoff",
            with_hyper(HttpRetryLayer::new(retry()).layer(hyper.clone().map_request(boxed))),
        ),
        (
            "hyper, tower",
            with_hyper(tower::retry::Retry::new(
                TowerPolicy::new(),
                hyper.clone().map_request(boxed),
            )),
        ),
        ("reqwest", with_reqwest(reqwest().build())),
        ("reqwest, holdoff", with_reqwest(reqwest().with(RetryMiddleware::new(retry())).build())),
        ("reqwest, reqwest-retry", with_reqwest(reqwest().with(peer).build())),
    ]
}

fn boxed<B>(request: Request<B>) -> Request<axum::body::Body>
where
    B: Body<Data = Bytes, Error: Into<tower::BoxError>> + Send + 'static,
{
    request.map(axum::body::Body::new)
}

fn with_hyper<S, B>(service: S) -> Sender
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>> + Clone + 'static,
    B: Body,
{
    Box::new(move |request| {
        let sent = service.clone().oneshot(request.map(Full::new));
        async {
            let body = sent.await.ok().expect("it is answered").collect().await;
            assert_eq!(body.ok().expect("the body is whole").to_bytes(), "ok");
        }
        .boxed_local()
    })
}

fn with_reqwest(client: ClientWithMiddleware) -> Sender {
    let client = std::rc::Rc::new(client);
    Box::new(move |request| {
        let client = client.clone();
        async move {
            let response = client.execute(request.try_into().unwrap()).await.unwrap();
            assert_eq!(response.bytes().await.unwrap(), "ok");
        }
        .boxed_local()
    })
}
