//! What must come out the same on every target. This runs natively and in a browser.

use std::time::Duration;

use holdoff::{Backoff, Jitter};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

/// The expected value is from x86-64. If it changes, so do the delays that users' seeds replay.
#[test]
fn seeded_delays_are_the_same_bit_for_bit() {
    const TABLE: &[Duration] = &[Duration::from_nanos(7), Duration::from_secs(3), Duration::MAX];
    let initial = Duration::from_nanos(123_456_789);
    let mut backoffs = vec![Backoff::Constant(initial), Backoff::Table(TABLE)];
    for max in [Duration::from_secs(77), Duration::MAX] {
        backoffs
            .extend([Backoff::linear(initial, initial / 7, max), Backoff::fibonacci(initial, max)]);
        let factors = [1.000_000_1, 1.1, 1.6, 2.0, 2.9, 1e300, f64::NAN];
        backoffs.extend(factors.map(|factor| Backoff::exponential(initial, factor, max)));
    }
    let jitters = [
        Jitter::None,
        Jitter::Full,
        Jitter::Equal,
        Jitter::Decorrelated,
        Jitter::Proportional(0.23),
    ];

    let mut digest = 0_u128;
    let mut mix =
        |delay: Duration| digest = (digest * 1_000_003 + delay.as_nanos()) % ((1 << 89) - 1);
    for backoff in backoffs {
        for jitter in jitters {
            for seed in [0, 511, 512, 0x0123_4567_89ab_cdef, u64::MAX] {
                backoff.delays(jitter, seed).take(100).for_each(&mut mix);
                for attempt in [1025, 123_456_789, u32::MAX] {
                    mix(backoff.delay(attempt, jitter, initial, seed));
                }
            }
        }
    }
    assert_eq!(digest, 614_380_583_973_807_766_546_772_147);
}

#[cfg(feature = "std")]
#[test]
fn a_manual_clock_needs_nothing_from_the_platform() {
    let clock = holdoff::ManualClock::new();
    let policy = holdoff::Policy::default().max_elapsed(Duration::from_secs(60));
    let error =
        holdoff::Retry::new(policy, clock.clone()).blocking(|| Err::<(), _>(())).run().unwrap_err();
    assert_eq!(error.waited(), Duration::from_nanos(clock.now_nanos()));
}

#[cfg(feature = "http")]
#[test]
fn a_date_with_no_date_header_counts_from_the_local_time() {
    let hint = |date| {
        let value = http::HeaderValue::from_static(date);
        holdoff::http::retry_after(&[(http::header::RETRY_AFTER, value)].into_iter().collect())
    };
    let years = hint("Fri, 01 Jan 9999 00:00:00 GMT").unwrap().as_secs() / 31_556_952;
    assert!((7800..7980).contains(&years), "{years}");
    assert_eq!(hint("Sun, 06 Nov 1994 08:49:37 GMT"), None);
}
