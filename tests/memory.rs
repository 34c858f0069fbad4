//! What waiting calls hold, by a count of the heap, on tokio's paused time.

#![cfg(all(
    feature = "reqwest",
    feature = "tokio",
    feature = "tower",
    not(target_arch = "wasm32")
))]

use std::future::ready;
use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry, TokioClock};
use http_body_util::Full;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};

const CALLS: usize = 100_000;
const WAIT: Duration = Duration::from_secs(10);
const RETRY: Retry<TokioClock> = Retry::new(
    Policy::new(Backoff::Constant(WAIT), Jitter::Equal).unlimited_attempts(),
    TokioClock,
);

/// No request to this leaves the process.
const URL: &str = "http://127.0.0.1:1/orders/17";

/// A 60 KB error page until `back_at`.
fn answer(back_at: Instant) -> http::Response<Vec<u8>> {
    let (status, length) = if Instant::now() < back_at { (503, 60_000) } else { (200, 0) };
    let head = http::Response::builder().status(status).header("content-type", "text/html");
    head.body(vec![0; length]).unwrap()
}

/// `client` gets the time at which the server is back, and gives a way to make one call.
fn check<F: Future<Output = bool> + Send + 'static, C: Fn() -> F>(
    client: impl FnOnce(Instant) -> C,
) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let heap = allocation_counter::measure(|| {
        runtime.block_on(async {
            let call = client(Instant::now() + WAIT / 4);
            let calls: Vec<_> = (0..CALLS).map(|_| tokio::spawn(call())).collect();
            sleep(WAIT / 4).await;
            assert!(!calls.iter().any(|call| call.is_finished()), "every call is waiting");
            for call in calls {
                assert!(call.await.unwrap());
            }
        });
    });
    println!(
        "{:?}: the heap peaked at {} MB",
        std::thread::current().name(),
        heap.bytes_max / 1_000_000
    );
    // A page kept for each call would take 6 GB.
    assert!(heap.bytes_max < 400_000_000);
}

#[test]
fn a_hundred_thousand_calls_wait_in_the_middleware() {
    struct Model(Instant);

    #[async_trait::async_trait]
    impl Middleware for Model {
        async fn handle(
            &self,
            _: reqwest::Request,
            _: &mut http::Extensions,
            _: Next<'_>,
        ) -> reqwest_middleware::Result<reqwest::Response> {
            Ok(answer(self.0).into())
        }
    }
    check(|back_at| {
        let client = ClientBuilder::new(reqwest::Client::new()).with(RetryMiddleware::new(RETRY));
        let client = client.with(Model(back_at)).build();
        move || {
            futures_util::FutureExt::map(client.get(URL).send(), |sent| {
                sent.unwrap().status() == 200
            })
        }
    });
}

#[test]
fn a_hundred_thousand_calls_wait_in_the_layer_with_a_rule_for_bodies_or_without() {
    for layer in [HttpRetryLayer::new(RETRY), HttpRetryLayer::new(RETRY).classify_body(|_, _| None)]
    {
        check(|back_at| {
            let model = move |_| async move {
                Ok::<_, ()>(answer(back_at).map(Full::<bytes::Bytes>::from))
            };
            let service = layer.layer(service_fn(model));
            move || {
                let sent =
                    service.clone().oneshot(http::Request::get(URL).body(String::new()).unwrap());
                async { sent.await.unwrap().status() == 200 }
            }
        });
    }
}

/// A hundred calls a second each go to a new origin, which asks for a pause of ten seconds.
#[test]
fn a_hundred_thousand_origins_take_no_more_memory_than_ten_thousand() {
    let peak = |origins: u32| {
        let clock = ManualClock::new();
        let layer = HttpRetryLayer::new(Retry::new(Policy::DEFAULT, clock.clone())).pause_on_hint();
        let refusal = || http::Response::builder().status(429).header("retry-after", 10);
        let service = layer.layer(service_fn(move |_| ready(refusal().body(String::new()))));
        let call = |origin| {
            let request = http::Request::post(format!("http://host{origin}/")).body(String::new());
            assert!(pollster::block_on(service.clone().oneshot(request.unwrap())).is_ok());
            clock.advance(Duration::from_millis(10));
        };
        allocation_counter::measure(|| (0..origins).for_each(call)).bytes_max
    };
    let (few, many) = (peak(10_000), peak(100_000));
    assert!(many < few * 3 / 2 && many < 1_000_000, "{few} and {many} bytes");
}
