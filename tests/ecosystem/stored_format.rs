//! What users have stored must keep opening. Add to the fixtures; never change an entry.

use std::collections::HashMap;
use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy};
use proptest::option;
use proptest::prelude::*;

const STORED: &str = include_str!("stored_policies.json");

fn stored_policies() -> [Policy; 5] {
    let secs = Duration::from_secs;
    [
        Policy::new(
            Backoff::exponential(Duration::from_nanos(1_500_001), 1.6, secs(10)),
            Jitter::Full,
        )
        .max_attempts(5)
        .max_elapsed(secs(90))
        .max_hint(secs(60))
        .reset_after(secs(48 * 3600)),
        Policy::new(Backoff::Constant(secs(0)), Jitter::None),
        Policy::new(Backoff::Constant(secs(1)), Jitter::Equal).max_elapsed(secs(300)),
        Policy::new(Backoff::linear(secs(1), secs(2), secs(60)), Jitter::Proportional(0.2))
            .unlimited_attempts(),
        Policy::new(Backoff::fibonacci(secs(1), Duration::MAX), Jitter::Decorrelated),
    ]
}

#[test]
fn every_stored_key_and_value_opens_and_is_written_the_same() {
    assert_eq!(serde_json::from_str::<Vec<Policy>>(STORED).unwrap(), stored_policies());
    assert_eq!(
        serde_json::to_value(stored_policies()).unwrap(),
        STORED.parse::<serde_json::Value>().unwrap()
    );
}

#[test]
fn a_compact_format_stores_every_value_as_text() {
    const STORED: &[u8] =
        b"\x04\x07backoff\x08constant\x05delay\x021s\x06jitter\x030.2\x0cmax_attempts\x015";
    let policy = Policy::new(Backoff::Constant(Duration::from_secs(1)), Jitter::Proportional(0.2))
        .max_attempts(5);
    assert_eq!(postcard::from_bytes(STORED), Ok(policy));
    assert_eq!(postcard::to_allocvec(&policy).unwrap(), STORED);
}

/// Version 0.1 wrote these, in this order, in each format.
#[test]
fn what_the_first_version_wrote_opens_and_a_start_at_zero_becomes_a_millisecond() {
    let (zero, milli, max) = (Duration::ZERO, Duration::from_millis(1), Duration::from_secs(10));
    let mut expected = stored_policies().to_vec();
    expected.extend([
        Policy::new(Backoff::doubling(milli, max), Jitter::Full)
            .max_elapsed(Duration::from_secs(1)),
        Policy::new(Backoff::fibonacci(milli, max), Jitter::Full).max_attempts(3),
        Policy::new(Backoff::linear(zero, zero, max), Jitter::Full).max_hint(zero),
        Policy::new(Backoff::exponential(milli, f64::MAX, max), Jitter::Proportional(5e-324)),
    ]);

    let json: Vec<Policy> = serde_json::from_str(include_str!("stored_0_1/policies.json")).unwrap();
    let toml: HashMap<String, Vec<Policy>> =
        toml::from_str(include_str!("stored_0_1/policies.toml")).unwrap();
    let postcard: Vec<Policy> =
        postcard::from_bytes(include_bytes!("stored_0_1/policies.postcard")).unwrap();
    assert_eq!([&json, &toml["policies"], &postcard], [&expected; 3]);
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    let refusal = |policy: Policy| serde_json::to_string(&policy).unwrap_err().to_string();
    assert_eq!(
        refusal(Policy::new(Backoff::Table(&[Duration::ZERO]), Jitter::None)),
        "`Backoff::Table` is for code only and cannot be serialized"
    );
    assert!(refusal(Policy::default().max_attempts(0)).starts_with("`max_attempts` is 0"));
}

fn duration() -> impl Strategy<Value = Duration> {
    (any::<u64>(), 0..64).prop_map(|(nanos, shift)| Duration::from_nanos(nanos >> shift))
}

prop_compose! {
    fn valid_policy()(
        shape in 0..4_usize, (a, b, step) in (duration(), duration(), duration()),
        factor in prop_oneof![1.0..4.0, 1.0..1e300], jitter in 0..5_usize, share in 0.0..=1.0,
        attempts in option::of(option::of(1..=u32::MAX)),
        limits in [option::of(duration()), option::of(duration()), option::of(duration())],
    ) -> Policy {
        let [initial, max] = [a.min(b), a.max(b)].map(|delay| delay.max(Duration::from_nanos(1)));
        let backoffs = [
            Backoff::Constant(a), Backoff::linear(initial, step, max),
            Backoff::exponential(initial, factor, max), Backoff::fibonacci(initial, max),
        ];
        let jitters = [Jitter::None, Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::Proportional(share)];
        let mut policy = Policy::new(backoffs[shape], jitters[jitter]);
        for (limit, set) in limits.into_iter().zip([Policy::max_elapsed, Policy::max_hint, Policy::reset_after]) {
            policy = limit.map_or(policy, |limit| set(policy, limit));
        }
        attempts.map_or(policy, |limit| limit.map_or(policy.unlimited_attempts(), |limit| policy.max_attempts(limit)))
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_valid_policy_survives_a_round_trip(policy in valid_policy()) {
        prop_assert_eq!(toml::from_str::<Policy>(&toml::to_string(&policy)?)?, policy);
        prop_assert_eq!(serde_json::from_str::<Policy>(&serde_json::to_string(&policy)?)?, policy);
        prop_assert_eq!(postcard::from_bytes(&postcard::to_allocvec(&policy).unwrap()), Ok(policy));
    }
}
