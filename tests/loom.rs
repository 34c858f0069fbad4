//! Every interleaving of the budget's races, on the crate's own source with loom's atomic.

#![cfg(not(target_arch = "wasm32"))]

#[path = "../src/controller/budget/mod.rs"]
#[allow(dead_code, reason = "what has no race of its own")]
mod budget;
#[path = "../src/controller/permit.rs"]
#[allow(dead_code, reason = "the same")]
mod permit;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use budget::Budget;
use loom::thread;
use permit::{FailedAttempt, Permit, Timing};

const SECOND: u64 = 1_000_000_000;

/// loom's atomic behind a `const fn new`, which it lacks.
#[derive(Debug)]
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

type Job = fn(&Budget) -> bool;

/// Races one thread per job on a budget that `prepare` has used. `check` gets how many jobs returned
/// true.
fn race(burst: u32, prepare: fn(&Budget), jobs: &'static [Job], check: fn(u32, &Budget)) {
    loom::model(move || {
        let budget = Arc::new(Budget::new(burst, 0.5));
        // Each atomic is made when first used, which must be on this thread.
        let timing = Some(Timing { took: 0, now: 0 });
        budget.on_success(None, timing);
        budget.on_failure(&FailedAttempt { is_retry: true, is_throttled: false, timing }, 0);
        budget.on_hedgeable_attempt();
        (0..burst).for_each(|_| assert!(budget.admit(false, || 0).is_some()));
        (0..2 * burst).for_each(|_| budget.deposit());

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
    budget.admit(false, || SECOND).is_some()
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
        budget.admit(false, || 60 * SECOND) == Some(Permit::Token)
    }
    race(2, spend::<2>, &[token_after_a_minute as Job; 2], |winners, budget| {
        assert!(winners > 0 && winners + budget.available() == 2);
    });
}

#[test]
fn racing_slow_failures_are_all_counted_toward_a_queue() {
    fn fail_slowly(budget: &Budget) -> bool {
        let timing = Some(Timing { took: SECOND, now: SECOND });
        budget.on_failure(&FailedAttempt { is_retry: false, is_throttled: false, timing }, SECOND);
        false
    }
    let six = |budget: &Budget| (0..6).for_each(|_| _ = fail_slowly(budget));
    race(3, six, &[fail_slowly as Job; 2], |_, budget| {
        assert_eq!(budget.available(), 0);
    });
}

#[test]
fn one_thread_wins_the_last_hedge() {
    race(2, |_| (), &[Budget::admit_hedge as Job; 2], |winners, _| assert_eq!(winners, 1));
}
