//! A `reqwest` client that retries, against a loopback server that fails every other request.
//! Needs `holdoff` with `reqwest` and `tokio`, `reqwest`, `reqwest-middleware`, `axum`, and `tokio`
//! with `full`.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::http::{Method, StatusCode};
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Policy, Retry, TokioClock};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/orders", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(flaky)).into_future());

    // The timeout is for each attempt. Without one, a server that stalls would never be retried.
    let retries = RetryMiddleware::new(Retry::new(Policy::DEFAULT, TokioClock))
        .timeout(Duration::from_secs(5));
    let client = reqwest::Client::builder().no_proxy().build()?;
    let client = reqwest_middleware::ClientBuilder::new(client).with(retries).build();

    println!("GET: {}", client.get(&url).send().await?.status());
    let keyed = client.post(&url).header("idempotency-key", "order-17");
    println!("POST with a key: {}", keyed.send().await?.status());
    println!("POST without one: {}", client.post(&url).send().await?.status());
    Ok(())
}

async fn flaky(method: Method) -> StatusCode {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let status = [StatusCode::SERVICE_UNAVAILABLE, StatusCode::OK]
        [REQUESTS.fetch_add(1, Relaxed) as usize % 2];
    println!("  the server answers {method} with {status}");
    status
}
