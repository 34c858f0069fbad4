//! `Policy::after_failure`.

use std::time::Duration;

use holdoff::{Backoff, Decision, Jitter, Policy, StopReason, Verdict};
use proptest::prelude::*;

use crate::strategies::{any_backoff, everyday_backoff, jitter, seeded};
use crate::support::{JITTERS, fail_always, manual, ms, secs};

/// The waits of a job whose attempts take no time, and why it ends. It stores whole `unit`s of time.
fn job(policy: Policy, verdict: Verdict, seed: u64, unit: Duration) -> (Vec<Duration>, StopReason) {
    let (mut waits, mut elapsed) = (Vec::new(), Duration::ZERO);
    loop {
        assert!(waits.len() < 5000, "the job does not end");
        let stored =
            Duration::from_nanos((elapsed.as_nanos() / unit.as_nanos() * unit.as_nanos()) as u64);
        match policy.after_failure(waits.len() as u32 + 1, stored, verdict, seed) {
            Decision::Wait(wait) => {
                waits.push(wait);
                elapsed += wait;
            }
            Decision::Stop(reason) => return (waits, reason),
        }
    }
}

const EXACT: Duration = Duration::from_nanos(1);

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_job_waits_and_ends_as_a_run_with_its_seed_does(
        backoff in everyday_backoff(), jitter in jitter(0.0..=1.0), seed in any::<u64>(), attempts in 0..40_u32,
        verdict in prop::sample::select(vec![
            Verdict::Retry, Verdict::RetryAfter(ms(700)), Verdict::RetryAfter(secs(9999)), Verdict::RetryIn(ms(5)),
            Verdict::Stop, Verdict::CannotResend,
        ]),
    ) {
        let policy = Policy::new(backoff, jitter).max_attempts(attempts);
        let (retry, clock) = manual(policy);
        let reason = fail_always(&retry.rand_seed(seed), verdict).reason();
        prop_assert_eq!(job(policy, verdict, seed, EXACT), (clock.schedule(), reason));
    }

    #[test]
    fn any_count_and_time_are_answered(
        backoff in any_backoff(), jitter in jitter(0.0..=1.0), seed in any::<u64>(),
        failures in prop_oneof![Just(0), Just(u32::MAX), any::<u32>()],
    ) {
        let policy = Policy::new(backoff, jitter).unlimited_attempts();
        let after = |policy: Policy| policy.after_failure(failures, Duration::MAX, Verdict::Retry, seed);
        prop_assert!(matches!(after(policy), Decision::Wait(_)));
        prop_assert_eq!(after(policy.max_elapsed(secs(1))), Decision::Stop(StopReason::Deadline));
    }
}

#[test]
fn a_late_decorrelated_wait_is_that_of_the_whole_series() {
    for (initial, max) in [(ms(100), secs(10)), (EXACT, Duration::MAX)] {
        let policy =
            Policy::new(Backoff::doubling(initial, max), Jitter::Decorrelated).unlimited_attempts();
        for seed in 0..20 {
            let expected = policy.backoff().delays(Jitter::Decorrelated, seed).nth(9999).unwrap();
            assert_eq!(
                policy.after_failure(10_000, secs(0), Verdict::Retry, seed),
                Decision::Wait(expected)
            );
        }
    }
}

#[test]
fn a_job_with_a_time_limit_ends_within_it_after_about_as_many_attempts_as_a_run() {
    for jitter in JITTERS {
        let policy = Policy::DEFAULT.with_jitter(jitter).max_elapsed(secs(60));
        for seed in 0..200 {
            let (retry, clock) = manual(policy);
            fail_always(&retry.rand_seed(seed), Verdict::Retry);
            let (run, (waits, reason)) =
                (clock.schedule(), job(policy, Verdict::Retry, seed, EXACT));
            let shared = run.len().min(waits.len());
            assert_eq!((&waits[..shared], reason), (&run[..shared], StopReason::Deadline));
            assert!(
                waits.iter().sum::<Duration>() <= secs(60) && run.len().abs_diff(waits.len()) <= 3
            );
            assert!(job(policy, Verdict::Retry, seed, secs(1)).0.len() <= run.len() + 5);
        }
    }
}

#[test]
fn job_zero_waits_like_any_other() {
    let (waits, _) = job(Policy::DEFAULT, Verdict::Retry, 0, EXACT);
    assert!(waits.len() == 3 && waits.iter().all(|wait| *wait > ms(1)), "{waits:?}");
}
