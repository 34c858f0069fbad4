use std::future::ready;
use std::pin::pin;
use std::sync::Barrier;

use holdoff::{Budget, StopReason, Verdict};

use crate::support::{
    STEADY, drain, fail_always, manual, ms, paused, poll_once, secs, with_budget,
};

fn earned(burst: u32, ratio: f64, successes: u32) -> u32 {
    let budget = Budget::new(burst, ratio);
    drain(&budget);
    (0..successes).for_each(|_| budget.deposit());
    drain(&budget)
}

#[test]
fn an_outage_costs_only_the_burst_and_retries_return_with_successes() {
    static BUDGET: Budget = Budget::new(100, 0.1);
    let retry = manual(STEADY).0.budget(&BUDGET);
    let outage =
        || (0..10_000).map(|_| fail_always(&retry, Verdict::Retry).attempts()).sum::<u32>();
    assert_eq!(outage(), 10_100);

    (0..50).for_each(|_| retry.blocking(|| Ok::<_, ()>(())).run().unwrap());
    assert_eq!(outage(), 10_005);
}

#[test]
fn ratios_are_not_truncated() {
    assert_eq!([0.3, 0.7].map(|ratio| earned(500, ratio, 100)), [30, 70]);
    assert_eq!([2, 3].map(|successes| earned(500, 1.0 / 3.0, successes)), [0, 1]);
    assert_eq!([9, 10].map(|successes| earned(100, 0.1, successes)), [0, 1]);
    assert_eq!(earned(500, 2.5, 100), 250);
}

#[test]
fn the_largest_budget_is_exact_too() {
    assert_eq!(drain(&Budget::new(u32::MAX, 0.1)), Budget::MAX_BURST);
    assert_eq!(earned(Budget::MAX_BURST, 0.07, 10_000), 700);
}

#[test]
fn deposits_stop_at_the_burst() {
    assert_eq!(earned(5, 0.7, 100), 5);
    assert_eq!(earned(1, f64::INFINITY, 1), 1);
    assert_eq!(earned(0, 1.0, 100), 0);
}

#[test]
fn a_ratio_of_zero_or_nonsense_earns_nothing() {
    assert_eq!([0.0, -1.0, f64::NAN].map(|ratio| earned(Budget::MAX_BURST, ratio, 20_000)), [0; 3]);
}

#[test]
fn real_threads_never_overdraw() {
    let (budget, start) = (Budget::new(20_000, 0.1), Barrier::new(4));
    let race = || {
        start.wait();
        drain(&budget)
    };
    let taken = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(race)).map(|thread| thread.join().unwrap())
    });
    assert_eq!(taken.iter().sum::<u32>(), 20_000);
}

#[test]
fn a_run_that_stops_for_another_reason_spends_nothing() {
    for (policy, verdict) in [
        (STEADY, Verdict::Stop),
        (STEADY.max_attempts(1), Verdict::Retry),
        (STEADY.max_elapsed(secs(0)), Verdict::Retry),
        (STEADY, Verdict::RetryAfter(secs(61))),
    ] {
        let (retry, budget) = with_budget(manual(policy).0, 1, 0.0);
        assert_ne!(fail_always(&retry, verdict).reason(), StopReason::BudgetExhausted);
        assert_eq!(budget.available(), 1);
    }
}

#[test]
fn a_connection_that_serves_and_drops_never_runs_dry() {
    let (retry, budget) = with_budget(manual(STEADY).0, 100, 0.1);
    drain(&budget);
    let mut attempts = retry.attempts();
    for _ in 0..1000 {
        attempts.reset();
        assert_eq!(attempts.check_blocking(Err::<(), _>("dropped")), Ok(None));
    }
    assert_eq!(budget.available(), 100);
    assert_eq!(attempts.check_blocking(Err::<(), _>("refused")), Ok(None));
    assert_eq!(budget.available(), 99);
}

#[test]
fn a_retry_after_an_earlier_success_still_pays() {
    let (retry, budget) = with_budget(manual(STEADY).0, 5, 0.0);
    let mut attempts = retry.attempts();
    assert_eq!(attempts.check_blocking(Ok::<_, ()>(1)), Ok(Some(1)));
    assert_eq!(attempts.check_blocking(Err::<(), _>(())), Ok(None));
    assert_eq!(budget.available(), 4);
}

#[test]
fn the_budget_given_last_is_the_one_used() {
    static EMPTY: Budget = Budget::new(0, 0.0);
    let (retry, _) = with_budget(manual(STEADY).0.budget(&EMPTY), 9, 0.0);
    assert_eq!(fail_always(&retry, Verdict::Retry).attempts(), 4);
    assert_eq!(fail_always(&retry.budget(&EMPTY), Verdict::Retry).attempts(), 1);
}

#[test]
fn a_retry_that_succeeds_returns_its_token_and_earns_the_ratio_too() {
    let (retry, budget) = with_budget(manual(STEADY).0, 10, 0.5);
    (0..5).for_each(|_| assert!(budget.withdraw()));
    for _ in 0..4 {
        let mut replies = [Err("cold"), Ok(())].into_iter();
        assert_eq!(retry.blocking(|| replies.next().unwrap()).run(), Ok(()));
    }
    assert_eq!(budget.available(), 7);
}

#[test]
fn an_empty_budget_admits_one_probe_a_second_and_a_burst_of_zero_none() {
    for (burst, probes) in [(1, 1), (100, 1), (0, 0)] {
        let (retry, clock) = manual(STEADY);
        let (retry, budget) = with_budget(retry, burst, 0.1);
        drain(&budget);
        let retries_after = |pause| {
            clock.advance(pause);
            fail_always(&retry, Verdict::Retry).attempts() - 1
        };
        let pauses = [secs(1), ms(999), ms(1), secs(59), secs(0)];
        assert_eq!(pauses.map(retries_after), [probes, 0, probes, probes, 0]);
    }
}

#[test]
fn a_probe_that_succeeds_earns_a_token_and_one_that_is_dropped_does_not() {
    let (retry, clock) = paused(STEADY);
    let (retry, budget) = with_budget(retry, 5, 0.0);
    drain(&budget);
    for (is_sent, tokens) in [(false, 0), (true, 1)] {
        clock.advance(secs(1));
        let mut attempts = retry.attempts();
        assert_eq!(attempts.record(Err::<(), _>(())), Ok(None));
        if is_sent {
            assert_eq!(attempts.record(Ok::<_, ()>(())), Ok(Some(())));
        }
        drop(attempts);
        assert_eq!(budget.available(), tokens);
    }
}

#[test]
fn runs_dropped_in_their_first_wait_spend_nothing() {
    let (retry, budget) = with_budget(paused(STEADY).0, 100, 0.1);
    let start = |_| Box::pin(retry.run(|| ready(Err::<(), _>(()))));
    let mut runs: Vec<_> = (0..100).map(start).collect();
    assert!(runs.iter_mut().all(|run| poll_once(run.as_mut()).is_pending()));
    assert_eq!(budget.available(), 0);
    drop(runs);
    assert_eq!(budget.available(), 100);
}

#[test]
fn a_retry_dropped_in_flight_has_spent_its_token() {
    let (retry, budget) = with_budget(manual(STEADY).0, 5, 0.0);
    let mut attempts = retry.attempts();
    assert_eq!(attempts.check_blocking(Err::<(), _>(())), Ok(None));
    assert!(poll_once(pin!(attempts.wait())).is_ready());
    drop(attempts);
    assert_eq!(budget.available(), 4);
}

#[test]
fn one_attempt_deposits_once_however_often_it_says_it_is_well() {
    let (retry, budget) = with_budget(manual(STEADY).0, 100, 1.0);
    drain(&budget);
    let mut attempts = retry.attempts();
    for tokens in 1..4 {
        for _ in 0..9 {
            attempts.progressed();
            attempts.reset();
        }
        let outcome = if tokens == 2 { Ok(()) } else { Err(()) };
        assert!(attempts.check_blocking(outcome).is_ok());
        assert_eq!(budget.available(), tokens);
    }
}

#[test]
fn no_probe_follows_the_last_token_within_a_second() {
    let (retry, clock) = paused(STEADY);
    let (retry, _) = with_budget(retry, 1, 0.0);
    clock.advance(secs(60));
    let mut runs = [(); 2].map(|()| retry.attempts());
    assert_eq!(runs.each_mut().map(|run| run.record(Err::<(), _>(())).is_ok()), [true, false]);
}

#[test]
fn one_call_an_hour_that_needs_two_retries_always_gets_them() {
    let (retry, clock) = manual(STEADY);
    let (retry, _) = with_budget(retry, 100, 0.1);
    for _ in 0..500 {
        let mut replies = [Err("cold"), Err("cold"), Ok(())].into_iter();
        assert_eq!(retry.blocking(|| replies.next().unwrap()).run(), Ok(()));
        clock.advance(secs(3600));
    }
}

#[test]
fn a_budget_is_as_good_as_new_after_a_minute_with_no_failure() {
    for (quiet_for, retries) in [(ms(59_999), 1), (secs(60), 3)] {
        let (retry, clock) = manual(STEADY);
        let (retry, _) = with_budget(retry, 3, 0.0);
        assert_eq!(fail_always(&retry, Verdict::Retry).attempts(), 4);
        clock.advance(quiet_for);
        assert_eq!(fail_always(&retry, Verdict::Retry).attempts() - 1, retries);
    }
}

#[test]
fn a_permanent_error_is_an_answer_and_earns_like_a_success() {
    let (retry, budget) = with_budget(manual(STEADY).0, 10, 1.0);
    (0..5).for_each(|_| assert!(budget.withdraw()));
    let mut errors = [503, 404].into_iter();
    let run = retry.blocking(|| Err::<(), _>(errors.next().unwrap())).when(|status| *status == 503);
    assert_eq!((run.run().unwrap_err().reason(), budget.available()), (StopReason::Permanent, 6));
}

#[test]
fn a_retry_with_another_policy_shares_the_budget_the_clock_and_the_observer() {
    let (sender, heard) = std::sync::mpsc::channel();
    let (retry, clock) = manual(STEADY);
    let (retry, budget) =
        with_budget(retry.observe(move |event| sender.send(event).unwrap()), 9, 0.0);
    assert_eq!(
        fail_always(&retry.with_policy(STEADY.max_attempts(2)), Verdict::Retry).attempts(),
        2
    );
    assert_eq!((budget.available(), clock.schedule().len(), heard.try_iter().count()), (8, 1, 2));
    assert_eq!(retry.policy(), STEADY);
}
