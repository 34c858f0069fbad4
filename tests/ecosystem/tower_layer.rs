use std::cell::{Cell, RefCell};
use std::future::{Ready, ready};
use std::pin::pin;
use std::rc::Rc;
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
    calls: Rc<Cell<usize>>,
    breaks_after: usize,
    is_ready: bool,
}

fn scripted(script: &'static [Outcome]) -> (Scripted, Rc<Cell<usize>>) {
    let calls = Rc::<Cell<usize>>::default();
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
        self.is_ready = self.calls.get() < self.breaks_after;
        Poll::Ready(if self.is_ready { Ok(()) } else { Err("shut down") })
    }

    fn call(&mut self, _: Request) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready), "called without poll_ready");
        ready(self.script[self.calls.replace(self.calls.get() + 1).min(self.script.len() - 1)])
    }
}

fn layer() -> (RetryLayer<ManualClock>, ManualClock) {
    let clock = ManualClock::new();
    (RetryLayer::new(Retry::new(POLICY, clock.clone())), clock)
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
    assert_eq!((block_on(layer().0.layer(service).oneshot(())), calls.get()), (Err("last"), 4));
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
    let layer = layer().0.copy_request(|Copies(left): &Copies| left.checked_sub(1).map(Copies));
    for (copies, sent) in [(0, 1), (1, 2), (9, 4)] {
        let (service, calls) = scripted(&[Err("down")]);
        assert_eq!(
            (block_on(layer.layer(service).oneshot(Copies(copies))), calls.get()),
            (Err("down"), sent)
        );
    }
}

#[test]
fn a_service_that_stops_being_ready_ends_the_run() {
    for breaks_after in [0, 2] {
        let (service, calls) = scripted(&[Err("down")]);
        let service = layer().0.layer(Scripted { breaks_after, ..service });
        assert_eq!((block_on(service.oneshot(())), calls.get()), (Err("shut down"), breaks_after));
    }
}

#[test]
fn clones_share_one_budget_that_successes_refill() {
    let outage = |layer: &RetryLayer<ManualClock>| {
        let (service, calls) = scripted(&[Err("down")]);
        (0..100).for_each(|_| {
            assert!(block_on(layer.clone().layer(service.clone()).clone().oneshot(())).is_err())
        });
        calls.get()
    };
    let (layer, _) = layer();
    assert_eq!(outage(&layer), 200);
    (0..10)
        .for_each(|_| assert!(block_on(layer.layer(scripted(&[Ok(200)]).0).oneshot(())).is_ok()));
    assert_eq!(outage(&layer), 102);
    assert_eq!(outage(&layer.without_budget()), 400);
}

#[test]
fn time_limits_count_from_the_call() {
    let clock = ManualClock::new();
    let backoff = Backoff::doubling(WAIT, WAIT * 60);
    let policy = Policy::new(backoff, Jitter::None).max_elapsed(WAIT * 12).reset_after(WAIT * 3);
    let lifetimes = RefCell::new([2, 0, 3, 0, 0].into_iter());
    let service = RetryLayer::new(Retry::new(policy, clock.clone())).layer(service_fn(|()| {
        clock.advance(WAIT * lifetimes.borrow_mut().next().unwrap());
        ready(Err::<(), _>("down"))
    }));
    clock.advance(WAIT * 100);
    assert!(block_on(service.oneshot(())).is_err());
    assert_eq!(clock.schedule(), [WAIT, WAIT * 2, WAIT, WAIT * 2]);
}

#[test]
fn a_call_allocates_nothing() {
    let mut service = layer().0.layer(service_fn(|request: u32| ready(Ok::<_, ()>(request))));
    let counted = allocation_counter::measure(|| {
        assert_eq!(
            pin!(service.call(7)).poll(&mut Context::from_waker(Waker::noop())),
            Poll::Ready(Ok(7))
        );
    });
    assert_eq!(counted.count_total, 0);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn in_a_stack_each_attempt_gets_its_own_permit_and_timeout() {
    use tokio::time::Instant;

    let (start, log) = (Instant::now(), std::sync::Arc::new(std::sync::Mutex::new(Vec::new())));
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
        .layer(RetryLayer::new(Retry::new(POLICY, holdoff::TokioClock)))
        .concurrency_limit(1)
        .timeout(Duration::from_secs(10))
        .service_fn(backend);

    for call in ["a", "b"].map(|name| (name, tokio::spawn(service.clone().oneshot(name)))) {
        assert_eq!(call.1.await.unwrap().unwrap(), call.0);
    }
    // "b" runs while "a" backs off, and the retry of "a" then queues behind it.
    assert_eq!(*log.lock().unwrap(), [("a", 0), ("b", 10), ("a", 13)]);
}
