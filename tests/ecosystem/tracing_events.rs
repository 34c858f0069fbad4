use std::io::{Read, Seek};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry, Verdict};
use serde_json::{Value, json};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const SECOND: Duration = Duration::from_secs(1);

fn retry(clock: ManualClock) -> Retry<ManualClock> {
    Retry::new(Policy::new(Backoff::Constant(SECOND), Jitter::None), clock).rand_seed(42)
}

/// The level and the fields of each event that `run` sends.
fn events(run: impl FnOnce()) -> Vec<Value> {
    let log = Arc::new(tempfile::tempfile().unwrap());
    let subscriber = tracing_subscriber::fmt().json().with_max_level(tracing::Level::DEBUG);
    let only_ours = filter_fn(|event| event.target() == "holdoff");
    let subscriber = subscriber.with_writer(log.clone()).finish().with(only_ours);
    // While only one subscriber exists, tracing caches a callsite's interest from whichever thread
    // meets it first, and other tests have none.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard = subscriber.set_default();
    run();

    let mut text = String::new();
    (&*log).rewind().and_then(|()| (&*log).read_to_string(&mut text)).unwrap();
    let parse = |line| {
        let event: Value = serde_json::from_str(line).unwrap();
        json!([event["level"], event["fields"]])
    };
    text.lines().map(parse).collect()
}

fn retrying(attempt: u32, delay: &str, reason: &str) -> Value {
    json!(["INFO", {"message": "retrying", "attempt": attempt, "delay": delay, "reason": reason, "seed": 42}])
}

fn giving_up(attempt: u32, waited: &str, reason: &str) -> Value {
    json!(["WARN", {"message": "giving up", "attempt": attempt, "waited": waited, "reason": reason, "seed": 42}])
}

#[test]
fn each_retry_and_giving_up_is_one_event_with_nothing_of_the_error() {
    let mut replies =
        [Err("https://user:secret@host/"), Ok(()), Err("slow down"), Ok(())].into_iter();
    let classify = |error: &&str| {
        if *error == "slow down" { Verdict::RetryAfter(SECOND * 5) } else { Verdict::Retry }
    };
    let retry = retry(ManualClock::new());
    let run = retry.blocking(|| replies.next().unwrap()).classify(classify).until(|()| false);
    assert_eq!(
        events(|| assert!(run.run().is_err())),
        [
            retrying(1, "1s", "Retry"),
            retrying(2, "1s", "NotReady"),
            retrying(3, "5s", "RetryAfter"),
            giving_up(4, "7s", "AttemptsExhausted"),
        ]
    );
}

#[test]
fn an_error_that_was_never_worth_a_retry_is_no_warning() {
    let retry = retry(ManualClock::new());
    let level_after = |retries: usize| {
        let mut calls = 0..;
        let run = retry.blocking(|| Err::<(), _>(calls.next())).when(|call| *call < Some(retries));
        events(|| assert!(run.run().is_err())).pop().unwrap()[0].clone()
    };
    assert_eq!([level_after(0), level_after(1)], ["DEBUG", "WARN"]);
}

#[test]
fn a_skipped_attempt_is_reported_quietly() {
    static EMPTY: holdoff::Budget = holdoff::Budget::new(0, 0.0);
    let retry = retry(ManualClock::new()).budget(&EMPTY);
    let run = retry
        .blocking(|| Err::<(), _>(()))
        .classify(|()| Verdict::RetryIn(SECOND))
        .wait_for_budget();
    let skip = json!(["DEBUG", {"message": "holding off", "attempt": 1, "delay": "1s", "reason": "NoTokens", "seed": 42}]);
    assert_eq!(
        events(|| assert!(run.run().is_err())),
        [retrying(1, "1s", "RetryIn"), skip.clone(), skip, giving_up(1, "3s", "BudgetExhausted")]
    );
}

#[test]
fn an_attempt_that_is_skipped_for_a_stall_says_so() {
    static BUDGET: holdoff::Budget = holdoff::Budget::standard();
    let retry = retry(ManualClock::new()).budget(&BUDGET);
    let time_out = std::future::pending::<Result<(), ()>>;
    let run = || retry.run(time_out).timeout(SECOND, || ()).wait_for_budget();
    let call = || {
        let mut run = std::pin::pin!(run());
        while futures_util::FutureExt::now_or_never(&mut run).is_none() {
            retry.clock().advance(retry.clock().next_wake().unwrap());
        }
    };
    (0..5).for_each(|_| call());
    let skip = json!({"message": "holding off", "attempt": 1, "delay": "2s", "reason": "Stalled", "seed": 42});
    assert_eq!(events(call)[1], json!(["DEBUG", skip]));
}

#[test]
fn a_success_is_silent() {
    assert!(
        events(|| retry(ManualClock::new()).blocking(|| Ok::<_, ()>(())).run().unwrap()).is_empty()
    );
}

#[test]
fn a_cancelled_wait_is_reported() {
    let token = tokio_util::sync::CancellationToken::new();
    let mut run = pin!(
        retry(ManualClock::paused())
            .into_run(|| async { Err::<(), _>(()) })
            .cancel_on(token.cancelled())
    );
    let cancel = || {
        assert!(run.as_mut().now_or_never().is_none());
        token.cancel();
        assert!(run.now_or_never().is_some());
    };
    assert_eq!(events(cancel), [retrying(1, "1s", "Retry"), giving_up(1, "0ns", "Cancelled")]);
}

#[cfg(feature = "reqwest")]
#[test]
fn the_middleware_reports_no_url_header_or_body() {
    let port = tokio::net::TcpSocket::new_v4().unwrap();
    port.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = reqwest_middleware::ClientBuilder::new(
        reqwest::Client::builder().no_proxy().build().unwrap(),
    )
    .with(holdoff::reqwest::RetryMiddleware::new(retry(ManualClock::new())))
    .build();
    let url = format!("http://{}/?token=secret", port.local_addr().unwrap());
    let request = client.put(url).bearer_auth("secret").body("secret");
    let runtime = tokio::runtime::Runtime::new().unwrap();

    let mut expected = [1, 2, 3].map(|attempt| retrying(attempt, "1s", "Retry")).to_vec();
    expected.push(giving_up(4, "3s", "AttemptsExhausted"));
    assert_eq!(events(|| assert!(runtime.block_on(request.send()).is_err())), expected);
}
