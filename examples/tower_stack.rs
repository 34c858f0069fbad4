//! Retries in a `tower` stack of HTTP services.
//! Needs `holdoff` with `http`, `tokio` and `tower`, `http`, `tokio` with `full`, and `tower` with
//! `limit`, `timeout` and `util`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use holdoff::tower::RetryLayer;
use holdoff::{Policy, Retry, TokioClock};
use http::{Request, Response};
use tower::timeout::error::Elapsed;
use tower::{BoxError, ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let retry = RetryLayer::new(Retry::new(Policy::default(), TokioClock))
        .copy_request(holdoff::http::copy_if_idempotent)
        .classify_response(|response: &Response<String>| {
            holdoff::http::classify(response.status(), response.headers())
        })
        .when(|error: &BoxError| error.is::<Elapsed>());

    // Layers below the retry apply to each attempt, so a request that waits holds no permit.
    let service = ServiceBuilder::new()
        .layer(retry)
        .concurrency_limit(8)
        .timeout(Duration::from_millis(200))
        .service_fn(backend);

    let response = service.oneshot(Request::get("/report").body(String::new())?).await?;
    println!("{}: {}", response.status(), response.body());
    Ok(())
}

/// Hangs, then is overloaded, then works.
async fn backend(_: Request<String>) -> http::Result<Response<String>> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, Relaxed) + 1 {
        1 => std::future::pending().await,
        2 => Response::builder().status(503).body(String::new()),
        call => Ok(Response::new(format!("answered on call {call}"))),
    }
}
