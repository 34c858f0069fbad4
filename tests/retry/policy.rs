use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy, PolicyError, Verdict};
use proptest::prelude::*;

use crate::strategies::{everyday_backoff, jitter, seeded};
use crate::support::{DOUBLING, STEADY, fail_always, manual, ms, secs};

#[test]
fn the_default_doubles_from_100_ms_to_10_s_with_full_jitter() {
    assert_eq!(Policy::default(), Policy::new(Backoff::doubling(ms(100), secs(10)), Jitter::Full));
}

#[test]
fn debug_shows_the_limits_in_force() {
    assert_eq!(
        format!("{:?}", STEADY.max_elapsed(secs(5))),
        "Policy { backoff: Constant(1s), jitter: None, max_attempts: None, max_elapsed: Some(5s), \
         max_hint: 5s, reset_after: None }"
    );
}

#[test]
fn policies_that_are_unequal_look_different() {
    let timed = STEADY.max_elapsed(secs(5));
    for (default, set) in [
        (STEADY, STEADY.max_attempts(4)),
        (STEADY, STEADY.max_hint(secs(60))),
        (timed, timed.unlimited_attempts()),
    ] {
        assert!(default != set && format!("{default:?}") != format!("{set:?}"), "{set:?}");
    }
}

#[test]
fn the_defaults_of_the_parts_are_the_usual_ones() {
    assert_eq!(Jitter::default(), Policy::DEFAULT.jitter());
    assert_eq!(
        format!("{:?}", holdoff::Budget::default()),
        format!("{:?}", holdoff::Budget::standard())
    );
}

#[test]
fn validate_names_each_kind_of_nonsense() {
    let message = |policy: Policy| policy.validate().unwrap_err().to_string();
    let plain = |backoff| Policy::new(backoff, Jitter::None);
    assert_eq!(
        message(STEADY.max_attempts(0)),
        "`max_attempts` is 0, but it counts the first call too, so it must be at least 1"
    );
    assert_eq!(message(plain(Backoff::Table(&[]))), "the table of delays is empty");
    for factor in [0.5, f64::NAN, f64::INFINITY] {
        assert_eq!(
            message(plain(Backoff::exponential(secs(1), factor, secs(2)))),
            format!("`factor` is {factor}, but it must be a finite number of at least 1")
        );
    }
    for share in [-0.1, 2.0, f64::NAN] {
        assert_eq!(
            message(Policy::new(STEADY.backoff(), Jitter::Proportional(share))),
            format!("`jitter` is {share}, but a proportion must be from 0 to 1")
        );
    }
    let (initial, max) = (secs(3), secs(2));
    assert_eq!(
        message(plain(Backoff::doubling(initial, max))),
        "`initial` is 3s, which is above `max` of 2s"
    );
    for backoff in [
        Backoff::linear(initial, ms(1), max),
        Backoff::exponential(initial, 3.0, max),
        Backoff::fibonacci(initial, max),
    ] {
        assert_eq!(plain(backoff).validate(), Err(PolicyError::InitialAboveMax { initial, max }));
    }
}

#[test]
fn a_shape_that_cannot_grow_from_zero_starts_at_a_millisecond() {
    let (zero, max) = (secs(0), secs(10));
    let milli = Duration::from_millis(1);
    for shape in [Backoff::doubling, Backoff::fibonacci] {
        assert_eq!(Policy::new(shape(zero, max), Jitter::None).backoff(), shape(milli, max));
        assert_eq!(
            STEADY.with_backoff(shape(zero, milli / 2)).backoff(),
            shape(milli / 2, milli / 2)
        );
    }
    for meant in [
        Backoff::Constant(zero),
        Backoff::linear(zero, secs(1), max),
        Backoff::doubling(zero, zero),
        Backoff::exponential(zero, 1.0, max),
    ] {
        let policy = STEADY.with_backoff(meant);
        assert_eq!((policy.backoff(), policy.validate()), (meant, Ok(())));
    }
}

#[test]
fn the_limits_can_be_read_and_survive_other_delays() {
    let limits = |policy: Policy| {
        (
            policy.attempt_limit(),
            policy.elapsed_limit(),
            policy.hint_limit(),
            policy.healthy_after(),
        )
    };
    assert_eq!(limits(STEADY), (Some(4), None, secs(60), None));

    let policy = DOUBLING.max_elapsed(secs(1)).max_hint(secs(2)).reset_after(secs(3));
    let changed = policy.with_backoff(STEADY.backoff()).with_jitter(Jitter::Equal);
    assert_eq!((changed.backoff(), changed.jitter()), (STEADY.backoff(), Jitter::Equal));
    assert_eq!(limits(changed), (None, Some(secs(1)), secs(2), Some(secs(3))));
}

#[test]
fn validate_accepts_the_boundaries() {
    for share in [0.0, 0.001, 1.0] {
        let policy =
            Policy::new(Backoff::exponential(secs(1), 1.0, secs(1)), Jitter::Proportional(share));
        assert_eq!(policy.max_attempts(1).validate(), Ok(()));
    }
}

#[test]
fn the_worst_case_is_the_tighter_of_the_two_limits() {
    assert_eq!(DOUBLING.worst_case_wait(), Some(secs(7)));
    assert_eq!(DOUBLING.max_attempts(0).worst_case_wait(), Some(secs(0)));
    assert_eq!(DOUBLING.max_attempts(4).max_elapsed(secs(5)).worst_case_wait(), Some(secs(5)));
    assert_eq!(DOUBLING.max_attempts(4).max_elapsed(secs(9)).worst_case_wait(), Some(secs(7)));
    assert_eq!(DOUBLING.max_elapsed(secs(90)).worst_case_wait(), Some(secs(90)));
    assert_eq!(DOUBLING.unlimited_attempts().worst_case_wait(), None);
}

#[test]
fn the_worst_case_counts_jitter_and_resets() {
    let with = |jitter| Policy::new(DOUBLING.backoff(), jitter).worst_case_wait();
    assert_eq!(with(Jitter::Proportional(0.5)), Some(ms(10_500)));
    assert_eq!(with(Jitter::Decorrelated), Some(secs(3 + 8 + 8)));

    let table = Policy::new(Backoff::Table(&const { [secs(10), secs(1)] }), Jitter::None);
    assert_eq!(table.worst_case_wait(), Some(secs(12)));
    assert_eq!(table.reset_after(secs(1)).worst_case_wait(), Some(secs(30)));
}

#[test]
fn the_worst_case_copes_with_billions_of_attempts() {
    let waits = 1_000_000_000;
    assert_eq!(
        DOUBLING.max_attempts(waits + 1).worst_case_wait(),
        Some(secs(7) + secs(8) * (waits - 3))
    );
    assert_eq!(
        DOUBLING.max_attempts(u32::MAX).worst_case_wait(),
        Some(Duration::from_nanos(u64::MAX))
    );

    let mut long_table = vec![Duration::ZERO; 6000];
    long_table[5000] = secs(1);
    let policy = Policy::new(Backoff::Table(long_table.leak()), Jitter::None).max_attempts(9000);
    assert_eq!(policy.worst_case_wait(), Some(secs(1)));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_run_waits_longer_than_the_worst_case(
        backoff in everyday_backoff(), jitter in jitter(0.0..=1.0), attempts in 0..30_u32, seed: u64,
    ) {
        let policy = Policy::new(backoff, jitter).max_attempts(attempts);
        prop_assert_eq!((policy.backoff(), policy.jitter()), (backoff, jitter));
        let waited = fail_always(&manual(policy).0.rand_seed(seed), Verdict::Retry).waited();
        let worst = policy.worst_case_wait().unwrap();
        prop_assert!(waited <= worst && (jitter != Jitter::None || waited == worst));
    }
}
