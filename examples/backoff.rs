//! Delay schedules on a clock that never sleeps. Needs `holdoff` and `pollster`.

use std::time::Duration;

use holdoff::{Backoff, Clock, Jitter, ManualClock, Policy, Retry};

const DOUBLING: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(2));

fn main() {
    println!("constant: the same delay every attempt");
    show(Policy::new(Backoff::Constant(Duration::from_millis(50)), Jitter::None).max_attempts(4));

    println!("\nexponential: delay doubles, saturates at max");
    show(Policy::new(DOUBLING, Jitter::None).max_attempts(8));

    println!("\njitter: randomised on top of the exponential base");
    jitter_by_hand();
    jitter_through_retry();
}

fn show(policy: Policy) {
    let (attempts, clock) = exhaust(policy, 0);
    println!("  attempts made: {attempts}");
    println!("  delay schedule: {:?}", clock.schedule());
    println!("  clock advanced to: {}ns (no real sleep occurred)", elapsed_nanos(&clock));
}

fn jitter_by_hand() {
    println!("  -- bit-exact: Backoff::delay with caller-supplied rand, Jitter::Full --");
    let clock = ManualClock::new();
    for (attempt, rand) in (0..).zip([0, 150_000, 999_999_999]) {
        let draw = || DOUBLING.delay(attempt, Jitter::Full, Duration::ZERO, rand);
        pollster::block_on(clock.delay(draw()));

        let (base, jittered) = (DOUBLING.base_delay(attempt), clock.schedule()[attempt as usize]);
        assert!(jittered <= base);
        assert_eq!(jittered, draw(), "the same rand gives the same delay");
        println!("  attempt {attempt}: base={base:?} rand={rand} -> jittered={jittered:?}");
    }
    let (nanos, delays) = (elapsed_nanos(&clock), clock.schedule().len());
    println!("  clock advanced to {nanos}ns scheduling {delays} delays, zero real sleeps");
}

fn jitter_through_retry() {
    println!("  -- integrated: Retry drives Jitter::Equal end-to-end over the injected Clock --");
    let (policy, seed) = (Policy::new(DOUBLING, Jitter::Equal).max_attempts(6), 42);
    let schedule = exhaust(policy, seed).1.schedule();
    println!("  Jitter::Equal schedule: {schedule:?}");

    assert_eq!(exhaust(policy, seed).1.schedule(), schedule, "the same seed replays the run");
    for (attempt, delay) in (0..).zip(schedule) {
        let base = DOUBLING.base_delay(attempt);
        assert!(base / 2 <= delay && delay <= base);
    }
    println!("  every delay landed in [base/2, base] — jittered, still bounded, still no sleep");
}

/// Retries an operation that always fails. Returns the attempts made, and the clock.
fn exhaust(policy: Policy, seed: u64) -> (u32, ManualClock) {
    let clock = ManualClock::new();
    let retry = Retry::new(policy, clock.clone()).rand_seed(seed);
    let error =
        pollster::block_on(retry.run(|| async { Err::<(), _>("unavailable") })).unwrap_err();
    assert_eq!(error.waited(), Duration::from_nanos(elapsed_nanos(&clock)));
    (error.attempts(), clock)
}

fn elapsed_nanos(clock: &ManualClock) -> u64 {
    let waited: Duration = clock.schedule().iter().sum();
    assert_eq!(Duration::from_nanos(clock.now_nanos()), waited, "only the waits move the clock");
    clock.now_nanos()
}
