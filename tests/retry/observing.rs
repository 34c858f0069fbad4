use std::future::ready;
use std::sync::mpsc::channel;

use holdoff::{ManualClock, Retry, RunEvent};
use pollster::block_on;

use crate::support::{DOUBLING, manual, with_budget};

/// The events of whatever `act` does with a `Retry` that has a budget of `burst`.
fn events(burst: u32, act: impl FnOnce(Retry<ManualClock>)) -> String {
    let (sender, heard) = channel();
    act(with_budget(
        manual(DOUBLING).0.observe(move |event| sender.send(event).unwrap()),
        burst,
        0.0,
    )
    .0);
    let describe = |event| match event {
        RunEvent::RetrySent { attempt, .. } => format!("sent {attempt}"),
        RunEvent::HeldBack { delay, .. } => format!("held {delay:?}"),
        RunEvent::Succeeded { attempts, waited, .. } => format!("ok {attempts} {waited:?}"),
        RunEvent::GaveUp { attempts, waited, reason, .. } => {
            format!("{reason:?} {attempts} {waited:?}")
        }
        other => panic!("{other:?}"),
    };
    heard.try_iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn fails(times: usize) -> impl FnMut() -> Result<(), ()> + Send + 'static {
    let mut calls = 0..;
    move || (calls.next() >= Some(times)).then_some(()).ok_or(())
}

#[test]
fn every_form_reports_the_same_events() {
    type Form = fn(Retry<ManualClock>, usize);
    let forms: &[Form] = &[
        |retry, times| _ = retry.blocking(fails(times)).run(),
        |retry, times| {
            let mut call = fails(times);
            _ = block_on(retry.clone().into_run(|| ready(call())));
        },
        |retry, times| {
            let (mut attempts, mut call) = (retry.attempts(), fails(times));
            while block_on(attempts.check(call())) == Ok(None) {}
        },
        |retry, times| {
            let (mut attempts, mut call) = (retry.attempts(), fails(times));
            while attempts.record(call()) == Ok(None) {}
        },
        #[cfg(feature = "tower")]
        |retry, times| {
            use tower::{Layer, ServiceExt};
            let call = std::sync::Arc::new(std::sync::Mutex::new(fails(times)));
            let service = tower::service_fn(move |()| ready(call.lock().unwrap()()));
            let layer = holdoff::tower::RetryLayer::new(retry).assume_idempotent();
            _ = block_on(layer.layer(service).oneshot(()));
        },
    ];
    for form in forms {
        assert_eq!(
            [0, 2, 9].map(|times| events(9, |retry| form(retry, times))),
            [
                "ok 1 0ns",
                "sent 2, sent 3, ok 3 3s",
                "sent 2, sent 3, sent 4, AttemptsExhausted 4 7s"
            ]
        );
    }
}

#[test]
fn a_retry_that_is_planned_and_never_sent_is_not_reported_as_sent() {
    let waiting = events(0, |retry| _ = retry.blocking(fails(9)).wait_for_budget().run());
    assert_eq!(waiting, "held 2s, held 4s, BudgetExhausted 1 7s");
    assert_eq!(events(0, |retry| _ = retry.blocking(fails(9)).run()), "BudgetExhausted 1 0ns");
    assert_eq!(events(9, |retry| _ = retry.attempts().record(fails(9)())), "");
}

#[cfg(feature = "stream")]
#[test]
fn a_stream_succeeds_once_for_each_connection_that_makes_progress() {
    use futures_util::{StreamExt, stream};

    let read = |retry: Retry<ManualClock>| {
        let mut connections = [vec![Err(())], vec![Ok(1), Ok(2), Err(())], vec![Ok(3)]].into_iter();
        let open = || ready(Ok(stream::iter(connections.next().unwrap())));
        assert_eq!(block_on(retry.run(open).reconnecting().count()), 3);
    };
    assert_eq!(events(9, read), "sent 2, ok 2 1s, sent 2, ok 2 2s");
}

#[test]
fn a_second_observer_adds_to_the_first_and_the_retry_stays_unwind_safe() {
    let (sender, second) = channel();
    let first = events(9, |retry| {
        let retry = retry.observe(move |event| sender.send(event).unwrap());
        assert!(std::panic::catch_unwind(|| retry.blocking(fails(0)).run()).is_ok());
    });
    assert_eq!((&first[..], second.try_iter().count()), ("ok 1 0ns", 1));
}
