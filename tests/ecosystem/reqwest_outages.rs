//! The middleware's defaults against modelled servers, on tokio's paused time.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Budget, Policy, StopReason};
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{ClientWithMiddleware, Middleware, Next, Result};
use tokio::time::{Instant, sleep};

use crate::support::middleware::{report, stack};
use crate::support::seeded::{Seeded, seeded};

/// No request leaves the process: the model is the last middleware.
const URL: &str = "http://127.0.0.1:1/";
const OTHER_URL: &str = "http://127.0.0.1:2/";

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A status, a hint in seconds or 0 for none, and how many milliseconds the answer takes.
type Answer = (u16, u32, u64);

struct Model<F>(Mutex<F>, Arc<AtomicU32>);

#[async_trait::async_trait]
impl<F: FnMut(&Request) -> Answer + Send + 'static> Middleware for Model<F> {
    async fn handle(&self, request: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        self.1.fetch_add(1, Relaxed);
        let (status, hint, takes) = self.0.lock().unwrap()(&request);
        sleep(ms(takes)).await;
        Ok(http::Response::builder()
            .status(status)
            .header("retry-after", hint)
            .body("")
            .unwrap()
            .into())
    }
}

fn middleware(policy: Policy) -> RetryMiddleware<Seeded> {
    RetryMiddleware::new(seeded(policy))
}

/// Also gives the count of requests.
fn client(
    middleware: impl Middleware,
    answer: impl FnMut(&Request) -> Answer + Send + 'static,
) -> (ClientWithMiddleware, Arc<AtomicU32>) {
    let requests = Arc::<AtomicU32>::default();
    (stack(middleware).with(Model(Mutex::new(answer), requests.clone())).build(), requests)
}

/// How many of `calls`, started `gap` apart, fail.
async fn lost(client: &ClientWithMiddleware, url: &str, calls: u32, gap: Duration) -> usize {
    let call = |index| async move {
        sleep(gap * index).await;
        client.get(format!("{url}{index}")).send().await.unwrap().status().is_success()
    };
    join_all((0..calls).map(call)).await.into_iter().filter(|succeeded| !succeeded).count()
}

/// Gives `first` to the first request for each path.
fn once(first: Answer) -> impl FnMut(&Request) -> Answer + Send {
    let mut seen = std::collections::HashSet::new();
    move |request| if seen.insert(request.url().clone()) { first } else { (200, 0, 10) }
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_is_cold_every_hour_never_wears_the_budget_out() {
    let (client, _) = client(middleware(Policy::DEFAULT), once((503, 0, 10)));
    assert_eq!(lost(&client, URL, 500, ms(3_600_000)).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_is_throttled_once_loses_nothing() {
    let (client, requests) = client(middleware(Policy::DEFAULT), once((429, 1, 10)));
    assert_eq!((lost(&client, URL, 300, ms(0)).await, requests.load(Relaxed)), (0, 600));
}

#[tokio::test(start_paused = true)]
async fn an_outage_loses_no_call_and_wastes_little_more_than_the_burst() {
    let start = Instant::now();
    let answer = move |_: &_| (if start.elapsed() < ms(10_000) { 503 } else { 200 }, 0, 10);
    let (client, requests) = client(middleware(Policy::DEFAULT.max_elapsed(ms(30_000))), answer);
    assert_eq!(lost(&client, URL, 1000, ms(10)).await, 0);
    assert!((2100..=2150).contains(&requests.load(Relaxed)), "{requests:?}");
}

#[tokio::test(start_paused = true)]
async fn workers_in_a_loop_send_fewer_requests_than_with_no_budget() {
    for hint in [0, 1] {
        let sent = async |middleware| {
            let ((client, requests), start) =
                (client(middleware, move |_| (503, hint, 10)), Instant::now());
            let work = async |_| {
                while start.elapsed() < ms(30_000) {
                    client.get(URL).send().await.unwrap();
                }
            };
            join_all((0..64).map(work)).await;
            requests.load(Relaxed)
        };
        let with = sent(middleware(Policy::DEFAULT)).await;
        let without = sent(middleware(Policy::DEFAULT).without_budget()).await;
        assert!(with * 3 < without * 2, "{with} against {without}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_origin_neither_starves_another_nor_lives_on_its_successes() {
    let (to_dead, mut flaky) = (Arc::<AtomicU32>::default(), once((503, 0, 10)));
    let counted = to_dead.clone();
    let (client, _) = client(middleware(Policy::DEFAULT).fail_fast(), move |request| match request
        .url()
        .port()
    {
        Some(2) => (503, 0, u64::from(counted.fetch_add(1, Relaxed).min(1))),
        _ if request.url().path().ends_with('0') => flaky(request),
        _ => (200, 0, 10),
    });
    let calls = |url| lost(&client, url, 1000, ms(5));
    assert_eq!(join_all([calls(URL), calls(OTHER_URL)]).await, [0, 1000]);
    assert!((1100..=1106).contains(&to_dead.load(Relaxed)), "{to_dead:?}");
}

#[tokio::test(start_paused = true)]
async fn an_origins_successes_refill_its_budget_but_no_5xx_does() {
    for (status, retries) in [(200, 40), (404, 40), (501, 0), (520, 0)] {
        let answer =
            move |request: &Request| (if request.method() == "POST" { status } else { 503 }, 0, 0);
        let instant = Policy::DEFAULT.with_backoff(holdoff::Backoff::Constant(ms(0)));
        let (client, requests) = client(middleware(instant).fail_fast(), answer);
        lost(&client, URL, 50, ms(0)).await;
        join_all((0..10).map(|_| client.post(URL).send())).await;
        let before = requests.load(Relaxed);
        lost(&client, URL, 50, ms(0)).await;
        assert_eq!(requests.load(Relaxed) - before - 50, retries, "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn fail_fast_returns_at_once_and_the_default_keeps_its_schedule() {
    static EMPTY: Budget = Budget::new(0, 0.0);
    let policy = Policy::DEFAULT.with_jitter(holdoff::Jitter::None);
    let waiting = RetryMiddleware::new(seeded(policy).budget(&EMPTY));
    for (middleware, takes) in [(waiting.clone().fail_fast(), 10), (waiting, 730)] {
        let start = Instant::now();
        let response = client(middleware, |_| (503, 0, 10)).0.get(URL).send().await.unwrap();
        assert_eq!(
            (report(&response), start.elapsed()),
            ((1, Some(StopReason::BudgetExhausted)), ms(takes))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_middlewares_timeout_is_retried_and_is_a_timeout() {
    let (client, requests) = client(middleware(Policy::DEFAULT).timeout(ms(50)), |_| (200, 0, 60));
    assert!(client.get(URL).send().await.unwrap_err().is_timeout());
    assert_eq!(requests.load(Relaxed), 4);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_races_only_reads_and_a_bad_response_does_not_win() {
    type Prepare = fn(&ClientWithMiddleware) -> reqwest_middleware::RequestBuilder;
    let cases: [(Prepare, _, _); 8] = [
        (|client| client.get(URL), 200, (40, 2)),
        (|client| client.get(URL), 404, (40, 2)),
        (|client| client.get(URL), 501, (1000, 2)),
        (|client| client.post(URL).header("idempotency-key", "8e03"), 200, (1000, 1)),
        (|client| client.put(URL), 200, (1000, 1)),
        (|client| client.delete(URL), 404, (1000, 1)),
        (|client| client.post(URL), 200, (1000, 1)),
        (|client| client.get(URL).with_extension(Policy::DEFAULT.max_attempts(1)), 200, (1000, 1)),
    ];
    for (prepare, second, (takes, sent)) in cases {
        let (start, mut answers) = (Instant::now(), [(200, 0, 1000), (second, 0, 10)].into_iter());
        let (client, requests) =
            client(middleware(Policy::DEFAULT).hedge(ms(30)), move |_| answers.next().unwrap());
        let response = prepare(&client).send().await.unwrap();
        assert_eq!(
            (start.elapsed(), requests.load(Relaxed), report(&response)),
            (ms(takes), sent, (1, None))
        );
        assert_eq!(
            response.extensions().get::<holdoff::http::RetryReport>().unwrap().hedged,
            sent == 2
        );
    }
}

#[tokio::test(start_paused = true)]
async fn hedges_to_an_origin_that_is_slow_for_everyone_stay_within_its_budget() {
    let (client, requests) = client(middleware(Policy::DEFAULT).hedge(ms(30)), |_| (200, 0, 50));
    assert_eq!(lost(&client, URL, 2000, ms(10)).await, 0);
    assert!((2440..=2450).contains(&requests.load(Relaxed)), "{requests:?}");
}

#[tokio::test(start_paused = true)]
async fn hedges_leave_the_budget_to_the_calls_that_need_a_retry() {
    let mut flaky = once((503, 0, 10));
    let answer = move |request: &Request| match request.url().path().ends_with("00") {
        true => flaky(request),
        false => (200, 0, 100),
    };
    let (client, _) = client(middleware(Policy::DEFAULT).hedge(ms(30)).fail_fast(), answer);
    assert_eq!(lost(&client, URL, 3000, ms(2)).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_long_hint_is_waited_out_once() {
    let start = Instant::now();
    let answer =
        move |_: &_| if start.elapsed() < ms(1000) { (429, 15, 10) } else { (200, 0, 500) };
    let (client, requests) = client(middleware(Policy::DEFAULT.max_elapsed(ms(30_000))), answer);
    assert_eq!((lost(&client, URL, 1000, ms(0)).await, requests.load(Relaxed)), (0, 2000));
}

#[tokio::test(start_paused = true)]
async fn after_a_429_a_success_earns_one_token_at_most() {
    for (status, tokens) in [(503, 14), (429, 11)] {
        let budget = Arc::new(Budget::standard());
        (0..90).for_each(|_| assert!(budget.withdraw()));
        let retry = seeded(Policy::DEFAULT).shared_budget(budget.clone());
        let (client, _) = client(RetryMiddleware::new(retry), once((status, 0, 10)));
        assert_eq!((lost(&client, URL, 1, ms(0)).await, budget.available()), (0, tokens));
    }
}

#[tokio::test(start_paused = true)]
async fn the_callers_rule_judges_both_copies_of_a_hedge() {
    for (is_404_retried, status) in [(true, 200), (false, 404)] {
        let rule = move |response: &Response| match response.status().as_u16() {
            404 if is_404_retried => holdoff::Verdict::Retry,
            _ => holdoff::Verdict::Stop,
        };
        let mut answers = [(200, 0, 100), (404, 0, 10)].into_iter();
        let middleware = middleware(Policy::DEFAULT).hedge(ms(30)).classify_response(rule);
        let response = client(middleware, move |_| answers.next().unwrap()).0.get(URL).send().await;
        assert_eq!(response.unwrap().status(), status);
    }
}

#[tokio::test(start_paused = true)]
async fn slow_failures_of_first_attempts_alone_do_not_cost_a_call_its_last_attempt() {
    let mut slow_once = once((503, 0, 300));
    let answer = move |request: &Request| match request.url().path() {
        "/quick0" => (200, 0, 10),
        _ => (slow_once(request).0, 0, 300),
    };
    let (client, _) = client(middleware(Policy::DEFAULT), answer);
    assert_eq!(lost(&client, &format!("{URL}quick"), 1, ms(0)).await, 0);
    assert_eq!(lost(&client, URL, 200, ms(0)).await, 0);
}
