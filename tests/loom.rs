//! Every interleaving of the budget's races, on the crate's own source with loom's atomic.

#![cfg(not(target_arch = "wasm32"))]

#[path = "../src/budget.rs"]
mod budget;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use budget::Budget;
use loom::thread;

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

/// Races one thread per job on a budget with `spent` of 3 tokens gone. Checks how many jobs
/// returned true, and how many tokens were left.
fn race(spent: u32, jobs: &'static [fn(&Budget) -> bool], check: fn(u32, u32)) {
    loom::model(move || {
        let budget = Arc::new(Budget::new(3, 0.5));
        assert_eq!(budget.available(), 3);
        (0..spent).for_each(|_| assert!(budget.withdraw()));
        let spawn = |&job: &fn(&Budget) -> bool| {
            let budget = Arc::clone(&budget);
            thread::spawn(move || job(&budget))
        };
        let threads: Vec<_> = jobs.iter().map(spawn).collect();
        let winners = threads.into_iter().map(|thread| u32::from(thread.join().unwrap())).sum();
        check(winners, budget.available());
    });
}

fn deposit(budget: &Budget) -> bool {
    budget.deposit();
    false
}

fn refund(budget: &Budget) -> bool {
    budget.refund();
    false
}

#[test]
fn exactly_one_thread_wins_the_last_token() {
    let jobs: &[fn(&Budget) -> bool] = &[Budget::withdraw, Budget::withdraw, Budget::withdraw];
    race(2, jobs, |winners, left| assert_eq!((winners, left), (1, 0)));
}

#[test]
fn racing_deposits_are_not_lost_or_counted_twice() {
    race(3, &[deposit, deposit, Budget::withdraw], |winners, left| assert_eq!(winners + left, 1));
}

#[test]
fn racing_credits_do_not_overfill() {
    race(1, &[deposit, refund, refund], |_, left| assert_eq!(left, 3));
}
