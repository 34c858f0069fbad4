//! Calls to a server that sends hints, with `pause_on_hint` and without, on tokio's paused time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Policy, Retry, TokioClock};
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next, Result};
use reqwest_retry::policies::ExponentialBackoff;
use reqwest_retry::{Jitter, RetryTransientMiddleware};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

const MINUTE: Duration = Duration::from_secs(60);

/// Admits ten requests in each minute, and tells the others when the next minute begins.
struct Quota {
    start: Instant,
    /// The minute in which each request came.
    requests: Mutex<Vec<u32>>,
}

#[async_trait::async_trait]
impl Middleware for Quota {
    async fn handle(&self, _: Request, _: &mut http::Extensions, _: Next<'_>) -> Result<Response> {
        let now = self.start.elapsed();
        let minute = (now.as_secs() / 60) as u32;
        let used = {
            let mut requests = self.requests.lock().unwrap();
            requests.push(minute);
            requests.iter().rev().take_while(|&&earlier| earlier == minute).count()
        };
        let hint = (MINUTE * (minute + 1) - now).as_secs_f64().ceil();
        let head = http::Response::builder().header("retry-after", hint.to_string());
        sleep(Duration::from_millis(50)).await;
        Ok(head.status(if used <= 10 { 200 } else { 429 }).body("").unwrap().into())
    }
}

fn main() {
    let ours =
        || RetryMiddleware::new(Retry::new(Policy::DEFAULT.unlimited_attempts(), TokioClock));
    let theirs = |longest| {
        let delays = ExponentialBackoff::builder().jitter(Jitter::Full);
        let delays = delays.retry_bounds(Duration::from_millis(100), longest);
        RetryTransientMiddleware::new_with_policy(delays.build_with_max_retries(u32::MAX))
    };
    println!("| 200 calls at once, with no limit | lost | requests | minutes |\n|---|--:|--:|--:|");
    play("holdoff with `pause_on_hint`", ours().pause_on_hint());
    play("holdoff", ours());
    play("reqwest-retry, with the same delays", theirs(Duration::from_secs(10)));
    play("reqwest-retry, with delays of up to 10 minutes", theirs(MINUTE * 10));
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play(name: &str, retries: impl Middleware) {
    let quota = Arc::new(Quota { start: Instant::now(), requests: Mutex::default() });
    let client =
        ClientBuilder::new(reqwest::Client::new()).with(retries).with_arc(quota.clone()).build();
    // The quota answers in place of the network.
    let calls: JoinSet<_> = (0..200).map(|_| client.get("http://127.0.0.1:1/").send()).collect();
    let responses = calls.join_all().await.into_iter().flatten();
    let lost = 200 - responses.filter(|response| response.status() == 200).count();
    let (requests, minutes) =
        (quota.requests.lock().unwrap().len(), quota.start.elapsed().as_secs() / 60);
    println!("| {name} | {lost} | {requests} | {minutes} |");
}
