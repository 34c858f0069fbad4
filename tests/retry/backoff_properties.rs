use std::time::Duration;

use holdoff::{Backoff, Jitter};
use proptest::prelude::*;

use crate::strategies::*;
use crate::support::assert_uniform;

fn cap(backoff: Backoff) -> Option<Duration> {
    match backoff {
        Backoff::Linear { max, .. }
        | Backoff::Exponential { max, .. }
        | Backoff::Fibonacci { max, .. } => Some(max),
        Backoff::Constant(_) | Backoff::Table(_) => None,
    }
}

/// One step at a time in wide integers, with none of the crate's shortcuts. Only a fractional
/// factor needs floats.
fn slow_base(backoff: Backoff, attempt: u32) -> u128 {
    let limit = cap(backoff).unwrap_or(Duration::MAX).as_nanos().min(u64::MAX.into());
    let nanos = |duration: Duration| duration.as_nanos().min(limit);
    let steps = 0..attempt;
    match backoff {
        Backoff::Constant(delay) => nanos(delay),
        Backoff::Linear { initial, step, .. } => {
            steps.fold(nanos(initial), |delay, _| (delay + nanos(step)).min(limit))
        }
        Backoff::Exponential { initial, factor, .. } => {
            let delay = steps.fold(nanos(initial) as f64, |delay, _| {
                (delay * factor.max(1.0)).min(1e30 * delay.min(1.0))
            });
            (delay.round() as u128).min(limit)
        }
        Backoff::Fibonacci { initial, .. } => {
            steps
                .fold((nanos(initial), 0), |(delay, before), _| {
                    ((delay + before).min(limit), delay)
                })
                .0
        }
        Backoff::Table(delays) => {
            delays.get(attempt as usize).or(delays.last()).copied().map_or(0, nanos)
        }
    }
}

/// The table of windows in the documentation, in `Duration` arithmetic.
fn window(backoff: Backoff, attempt: u32, jitter: Jitter, prev: Duration) -> (Duration, Duration) {
    let (base, first) = (backoff.base_delay(attempt), backoff.base_delay(0));
    match (jitter, cap(backoff)) {
        (Jitter::None, _) => (base, base),
        (Jitter::Full, _) => (Duration::ZERO, base),
        (Jitter::Equal, _) | (Jitter::Decorrelated, None) => (base / 2, base),
        (Jitter::Decorrelated, Some(max)) if first == max => (base / 2, base),
        (Jitter::Decorrelated, Some(max)) => (first, (prev.max(first) * 3).min(max)),
        (Jitter::Proportional(share), max) => (
            base - base.mul_f64(share),
            (base + base.mul_f64(share)).min(max.unwrap_or(Duration::MAX)),
        ),
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_input_panics_or_passes_the_cap_or_varies(
        backoff in any_backoff(), attempt in any_attempt(), jitter in jitter(any_float()),
        prev in any_duration(), rand: u64,
    ) {
        let delay = backoff.delay(attempt, jitter, prev, rand);
        prop_assert!(delay <= cap(backoff).unwrap_or(Duration::MAX));
        prop_assert!(backoff.delay(attempt, jitter, prev, 0) <= delay);
        prop_assert_eq!(delay, std::hint::black_box(backoff).delay(attempt, jitter, prev, rand));
    }

    #[test]
    fn growing_shapes_never_shrink(backoff in growing(any_duration, any_float()), attempt in any_attempt()) {
        prop_assert!(backoff.base_delay(attempt) <= backoff.base_delay(attempt.saturating_add(1)));
    }

    #[test]
    fn a_factor_barely_above_one_never_shrinks(ulps in 1..300_u32, attempt in 1 << 20..u32::MAX, zeros in 0..20) {
        let factor = 1.0 + f64::from(ulps) * f64::EPSILON;
        let backoff = Backoff::exponential(Duration::from_nanos(1 << 62), factor, Duration::MAX);
        let attempt = attempt >> zeros << zeros;
        prop_assert!(backoff.base_delay(attempt - 1) <= backoff.base_delay(attempt));
    }

    #[test]
    fn base_delays_agree_with_a_slow_reference(
        backoff in prop_oneof![any_backoff(), everyday_backoff()], attempt in prop_oneof![0..10_u32, 0..200_u32],
    ) {
        let expected = slow_base(backoff, attempt);
        let rounding = if matches!(backoff, Backoff::Exponential { .. }) { 1 + (expected >> 44) } else { 0 };
        prop_assert!(backoff.base_delay(attempt).as_nanos().abs_diff(expected) <= rounding);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_jitter_fills_its_window_uniformly(
        backoff in everyday_backoff(), attempt in 0..20_u32, jitter in jitter(0.01..=1.0), prev in everyday_duration(),
    ) {
        let (low, high) = window(backoff, attempt, jitter, prev);
        let delay = |rand| backoff.delay(attempt, jitter, prev, rand);
        prop_assert!(delay(0).abs_diff(low) <= Duration::from_nanos(1));
        if low == high {
            prop_assert_eq!(delay(12_345), low);
        } else {
            assert_uniform(low, high, delay);
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    /// A policy takes a shorter way to the delays that are constant or double.
    #[test]
    fn a_run_waits_the_delays_of_its_backoff_under_every_jitter(
        backoff in prop_oneof![any_backoff(), (any_duration(), any_duration()).prop_map(|(a, b)| Backoff::doubling(a, b))],
        share in any_float(), seed in any::<u64>(),
    ) {
        for jitter in crate::support::JITTERS.into_iter().chain([Jitter::Proportional(share)]) {
            let built = holdoff::Policy::new(backoff, jitter);
            let changed = holdoff::Policy::DEFAULT.with_jitter(jitter).with_backoff(backoff);
            for policy in [built, changed, built.with_jitter(Jitter::Decorrelated).with_jitter(jitter)] {
                let (retry, clock) = crate::support::manual(policy.max_attempts(71));
                crate::support::fail_always(&retry.rand_seed(seed), holdoff::Verdict::Retry);
                prop_assert_eq!(clock.schedule(), policy.backoff().delays(jitter, seed).take(70).collect::<Vec<_>>());
            }
        }
    }
}
