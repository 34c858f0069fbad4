//! The future, the blocking call and the loop behave alike.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use holdoff::{Budget, ManualClock, Policy, Retry, RetryError, RetryEvent, Verdict};
use proptest::option;
use proptest::prelude::*;

use crate::strategies::{everyday_backoff, everyday_duration, jitter, seeded};
use crate::support::{DOUBLING, manual, secs, yield_now};

/// How long an attempt takes, and what its failure means.
type Failure = (Duration, Verdict);

#[derive(Clone, Debug)]
struct Scenario {
    policy: Policy,
    seed: Option<u64>,
    tokens: u32,
    failures: Vec<Failure>,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Borrowed,
    Owned,
    Blocking,
    AsyncLoop,
    BlockingLoop,
}

#[derive(Debug, PartialEq)]
struct Observed {
    outcome: Result<usize, RetryError<Verdict>>,
    calls: usize,
    events: Vec<RetryEvent>,
    schedule: Vec<Duration>,
    tokens_left: u32,
    ended_at: u64,
}

fn play(scenario: &Scenario, form: Form) -> Observed {
    let (clock, budget) = (ManualClock::new(), Arc::new(Budget::new(scenario.tokens, 1.0)));
    let retry = Retry::new(scenario.policy, clock.clone()).shared_budget(budget.clone());
    let retry = if let Some(seed) = scenario.seed { retry.rand_seed(seed) } else { retry };

    let (calls, events) = (Cell::new(0), RefCell::new(Vec::new()));
    let call = || match scenario.failures.get(calls.replace(calls.get() + 1)) {
        None => Ok(calls.get()),
        Some(&(takes, verdict)) => {
            clock.advance(takes);
            Err(verdict)
        }
    };
    let call_async = || async {
        yield_now().await;
        call()
    };
    let classify = |verdict: &Verdict| *verdict;
    let note = |_: &Verdict, event| events.borrow_mut().push(event);

    let outcome = match form {
        Form::Borrowed => {
            pollster::block_on(retry.run(call_async).classify(classify).on_retry(note))
        }
        Form::Owned => {
            pollster::block_on(retry.into_run(call_async).on_retry(note).classify(classify))
        }
        Form::Blocking => retry.blocking(call).classify(classify).on_retry(note).run(),
        Form::AsyncLoop | Form::BlockingLoop => {
            let mut attempts = retry.attempts().classify(classify).on_retry(note);
            loop {
                let checked = match form {
                    Form::AsyncLoop => pollster::block_on(attempts.check(call())),
                    _ => attempts.check_blocking(call()),
                };
                if let Some(outcome) = checked.transpose() {
                    break outcome;
                }
            }
        }
    };
    let (schedule, tokens_left, ended_at) =
        (clock.schedule(), budget.available(), clock.now_nanos());
    Observed { outcome, calls: calls.get(), events: events.take(), schedule, tokens_left, ended_at }
}

fn policy() -> impl Strategy<Value = Policy> {
    let limit = || option::of(everyday_duration());
    (everyday_backoff(), jitter(0.0..=1.0), option::of(0..14_u32), limit(), limit(), limit())
        .prop_map(|(backoff, jitter, attempts, elapsed, hint, healthy)| {
            let policy = Policy::new(backoff, jitter);
            let policy = attempts.map_or(policy, |limit| policy.max_attempts(limit));
            let policy = elapsed.map_or(policy, |limit| policy.max_elapsed(limit * 10));
            let policy = hint.map_or(policy, |limit| policy.max_hint(limit * 2));
            healthy.map_or(policy, |limit| policy.reset_after(limit))
        })
}

fn scenario() -> impl Strategy<Value = Scenario> {
    let verdict = prop_oneof![
        12 => Just(Verdict::Retry),
        4 => everyday_duration().prop_map(Verdict::RetryAfter),
        1 => Just(Verdict::Stop),
    ];
    let failures = prop::collection::vec((everyday_duration(), verdict), 0..12);
    (policy(), any::<Option<u64>>(), 0..16_u32, failures)
        .prop_map(|(policy, seed, tokens, failures)| Scenario { policy, seed, tokens, failures })
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_form_behaves_alike(scenario in scenario()) {
        let expected = play(&scenario, Form::Borrowed);
        for form in [Form::Owned, Form::Blocking, Form::AsyncLoop, Form::BlockingLoop] {
            prop_assert_eq!(&play(&scenario, form), &expected, "{:?}", form);
        }

        let events: Vec<_> = expected.events.iter().map(|event| (event.attempt, event.delay)).collect();
        prop_assert_eq!(events, (1..).zip(expected.schedule.clone()).collect::<Vec<_>>());
        prop_assert_eq!(expected.schedule.len() + 1, expected.calls);
        if let Err(error) = expected.outcome {
            prop_assert_eq!(error.attempts() as usize, expected.calls);
            prop_assert_eq!(error.waited(), expected.schedule.iter().sum());
            prop_assert_eq!(*error.inner(), scenario.failures[expected.calls - 1].1);
            prop_assert_eq!(expected.tokens_left, scenario.tokens - (error.attempts() - 1));
        }
    }
}

#[test]
fn when_stops_at_the_first_error_that_it_refuses() {
    let (retry, clock) = manual(DOUBLING);
    let mut errors = ["busy", "busy", "denied", "busy"].into_iter();
    let error = retry
        .blocking(|| Err::<(), _>(errors.next().unwrap()))
        .when(|error| *error == "busy")
        .run()
        .unwrap_err();
    assert_eq!((error.reason(), *error.inner()), (holdoff::StopReason::Permanent, "denied"));
    assert_eq!(clock.schedule(), [secs(1), secs(2)]);
}

#[test]
fn every_on_retry_closure_is_called_in_order() {
    let heard = RefCell::new(Vec::new());
    let (retry, _) = manual(DOUBLING.max_attempts(2));
    let run = retry
        .blocking(|| Err::<(), _>("down"))
        .on_retry(|error, _| heard.borrow_mut().push(("log", *error)))
        .on_retry(|error, _| heard.borrow_mut().push(("metric", *error)));
    assert!(run.run().is_err());
    assert_eq!(heard.take(), [("log", "down"), ("metric", "down")]);
}
