//! The budget's rule for calls that time out.

#[path = "../../src/controller/budget/stall_thresholds.rs"]
mod thresholds;

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::mpsc::channel;
use std::task::Poll;
use std::time::Duration;

use holdoff::{ManualClock, Policy, Retry, RetryError, RunEvent, StopReason};

use self::thresholds::*;
use crate::support::{BRISK, drive, due, is_sent, ms, paused, poll_once, secs, with_budget};

const TIMEOUT: Duration = secs(1);
const PATIENT: Policy = BRISK.unlimited_attempts();

const ROW: usize = TIMEOUTS as usize;
const MEMORY: Duration = ms(MEMORY_MS as u64);
const PROBE: Duration = ms(PROBE_MS as u64);
/// A success that is quicker than this has met no queue.
const QUICK: Duration = ms(1000 / QUICK_DIVISOR as u64);
/// A success that is quicker than this shows that the queue has room.
const ROOM: Duration = ms(10 * ROOM_PERCENT as u64);

/// A run with a timeout, whose attempts hang until they are answered.
struct Call {
    run: Pin<Box<dyn Future<Output = Result<(), RetryError<()>>>>>,
    sent: Rc<Cell<u32>>,
    answer: Rc<Cell<Option<Result<(), ()>>>>,
}

impl Call {
    fn begin(retry: &Retry<ManualClock>) -> Self {
        let (sent, answer) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(None)));
        let (count, inbox) = (sent.clone(), answer.clone());
        let attempt = move || {
            count.set(count.get() + 1);
            let inbox = inbox.clone();
            poll_fn(move |_| inbox.take().map_or(Poll::Pending, Poll::Ready))
        };
        let run = retry.clone().into_run(attempt).timeout(TIMEOUT, || ()).wait_for_budget();
        let mut call = Self { run: Box::pin(run), sent, answer };
        assert!(call.is_sent());
        call
    }

    /// Lets the run go on, and says whether it began an attempt.
    fn is_sent(&mut self) -> bool {
        let before = self.sent.get();
        assert!(poll_once(Pin::new(&mut self.run)).is_pending());
        self.sent.get() > before
    }

    fn succeed(mut self) {
        self.answer.set(Some(Ok(())));
        assert_eq!(poll_once(Pin::new(&mut self.run)), Poll::Ready(Ok(())));
    }
}

fn healthy(policy: Policy) -> Retry<ManualClock> {
    with_budget(paused(policy).0, 100, 4.0).0
}

fn stalled(policy: Policy) -> Retry<ManualClock> {
    let retry = healthy(policy);
    time_out(&retry, ROW);
    retry
}

/// New calls begin at one instant, and time out. Gives them, with their retries due.
fn time_out_together(retry: &Retry<ManualClock>, calls: usize) -> Vec<Call> {
    let mut calls: Vec<_> = (0..calls).map(|_| Call::begin(retry)).collect();
    retry.clock().advance(TIMEOUT);
    assert_eq!(count_sent(&mut calls), 0);
    retry.clock().advance(ms(1));
    calls
}

/// The same for calls that time out one after another.
fn time_out(retry: &Retry<ManualClock>, calls: usize) -> Vec<Call> {
    (0..calls).flat_map(|_| time_out_together(retry, 1)).collect()
}

/// A new call gets an error after `takes`. Gives it, with its retry due.
fn fail(retry: &Retry<ManualClock>, takes: Duration) -> Call {
    let mut call = Call::begin(retry);
    retry.clock().advance(takes);
    call.answer.set(Some(Err(())));
    assert!(!call.is_sent());
    retry.clock().advance(ms(1));
    call
}

/// New calls begin at one instant, and succeed after `takes`.
fn succeed(retry: &Retry<ManualClock>, calls: usize, takes: Duration) {
    let calls: Vec<_> = (0..calls).map(|_| Call::begin(retry)).collect();
    retry.clock().advance(takes);
    calls.into_iter().for_each(Call::succeed);
}

/// Lets the calls go on, and keeps those that were not sent.
fn count_sent(calls: &mut Vec<Call>) -> usize {
    let before = calls.len();
    calls.retain_mut(|call| !call.is_sent());
    before - calls.len()
}

fn is_retried_after_a_timeout(retry: &Retry<ManualClock>) -> bool {
    count_sent(&mut time_out(retry, 1)) == 1
}

#[test]
fn a_row_of_timeouts_holds_back_only_the_calls_that_timed_out() {
    let retry = healthy(PATIENT);
    assert!((1..ROW).all(|_| is_retried_after_a_timeout(&retry)));
    assert!(!is_retried_after_a_timeout(&retry));
    assert!(fail(&retry, TIMEOUT - ms(1)).is_sent());
}

#[test]
fn a_stall_takes_none_of_the_budgets_tokens() {
    let (retry, budget) = with_budget(paused(PATIENT).0, 100, 4.0);
    assert_eq!((count_sent(&mut time_out(&retry, 20)), budget.available()), (1, 100));
}

#[test]
fn errors_start_no_stall_however_long_they_take() {
    let retry = healthy(PATIENT);
    assert!((0..20).all(|_| fail(&retry, TIMEOUT - ms(1)).is_sent()));
    assert!((0..20).all(|_| is_sent(&mut due(&retry, secs(20)))));
    assert!(is_retried_after_a_timeout(&retry));
}

#[test]
fn long_calls_that_succeed_do_not_hide_a_later_stall() {
    let retry = healthy(PATIENT);
    time_out(&retry, 1);
    succeed(&retry, 50, 9 * TIMEOUT);
    assert_eq!(count_sent(&mut time_out(&retry, ROW)), 0);
}

#[test]
fn a_success_ends_a_row_of_timeouts_unless_it_is_very_quick() {
    for (takes, is_retried) in [(QUICK - ms(1), false), (QUICK, true)] {
        let retry = healthy(PATIENT);
        time_out(&retry, ROW - 1);
        succeed(&retry, 1, takes);
        assert_eq!(is_retried_after_a_timeout(&retry), is_retried);
    }
}

#[test]
fn timeouts_that_are_far_apart_are_not_in_a_row() {
    let retry = healthy(PATIENT);
    for _ in 0..2 * ROW {
        assert!(is_retried_after_a_timeout(&retry));
        retry.clock().advance(MEMORY);
    }
}

#[test]
fn calls_that_time_out_together_start_no_stall() {
    for policy in [BRISK, PATIENT] {
        assert_eq!(count_sent(&mut time_out_together(&healthy(policy), 50)), 50);
    }
}

#[test]
fn timeouts_start_a_stall_only_if_they_span_a_share_of_the_timeout() {
    let span = TIMEOUT / SPAN_DIVISOR;
    for (later, sent) in [(span - ms(1), ROW), (span, 0)] {
        let retry = healthy(PATIENT);
        let mut first = Call::begin(&retry);
        retry.clock().advance(later);
        let mut calls: Vec<_> = (0..ROW).map(|_| Call::begin(&retry)).collect();
        retry.clock().advance(TIMEOUT - later);
        assert!(!first.is_sent());
        retry.clock().advance(later);
        assert_eq!(count_sent(&mut calls), 0);
        retry.clock().advance(ms(1));
        assert_eq!(count_sent(&mut calls), sent);
    }
}

#[test]
fn calls_that_time_out_together_renew_a_stall() {
    let retry = stalled(PATIENT);
    retry.clock().advance(MEMORY * 2 / 3);
    succeed(&retry, 1, QUICK);
    let mut calls = time_out_together(&retry, 20);
    retry.clock().advance(MEMORY * 2 / 3);
    assert_eq!(count_sent(&mut calls), 1);
}

/// Only a retry can show that a server is well, if every first attempt meets a cold cache.
#[test]
fn probes_go_while_every_new_call_times_out() {
    let (retry, calls) = (stalled(PATIENT), 5 * PROBE.as_secs());
    assert_eq!((0..calls).filter(|_| is_retried_after_a_timeout(&retry)).count(), 5);
}

#[test]
fn waiting_calls_go_one_at_a_time_during_a_stall_and_all_at_its_end() {
    let retry = stalled(PATIENT);
    let mut calls = time_out_together(&retry, 20);
    let mut sent_after = |pause| {
        retry.clock().advance(pause);
        count_sent(&mut calls)
    };
    assert_eq!([PROBE, PROBE - ms(1), ms(1)].map(&mut sent_after), [1, 0, 1]);
    assert_eq!(sent_after(MEMORY - 2 * PROBE), 18);
}

#[test]
fn each_success_that_shows_room_in_the_queue_lets_one_retry_go() {
    let most = MOST_TOKENS as usize;
    for (takes, successes, sent) in [
        (QUICK - ms(1), 3, 0),
        (QUICK, 3, 3),
        (ROOM - ms(1), 1, 1),
        (ROOM, 1, 0),
        (QUICK, most + 5, most),
    ] {
        let retry = stalled(PATIENT);
        let mut calls = time_out_together(&retry, 20);
        succeed(&retry, successes, takes);
        assert_eq!(count_sent(&mut calls), sent, "{successes} of {takes:?}");
    }
}

#[test]
fn a_retry_that_shows_that_there_is_no_queue_ends_the_stall() {
    for (takes, still_time_out, sent) in [
        (QUICK, true, 2),
        (QUICK - ms(1), false, MOST_TOKENS as usize),
        (QUICK - ms(1), true, 19),
        (TIMEOUT, false, 0),
        (TIMEOUT + ms(1), false, 19),
    ] {
        let retry = stalled(PATIENT);
        let mut calls = time_out_together(&retry, 20);
        retry.clock().advance(PROBE);
        time_out(&retry, still_time_out.into());
        let mut probe = calls.remove(0);
        assert!(probe.is_sent());
        retry.clock().advance(takes);
        probe.succeed();
        assert_eq!(count_sent(&mut calls), sent, "{takes:?}, {still_time_out}");
    }
}

#[test]
fn a_last_attempt_is_refused_only_while_new_calls_time_out() {
    for (later, is_refused) in [(TIMEOUT / 2, true), (TIMEOUT, false)] {
        let retry = stalled(BRISK.max_attempts(2));
        retry.clock().advance(PROBE);
        let mut calls = time_out_together(&retry, 2);
        assert!(calls[0].is_sent());
        retry.clock().advance(later);
        let error = drive(retry.clock(), calls.remove(1).run).unwrap_err();
        assert_eq!(error.reason() == StopReason::BudgetExhausted, is_refused);
    }
}

#[test]
fn a_budget_of_no_tokens_allows_no_probe_during_a_stall() {
    let (retry, _) = with_budget(paused(PATIENT).0, 0, 0.0);
    let mut calls = time_out(&retry, ROW);
    retry.clock().advance(PROBE);
    assert_eq!(count_sent(&mut calls), 0);
}

#[test]
fn nothing_is_hedged_during_a_stall() {
    for (retry, expected) in [(healthy(PATIENT), 2), (stalled(PATIENT), 1)] {
        let copies = Cell::new(0);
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
    let retry = stalled(BRISK);
    let run = retry.run(pending::<Result<(), ()>>).timeout(TIMEOUT, || ());
    assert_eq!(drive(retry.clock(), run).unwrap_err().attempts(), 4);
}

/// The budget keeps times in 32 bits of milliseconds.
const WRAP: Duration = ms(1 << 32);

#[test]
fn a_stall_begins_and_ends_as_usual_while_the_budgets_clock_wraps() {
    let retry = healthy(PATIENT);
    retry.clock().advance(WRAP - secs(3));
    let mut calls = time_out(&retry, ROW);
    assert_eq!(count_sent(&mut calls), 0);
    retry.clock().advance(MEMORY);
    assert_eq!(count_sent(&mut calls), ROW);
}

#[test]
fn attempts_that_take_months_overflow_nothing() {
    let retry = healthy(PATIENT);
    time_out(&retry, 1);
    succeed(&retry, 300, WRAP * 2);
    assert!(is_retried_after_a_timeout(&retry));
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
    assert!(!time_out(&retry, ROW)[0].is_sent());

    // The stall is still on, but these calls get errors.
    let mut spender = due(&retry, ms(0));
    assert!(is_sent(&mut spender) && spender.record(Err::<(), _>(())).is_ok());
    assert!(!is_sent(&mut due(&retry, ms(0))));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [true, false]);
}
