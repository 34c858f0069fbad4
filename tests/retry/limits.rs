use std::pin::pin;
use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy, StopReason, Verdict};

use crate::support::{
    DOUBLING, STEADY, assert_uniform, crash_after, fail_always, manual, ms, paused, poll_once, secs,
};

#[test]
fn n_attempts_make_one_wait_fewer() {
    for (limit, calls) in [(0, 1), (1, 1), (3, 3)] {
        let (retry, clock) = manual(STEADY.max_attempts(limit));
        let error = fail_always(&retry, Verdict::Retry);
        assert_eq!((*error.inner(), error.attempts()), (calls, calls));
        assert_eq!(error.reason(), StopReason::AttemptsExhausted);
        assert_eq!(clock.schedule().len() as u32, calls - 1);
    }
    assert_eq!(crash_after(STEADY.max_attempts(u32::MAX), &[0; 50]), (vec![secs(1); 50], None));
}

#[test]
fn with_no_limit_set_a_run_makes_four_attempts() {
    assert_eq!(fail_always(&manual(STEADY).0, Verdict::Retry).attempts(), 4);
}

#[test]
fn reaching_the_cap_does_not_end_the_run() {
    let (waits, failure) = crash_after(DOUBLING.unlimited_attempts(), &[0; 100]);
    assert_eq!((&waits[3..], failure), (&[secs(8); 97][..], None));
}

#[test]
fn a_wait_that_would_pass_the_deadline_is_not_started() {
    let outcome = crash_after(DOUBLING.max_elapsed(secs(5)), &[0; 9]);
    assert_eq!(outcome, (vec![secs(1), secs(2)], Some((StopReason::Deadline, 3))));
}

#[test]
fn a_wait_may_end_exactly_at_the_deadline() {
    assert_eq!(crash_after(DOUBLING.max_elapsed(secs(3)), &[0; 9]).0, [secs(1), secs(2)]);
}

#[test]
fn a_deadline_that_has_come_stops_even_zero_waits() {
    let policy = Policy::new(Backoff::Constant(Duration::ZERO), Jitter::None).max_elapsed(secs(2));
    assert_eq!(crash_after(policy, &[1, 1, 0, 0]).1, Some((StopReason::Deadline, 2)));
}

#[test]
fn a_huge_delay_does_not_wrap_the_deadline() {
    let policy = Policy::new(Backoff::Constant(Duration::MAX), Jitter::None).max_elapsed(secs(1));
    assert_eq!(crash_after(policy, &[0; 9]), (vec![], Some((StopReason::Deadline, 1))));
}

#[test]
fn the_deadline_counts_time_in_the_operation() {
    assert_eq!(
        crash_after(STEADY.max_elapsed(secs(5)), &[3; 9]).1,
        Some((StopReason::Deadline, 2))
    );
}

#[test]
fn the_deadline_counts_from_the_start_of_each_run() {
    let (retry, clock) = manual(STEADY.max_elapsed(secs(900)));
    let blocking = retry.blocking(|| Err::<(), _>(()));
    let future = retry.run(|| async { Err::<(), _>(()) });
    clock.advance(secs(3600));
    assert_eq!(blocking.run().unwrap_err().waited(), secs(900));
    assert_eq!(pollster::block_on(future).unwrap_err().waited(), secs(900));
}

#[test]
fn max_elapsed_alone_is_not_cut_short() {
    let error = fail_always(&manual(STEADY.max_elapsed(secs(300))).0, Verdict::Retry);
    assert_eq!((error.reason(), error.waited()), (StopReason::Deadline, secs(300)));
}

#[test]
fn both_limits_hold_in_either_order() {
    for policy in [
        STEADY.max_attempts(4).max_elapsed(secs(300)),
        STEADY.max_elapsed(secs(300)).max_attempts(4),
    ] {
        assert_eq!(fail_always(&manual(policy).0, Verdict::Retry).attempts(), 4);
    }
}

#[test]
fn a_long_attempt_restarts_the_delays() {
    let policy = DOUBLING.unlimited_attempts().reset_after(secs(60));
    assert_eq!(crash_after(policy, &[1, 1, 90, 1]).0, [1, 2, 1, 2].map(secs));
    assert_eq!(crash_after(policy, &[1, 59, 60]).0, [1, 2, 1].map(secs));
}

#[test]
fn waiting_does_not_count_as_being_healthy() {
    let policy = DOUBLING.unlimited_attempts().reset_after(secs(2));
    assert_eq!(crash_after(policy, &[0; 5]).0, [1, 2, 4, 8, 8].map(secs));
}

#[test]
fn oversleeping_does_not_count_as_being_healthy_either() {
    let (retry, clock) = paused(DOUBLING.reset_after(secs(60)));
    let mut attempts = retry.attempts();
    let mut run = pin!(retry.run(|| async { Err::<(), _>(()) }));
    let mut own_loop = pin!(async { while attempts.check(Err::<(), _>(())).await.is_ok() {} });
    for _ in 0..3 {
        assert!(poll_once(run.as_mut()).is_pending() && poll_once(own_loop.as_mut()).is_pending());
        clock.advance(secs(3600));
    }
    assert_eq!(clock.schedule(), [1, 1, 2, 2, 4, 4].map(secs));
}

#[test]
fn a_reset_restarts_decorrelated_jitter_and_draws_afresh() {
    let policy = Policy::new(Backoff::doubling(secs(1), secs(999)), Jitter::Decorrelated);
    let (mut waits, _) = crash_after(policy.unlimited_attempts().reset_after(secs(60)), &[60; 20]);
    assert!(waits.iter().all(|wait| (secs(1)..=secs(3)).contains(wait)), "{waits:?}");
    waits.sort();
    waits.dedup();
    assert_eq!(waits.len(), 20);
}

/// When each attempt began, for attempts that fail after `takes`.
fn attempt_times(policy: Policy, seed: u64, takes: Duration, verdict: Verdict) -> Vec<Duration> {
    let ((retry, clock), mut times) = (manual(policy), Vec::new());
    let fail = || {
        times.push(Duration::from_nanos(clock.now_nanos()));
        clock.advance(takes);
        Err::<(), _>(())
    };
    let error = retry.rand_seed(seed).blocking(fail).classify(|()| verdict).run().unwrap_err();
    assert_eq!(error.reason(), StopReason::Deadline);
    times
}

#[test]
fn a_run_makes_its_last_attempt_in_the_last_tenth_of_its_time() {
    for seed in 0..500 {
        let times =
            attempt_times(Policy::DEFAULT.max_elapsed(secs(3)), seed, ms(0), Verdict::Retry);
        assert!((ms(2700)..=secs(3)).contains(times.last().unwrap()), "{times:?}");
    }
}

#[test]
fn a_last_attempt_has_time_to_take_as_long_as_the_one_before() {
    let policy = Policy::new(Backoff::Constant(secs(100_000)), Jitter::Full).max_elapsed(secs(10));
    assert_uniform(secs(7), ms(7900), |seed| {
        let times = attempt_times(policy, seed % 4096 + 4096, secs(2), Verdict::Retry);
        assert_eq!(times.len(), 2);
        times[1]
    });
}

#[test]
fn a_hint_just_inside_the_deadline_gets_its_attempt() {
    let policy = Policy::DEFAULT.max_elapsed(secs(30));
    for seed in 0..500 {
        let times = attempt_times(policy, seed, ms(0), Verdict::RetryAfter(secs(28)));
        assert!(
            matches!(times[..], [_, last] if (secs(28)..=secs(30)).contains(&last)),
            "{times:?}"
        );
    }
}

#[test]
fn no_last_attempt_comes_sooner_than_the_window_allows() {
    let equal = |limit| Policy::new(Backoff::Constant(secs(20)), Jitter::Equal).max_elapsed(limit);
    assert_eq!(attempt_times(equal(ms(9999)), 1, ms(0), Verdict::Retry), [secs(0)]);
    assert_eq!(attempt_times(equal(secs(10)), 1, ms(0), Verdict::Retry), [secs(0), secs(10)]);
}

#[test]
fn a_wait_that_ends_after_the_deadline_is_followed_by_no_attempt() {
    use std::pin::{Pin, pin};

    use crate::support::{paused, poll_once};

    let (retry, clock) = paused(STEADY.max_elapsed(secs(30)));
    let down = || std::future::ready(Err::<(), _>("down"));
    type Ended = holdoff::RetryError<&'static str>;
    let check = |mut run: Pin<&mut dyn Future<Output = Ended>>| {
        assert!(poll_once(Pin::new(&mut run)).is_pending());
        clock.advance(secs(3600));
        let error = pollster::block_on(run);
        assert_eq!((error.reason(), error.attempts()), (StopReason::Deadline, 1));
    };
    check(pin!(async { retry.run(down).timeout(secs(5), || "timed out").await.unwrap_err() }));
    check(pin!(async { retry.run(down).wait_for_budget().await.unwrap_err() }));
    check(pin!(async { retry.attempts().check(down().await).await.unwrap_err() }));

    let (retry, clock) = manual(STEADY.max_elapsed(secs(30)));
    let run = retry.blocking(|| Err::<(), _>("down")).on_retry(|_, _| clock.advance(secs(3600)));
    let error = run.run().unwrap_err();
    assert_eq!((error.reason(), error.attempts()), (StopReason::Deadline, 1));
}
