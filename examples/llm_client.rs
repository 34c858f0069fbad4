//! A client for an LLM API, against a loopback server.
//!
//! It retries as the SDKs of OpenAI and Anthropic do: three attempts, after a timeout, a broken
//! connection, a 408, a 409, a 429 or any 5xx. As with those, a retry may be billed a second time.
//! Unlike them, it reads the body of a refusal, to stop if no retry can help or to wait as Gemini asks.
//!
//! Needs `holdoff` with `reqwest` and `tokio`, `reqwest`, `reqwest-middleware`, `serde_json`, and
//! `tokio` with `full`. The server also needs `axum` and `futures-util`.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use holdoff::http::classify;
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Backoff, Clock, Jitter, Policy, Retry, TokioClock, Verdict};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

const DELAYS: Backoff = Backoff::doubling(Duration::from_millis(500), Duration::from_secs(8));
const POLICY: Policy =
    Policy::new(DELAYS, Jitter::Equal).max_attempts(3).max_hint(Duration::from_secs(120));

/// A long answer that is not streamed takes minutes to begin.
const PATIENCE: Duration = Duration::from_secs(600);

fn llm_client<C>(retry: Retry<C>) -> reqwest::Result<ClientWithMiddleware>
where
    C: Clock<Delay: Send> + Send + Sync + 'static,
{
    let middleware = RetryMiddleware::new(retry)
        .timeout(PATIENCE)
        // The calls are POSTs. To resend only those that cannot have been billed, use
        // `resend_rejected()` in place of this. A 503 is then final.
        .assume_idempotent()
        .classify_response(|response| {
            // Judging these as a 503 keeps the server's hint and its `x-should-retry`.
            let is_retried = response.status() == 409 || response.status().is_server_error();
            is_retried.then(|| classify(StatusCode::SERVICE_UNAVAILABLE, response.headers()))
        })
        .classify_body(|_, body| judge(body));
    // `read_timeout` ends a streamed answer that goes silent.
    let plain = reqwest::Client::builder().connect_timeout(Duration::from_secs(5));
    Ok(ClientBuilder::new(plain.read_timeout(PATIENCE).build()?).with(middleware).build())
}

/// These APIs answer 429 both for "slow down" and for "this can never succeed".
fn judge(body: &[u8]) -> Option<Verdict> {
    let body: Value = serde_json::from_slice(body).ok()?;
    // Gemini's streaming calls put the same object in an array.
    let error = body.get(0).unwrap_or(&body).get("error")?;

    // OpenAI: the account cannot pay, or this one request is over a whole minute's tokens.
    let is_hopeless = matches!(text(&error["type"]), "insufficient_quota" | "billing_not_active")
        || text(&error["message"]).starts_with("Request too large")
        // Anthropic: the month's money is spent.
        || text(&error["details"]["error_code"]).ends_with("spend_limit_reached")
        // Gemini: the day's quota is spent, though it still suggests a wait of under a minute.
        || items(&error["details"])
            .flat_map(|detail| items(&detail["violations"]))
            .any(|violation| text(&violation["quotaId"]).contains("PerDay"));
    if is_hopeless {
        return Some(Verdict::Stop);
    }
    // Gemini's wait is a `google.rpc.RetryInfo`, such as "41s".
    let delay = items(&error["details"]).find_map(|detail| detail["retryDelay"].as_str())?;
    let seconds = delay.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok().map(Verdict::RetryAfter)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

static REQUESTS: AtomicU32 = AtomicU32::new(0);
static WAS_READ: Notify = Notify::const_new();

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let router = axum::Router::new().route("/{case}", axum::routing::post(provider));
    tokio::spawn(axum::serve(listener, router).into_future());

    let client = llm_client(Retry::new(POLICY, TokioClock))?;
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
