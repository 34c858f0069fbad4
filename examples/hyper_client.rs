//! A hyper client that retries, with a request body that is not `Clone`.
//! Needs `holdoff` with `http`, `tokio` and `tower`, `axum`, `http-body-util`, `hyper-util` with
//! `client-legacy`, `http1` and `tokio`, `tokio` with `full`, and `tower` with `util`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, StatusCode};
use holdoff::http::RetryReport;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Policy, Retry, TokioClock};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/orders/17", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(busy_twice)).into_future());

    let retry = HttpRetryLayer::new(Retry::new(Policy::default(), TokioClock))
        .timeout(Duration::from_secs(5), || BoxError::from("no response in time"))
        .on_retry(|outcome, event| {
            println!(
                "{:?}; waiting {:.0?}",
                outcome.map(|response| response.status()),
                event.delay
            );
        });
    let client = ServiceBuilder::new()
        .layer(retry)
        // The timeout's error and hyper's must be one type, so both are boxed.
        .map_err(BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build_http());

    let response = client.oneshot(Request::put(url).body(Body::from("two apples"))?).await?;
    println!("{}: {:?}", response.status(), response.extensions().get::<RetryReport>());
    println!("{:?}", response.collect().await?.to_bytes());
    Ok(())
}

async fn busy_twice(order: String) -> Result<String, StatusCode> {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    match REQUESTS.fetch_add(1, Relaxed) {
        0 | 1 => Err(StatusCode::SERVICE_UNAVAILABLE),
        _ => Ok(format!("stored {order}")),
    }
}
