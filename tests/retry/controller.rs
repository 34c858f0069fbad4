use std::collections::HashMap;

use holdoff::{Budget, Decision, Jitter, Policy, RetryController, StopReason, Verdict};

use crate::support::{DOUBLING, JITTERS, fail_always, manual, secs};

const SECOND: u64 = 1_000_000_000;

#[test]
fn keys_in_a_map_back_off_on_their_own() {
    let mut peers = HashMap::new();
    let decisions = ["a", "a", "b", "a"].map(|peer| {
        peers.entry(peer).or_insert(RetryController::new(0)).on_failure(
            &DOUBLING,
            Verdict::Retry,
            0,
            0,
        )
    });
    assert_eq!(decisions, [1, 2, 1, 4].map(|seconds| Decision::Wait(secs(seconds))));
    assert_eq!((peers["a"].attempts(), peers["a"].waited()), (3, secs(7)));
}

#[test]
fn a_new_controller_has_counted_nothing() {
    let controller = RetryController::new(5);
    assert_eq!((controller.attempts(), controller.waited()), (0, secs(0)));
}

#[test]
fn a_retry_is_taken_to_start_when_due_unless_told_otherwise() {
    let policy = DOUBLING.reset_after(secs(60));
    let mut punctual = RetryController::new(0);
    assert_eq!(punctual.on_failure(&policy, Verdict::Retry, 0, 0), Decision::Wait(secs(1)));
    let (mut brief, mut late) = (punctual.clone(), punctual.clone());
    late.on_attempt(50 * SECOND);

    assert_eq!(brief.on_failure(&policy, Verdict::Retry, 60 * SECOND, 0), Decision::Wait(secs(2)));
    assert_eq!(
        punctual.on_failure(&policy, Verdict::Retry, 61 * SECOND, 0),
        Decision::Wait(secs(1))
    );
    assert_eq!(late.on_failure(&policy, Verdict::Retry, 61 * SECOND, 0), Decision::Wait(secs(2)));
}

#[test]
fn time_that_runs_backwards_does_no_harm() {
    let policy = DOUBLING.max_elapsed(secs(5)).reset_after(secs(1));
    let mut controller = RetryController::new(u64::MAX);
    assert_eq!(controller.on_failure(&policy, Verdict::Retry, 0, 0), Decision::Wait(secs(1)));
}

#[test]
fn the_budget_has_the_last_word() {
    let (budget, mut controller) = (Budget::new(1, 0.1), RetryController::new(0));
    let decisions = [(); 2]
        .map(|()| controller.on_failure_with_budget(&DOUBLING, Verdict::Retry, 0, 0, &budget));
    assert_eq!(decisions, [Decision::Wait(secs(1)), Decision::Stop(StopReason::BudgetExhausted)]);
}

#[test]
fn the_controller_the_iterator_and_a_run_agree_on_a_seed() {
    for jitter in JITTERS {
        let policy = Policy::new(DOUBLING.backoff(), jitter).max_attempts(13);
        let expected: Vec<_> = policy.backoff().delays(jitter, 99).take(12).collect();

        let (retry, clock) = manual(policy);
        fail_always(&retry.rand_seed(99), Verdict::Retry);
        assert_eq!(clock.schedule(), expected);

        // Only the first failure's entropy counts.
        let mut controller = RetryController::new(0);
        for (entropy, wait) in (99..).zip(expected) {
            assert_eq!(
                controller.on_failure(&policy, Verdict::Retry, 0, entropy),
                Decision::Wait(wait)
            );
        }
    }
}

#[test]
fn seed_zero_does_not_mean_never_wait() {
    let mut delays = DOUBLING.backoff().delays(Jitter::Full, 0).take(100);
    assert!(delays.all(|delay| !delay.is_zero()));
}

#[test]
fn a_success_returns_its_retrys_token_and_begins_a_new_run() {
    let (budget, mut controller) = (Budget::new(2, 0.0), RetryController::new(0));
    let fail = |controller: &mut RetryController| {
        controller.on_failure_with_budget(&DOUBLING, Verdict::Retry, 0, 0, &budget)
    };
    assert_eq!(
        [fail(&mut controller), fail(&mut controller)],
        [1, 2].map(secs).map(Decision::Wait)
    );
    controller.on_success(&budget);
    assert_eq!((budget.available(), controller.attempts()), (1, 0));
    assert_eq!((fail(&mut controller), budget.available()), (Decision::Wait(secs(1)), 0));
}

#[test]
fn clones_of_a_controller_return_its_token_once() {
    let (budget, mut controller) = (Budget::new(10, 0.0), RetryController::new(0));
    (0..5).for_each(|_| assert!(budget.withdraw()));
    let _ = controller.on_failure_with_budget(&DOUBLING, Verdict::Retry, 0, 0, &budget);
    assert_eq!(budget.available(), 4);
    vec![controller; 5].iter_mut().for_each(|clone| clone.on_success(&budget));
    assert_eq!(budget.available(), 5);
}
