use std::time::Duration;

use holdoff::{Backoff, Jitter};

use crate::support::{JITTERS, assert_uniform, histogram, ms, secs};

const ZERO: Duration = Duration::ZERO;
const SATURATED: Duration = Duration::from_nanos(u64::MAX);

fn first<const N: usize>(backoff: Backoff) -> [Duration; N] {
    std::array::from_fn(|attempt| backoff.base_delay(attempt as u32))
}

#[test]
fn six_restarts_double_up_to_the_cap() {
    assert_eq!(first(Backoff::doubling(secs(1), secs(8))), [1, 2, 4, 8, 8, 8].map(secs));
}

#[test]
fn the_cap_holds_to_the_nanosecond() {
    let nano = Duration::from_nanos(1);
    assert_eq!(
        first(Backoff::doubling(secs(1), secs(4) - nano)),
        [secs(1), secs(2), secs(4) - nano]
    );
    assert_eq!(
        first(Backoff::doubling(secs(1), secs(4) + nano)),
        [secs(1), secs(2), secs(4), secs(4) + nano]
    );
}

#[test]
fn a_cap_below_the_first_delay_wins() {
    let backoff = Backoff::doubling(secs(1), ms(10));
    assert!((0..=100).all(|attempt| backoff.base_delay(attempt) == ms(10)));
}

#[test]
fn late_attempts_neither_overflow_nor_stick_at_zero() {
    let backoff = Backoff::doubling(secs(2), secs(300));
    for attempt in [32, 64, 1025, u32::MAX] {
        assert_eq!(backoff.base_delay(attempt), secs(300));
        for jitter in JITTERS {
            let longest =
                (0..100).map(|rand| backoff.delay(attempt, jitter, secs(300), rand)).max().unwrap();
            assert!(
                (secs(290)..=secs(300)).contains(&longest),
                "{jitter:?} at {attempt}: {longest:?}"
            );
        }
    }
}

#[test]
fn zero_stays_zero() {
    for backoff in [
        Backoff::doubling(ZERO, secs(60)),
        Backoff::exponential(ZERO, f64::INFINITY, secs(60)),
        Backoff::fibonacci(ZERO, secs(60)),
        Backoff::Table(&[]),
    ] {
        assert_eq!([0, 1025, u32::MAX].map(|attempt| backoff.base_delay(attempt)), [ZERO; 3]);
    }
}

#[test]
fn fibonacci_obeys_its_cap() {
    assert_eq!(first(Backoff::fibonacci(secs(1), secs(4))), [1, 1, 2, 3, 4, 4].map(secs));
}

#[test]
fn linear_steps_and_a_table_repeats_its_last_entry() {
    assert_eq!(first(Backoff::linear(secs(1), secs(3), secs(9))), [1, 4, 7, 9].map(secs));
    const TABLE: Backoff = Backoff::Table(&[secs(5), secs(1), secs(2)]);
    assert_eq!(first(TABLE), [5, 1, 2, 2].map(secs));
    assert_eq!(TABLE.base_delay(u32::MAX), secs(2));
}

#[test]
fn fractional_factors_keep_every_nanosecond() {
    let backoff = Backoff::exponential(Duration::from_micros(250), 1.5, secs(1));
    assert_eq!(first(backoff), [250_000, 375_000, 562_500].map(Duration::from_nanos));
    assert_eq!(
        first(Backoff::exponential(secs(1), 1.2, secs(9))),
        [1000, 1200, 1440, 1728].map(ms)
    );
}

#[test]
fn doubling_is_exact_beyond_the_precision_of_a_float() {
    let initial = Duration::from_nanos((1 << 60) + 1);
    assert_eq!(
        first(Backoff::doubling(initial, Duration::MAX)),
        [initial, initial * 2, initial * 4, initial * 8, SATURATED]
    );
}

#[test]
fn a_factor_that_is_nan_or_below_one_acts_as_one() {
    for factor in [f64::NAN, f64::NEG_INFINITY, -2.0, 0.0, 0.5, 1.0] {
        assert_eq!(first(Backoff::exponential(secs(1), factor, secs(9))), [secs(1); 3]);
    }
}

#[test]
fn results_saturate_at_584_years() {
    let nano = Duration::from_nanos(1);
    assert_eq!(Backoff::Constant(Duration::MAX).base_delay(0), SATURATED);
    assert_eq!(Backoff::Constant(SATURATED - nano).base_delay(0), SATURATED - nano);
    let fibonacci = Backoff::fibonacci(nano, Duration::MAX);
    assert_eq!(fibonacci.base_delay(92).as_nanos(), 12_200_160_415_121_876_738);
    assert_eq!(fibonacci.base_delay(93), SATURATED);
}

#[test]
fn delays_are_available_at_compile_time() {
    const DELAY: Duration =
        Backoff::exponential(secs(2), 1.5, secs(9)).delay(1, Jitter::Equal, ZERO, 0);
    assert_eq!(DELAY, ms(1500));
}

#[test]
fn jitter_does_not_pass_the_cap() {
    let backoff = Backoff::doubling(secs(1), ms(1200));
    assert_uniform(ms(500), ms(1200), |rand| {
        backoff.delay(0, Jitter::Proportional(0.5), ZERO, rand)
    });
}

#[test]
fn jitter_does_not_pile_on_the_cap() {
    let backoff = Backoff::doubling(secs(57), secs(60));
    assert_uniform(ms(45_600), secs(60), |rand| {
        backoff.delay(0, Jitter::Proportional(0.2), ZERO, rand)
    });
    let backoff = Backoff::doubling(secs(1), secs(60));
    assert_uniform(secs(1), secs(60), |rand| {
        backoff.delay(9, Jitter::Decorrelated, secs(60), rand)
    });
}

#[test]
fn decorrelated_jitters_the_first_retry() {
    let backoff = Backoff::doubling(secs(1), secs(60));
    assert_uniform(secs(1), secs(3), |rand| backoff.delay(0, Jitter::Decorrelated, ZERO, rand));
}

#[test]
fn decorrelated_leaves_zero_by_way_of_the_base() {
    let backoff = Backoff::linear(ZERO, secs(1), secs(60));
    assert_uniform(ZERO, secs(6), |rand| backoff.delay(2, Jitter::Decorrelated, ZERO, rand));
}

#[test]
fn odd_proportions_act_as_the_nearest_sensible_one() {
    let backoff = Backoff::Constant(secs(1));
    let delay = |share, rand| backoff.delay(0, Jitter::Proportional(share), ZERO, rand);
    for share in [0.0, -1.0, f64::NAN] {
        assert_eq!(delay(share, 12_345), secs(1));
    }
    assert_uniform(ms(999), ms(1001), |rand| delay(0.001, rand));
    assert_uniform(ZERO, secs(2), |rand| delay(1.0, rand));
    assert_uniform(ZERO, secs(2), |rand| delay(2.0, rand));
}

#[test]
fn both_ends_of_a_window_are_drawn() {
    let backoff = Backoff::Constant(Duration::from_nanos(9));
    assert_uniform(ZERO, Duration::from_nanos(9), |rand| {
        backoff.delay(0, Jitter::Full, ZERO, rand)
    });
}

#[test]
fn a_16_bit_rand_covers_the_window() {
    for attempt in 0..8 {
        let delays = (0..1 << 16)
            .map(|rand| Backoff::Constant(secs(1)).delay(attempt, Jitter::Full, ZERO, rand));
        let counts = histogram::<64>(delays, ZERO, secs(1));
        assert!(counts.iter().all(|count| count.abs_diff(1024) <= 8), "{attempt}: {counts:?}");
    }
}

#[test]
fn the_iterator_is_endless() {
    let mut delays = Backoff::doubling(secs(1), secs(8)).delays(Jitter::None, 0);
    assert_eq!(delays.size_hint(), (usize::MAX, None));
    assert_eq!(delays.nth(10_000), Some(secs(8)));
}

#[test]
fn decorrelated_with_no_room_to_grow_acts_as_equal() {
    let backoff = Backoff::doubling(secs(2), secs(2));
    assert!(
        backoff
            .delays(Jitter::Decorrelated, 5)
            .take(20)
            .eq(backoff.delays(Jitter::Equal, 5).take(20))
    );
}

#[test]
fn the_delays_of_a_backoff_that_starts_at_zero_are_a_runs() {
    for backoff in [Backoff::doubling, Backoff::fibonacci].map(|shape| shape(ms(0), secs(1))) {
        let (retry, clock) = crate::support::manual(holdoff::Policy::new(backoff, Jitter::None));
        crate::support::fail_always(&retry, holdoff::Verdict::Retry);
        assert_eq!(backoff.delays(Jitter::None, 0).take(3).collect::<Vec<_>>(), clock.schedule());
        assert_eq!(clock.schedule()[0], ms(1));
    }
}
