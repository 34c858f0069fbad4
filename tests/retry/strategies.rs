use std::time::Duration;

use holdoff::{Backoff, Jitter};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{ms, secs};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Every order of magnitude, and the edges.
pub fn any_duration() -> impl Strategy<Value = Duration> {
    prop_oneof![
        1 => Just(Duration::ZERO),
        1 => Just(Duration::MAX),
        1 => any::<u64>().prop_map(Duration::from_secs),
        8 => (any::<u64>(), 0..64).prop_map(|(nanos, shift)| Duration::from_nanos(nanos >> shift)),
    ]
}

pub fn everyday_duration() -> impl Strategy<Value = Duration> {
    (1..20_000_u64).prop_map(ms)
}

pub fn any_attempt() -> impl Strategy<Value = u32> {
    prop_oneof![0..100_u32, any::<u32>(), (0..32).prop_map(|shift| u32::MAX >> shift)]
}

pub fn any_float() -> impl Strategy<Value = f64> {
    prop_oneof![
        proptest::num::f64::ANY,
        Just(f64::NAN),
        Just(2.0),
        0.0..4.0,
        (0..300).prop_map(|ulps| 1.0 + f64::from(ulps) * f64::EPSILON),
    ]
}

pub fn growing<D: Strategy<Value = Duration>>(
    duration: fn() -> D,
    factor: impl Strategy<Value = f64>,
) -> impl Strategy<Value = Backoff> {
    (0..3, duration(), duration(), duration(), factor).prop_map(
        |(shape, initial, step, max, factor)| match shape {
            0 => Backoff::linear(initial, step, max),
            1 => Backoff::exponential(initial, factor, max),
            _ => Backoff::fibonacci(initial, max),
        },
    )
}

pub fn any_backoff() -> impl Strategy<Value = Backoff> {
    prop_oneof![
        6 => growing(any_duration, any_float()),
        1 => any_duration().prop_map(Backoff::Constant),
        1 => prop::collection::vec(any_duration(), 0..4).prop_map(|delays| Backoff::Table(delays.leak())),
    ]
}

pub fn everyday_backoff() -> impl Strategy<Value = Backoff> {
    const TABLE: &[Duration] = &[secs(5), ms(10), secs(2)];
    prop_oneof![
        6 => growing(everyday_duration, prop_oneof![Just(2.0), 1.0..4.0]),
        1 => everyday_duration().prop_map(Backoff::Constant),
        1 => Just(Backoff::Table(TABLE)),
    ]
}

pub fn jitter(share: impl Strategy<Value = f64>) -> impl Strategy<Value = Jitter> {
    (0..5_usize, share).prop_map(|(kind, share)| {
        [
            Jitter::None,
            Jitter::Full,
            Jitter::Equal,
            Jitter::Decorrelated,
            Jitter::Proportional(share),
        ][kind]
    })
}
