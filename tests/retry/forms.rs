//! The future, the blocking call and the loop behave alike.

use std::cell::RefCell;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::{Budget, ManualClock, Policy, Retry, RetryError, RetryEvent, Verdict};
use pollster::block_on;
use proptest::option;
use proptest::prelude::*;

use crate::strategies::{everyday_backoff, everyday_duration, jitter, seeded};
use crate::support::{DOUBLING, manual, secs, yield_now};

/// How long an attempt takes, and its error: none is a success.
type Step = (Duration, Option<Verdict>);

#[derive(Clone, Debug)]
struct Scenario {
    policy: Policy,
    seed: Option<u64>,
    tokens: u32,
    waits_for_budget: bool,
    /// Several runs' worth, on one budget.
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Borrowed,
    Owned,
    Blocking,
    AsyncLoop,
    BlockingLoop,
    RecordAndWait,
    #[cfg(feature = "tower")]
    Layer,
}

#[derive(Debug, PartialEq)]
struct Observed {
    outcomes: Vec<Result<usize, RetryError<Verdict>>>,
    calls_at: Vec<u64>,
    events: Vec<RetryEvent>,
    schedule: Vec<Duration>,
    tokens_left: u32,
    ended_at: u64,
}

fn play(scenario: &Scenario, form: Form) -> Observed {
    let (clock, budget) = (ManualClock::new(), Arc::new(Budget::new(scenario.tokens, 0.5)));
    let retry = Retry::new(scenario.policy, clock.clone()).shared_budget(budget.clone());
    let retry = if let Some(seed) = scenario.seed { retry.rand_seed(seed) } else { retry };

    let (calls_at, events) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
    let (calls, steps, time) = (calls_at.clone(), scenario.steps.clone(), clock.clone());
    let call = move || {
        let mut calls = calls.lock().unwrap();
        let index = calls.len();
        calls.push(time.now_nanos());
        let (takes, error) = steps.get(index).copied().unwrap_or_default();
        time.advance(takes);
        error.map_or(Ok(index), Err)
    };
    let call_async = || after_yielding(call.clone());
    async fn after_yielding<T>(call: impl Fn() -> T) -> T {
        yield_now().await;
        call()
    }
    let classify = |verdict: &Verdict| *verdict;
    let heard = events.clone();
    let note = move |_: &Verdict, event| heard.lock().unwrap().push(event);

    // `wait_for_budget` changes a form's type, so each use is written out for both.
    macro_rules! finish {
        ($form:expr, |$name:pat_param| $finish:expr) => {{
            let form = $form.classify(classify).on_retry(&note);
            if scenario.waits_for_budget {
                let $name = form.wait_for_budget();
                $finish
            } else {
                let $name = form;
                $finish
            }
        }};
    }
    fn to_end<T, E>(mut step: impl FnMut() -> Result<Option<T>, E>) -> Result<T, E> {
        std::iter::repeat_with(&mut step).find_map(Result::transpose).unwrap()
    }
    let run = || match form {
        Form::Borrowed => Some(finish!(retry.run(call_async), |run| block_on(run))),
        Form::Owned => Some(finish!(retry.clone().into_run(call_async), |run| block_on(run))),
        Form::Blocking => Some(finish!(retry.blocking(&call), |blocking| blocking.run())),
        Form::AsyncLoop => Some(finish!(retry.attempts(), |mut attempts| to_end(|| block_on(
            attempts.check(call())
        )))),
        Form::BlockingLoop => Some(finish!(retry.attempts(), |mut attempts| to_end(
            || attempts.check_blocking(call())
        ))),
        Form::RecordAndWait => Some(finish!(
            retry.clone().into_attempts().cancel_on(pending::<()>()),
            |mut attempts| {
                to_end(|| block_on(attempts.wait()).and_then(|()| attempts.record(call())))
            }
        )),
        #[cfg(feature = "tower")]
        Form::Layer => {
            use tower::{Layer, ServiceExt};
            let layer = holdoff::tower::RetryLayer::new(retry.clone()).assume_idempotent();
            let layer = if scenario.waits_for_budget { layer } else { layer.fail_fast() };
            let (note, call) = (note.clone(), call.clone());
            let layer =
                layer.classify(classify).on_retry(move |outcome: Result<&usize, _>, event| {
                    note(outcome.unwrap_err(), event)
                });
            let _ = block_on(
                layer.layer(tower::service_fn(move |()| after_yielding(call.clone()))).oneshot(()),
            );
            None
        }
    };
    let has_steps_left = || calls_at.lock().unwrap().len() < scenario.steps.len();
    let runs = std::iter::from_fn(|| has_steps_left().then(run));
    Observed {
        outcomes: runs.flatten().collect(),
        calls_at: calls_at.lock().unwrap().clone(),
        events: events.lock().unwrap().clone(),
        schedule: clock.schedule(),
        tokens_left: budget.available(),
        ended_at: clock.now_nanos(),
    }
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
        4 => (0..900_u64).prop_map(|millis| Verdict::RetryIn(Duration::from_millis(millis))),
        1 => Just(Verdict::Stop),
    ];
    let takes = prop_oneof![Just(Duration::ZERO), everyday_duration()];
    let steps = prop::collection::vec((takes, option::weighted(0.9, verdict)), 1..24);
    (policy(), any::<Option<u64>>(), 0..6_u32, any::<bool>(), steps).prop_map(
        |(policy, seed, tokens, waits_for_budget, steps)| Scenario {
            policy,
            seed,
            tokens,
            waits_for_budget,
            steps,
        },
    )
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_form_behaves_alike(scenario in scenario()) {
        let expected = play(&scenario, Form::Borrowed);
        for form in [Form::Owned, Form::Blocking, Form::AsyncLoop, Form::BlockingLoop, Form::RecordAndWait] {
            prop_assert_eq!(&play(&scenario, form), &expected, "{:?}", form);
        }
        #[cfg(feature = "tower")]
        if scenario.policy.healthy_after().is_none() {
            prop_assert_eq!(play(&scenario, Form::Layer), Observed { outcomes: vec![], ..expected });
        }
    }

    #[test]
    fn a_runs_own_account_agrees_with_the_clock(mut scenario in scenario()) {
        // One run, which nothing starts over.
        prop_assume!(scenario.policy.healthy_after().is_none());
        scenario.steps.retain(|(_, error)| error.is_some());
        scenario.steps.push((Duration::ZERO, Some(Verdict::Stop)));
        let attempts = play(&scenario, Form::Blocking).outcomes[0].as_ref().unwrap_err().attempts();
        scenario.steps.truncate(attempts as usize);

        let Observed { outcomes, calls_at, events, schedule, .. } = play(&scenario, Form::Blocking);
        let error = outcomes[0].as_ref().unwrap_err();
        prop_assert_eq!((outcomes.len(), calls_at.len()), (1, attempts as usize));
        prop_assert_eq!(error.waited(), schedule.iter().sum());
        prop_assert_eq!(Some(*error.inner()), scenario.steps[calls_at.len() - 1].1);
        prop_assert!(events.iter().zip(1..).all(|(event, attempt)| event.attempt == attempt));
        if !scenario.waits_for_budget {
            prop_assert_eq!(events.iter().map(|event| event.delay).collect::<Vec<_>>(), schedule);
        }
        let last_call = Duration::from_nanos(calls_at[calls_at.len() - 1]);
        prop_assert!(scenario.policy.elapsed_limit().is_none_or(|limit| last_call <= limit));
    }

    /// Each connection takes a while to open, may send an item, and is lost after a while.
    #[cfg(feature = "stream")]
    #[test]
    fn a_stream_behaves_like_a_loop_that_says_what_happens(
        policy in policy(), tokens in 0..6_u32,
        connections in prop::collection::vec((everyday_duration(), any::<bool>(), everyday_duration()), 1..16),
    ) {
        use futures_util::{StreamExt, stream};

        let observe = |is_stream: bool| {
            let (retry, clock) = manual(policy);
            let (retry, budget) = crate::support::with_budget(retry.rand_seed(1), tokens, 0.5);
            let (mut connections, clock) = (connections.iter(), &clock);
            let mut open = || {
                let (opening, has_item, uptime) = connections.next()?;
                clock.advance(*opening);
                let lose = std::iter::once_with(|| {
                    clock.advance(*uptime);
                    Err(())
                });
                Some(has_item.then_some(Ok(())).into_iter().chain(lose))
            };
            let gave_up = if is_stream {
                let open = || std::future::ready(Ok(stream::iter(open().into_iter().flatten())));
                block_on(retry.run(open).reconnecting().collect::<Vec<_>>()).into_iter().find_map(Result::err)
            } else {
                let mut attempts = retry.attempts();
                let gave_up = std::iter::from_fn(open).find_map(|items| {
                    attempts.connected();
                    let ended = items.into_iter().try_for_each(|item| item.map(|()| attempts.progressed()));
                    attempts.check_blocking(ended).err()
                });
                gave_up.or_else(|| attempts.check_blocking(Ok(())).err())
            };
            (gave_up, clock.schedule(), budget.available())
        };
        prop_assert_eq!(observe(true), observe(false));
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
