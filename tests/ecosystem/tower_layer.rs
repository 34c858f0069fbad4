use std::future::{Ready, ready};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use holdoff::tower::RetryLayer;
use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry, Verdict};
use pollster::block_on;
use tower::{Layer, Service, ServiceExt, service_fn};

const WAIT: Duration = Duration::from_secs(1);
const POLICY: Policy = Policy::new(Backoff::Constant(WAIT), Jitter::None);

type Outcome = Result<u16, &'static str>;

/// Answers from a script whose last entry repeats, and insists on `poll_ready` before each call.
struct Scripted {
    script: &'static [Outcome],
    calls: Arc<AtomicUsize>,
    breaks_after: usize,
    is_ready: bool,
}

fn scripted(script: &'static [Outcome]) -> (Scripted, Arc<AtomicUsize>) {
    let calls = Arc::<AtomicUsize>::default();
    (Scripted { script, calls: calls.clone(), breaks_after: usize::MAX, is_ready: false }, calls)
}

impl Clone for Scripted {
    fn clone(&self) -> Self {
        Self { calls: self.calls.clone(), is_ready: false, ..*self }
    }
}

impl<Request> Service<Request> for Scripted {
    type Response = u16;
    type Error = &'static str;
    type Future = Ready<Outcome>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), &'static str>> {
        self.is_ready = self.calls.load(Relaxed) < self.breaks_after;
        Poll::Ready(if self.is_ready { Ok(()) } else { Err("shut down") })
    }

    fn call(&mut self, _: Request) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready), "called without poll_ready");
        ready(self.script[self.calls.fetch_add(1, Relaxed).min(self.script.len() - 1)])
    }
}

type Trusting<Response = u16, Error = &'static str> = RetryLayer<ManualClock, (), Response, Error>;

fn layer() -> (Trusting, ManualClock) {
    let clock = ManualClock::new();
    (RetryLayer::new(Retry::new(POLICY, clock.clone())).assume_idempotent(), clock)
}

#[test]
fn by_default_errors_are_retried_and_responses_accepted() {
    let ((layer, clock), (service, _)) =
        (layer(), scripted(&[Err("down"), Err("down"), Ok(503), Ok(200)]));
    assert_eq!(block_on(layer.layer(service).oneshot(())), Ok(503));
    assert_eq!(clock.schedule(), [WAIT; 2]);
}

#[test]
fn giving_up_returns_the_services_own_last_error() {
    let (service, calls) = scripted(&[Err("first"), Err("last")]);
    assert_eq!(
        (block_on(layer().0.layer(service).oneshot(())), calls.load(Relaxed)),
        (Err("last"), 4)
    );
}

#[test]
fn errors_and_responses_are_classified() {
    let (layer, clock) = layer();
    let layer = layer
        .classify(
            |error: &&str| {
                if *error == "busy" { Verdict::RetryAfter(WAIT * 5) } else { Verdict::Stop }
            },
        )
        .classify_response(
            |status: &u16| if *status == 503 { Verdict::Retry } else { Verdict::Stop },
        );
    let call = |script| block_on(layer.layer(scripted(script).0).oneshot(()));

    assert_eq!(call(&[Err("busy"), Ok(503), Err("denied"), Ok(200)]), Err("denied"));
    assert_eq!(clock.schedule(), [WAIT * 5, WAIT]);
    assert_eq!(call(&[Ok(503), Ok(200)]), Ok(200));
    assert_eq!(call(&[Ok(503)]), Ok(503));
}

#[test]
fn when_refuses_some_errors() {
    let layer = layer().0.when(|error: &&str| *error == "busy");
    let (service, _) = scripted(&[Err("busy"), Err("denied"), Ok(200)]);
    assert_eq!(block_on(layer.layer(service).oneshot(())), Err("denied"));
}

#[test]
fn a_request_is_sent_only_as_often_as_it_can_be_copied() {
    struct Copies(u32);
    let layer = RetryLayer::new(Retry::new(POLICY, ManualClock::new()))
        .copy_request(|Copies(left): &Copies| left.checked_sub(1).map(Copies));
    for (copies, sent) in [(0, 1), (1, 2), (9, 4)] {
        let (service, calls) = scripted(&[Err("down")]);
        assert_eq!(
            (block_on(layer.layer(service).oneshot(Copies(copies))), calls.load(Relaxed)),
            (Err("down"), sent)
        );
    }
}

#[test]
fn a_service_that_stops_being_ready_ends_the_run() {
    for breaks_after in [0, 2] {
        let (service, calls) = scripted(&[Err("down")]);
        let service = layer().0.layer(Scripted { breaks_after, ..service });
        assert_eq!(
            (block_on(service.oneshot(())), calls.load(Relaxed)),
            (Err("shut down"), breaks_after)
        );
    }
}

#[test]
fn clones_share_one_budget_that_successes_refill() {
    let outage = |layer: &Trusting| {
        let (service, calls) = scripted(&[Err("down")]);
        for _ in 0..100 {
            assert!(block_on(layer.clone().layer(service.clone()).clone().oneshot(())).is_err());
        }
        calls.load(Relaxed)
    };
    let layer = layer().0.fail_fast();
    assert_eq!(outage(&layer), 200);
    for _ in 0..10 {
        assert!(block_on(layer.layer(scripted(&[Ok(200)]).0).oneshot(())).is_ok());
    }
    assert_eq!(outage(&layer), 140);
    assert_eq!(outage(&layer.without_budget()), 400);
}

#[test]
fn a_call_with_no_limit_outlasts_the_budget() {
    let (clock, calls) = (ManualClock::new(), Arc::new(AtomicUsize::new(0)));
    let layer = RetryLayer::new(Retry::new(POLICY.unlimited_attempts(), clock)).assume_idempotent();
    let service =
        service_fn(move |()| ready((calls.fetch_add(1, Relaxed) == 500).then_some(()).ok_or(())));
    assert_eq!(block_on(layer.layer(service).oneshot(())), Ok(()));
}

#[test]
fn a_waiting_call_keeps_its_last_outcome_only_if_it_may_give_up_with_it() {
    type Configure = fn(Trusting<(), Arc<()>>) -> Trusting<(), Arc<()>>;
    let cases: [(_, Configure, _); 4] = [
        (POLICY, |layer| layer, 2),
        (POLICY, RetryLayer::fail_fast, 1),
        (POLICY, RetryLayer::without_budget, 1),
        (POLICY.max_elapsed(WAIT * 9), RetryLayer::fail_fast, 2),
    ];
    for (policy, configure, holders) in cases {
        let layer = configure(
            RetryLayer::new(Retry::new(policy, ManualClock::paused())).assume_idempotent(),
        );
        let error = Arc::new(());
        let weak = Arc::downgrade(&error);
        let service = service_fn(move |()| ready(Err(weak.upgrade().unwrap())));
        let mut call = pin!(layer.layer(service).oneshot(()));
        assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(Arc::strong_count(&error), holders);
    }
}

#[test]
fn time_limits_count_from_the_call() {
    let clock = ManualClock::new();
    let backoff = Backoff::doubling(WAIT, WAIT * 60);
    let policy = Policy::new(backoff, Jitter::None).max_elapsed(WAIT * 12);
    let lifetimes = Arc::new(Mutex::new([2, 0, 4].into_iter()));
    let time = clock.clone();
    let service = RetryLayer::new(Retry::new(policy, clock.clone())).assume_idempotent().layer(
        service_fn(move |()| {
            time.advance(WAIT * lifetimes.lock().unwrap().next().unwrap());
            ready(Err::<(), _>("down"))
        }),
    );
    clock.advance(WAIT * 100);
    assert!(block_on(service.oneshot(())).is_err());
    assert_eq!(clock.schedule(), [WAIT, WAIT * 2]);
}

/// rustc loses track of the `'static` inside a boxed error when it checks that a future is `Send`.
#[tokio::test]
async fn a_service_with_a_boxed_error_can_be_driven_in_a_spawned_task() {
    let task = tokio::spawn(async {
        let layer = RetryLayer::new(Retry::new(POLICY, ManualClock::new()))
            .timeout(WAIT, || tower::BoxError::from("timed out"))
            .when(|error| error.to_string() == "down")
            .on_retry(|outcome, _| assert!(outcome.is_err()))
            .assume_idempotent();
        let mut service = layer.layer(service_fn(|()| async { Err::<(), _>("down".into()) }));
        let first = service.ready().await.unwrap().call(()).await;
        [first, service.oneshot(()).await].map(|outcome| outcome.unwrap_err().to_string())
    });
    assert_eq!(task.await.unwrap(), ["down"; 2]);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn in_a_stack_each_attempt_gets_its_own_permit_and_timeout() {
    use tokio::time::Instant;

    let (start, log) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let backend = {
        let log = log.clone();
        move |name: &'static str| {
            let mut log = log.lock().unwrap();
            log.push((name, start.elapsed().as_secs()));
            let seconds = if log.len() == 1 { 3600 } else { 3 };
            async move {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                Ok::<_, tower::BoxError>(name)
            }
        }
    };
    let service = tower::ServiceBuilder::new()
        .layer(RetryLayer::new(Retry::new(POLICY, holdoff::TokioClock)).assume_idempotent())
        .concurrency_limit(1)
        .timeout(Duration::from_secs(10))
        .service_fn(backend);

    for call in ["a", "b"].map(|name| (name, tokio::spawn(service.clone().oneshot(name)))) {
        assert_eq!(call.1.await.unwrap().unwrap(), call.0);
    }
    // "b" runs while "a" backs off, and the retry of "a" then queues behind it.
    assert_eq!(*log.lock().unwrap(), [("a", 0), ("b", 10), ("a", 13)]);
}

#[cfg(feature = "tokio")]
mod on_tokio {
    use crate::support::seeded::seeded;
    use holdoff::TokioClock;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn calls_that_start_together_ride_out_a_restart() {
        let (start, policy) = (Instant::now(), Policy::DEFAULT.max_elapsed(WAIT * 300));
        let backend =
            service_fn(move |()| ready((start.elapsed() > WAIT * 10).then_some(()).ok_or("down")));
        let service = RetryLayer::new(seeded(policy)).assume_idempotent().layer(backend);
        let calls = futures_util::future::join_all((0..20).map(|_| service.clone().oneshot(())));
        assert_eq!(calls.await, [Ok(()); 20]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_permit_that_comes_after_the_deadline_gets_no_retry() {
        let budget = Arc::new(holdoff::Budget::new(5, 0.0));
        let retry = seeded(Policy::DEFAULT.max_elapsed(WAIT)).shared_budget(budget.clone());
        let (start, calls) = (Instant::now(), Arc::new(AtomicUsize::new(0)));
        let counted = calls.clone();
        let service = tower::ServiceBuilder::new()
            .layer(RetryLayer::new(retry).assume_idempotent())
            .concurrency_limit(1)
            .service_fn(move |seconds: u32| {
                counted.fetch_add(1, Relaxed);
                async move {
                    sleep(WAIT * seconds + WAIT / 100).await;
                    if seconds == 0 { Err("busy") } else { Ok(()) }
                }
            });
        let hurried =
            async { (service.clone().oneshot(0).await, start.elapsed(), budget.available()) };
        let (hurried, slow) =
            futures_util::future::join(hurried, service.clone().oneshot(60)).await;
        assert_eq!((hurried, slow, calls.load(Relaxed)), ((Err("busy"), WAIT, 5), Ok(()), 2));
    }

    #[tokio::test]
    async fn a_busy_service_cannot_starve_the_timeout() {
        let (clock, start) = (holdoff::AnyClock::from_sleep(sleep), Instant::now());
        let layer = RetryLayer::new(Retry::new(POLICY.max_attempts(1), clock)).assume_idempotent();
        let service =
            layer.timeout(WAIT / 100, || "timed out").layer(service_fn(move |()| async move {
                while start.elapsed().as_secs() < 20 {
                    tokio::task::coop::consume_budget().await;
                }
                Ok(())
            }));
        assert_eq!(service.oneshot(()).await, Err("timed out"));
    }

    #[test]
    fn a_call_that_is_next_polled_after_its_deadline_sends_nothing_more() {
        let (clock, (service, calls)) =
            (ManualClock::paused(), scripted(&[Err("down"), Err("late")]));
        let layer = RetryLayer::new(Retry::new(POLICY.max_elapsed(WAIT * 30), clock.clone()));
        let mut call = pin!(layer.assume_idempotent().layer(service).oneshot(()));
        while clock.schedule().is_empty() {
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        clock.advance(WAIT * 3600);
        assert_eq!((pollster::block_on(call), calls.load(Relaxed)), (Err("down"), 1));
    }

    #[tokio::test(start_paused = true)]
    async fn timeout_bounds_each_attempt_and_with_a_deadline_the_call() {
        for (policy, takes, last, ends_at) in [
            (POLICY, [9, 9, 9, 9], "timed out", 15),
            (POLICY.max_elapsed(WAIT * 7), [9, 9, 9, 9], "timed out", 7),
            (POLICY.max_elapsed(WAIT * 8), [2, 2, 9, 9], "failed", 8),
            (POLICY.max_elapsed(WAIT * 2), [9, 9, 9, 9], "timed out", 2),
        ] {
            let (start, takes) = (Instant::now(), Arc::new(Mutex::new(takes.into_iter())));
            let layer = RetryLayer::new(Retry::new(policy, TokioClock)).assume_idempotent();
            let service = layer.timeout(WAIT * 3, || "timed out").layer(service_fn(move |()| {
                let timer = sleep(WAIT * takes.lock().unwrap().next().unwrap());
                async {
                    timer.await;
                    Err::<(), _>("failed")
                }
            }));
            assert_eq!((service.oneshot(()).await, start.elapsed()), (Err(last), WAIT * ends_at));
        }
    }
}
