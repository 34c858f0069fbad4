//! Every interleaving of the budget's races, on the crate's own source with loom's atomic.

#![cfg(not(target_arch = "wasm32"))]

#[path = "../src/controller/budget/mod.rs"]
#[allow(dead_code, reason = "what has no race of its own")]
mod budget;
#[path = "../src/controller/permit.rs"]
#[allow(dead_code, reason = "the same")]
mod permit;

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use budget::Budget;
use loom::thread;
use permit::{FailedAttempt, Permit, Timing};

const SECOND: u64 = 1_000_000_000;

/// loom's atomic behind a `const fn new`, which it lacks.
struct AtomicU32(u32, OnceLock<loom::sync::atomic::AtomicU32>);

impl AtomicU32 {
    const fn new(value: u32) -> Self {
        Self(value, OnceLock::new())
    }
}

impl Deref for AtomicU32 {
    type Target = loom::sync::atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        self.1.get_or_init(|| self.0.into())
    }
}

impl fmt::Debug for AtomicU32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Relaxed).fmt(f)
    }
}

type Job = fn(&Budget) -> bool;

/// Races one thread per job on a budget that `prepare` has used. `check` gets how many jobs returned
/// true.
fn race(burst: u32, prepare: fn(&Budget), jobs: &'static [Job], check: fn(u32, &Budget)) {
    loom::model(move || {
        let budget = Arc::new(Budget::new(burst, 0.5));
        // Each atomic is made when first used, which must be on this thread. Printing uses them all.
        let _ = format!("{budget:?}");
        let failure =
            FailedAttempt { is_retry: true, is_throttled: false, timed_out: false, timing: None };
        budget.on_failure(&failure, 0);

        prepare(&budget);
        let spawn = |&job: &Job| {
            let budget = Arc::clone(&budget);
            thread::spawn(move || job(&budget))
        };
        let threads: Vec<_> = jobs.iter().map(spawn).collect();
        let winners = threads.into_iter().map(|thread| u32::from(thread.join().unwrap())).sum();
        check(winners, &budget);
    });
}

fn spend<const TOKENS: u32>(budget: &Budget) {
    (0..TOKENS).for_each(|_| assert!(budget.withdraw()));
}

fn deposit(budget: &Budget) -> bool {
    budget.deposit();
    false
}

fn refund(budget: &Budget) -> bool {
    budget.on_retry_unsent(Permit::Token);
    false
}

fn retry_after_a_second(budget: &Budget) -> bool {
    budget.admit(false, false, || SECOND).is_ok()
}

#[test]
fn exactly_one_thread_wins_the_last_token() {
    let jobs: &[Job] = &[Budget::withdraw, Budget::withdraw, Budget::withdraw];
    race(3, spend::<2>, jobs, |winners, budget| assert_eq!((winners, budget.available()), (1, 0)));
}

#[test]
fn racing_deposits_are_not_lost_or_counted_twice() {
    race(3, spend::<3>, &[deposit, deposit, Budget::withdraw], |winners, budget| {
        assert_eq!(winners + budget.available(), 1);
    });
}

#[test]
fn racing_credits_do_not_overfill() {
    race(3, spend::<1>, &[deposit, refund, refund], |_, budget| assert_eq!(budget.available(), 3));
}

#[test]
fn an_empty_budget_admits_one_probe() {
    race(3, spend::<3>, &[retry_after_a_second as Job; 3], |winners, _| assert_eq!(winners, 1));
}

#[test]
fn no_probe_slips_in_behind_the_last_token() {
    race(3, spend::<2>, &[retry_after_a_second as Job; 2], |winners, _| assert_eq!(winners, 1));
}

#[test]
fn old_trouble_is_forgotten_once() {
    fn token_after_a_minute(budget: &Budget) -> bool {
        budget.admit(false, false, || 60 * SECOND) == Ok(Permit::Token)
    }
    race(2, spend::<2>, &[token_after_a_minute as Job; 2], |winners, budget| {
        assert!(winners > 0 && winners + budget.available() == 2);
    });
}

/// A first attempt times out after a second, at `AT` seconds.
fn time_out<const AT: u64>(budget: &Budget) -> bool {
    let timing = Some(Timing { took: SECOND, now: AT * SECOND, had_timed_out: false });
    let failure = FailedAttempt { is_retry: false, is_throttled: false, timed_out: true, timing };
    budget.on_failure(&failure, AT * SECOND);
    false
}

fn retry_a_timeout<const AT: u64>(budget: &Budget) -> bool {
    budget.admit(true, true, || AT * SECOND).is_ok()
}

fn four_timeouts(budget: &Budget) {
    (0..4).for_each(|_| _ = time_out::<1>(budget));
}

fn stall(budget: &Budget) {
    four_timeouts(budget);
    (0..2).for_each(|_| _ = time_out::<2>(budget));
}

#[test]
fn racing_timeouts_are_all_counted_toward_a_stall() {
    race(3, four_timeouts, &[time_out::<2> as Job; 2], |_, budget| {
        assert!(budget.admit_last(true, 2 * SECOND).is_none() && !retry_a_timeout::<2>(budget));
    });
}

#[test]
fn a_stall_admits_one_probe() {
    race(3, stall, &[retry_a_timeout::<5> as Job; 2], |winners, _| assert_eq!(winners, 1));
}

#[test]
fn one_thread_wins_the_last_token_of_a_stall() {
    fn earn_one(budget: &Budget) {
        stall(budget);
        budget.on_success(
            None,
            Some(Timing { took: SECOND / 4, now: 3 * SECOND, had_timed_out: false }),
        );
    }
    race(3, earn_one, &[retry_a_timeout::<3> as Job; 2], |winners, _| assert_eq!(winners, 1));
}

#[test]
fn successes_of_any_length_change_nothing_in_a_healthy_budget() {
    loom::model(|| {
        let budget = Budget::standard();
        let before = format!("{budget:?}");
        for (second, took) in (0..).zip([SECOND / 100, 3 * SECOND, SECOND]) {
            budget.on_success(
                None,
                Some(Timing { took, now: second * SECOND, had_timed_out: false }),
            );
        }
        assert_eq!(format!("{budget:?}"), before);
    });
}

#[test]
fn one_thread_wins_the_last_hedge() {
    const HEDGE: Job = |budget| budget.admit_hedge(0);
    race(2, |_| (), &[HEDGE; 2], |winners, _| assert_eq!(winners, 1));
}
