//! Uptime restarts everything, and progress only the limits.

use std::collections::HashSet;
use std::future::pending;

use holdoff::{Attempts, ManualClock, Policy, Retry, StopReason, Verdict};

use crate::support::{
    DOUBLING, crash_after, drain, drive, fail_always, manual, ms, paused, secs, with_budget,
};

type Loop<'a> = Attempts<&'a Retry<ManualClock>>;

fn fail(attempts: &mut Loop) -> Option<StopReason> {
    attempts.check_blocking(Err::<(), _>("lost")).err().map(|error| error.reason())
}

#[test]
fn one_crash_a_week_never_ends_a_supervisor() {
    let outcome = crash_after(DOUBLING.reset_after(secs(60)), &[7 * 86_400; 52]);
    assert_eq!(outcome, (vec![secs(1); 52], None));
}

#[test]
fn the_deadline_counts_from_the_end_of_a_healthy_attempt() {
    let policy = DOUBLING.max_elapsed(secs(4)).reset_after(secs(60));
    let outcome = crash_after(policy, &[4 * 3600, 0, 0, 0]);
    assert_eq!(outcome, (vec![secs(1), secs(2)], Some((StopReason::Deadline, 3))));
}

#[test]
fn a_healthy_attempt_counts_as_a_success_and_its_retry_is_free() {
    let (retry, clock) = manual(DOUBLING.reset_after(secs(30)));
    let (retry, budget) = with_budget(retry, 5, 1.0);
    assert!(budget.withdraw() && budget.withdraw());
    let mut attempts = retry.attempts();
    let tokens_after = |lasted| {
        clock.advance(secs(lasted));
        assert_eq!(fail(&mut attempts), None);
        budget.available()
    };
    assert_eq!([0, 30, 0].map(tokens_after), [2, 4, 3]);
}

#[test]
fn an_attempt_that_timed_out_lifts_no_limit() {
    let (retry, clock) = paused(DOUBLING.reset_after(secs(60)));
    let run = retry.run(pending::<Result<(), _>>).timeout(secs(127), || "timed out");
    assert_eq!(drive(&clock, run).unwrap_err().attempts(), 4);
}

#[test]
fn an_attempt_of_under_a_second_restarts_only_the_delays() {
    for (lasts, ends) in [(999, Some(StopReason::AttemptsExhausted)), (1000, None)] {
        let (retry, clock) = manual(DOUBLING.reset_after(ms(10)));
        let mut attempts = retry.attempts();
        let ended = (0..9).find_map(|_| {
            clock.advance(ms(lasts));
            fail(&mut attempts)
        });
        assert_eq!((ended, &clock.schedule()[..3]), (ends, &[secs(1); 3][..]));
    }
}

#[test]
fn progress_restarts_the_limits_and_frees_one_retry_but_the_delays_grow() {
    let (retry, clock) = manual(DOUBLING.max_attempts(2).max_elapsed(secs(20)));
    let (retry, budget) = with_budget(retry, 0, 0.0);
    drain(&budget);
    let mut attempts = retry.attempts();
    for _ in 0..6 {
        attempts.connected();
        attempts.progressed();
        assert_eq!(fail(&mut attempts), None);
    }
    assert_eq!(clock.schedule(), [1, 2, 4, 8, 8, 8].map(secs));
    assert_eq!(fail(&mut attempts), Some(StopReason::AttemptsExhausted));
}

#[test]
fn a_loop_that_says_it_connected_counts_uptime_from_then_and_only_then() {
    let (retry, clock) = manual(DOUBLING.unlimited_attempts());
    let mut attempts = retry.attempts();
    for (dials_for, stays_up_for) in
        [(0, Some(9)), (60, Some(9)), (60, None), (0, Some(10)), (60, None)]
    {
        clock.advance(secs(dials_for));
        if let Some(uptime) = stays_up_for {
            attempts.connected();
            clock.advance(secs(uptime));
            attempts.connected();
        }
        assert_eq!(fail(&mut attempts), None);
    }
    assert_eq!(clock.schedule(), [1, 2, 4, 1, 2].map(secs));
}

#[test]
fn a_new_run_never_repeats_the_draws_of_an_earlier_one() {
    let ways_to_end: [fn(&mut Loop); 3] = [
        |attempts| attempts.reset(),
        |attempts| assert_eq!(attempts.record(Ok::<_, ()>(())), Ok(Some(()))),
        |attempts| assert!(fail(attempts).is_some()),
    ];
    for end_run in ways_to_end {
        let (retry, clock) = manual(Policy::DEFAULT.max_attempts(2));
        let retry = retry.rand_seed(0);
        let mut attempts = retry.attempts();
        for _ in 0..100 {
            assert_eq!(fail(&mut attempts), None);
            end_run(&mut attempts);
        }
        assert_eq!(clock.schedule().into_iter().collect::<HashSet<_>>().len(), 100);
    }
}

#[test]
fn the_seed_of_a_later_run_replays_that_run() {
    for seed in [None, Some(7)] {
        let (retry, clock) = manual(Policy::DEFAULT);
        let retry = if let Some(seed) = seed { retry.rand_seed(seed) } else { retry };
        let mut attempts = retry.attempts();
        let mut errors = (0..).filter_map(|_| attempts.check_blocking(Err::<(), _>(())).err());
        let (first, third) = (errors.next().unwrap(), errors.nth(1).unwrap());
        if seed.is_none() {
            assert_eq!(third.rand_seed(), first.rand_seed() + 2, "the clock's seeds spread evenly");
        }

        let (replay, replay_clock) = manual(Policy::DEFAULT);
        fail_always(&replay.rand_seed(third.rand_seed()), Verdict::Retry);
        assert_eq!(replay_clock.schedule(), clock.schedule()[6..]);
    }
}
