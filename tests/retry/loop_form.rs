use std::future::ready;
use std::pin::pin;

use holdoff::{Attempts, ManualClock, Retry, StopReason, Verdict};

use crate::support::{DOUBLING, STEADY, drive, manual, ms, paused, poll_once, secs};

fn fail(attempts: &mut Attempts<&Retry<ManualClock>>) -> Option<StopReason> {
    attempts.check_blocking(Err::<(), _>("down")).err().map(|error| error.reason())
}

#[test]
fn reset_restarts_the_delays_and_the_attempt_limit() {
    let (retry, clock) = manual(DOUBLING.max_attempts(3));
    let mut attempts = retry.attempts();
    assert_eq!([fail(&mut attempts), fail(&mut attempts)], [None, None]);
    attempts.reset();
    assert_eq!(
        [(); 3].map(|()| fail(&mut attempts)),
        [None, None, Some(StopReason::AttemptsExhausted)]
    );
    assert_eq!(clock.schedule(), [1, 2, 1, 2].map(secs));
}

#[test]
fn time_spent_serving_does_not_count_against_the_deadline() {
    let (retry, clock) = manual(DOUBLING.max_elapsed(secs(5)));
    let mut attempts = retry.attempts();
    attempts.reset();
    clock.advance(secs(3600));
    assert_eq!([(); 3].map(|()| fail(&mut attempts)), [None, None, Some(StopReason::Deadline)]);
}

#[test]
fn after_a_success_the_next_failure_begins_a_new_run() {
    let (retry, clock) = manual(DOUBLING.max_attempts(2).max_elapsed(secs(5)));
    let mut attempts = retry.attempts();
    for job in 0..3 {
        assert_eq!(fail(&mut attempts), None);
        assert_eq!(attempts.check_blocking(Ok::<_, ()>(job)), Ok(Some(job)));
        clock.advance(secs(3600));
    }
    assert_eq!(clock.schedule(), [secs(1); 3]);
}

#[test]
fn after_giving_up_the_next_failure_begins_a_new_run() {
    let (retry, clock) = manual(DOUBLING);
    let mut attempts = retry.attempts();
    let tries = [(); 5].map(|()| (1..).find(|_| fail(&mut attempts).is_some()));
    assert_eq!((tries, clock.schedule()), ([Some(4); 5], [1, 2, 4].map(secs).repeat(5)));
}

#[test]
fn record_counts_without_waiting() {
    let (retry, clock) = paused(DOUBLING);
    let mut attempts = retry.into_attempts();
    let state =
        |attempts: &Attempts<_>| (attempts.attempt(), attempts.waited(), attempts.remaining_wait());
    assert_eq!(state(&attempts), (1, secs(0), secs(0)));

    assert_eq!([(); 2].map(|()| attempts.record(Err::<(), _>("down"))), [Ok(None), Ok(None)]);
    clock.advance(ms(500));
    assert_eq!(state(&attempts), (3, secs(3), ms(1500)));

    assert_eq!(attempts.record(Ok::<_, ()>(7)), Ok(Some(7)));
    assert_eq!((state(&attempts), clock.schedule()), ((1, secs(0), secs(0)), vec![]));
    assert!(poll_once(pin!(attempts.wait())).is_ready());
}

#[test]
fn a_wait_that_check_dropped_is_still_owed() {
    for tries_again_first in [false, true] {
        let (retry, clock) = paused(DOUBLING);
        let mut attempts = retry.attempts().classify(|verdict: &Verdict| *verdict);
        assert!(
            poll_once(pin!(attempts.check(Err::<(), _>(Verdict::RetryAfter(secs(30))))))
                .is_pending()
        );
        clock.advance(secs(10));
        assert_eq!(attempts.remaining_wait(), secs(20));
        if tries_again_first {
            assert_eq!(drive(&clock, attempts.check(Err::<(), _>(Verdict::Retry))), Ok(None));
            assert_eq!(attempts.waited(), secs(50));
        } else {
            drive(&clock, attempts.wait());
        }
        assert_eq!((clock.now_nanos(), attempts.remaining_wait()), (30_000_000_000, secs(0)));
    }
}

#[test]
fn a_wait_that_has_run_out_is_ready_at_once_but_one_of_no_length_yields() {
    let (retry, clock) = paused(DOUBLING);
    let mut attempts = retry.attempts().classify(|wait: &u64| Verdict::RetryIn(secs(*wait)));
    for (wait, is_ready) in [(5, true), (0, false)] {
        assert_eq!(attempts.record(Err::<(), _>(wait)), Ok(None));
        clock.advance(secs(wait));
        assert_eq!(poll_once(pin!(attempts.wait())).is_ready(), is_ready);
    }
}

#[test]
fn wait_gives_up_with_the_recorded_error_when_cancelled() {
    let (retry, _) = paused(DOUBLING);
    let mut attempts = retry.attempts().cancel_on(ready(()));
    assert_eq!(pollster::block_on(attempts.wait()), Ok(()));
    assert_eq!(attempts.record(Err::<(), _>("down")), Ok(None));
    let error = pollster::block_on(attempts.wait()).unwrap_err();
    assert_eq!(
        (error.reason(), error.waited(), error.into_inner()),
        (StopReason::Cancelled, secs(0), "down")
    );
}

#[test]
fn a_signal_given_in_the_middle_of_a_wait_ends_the_run_at_its_next_error() {
    let (retry, _) = manual(DOUBLING);
    let mut attempts = retry.attempts();
    assert_eq!(attempts.record(Err::<(), _>("dropped")), Ok(None));
    let mut attempts = attempts.cancel_on(ready(()));
    assert_eq!(pollster::block_on(attempts.wait()), Ok(()));
    let error = pollster::block_on(attempts.check(Err::<(), _>("kept"))).unwrap_err();
    assert_eq!((error.reason(), error.into_inner()), (StopReason::Cancelled, "kept"));
}

#[test]
fn a_wait_that_the_loop_skips_uses_none_of_the_time_limit() {
    let (retry, _) = paused(STEADY.max_elapsed(secs(5)));
    let mut attempts = retry.attempts();
    assert!((0..100).all(|_| attempts.record(Err::<(), _>(())).is_ok()));
}

#[test]
fn a_stored_loops_time_limit_counts_from_its_first_failure() {
    let (retry, clock) = manual(STEADY.max_elapsed(secs(30)));
    let mut stored = retry.into_attempts().wait_for_budget();
    clock.advance(secs(60));
    let error = (0..99).find_map(|_| stored.check_blocking(Err::<(), _>(())).err()).unwrap();
    assert_eq!((error.reason(), error.waited()), (StopReason::Deadline, secs(30)));
}

#[test]
fn the_time_left_runs_down_and_is_whole_again_after_progress() {
    assert_eq!(paused(STEADY).0.attempts().time_left(), None);
    let (retry, clock) = paused(STEADY.max_elapsed(secs(30)));
    let mut attempts = retry.attempts();
    clock.advance(secs(10));
    assert_eq!(attempts.record(Err::<(), _>(())), Ok(None));
    assert_eq!(attempts.time_left(), Some(secs(20)));
    clock.advance(secs(60));
    assert_eq!(attempts.time_left(), Some(secs(0)));
    attempts.progressed();
    assert_eq!(attempts.time_left(), Some(secs(30)));
}
