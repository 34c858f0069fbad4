use std::time::Duration;

use holdoff::{Backoff, Decision, Jitter, Policy, RetryController, StopReason, Verdict};

use crate::support::{DOUBLING, JITTERS, assert_uniform, fail_always, manual, ms, secs};

fn hinted(policy: Policy, hint: Duration) -> (Vec<Duration>, StopReason) {
    let (retry, clock) = manual(policy);
    let reason = fail_always(&retry, Verdict::RetryAfter(hint)).reason();
    (clock.schedule(), reason)
}

fn first_wait(policy: Policy, hint: Duration, seed: u64) -> Duration {
    fail_always(&manual(policy.max_attempts(2)).0.rand_seed(seed), Verdict::RetryAfter(hint))
        .waited()
}

#[test]
fn a_zero_hint_leaves_the_backoff_and_the_limit_alone() {
    for jitter in JITTERS {
        let policy = Policy::new(DOUBLING.backoff(), jitter);
        let (retry, clock) = manual(policy);
        fail_always(&retry, Verdict::Retry);
        assert_eq!(
            hinted(policy, Duration::ZERO),
            (clock.schedule(), StopReason::AttemptsExhausted)
        );
    }
}

#[test]
fn without_jitter_the_wait_is_the_longer_of_hint_and_base() {
    assert_eq!(hinted(DOUBLING, secs(3)).0, [3, 3, 4].map(secs));
}

#[test]
fn hints_obey_every_limit() {
    assert_eq!(
        hinted(DOUBLING.max_attempts(3), secs(1)),
        (vec![secs(1), secs(2)], StopReason::AttemptsExhausted)
    );
    assert_eq!(
        hinted(DOUBLING.max_elapsed(secs(15)), secs(10)),
        (vec![secs(10)], StopReason::Deadline)
    );
}

#[test]
fn a_huge_hint_stops_the_run_at_once() {
    for hint in [secs(9_999_999_999), Duration::MAX] {
        assert_eq!(hinted(DOUBLING, hint), (vec![], StopReason::HintTooLong));
    }
}

#[test]
fn the_longest_hint_follows_the_other_limits_unless_set() {
    let timed = DOUBLING.max_attempts(2).max_elapsed(secs(600));
    let slow = |backoff| DOUBLING.with_backoff(backoff);
    for (policy, longest) in [
        (DOUBLING, 60),
        (timed, 600),
        (timed.max_hint(secs(5)), 5),
        (DOUBLING.unlimited_attempts(), 3600),
        (slow(Backoff::doubling(secs(1), secs(300))), 300),
        (slow(Backoff::Table(&const { [secs(1), secs(90), secs(2)] })), 90),
    ] {
        let hint = Verdict::RetryAfter(secs(longest));
        let decision = RetryController::new(0).on_failure(&policy, hint, 0, 0);
        assert_eq!((decision, policy.hint_limit()), (Decision::Wait(secs(longest)), secs(longest)));
        assert_eq!(hinted(policy, secs(longest) + ms(1)), (vec![], StopReason::HintTooLong));
    }
}

#[test]
fn a_hint_at_the_end_of_time_does_not_wrap() {
    let policy = Policy::default().max_hint(Duration::MAX);
    assert_eq!(first_wait(policy, Duration::MAX, 5), Duration::from_nanos(u64::MAX));
}

#[test]
fn clients_given_one_hint_spread_above_it() {
    for jitter in &JITTERS[1..] {
        let policy = Policy::new(DOUBLING.backoff(), *jitter);
        assert_uniform(secs(10), ms(11_250), |seed| first_wait(policy, secs(10), seed));
    }
}

#[test]
fn a_hint_inside_the_window_only_cuts_off_its_start() {
    let policy = Policy::new(Backoff::Constant(secs(8)), Jitter::Full);
    assert_uniform(secs(2), secs(8), |seed| first_wait(policy, secs(2), seed));
}

#[test]
fn a_narrow_window_widens_below_the_cap_and_not_past_it() {
    let policy = Policy::new(Backoff::doubling(secs(10), secs(10)), Jitter::Proportional(0.001));
    assert_uniform(ms(9500), secs(10), |seed| first_wait(policy, secs(4), seed));
}

#[test]
fn of_several_classifiers_any_can_stop_and_the_longest_hint_wins() {
    use Verdict::{Retry, RetryAfter, RetryIn, Stop};
    let (short, long) = (RetryAfter(secs(3)), RetryAfter(secs(5)));
    for (a, b, waited) in [
        (Retry, Retry, 1),
        (Retry, short, 3),
        (short, long, 5),
        (Stop, long, 0),
        (Stop, Retry, 0),
        (Retry, RetryIn(secs(0)), 0),
        (short, RetryIn(secs(0)), 3),
        (short, RetryIn(secs(4)), 4),
        (Stop, RetryIn(secs(4)), 0),
    ] {
        for (first, second) in [(a, b), (b, a)] {
            let (retry, _) = manual(DOUBLING.max_attempts(2));
            let error = retry
                .blocking(|| Err::<(), _>(()))
                .classify(|()| first)
                .classify(|()| second)
                .run();
            assert_eq!(error.unwrap_err().waited(), secs(waited), "{first:?} then {second:?}");
        }
    }
}

#[test]
fn a_wait_of_ones_own_is_exact_and_obeys_every_limit_that_is_set() {
    let own = |policy, seconds| {
        let (retry, clock) = manual(policy);
        (fail_always(&retry, Verdict::RetryIn(secs(seconds))).reason(), clock.schedule())
    };
    let policy = Policy::DEFAULT;
    assert_eq!(own(policy, 0), (StopReason::AttemptsExhausted, vec![secs(0); 3]));
    assert_eq!(own(policy, 600), (StopReason::AttemptsExhausted, vec![secs(600); 3]));
    assert_eq!(own(policy.max_elapsed(secs(25)), 10), (StopReason::Deadline, vec![secs(10); 2]));
    assert_eq!(own(policy.max_hint(secs(9)), 9).1, [secs(9); 3]);
    assert_eq!(own(policy.max_hint(secs(9)), 10), (StopReason::HintTooLong, vec![]));
}

#[test]
fn an_exact_wait_does_not_make_the_later_delays_grow() {
    let backoff = holdoff::Backoff::doubling(secs(15), secs(86_400));
    for (jitter, longest) in [(Jitter::None, 15), (Jitter::Decorrelated, 45)] {
        let (retry, clock) = manual(Policy::new(backoff, jitter).max_attempts(17));
        let mut put_off = std::iter::repeat_n(Verdict::RetryIn(secs(3600)), 15);
        let run = retry
            .blocking(|| Err::<(), _>(()))
            .classify(|()| put_off.next().unwrap_or(Verdict::Retry));
        assert!(run.run().is_err());
        assert!((secs(15)..=secs(longest)).contains(&clock.schedule()[15]));
    }
}
