//! Every interleaving of the budget's races, on the crate's own source with loom's atomic.

#![cfg(not(target_arch = "wasm32"))]

#[path = "../src/controller/budget.rs"]
#[allow(dead_code, reason = "what has no race of its own")]
mod budget;
#[path = "../src/controller/permit.rs"]
#[allow(dead_code, reason = "the same")]
mod permit;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use budget::Budget;
use loom::thread;
use permit::{Permit, PermitKind, RetryOutcome};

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
        budget.settle(budget.admit(true, || 0).unwrap(), RetryOutcome::Unsent);
        (0..burst).for_each(|_| assert!(budget.withdraw()));
        assert!(budget.admit(false, || 0).is_none());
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
    budget.settle(Permit { kind: PermitKind::Token, is_limited: false }, RetryOutcome::Unsent);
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
fn a_token_and_a_probe_do_not_share_the_last_place() {
    // The holder's token comes back, so only the place can keep the other out.
    fn hold(budget: &Budget) -> bool {
        budget.admit(true, || SECOND).inspect(|_| _ = refund(budget)).is_some()
    }
    race(1, |_| (), &[hold as Job; 2], |winners, _| assert_eq!(winners, 1));
}

/// A panic gives a permit back through the same `drop`, which `tests/retry/holding_off.rs` checks.
#[test]
fn runs_dropped_in_a_wait_or_in_flight_leak_no_place() {
    fn dropped<const IS_SENT: bool>(budget: &Budget) -> bool {
        let outcome = if IS_SENT { RetryOutcome::Failed } else { RetryOutcome::Unsent };
        budget.admit(true, || 0).map(|permit| budget.settle(permit, outcome)).is_some()
    }
    race(
        1,
        |_| (),
        &[dropped::<false>, dropped::<true>],
        |_, budget| {
            assert!(budget.admit(true, || SECOND).is_some(), "the only place is free");
            assert!(budget.admit(true, || 3 * SECOND).is_none(), "and there is only one");
        },
    );
}
