//! The reqwest middleware and `fetch` in a browser. `.ci/portability` starts the server, which is
//! `browser_server` in `tests/downstream`.

#![cfg(all(feature = "reqwest", feature = "wasm", target_arch = "wasm32"))]

use std::time::Duration;

use holdoff::reqwest::{FetchError, RetryMiddleware, classify_reqwest_error, fetch};
use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry, Verdict, WasmClock};
use reqwest_middleware::reqwest::Client;
use reqwest_middleware::{ClientBuilder, Middleware, Result};
use wasm_bindgen_test::wasm_bindgen_test as test;

wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

const WAIT: Duration = Duration::from_millis(10);
const POLICY: Policy = Policy::new(Backoff::Constant(WAIT), Jitter::None);

fn url(answers: &str) -> String {
    format!("{}/{answers}", option_env!("BROWSER_SERVER").expect("BROWSER_SERVER is not set"))
}

fn middleware() -> RetryMiddleware<WasmClock> {
    RetryMiddleware::new(Retry::new(POLICY, WasmClock))
}

/// Gives the status, and which request it answered.
async fn send(middleware: impl Middleware, method: &str, answers: &str) -> Result<(u16, String)> {
    let client = ClientBuilder::new(Client::new()).with(middleware).build();
    let response = client.request(method.parse().unwrap(), url(answers)).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

#[test]
async fn only_a_safe_request_is_retried_and_giving_up_returns_the_last_response() {
    assert_eq!(send(middleware(), "GET", "503,502,200").await.unwrap(), (200, "3".into()));
    assert_eq!(send(middleware(), "GET", "503").await.unwrap(), (503, "4".into()));
    assert_eq!(send(middleware(), "POST", "503,200").await.unwrap(), (503, "1".into()));
}

#[test]
async fn a_hint_is_read_only_if_the_server_exposes_it() {
    for (answers, wait) in [("429-hint,200", WAIT), ("429-exposed,200", Duration::from_secs(7))] {
        let clock = ManualClock::new();
        send(RetryMiddleware::new(Retry::new(POLICY, clock.clone())), "GET", answers)
            .await
            .unwrap();
        assert_eq!(clock.schedule(), [wait]);
    }
}

#[test]
async fn a_retry_reaches_the_server_past_a_failure_in_the_cache() {
    assert_eq!(send(middleware(), "GET", "503-cached,200").await.unwrap(), (200, "2".into()));

    let (retry, client) = (Retry::new(POLICY, WasmClock), Client::new());
    let run = retry.run(|| fetch(client.get(url("503-cached,200?fetch"))));
    assert_eq!(run.classify(FetchError::verdict).await.unwrap().body(), "2");
}

#[test]
async fn a_first_attempt_still_uses_the_cache() {
    for _ in 0..2 {
        assert_eq!(send(middleware(), "GET", "200-cached").await.unwrap(), (200, "1".into()));
    }
}

#[test]
async fn a_hedge_is_not_held_back_behind_the_first_copy() {
    // Chromium would hold it for 20 seconds.
    let hedging = RetryMiddleware::new(Retry::new(POLICY.max_attempts(1), WasmClock));
    let hedging = hedging.hedge(WAIT * 20).timeout(Duration::from_secs(15));
    assert_eq!(send(hedging, "GET", "200-hang,200").await.unwrap(), (200, "2".into()));
}

#[test]
async fn a_timeout_is_retried_and_says_that_it_timed_out() {
    let retried = send(middleware().timeout(WAIT * 200), "GET", "200-hang,200?timeout").await;
    assert_eq!(retried.unwrap().0, 200);
    let error = send(middleware().timeout(WAIT), "GET", "200-hang").await.unwrap_err();
    assert_eq!(error.to_string(), "the request timed out");
}

#[test]
async fn a_download_that_is_cut_is_worth_a_retry() {
    let download = async { Client::new().get(url("200-cut")).send().await?.bytes().await };
    assert_eq!(classify_reqwest_error(&download.await.unwrap_err()), Verdict::Retry);
}
