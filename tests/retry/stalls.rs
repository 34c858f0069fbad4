//! The budget's rule for calls that time out.

use std::future::{pending, ready};
use std::pin::pin;
use std::sync::mpsc::channel;
use std::time::Duration;

use holdoff::{ManualClock, Policy, Retry, RunEvent, StopReason};

use crate::budget::with_budget;
use crate::holding_off::{BRISK, Waiter, due, is_sent};
use crate::support::{ms, paused, poll_once, secs};

const TIMEOUT: Duration = secs(1);
const PATIENT: Policy = BRISK.unlimited_attempts();

fn healthy(policy: Policy) -> Retry<ManualClock> {
    with_budget(paused(policy).0, 100, 4.0).0
}

fn stalled(policy: Policy) -> Retry<ManualClock> {
    let retry = healthy(policy);
    time_out(&retry, 6);
    retry
}

/// New calls time out one after another. Gives them, with their retries due.
fn time_out(retry: &Retry<ManualClock>, calls: usize) -> Vec<Waiter> {
    (0..calls).map(|_| due(retry, TIMEOUT)).collect()
}

/// The same for calls that all begin at one instant.
fn time_out_together(retry: &Retry<ManualClock>, calls: usize) -> Vec<Waiter> {
    let mut calls: Vec<_> = (0..calls).map(|_| begin(retry)).collect();
    retry.clock().advance(TIMEOUT);
    calls.iter_mut().for_each(|call| assert_eq!(call.record(Err::<(), _>(())), Ok(None)));
    retry.clock().advance(ms(1));
    calls
}

fn begin(retry: &Retry<ManualClock>) -> Waiter {
    let mut call = retry.clone().into_attempts().wait_for_budget();
    assert!(is_sent(&mut call));
    call
}

fn finish(retry: &Retry<ManualClock>, call: &mut Waiter, takes: Duration) {
    retry.clock().advance(takes);
    assert_eq!(call.record(Ok::<_, ()>(())), Ok(Some(())));
}

fn succeed(retry: &Retry<ManualClock>, takes: Duration) {
    finish(retry, &mut begin(retry), takes);
}

fn count_sent(calls: &mut [Waiter]) -> usize {
    calls.iter_mut().map(is_sent).filter(|&sent| sent).count()
}

#[test]
fn six_timeouts_in_a_row_hold_back_only_the_calls_that_timed_out() {
    let retry = healthy(PATIENT);
    let sent: Vec<_> = (0..6).map(|_| is_sent(&mut due(&retry, TIMEOUT))).collect();
    assert_eq!(sent, [true, true, true, true, true, false]);
    assert!(is_sent(&mut due(&retry, ms(249))));
}

#[test]
fn a_stall_takes_none_of_the_budgets_tokens() {
    let (retry, budget) = with_budget(paused(PATIENT).0, 100, 4.0);
    assert_eq!((count_sent(&mut time_out(&retry, 20)), budget.available()), (1, 100));
}

#[test]
fn a_failure_under_250_ms_is_no_timeout() {
    for (takes, is_held_back) in [(249, false), (250, true)] {
        let retry = healthy(PATIENT);
        let mut calls: Vec<_> = (0..6).map(|_| due(&retry, ms(takes))).collect();
        assert_eq!(count_sent(&mut calls) == 0, is_held_back);
    }
}

#[test]
fn a_failure_that_is_quicker_than_the_successes_is_no_timeout() {
    let retry = healthy(PATIENT);
    time_out(&retry, 1);
    let calls: Vec<_> = (0..50).map(|_| begin(&retry)).collect();
    retry.clock().advance(secs(9));
    for mut call in calls {
        finish(&retry, &mut call, ms(0));
        // This is a health check, which must not set the standard for the others.
        succeed(&retry, ms(2));
    }
    assert_eq!(count_sent(&mut time_out(&retry, 10)), 10);
}

#[test]
fn long_calls_that_once_succeeded_do_not_hide_a_stall_for_long() {
    let retry = healthy(PATIENT);
    time_out(&retry, 1);
    (0..10).for_each(|_| succeed(&retry, secs(2)));
    assert_eq!(count_sent(&mut time_out(&retry, 12)), 0);
}

#[test]
fn a_success_ends_a_row_of_timeouts_unless_it_is_very_quick() {
    for (takes, sent) in [(99, 0), (100, 3)] {
        let retry = healthy(PATIENT);
        time_out(&retry, 3);
        succeed(&retry, ms(takes));
        assert_eq!(count_sent(&mut time_out(&retry, 3)), sent);
    }
}

#[test]
fn a_loop_that_is_used_again_does_not_take_its_quick_call_for_a_retry() {
    let retry = healthy(PATIENT);
    let mut reused = due(&retry, TIMEOUT);
    assert!(is_sent(&mut reused));
    finish(&retry, &mut reused, ms(1));
    time_out(&retry, 5);
    assert!(is_sent(&mut reused));
    finish(&retry, &mut reused, ms(1));
    assert!(!is_sent(&mut due(&retry, TIMEOUT)));
}

#[test]
fn timeouts_that_are_far_apart_are_not_in_a_row() {
    let retry = healthy(PATIENT);
    for _ in 0..10 {
        assert!(is_sent(&mut due(&retry, TIMEOUT)));
        retry.clock().advance(secs(30));
    }
}

#[test]
fn calls_that_time_out_together_start_no_stall() {
    for policy in [BRISK, PATIENT] {
        assert_eq!(count_sent(&mut time_out_together(&healthy(policy), 50)), 50);
    }
}

#[test]
fn calls_that_time_out_together_renew_a_stall() {
    let retry = stalled(PATIENT);
    retry.clock().advance(secs(20));
    succeed(&retry, ms(300));
    let mut calls = time_out_together(&retry, 20);
    retry.clock().advance(secs(20));
    assert_eq!(count_sent(&mut calls), 1);
}

/// Only a retry can show that a server is well, if every first attempt meets a cold cache.
#[test]
fn probes_go_while_every_new_call_times_out() {
    let retry = stalled(PATIENT);
    assert_eq!((0..10).filter(|_| is_sent(&mut due(&retry, TIMEOUT))).count(), 3);
}

#[test]
fn a_stall_allows_a_probe_every_three_seconds_and_ends_after_thirty() {
    let retry = stalled(PATIENT);
    let mut calls = time_out_together(&retry, 20);
    let sent_after = |millis| {
        retry.clock().advance(ms(millis));
        let before = calls.len();
        calls.retain_mut(|call| !is_sent(call));
        before - calls.len()
    };
    assert_eq!([1997, 1, 2999, 1, 25_000, 1].map(sent_after), [0, 1, 0, 1, 1, 17]);
}

#[test]
fn a_success_in_under_40_percent_of_the_timeout_earns_a_retry_up_to_ten() {
    for (takes, successes, sent) in
        [(99, 3, 0), (100, 3, 3), (399, 1, 1), (400, 1, 0), (100, 15, 10)]
    {
        let retry = stalled(PATIENT);
        let mut calls = time_out_together(&retry, 20);
        let mut new: Vec<_> = (0..successes).map(|_| begin(&retry)).collect();
        retry.clock().advance(ms(takes));
        new.iter_mut().for_each(|call| finish(&retry, call, ms(0)));
        assert_eq!(count_sent(&mut calls), sent, "{successes} of {takes} ms");
    }
}

#[test]
fn a_quick_retry_lets_more_go_or_ends_the_stall_if_new_calls_still_time_out() {
    let answers: [fn(&mut Waiter); 2] =
        [|call| assert!(call.record(Ok::<_, ()>(())).is_ok()), |call| call.connected()];
    for answer in answers {
        for (takes, still_time_out, sent) in [(100, true, 2), (99, false, 10), (99, true, 19)] {
            let retry = stalled(PATIENT);
            let mut calls = time_out_together(&retry, 20);
            match still_time_out {
                true => drop(time_out(&retry, 2)),
                false => retry.clock().advance(2 * TIMEOUT),
            }
            assert!(is_sent(&mut calls[0]));
            retry.clock().advance(ms(takes));
            answer(&mut calls[0]);
            assert_eq!(count_sent(&mut calls[1..]), sent);
        }
    }
}

#[test]
fn a_last_attempt_is_refused_only_within_one_timeout_of_the_latest() {
    for (later, reason) in [(998, Some(StopReason::BudgetExhausted)), (999, None)] {
        let retry = stalled(BRISK.max_attempts(2));
        let [mut probe, _, mut call] = [(); 3].map(|()| due(&retry, TIMEOUT));
        assert!(is_sent(&mut probe));
        retry.clock().advance(ms(later));
        assert_eq!(pollster::block_on(call.wait()).err().map(|error| error.reason()), reason);
    }
}

#[test]
fn a_budget_of_no_tokens_allows_no_probe_during_a_stall() {
    let (retry, _) = with_budget(paused(PATIENT).0, 0, 0.0);
    let mut calls = time_out(&retry, 6);
    retry.clock().advance(secs(3));
    assert_eq!(count_sent(&mut calls), 0);
}

#[test]
fn nothing_is_hedged_during_a_stall() {
    for (retry, expected) in [(healthy(PATIENT), 2), (stalled(PATIENT), 1)] {
        let copies = std::cell::Cell::new(0);
        let mut race = pin!(retry.hedge(ms(10), || {
            copies.set(copies.get() + 1);
            pending::<Result<(), ()>>()
        }));
        for _ in 0..2 {
            assert!(poll_once(race.as_mut()).is_pending());
            retry.clock().advance(ms(10));
        }
        assert_eq!(copies.get(), expected);
    }
}

#[test]
fn a_run_that_does_not_wait_for_the_budget_ignores_a_stall() {
    let retry = stalled(BRISK.max_elapsed(secs(60)));
    let mut replies = [Err(()), Ok(())].into_iter();
    let mut run = pin!(retry.run(|| {
        retry.clock().advance(TIMEOUT);
        ready(replies.next().unwrap())
    }));
    assert!(poll_once(run.as_mut()).is_pending());
    retry.clock().advance(ms(1));
    assert!(poll_once(run).is_ready());
}

/// The budget keeps times in 32 bits of milliseconds.
const WRAP: Duration = ms(1 << 32);

#[test]
fn a_stall_begins_and_ends_as_usual_while_the_budgets_clock_wraps() {
    let retry = healthy(PATIENT);
    retry.clock().advance(WRAP - secs(3));
    let mut calls = time_out(&retry, 6);
    assert_eq!(count_sent(&mut calls), 0);
    retry.clock().advance(secs(30));
    assert_eq!(count_sent(&mut calls), 6);
}

#[test]
fn attempts_that_take_months_overflow_nothing() {
    let retry = healthy(PATIENT);
    time_out(&retry, 1);
    let mut calls: Vec<_> = (0..300).map(|_| begin(&retry)).collect();
    retry.clock().advance(WRAP * 2);
    calls.iter_mut().for_each(|call| finish(&retry, call, ms(0)));
    assert_eq!(count_sent(&mut time_out(&retry, 10)), 10);
}

#[test]
fn the_observer_hears_which_rule_held_a_retry_back() {
    let (sender, heard) = channel();
    let retry = paused(PATIENT).0.observe(move |event| {
        if let RunEvent::HeldBack { stalled, .. } = event {
            sender.send(stalled).unwrap();
        }
    });
    let (retry, _) = with_budget(retry, 1, 0.0);
    time_out(&retry, 5);
    assert!(!is_sent(&mut due(&retry, TIMEOUT)));

    // The stall is still on, but these calls fail quickly.
    let mut spender = due(&retry, ms(0));
    assert!(is_sent(&mut spender) && spender.record(Err::<(), _>(())).is_ok());
    assert!(!is_sent(&mut due(&retry, ms(0))));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [true, false]);
}
