//! A client for an LLM API, against a loopback server. Such APIs answer 429 both for "slow down" and
//! for "your account is empty", and only the body says which.
//! Needs `holdoff` with `reqwest` and `tokio`, `reqwest`, `reqwest-middleware`, `serde_json`, and
//! `tokio` with `full`. The server also needs `axum` and `futures-util`.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Clock, Policy, Retry, TokioClock, Verdict};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

/// A long answer that is not streamed takes minutes to begin.
const PATIENCE: Duration = Duration::from_secs(600);

fn llm_client<C>(retry: Retry<C>) -> reqwest::Result<ClientWithMiddleware>
where
    C: Clock<Delay: Send> + Send + Sync + 'static,
{
    let middleware = RetryMiddleware::new(retry)
        .timeout(PATIENCE)
        // The calls are POSTs, so they are sent again only after a 429, a 529 or a failure to connect.
        .resend_rejected()
        .pause_on_hint()
        .classify_body(|_, body| judge(body));
    // After a redirect, a rejection would not show that the POST itself went unprocessed.
    let plain = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    Ok(ClientBuilder::new(plain).with(middleware).build())
}

fn judge(body: &[u8]) -> Option<Verdict> {
    let body: Value = serde_json::from_slice(body).ok()?;
    // Gemini's streaming calls put the same object in an array.
    let error = body.get(0).unwrap_or(&body).get("error")?;

    // OpenAI's names for an account that cannot pay.
    if matches!(error["type"].as_str(), Some("insufficient_quota" | "billing_not_active")) {
        return Some(Verdict::Stop);
    }
    // Gemini's wait is a `google.rpc.RetryInfo`, such as "41s".
    let delay =
        error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    let seconds = delay.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok().map(Verdict::RetryAfter)
}

static REQUESTS: AtomicU32 = AtomicU32::new(0);
static WAS_READ: Notify = Notify::const_new();

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let router = axum::Router::new().route("/{case}", axum::routing::post(provider));
    tokio::spawn(axum::serve(listener, router).into_future());

    let client = llm_client(Retry::new(Policy::DEFAULT.max_elapsed(PATIENCE), TokioClock))?;
    for (case, requests) in
        [("empty-account", 1), ("wait-in-body", 2), ("overloaded", 2), ("well", 1)]
    {
        let mut response = client.post(format!("{url}/{case}")).body("Hello").send().await?;
        assert_eq!(REQUESTS.swap(0, Relaxed), requests);
        println!("{case}: {}, requests: {requests}", response.status());
        while let Some(chunk) = response.chunk().await? {
            println!("  {}", String::from_utf8_lossy(&chunk));
            WAS_READ.notify_waiters();
        }
    }
    Ok(())
}

/// Refuses the first request of each case in that provider's way.
async fn provider(Path(case): Path<String>) -> (StatusCode, Body) {
    let (status, error) = match (case.as_str(), REQUESTS.fetch_add(1, Relaxed)) {
        ("empty-account", _) => {
            (429, json!({ "type": "insufficient_quota", "message": "no credit" }))
        }
        ("wait-in-body", 0) => {
            let wait = json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.5s" });
            (429, json!({ "code": 429, "status": "RESOURCE_EXHAUSTED", "details": [wait] }))
        }
        ("overloaded", 0) => (529, json!({ "type": "overloaded_error", "message": "Overloaded" })),
        _ => {
            // The second word waits until the first has been read, so a client that buffered would hang.
            let was_read = WAS_READ.notified();
            let second = stream::once(was_read).map(|()| "there");
            let words = stream::iter(["Hello"]).chain(second).map(std::io::Result::Ok);
            return (StatusCode::OK, Body::from_stream(words));
        }
    };
    (
        StatusCode::from_u16(status).expect("both are statuses"),
        json!({ "error": error }).to_string().into(),
    )
}
