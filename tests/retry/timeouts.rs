use std::future::pending;
use std::pin::pin;
use std::rc::Rc;

use holdoff::{Clock, StopReason, Verdict};

use crate::support::{DOUBLING, STEADY, drive, manual, paused, poll_once, secs, yield_now};

const SECOND: u64 = 1_000_000_000;

fn hang() -> impl Future<Output = Result<(), &'static str>> {
    pending()
}

#[test]
fn each_hung_attempt_fails_with_the_given_error_after_the_whole_timeout() {
    let (retry, clock) = paused(DOUBLING.max_attempts(3));
    let error = drive(&clock, retry.run(hang).timeout(secs(10), || "timed out")).unwrap_err();
    assert_eq!((*error.inner(), error.attempts(), error.waited()), ("timed out", 3, secs(3)));
    assert_eq!((clock.schedule(), clock.now_nanos()), (vec![secs(1), secs(2)], 33 * SECOND));
}

#[test]
fn the_timeout_error_is_classified() {
    let (retry, clock) = paused(DOUBLING);
    let run = retry.run(hang).timeout(secs(10), || "timed out").when(|error| *error != "timed out");
    assert_eq!(drive(&clock, run).unwrap_err().reason(), StopReason::Permanent);
}

#[test]
fn with_max_elapsed_it_bounds_the_whole_run() {
    for (per_attempt, attempts) in [(10, 3), (100, 1)] {
        let (retry, clock) = paused(STEADY.max_elapsed(secs(25)));
        clock.advance(secs(100));
        let error =
            drive(&clock, retry.run(hang).timeout(secs(per_attempt), || "timed out")).unwrap_err();
        assert_eq!((error.reason(), error.attempts()), (StopReason::Deadline, attempts));
        assert_eq!(clock.now_nanos(), 125 * SECOND);
    }
}

#[test]
fn max_elapsed_alone_never_interrupts_an_attempt() {
    let (retry, clock) = paused(STEADY.max_elapsed(secs(5)));
    let mut run = pin!(retry.run(hang));
    assert!(poll_once(run.as_mut()).is_pending());
    clock.advance(secs(3600));
    assert!(poll_once(run).is_pending());
}

#[test]
fn a_hung_attempt_is_dropped_before_the_wait() {
    let (retry, clock) = paused(STEADY);
    let lock = Rc::new(());
    let attempt = || async {
        let _held = Rc::clone(&lock);
        hang().await
    };
    let mut run = pin!(retry.run(attempt).timeout(secs(10), || "timed out"));
    assert!(poll_once(run.as_mut()).is_pending());
    assert_eq!(Rc::strong_count(&lock), 2);
    clock.advance(secs(10));
    assert!(poll_once(run.as_mut()).is_pending());
    assert_eq!((Rc::strong_count(&lock), clock.next_wake()), (1, Some(secs(1))));
}

#[test]
fn an_attempt_that_merely_yields_does_not_time_out() {
    for (retry, clock) in [manual(STEADY), paused(STEADY)] {
        let attempt = || async {
            for _ in 0..1000 {
                yield_now().await;
            }
            Ok("done")
        };
        assert_eq!(
            pollster::block_on(retry.run(attempt).timeout(secs(1), || "timed out")),
            Ok("done")
        );
        assert_eq!((clock.schedule(), clock.now_nanos(), clock.next_wake()), (vec![], 0, None));
    }
}

#[test]
fn an_attempt_that_finishes_as_its_time_runs_out_counts() {
    let (retry, clock) = paused(STEADY);
    let attempt = || async {
        clock.delay(secs(10)).await;
        Ok(())
    };
    assert_eq!(drive(&clock, retry.run(attempt).timeout(secs(10), || "timed out")), Ok(()));
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn on_tokio_a_busy_attempt_cannot_starve_its_timeout_or_its_hedge() {
    use holdoff::{AnyClock, Retry, TokioClock};

    for clock in [AnyClock::new(TokioClock), AnyClock::from_sleep(tokio::time::sleep)] {
        let (retry, soon) = (Retry::new(STEADY.max_attempts(1), clock), crate::support::ms(5));
        let start = std::time::Instant::now();
        let attempt = |is_busy: bool| async move {
            while is_busy && start.elapsed() < secs(20) {
                tokio::task::coop::consume_budget().await;
            }
            Ok(is_busy)
        };
        assert_eq!(
            retry.run(|| attempt(true)).timeout(soon, || "timed out").plain().await,
            Err("timed out")
        );
        let mut copies = [true, false].into_iter();
        assert_eq!(retry.hedge(soon, || attempt(copies.next().unwrap())).await, Ok(false));
    }
}

#[test]
fn an_attempt_that_the_deadline_cuts_ends_the_run_with_the_error_before_it() {
    let mut cut = 0;
    for seed in 0..200 {
        let (retry, clock) = paused(holdoff::Policy::DEFAULT.max_elapsed(secs(5)));
        let (retry, finished) = (retry.rand_seed(seed), std::cell::Cell::new(0));
        let attempt = || async {
            clock.timeout(crate::support::ms(500)).await;
            finished.set(finished.get() + 1);
            Err::<(), _>("overloaded")
        };
        let run = retry.run(attempt).timeout(secs(2), || "timed out");
        let error = drive(&clock, run).unwrap_err();
        assert_eq!((error.reason(), *error.inner()), (StopReason::Deadline, "overloaded"));
        assert!(clock.now_nanos() <= 5 * SECOND);
        cut += error.attempts() - finished.get();
    }
    assert!(cut > 20, "only {cut} runs had an attempt cut");
}

#[test]
fn an_earlier_error_does_not_hide_a_timeout_that_is_not_safe_to_retry() {
    for verdict in [Verdict::Stop, Verdict::CannotResend] {
        let (retry, clock) = paused(STEADY.max_elapsed(secs(5)));
        let attempt =
            || async { if clock.now_nanos() == 0 { Err("throttled") } else { hang().await } };
        let run = retry.run(attempt).timeout(secs(10), || "timed out");
        let run =
            run.classify(|error| if *error == "throttled" { Verdict::Retry } else { verdict });
        let error = drive(&clock, run).unwrap_err();
        assert_eq!((error.reason(), *error.inner()), (StopReason::Deadline, "timed out"));
    }
}

#[test]
fn the_last_error_outlives_the_wait_only_if_a_deadline_can_cut_the_attempt() {
    for (policy, holders) in [(STEADY, 1), (STEADY.max_elapsed(secs(60)), 2)] {
        let ((retry, clock), error) = (paused(policy), Rc::new(()));
        let attempt = || async {
            if clock.now_nanos() > 0 {
                pending::<()>().await;
            }
            Err::<(), _>(Rc::clone(&error))
        };
        let mut run = pin!(retry.run(attempt).timeout(secs(10), Rc::default));
        assert!(poll_once(run.as_mut()).is_pending());
        clock.advance(secs(1));
        assert!(poll_once(run.as_mut()).is_pending());
        assert_eq!(Rc::strong_count(&error), holders);
    }
}

#[test]
fn of_two_timeouts_the_shorter_holds() {
    let (retry, clock) = paused(STEADY.max_attempts(1));
    let run = retry.run(hang).timeout(secs(3), || "short").timeout(secs(9), || "long");
    assert_eq!((drive(&clock, run.plain()), clock.now_nanos()), (Err("short"), 3 * SECOND));
}

#[test]
fn a_refused_value_does_not_keep_its_connection_from_the_next_attempt() {
    let (retry, clock) = paused(STEADY.max_elapsed(secs(60)));
    let pool = tokio::sync::Semaphore::new(1);
    let attempt = || async { Ok((pool.acquire().await.unwrap(), clock.now_nanos() > 0)) };
    let run = retry.run(attempt).timeout(secs(10), || "timed out");
    let run =
        run.classify_value(|(_, is_well)| if *is_well { Verdict::Stop } else { Verdict::Retry });
    assert!(drive(&clock, run).is_ok());
    assert_eq!(clock.now_nanos(), SECOND);
}
