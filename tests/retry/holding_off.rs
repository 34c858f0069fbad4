//! Runs that wait for their budget.

use std::cell::Cell;
use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use holdoff::parts::Hooks;
use holdoff::{Attempts, Budget, ManualClock, Retry, StopReason, Verdict};

use crate::budget::{drain, with_budget};
use crate::support::{DOUBLING, STEADY, drive, manual, ms, paused, poll_once, secs};

type Waiter = Attempts<Retry<ManualClock>, Hooks<(), (), Option<()>>>;

#[test]
fn skipped_attempts_keep_the_schedule_and_count_only_toward_the_limit() {
    let (retry, clock) = manual(DOUBLING);
    let ((retry, _), notices) = (with_budget(retry, 0, 0.0), Cell::new(0));
    let run =
        retry.blocking(|| Err::<(), _>("down")).on_retry(|_, _| notices.set(notices.get() + 1));
    let error = run.wait_for_budget().run().unwrap_err();
    assert_eq!((error.reason(), *error.inner()), (StopReason::BudgetExhausted, "down"));
    assert_eq!((error.attempts(), error.waited(), notices.get()), (1, secs(7), 1));
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
}

#[test]
fn a_skipped_attempt_repeats_the_hint_and_never_spins() {
    let cases = [
        (Verdict::RetryAfter(secs(3)), [secs(3), secs(3), secs(4)]),
        (Verdict::RetryIn(ms(0)), [ms(0), ms(1), ms(1)]),
    ];
    for (verdict, schedule) in cases {
        let (retry, clock) = manual(DOUBLING);
        let (retry, _) = with_budget(retry, 0, 0.0);
        assert!(
            retry
                .blocking(|| Err::<(), _>(()))
                .classify(|()| verdict)
                .wait_for_budget()
                .run()
                .is_err()
        );
        assert_eq!(clock.schedule(), schedule);
    }
}

#[test]
fn the_token_is_taken_when_the_wait_ends() {
    let (retry, clock) = paused(STEADY);
    let (retry, budget) = with_budget(retry, 3, 0.0);
    let mut run = pin!(retry.run(|| ready(Err::<(), _>(()))).wait_for_budget());
    assert!(poll_once(run.as_mut()).is_pending());
    assert_eq!(budget.available(), 3);
    clock.advance(secs(1));
    assert!(poll_once(run).is_pending());
    assert_eq!(budget.available(), 2);
}

#[test]
fn a_run_whose_last_attempt_was_made_has_run_out_of_attempts_not_of_budget() {
    let (retry, clock) = paused(STEADY.with_backoff(holdoff::Backoff::Constant(ms(400))));
    let (retry, budget) = with_budget(retry, 1, 0.0);
    drain(&budget);
    let error = drive(&clock, retry.run(|| ready(Err::<(), _>(()))).wait_for_budget()).unwrap_err();
    assert_eq!((error.reason(), error.attempts()), (StopReason::AttemptsExhausted, 2));
}

#[test]
fn a_loop_that_does_its_own_waiting_cannot_bypass_the_budget() {
    let (retry, _) = with_budget(paused(STEADY.unlimited_attempts()).0, 2, 0.0);
    let mut attempts = retry.attempts().wait_for_budget();
    let error = (0..9).find_map(|_| attempts.record(Err::<(), _>(())).err()).unwrap();
    assert_eq!(
        (error.reason(), error.attempts(), error.waited()),
        (StopReason::BudgetExhausted, 3, secs(2))
    );

    let (retry, _) = with_budget(paused(STEADY).0, 10, 0.0);
    let mut runs: Vec<_> = (0..1000).map(|_| retry.attempts().wait_for_budget()).collect();
    runs.retain_mut(|run| run.record(Err::<(), _>(())).is_ok());
    assert_eq!(runs.len(), 10);
}

/// Runs that an empty budget has refused once, and that are all due again. Time moves in steps too
/// small for a probe.
struct Backlog {
    retry: Retry<ManualClock>,
    budget: std::sync::Arc<Budget>,
    waiting: Vec<Waiter>,
}

impl Backlog {
    fn new(burst: u32, runs: usize) -> Self {
        let policy = STEADY.with_backoff(holdoff::Backoff::Constant(ms(1))).unlimited_attempts();
        let (retry, budget) = with_budget(paused(policy).0, burst, 1.0);
        let mut backlog = Self { retry, budget, waiting: Vec::new() };
        drain(&backlog.budget);
        for _ in 0..runs {
            let mut waiter = backlog.retry.clone().into_attempts().wait_for_budget();
            assert!(poll_once(pin!(waiter.wait())).is_ready());
            assert_eq!(waiter.record(Err::<(), _>(())), Ok(None));
            backlog.waiting.push(waiter);
        }
        backlog.retry.clock().advance(ms(1));
        assert!(
            backlog.waiting.iter_mut().all(|waiter| poll_once(pin!(waiter.wait())).is_pending())
        );
        backlog
    }

    /// The runs that are let go now, with tokens no object.
    fn admit(&mut self) -> Vec<Waiter> {
        self.retry.clock().advance(ms(1));
        let mut admitted = Vec::new();
        for mut waiter in std::mem::take(&mut self.waiting) {
            self.budget.deposit();
            let is_admitted = poll_once(pin!(waiter.wait())).is_ready();
            if is_admitted { &mut admitted } else { &mut self.waiting }.push(waiter);
        }
        admitted
    }
}

#[test]
fn at_most_a_burst_of_refused_runs_are_in_flight_but_other_runs_are_not_held_up() {
    let mut backlog = Backlog::new(5, 20);
    let in_flight = backlog.admit();
    assert_eq!((in_flight.len(), backlog.admit().len()), (5, 0));

    let mut fresh = backlog.retry.attempts().wait_for_budget();
    assert!(poll_once(pin!(fresh.wait())).is_ready());
    assert_eq!(fresh.record(Err::<(), _>(())), Ok(None));
    backlog.retry.clock().advance(ms(1));
    assert!(poll_once(pin!(fresh.wait())).is_ready());
    drop(fresh);

    backlog.retry.clock().advance(secs(5));
    assert!(backlog.admit().is_empty(), "not even as a probe");
}

#[test]
fn every_way_that_an_attempt_ends_frees_its_place() {
    let endings: [fn(Waiter) -> Option<Waiter>; 6] = [
        |mut waiter| waiter.record(Ok(())).ok().map(|_| waiter),
        |mut waiter| waiter.record(Err::<(), _>(())).ok().map(|_| waiter),
        |mut waiter| {
            waiter.connected();
            Some(waiter)
        },
        |mut waiter| {
            waiter.progressed();
            Some(waiter)
        },
        |_| None,
        |waiter| {
            let attempt = move || {
                let _in_flight = waiter;
                std::panic::resume_unwind(Box::new("the attempt panics"))
            };
            catch_unwind(AssertUnwindSafe(attempt)).ok()
        },
    ];
    for end in endings {
        let mut backlog = Backlog::new(1, 4);
        let ended = end(backlog.admit().pop().unwrap());
        let in_flight = backlog.admit();
        assert_eq!(in_flight.len(), 1);
        drop(ended);
        assert!(backlog.admit().is_empty(), "the place is freed only once");
    }
}

#[test]
fn after_a_failed_probe_the_backlog_starts_slowly_and_grows_with_successes() {
    let mut backlog = Backlog::new(32, 600);
    backlog.retry.clock().advance(secs(1));
    let mut probe = backlog.waiting.pop().unwrap();
    assert!(poll_once(pin!(probe.wait())).is_ready());
    assert_eq!(probe.record(Err::<(), _>(())), Ok(None));

    let rounds = [(); 36].map(|()| {
        let succeed = |mut waiter: Waiter| assert_eq!(waiter.record(Ok(())), Ok(Some(())));
        backlog.admit().into_iter().map(succeed).count()
    });
    assert_eq!((&rounds[..9], &rounds[34..]), (&[2, 2, 2, 2, 2, 3, 3, 3, 3][..], &[32; 2][..]));
}

#[test]
fn ordinary_failures_do_not_narrow_the_way() {
    let mut backlog = Backlog::new(64, 200);
    for mut waiter in backlog.admit() {
        assert_eq!(waiter.record(Err::<(), _>(())), Ok(None));
    }
    assert_eq!(backlog.admit().len(), 64);
}

#[test]
fn a_signal_ends_a_run_that_is_holding_off() {
    let (retry, clock) = paused(DOUBLING);
    let ((retry, _), token) =
        (with_budget(retry, 0, 0.0), tokio_util::sync::CancellationToken::new());
    let run =
        retry.run(|| ready(Err::<(), _>("down"))).wait_for_budget().cancel_on(token.cancelled());
    let mut run = pin!(run.timeout(secs(1), || "timed out"));
    for step in [secs(1), ms(500)] {
        assert!(poll_once(run.as_mut()).is_pending());
        clock.advance(step);
    }
    token.cancel();
    let error = pollster::block_on(run).unwrap_err();
    assert_eq!(
        (error.reason(), error.waited(), *error.inner()),
        (StopReason::Cancelled, ms(1500), "down")
    );
}
