use std::future::ready;

use holdoff::{PollError, StopReason};

use crate::support::{DOUBLING, manual, secs, with_budget};

type Reply = Result<u32, &'static str>;

fn script(replies: &[Reply]) -> impl FnMut() -> Reply {
    let mut replies = replies.iter();
    move || *replies.next().expect("polled too often")
}

fn is_done(percent: &u32) -> bool {
    *percent == 100
}

#[test]
fn every_form_polls_until_the_value_is_ready() {
    let replies = [Ok(10), Err("blip"), Ok(100)];
    let (retry, clock) = manual(DOUBLING);

    let mut poll = script(&replies);
    assert_eq!(
        pollster::block_on(retry.run(|| ready(poll())).until(|percent| *percent == 100)),
        Ok(100)
    );
    assert_eq!(retry.blocking(script(&replies)).until(is_done).run(), Ok(100));
    let mut attempts = retry.attempts().until(is_done);
    assert_eq!(
        replies.map(|reply| attempts.check_blocking(reply)),
        [Ok(None), Ok(None), Ok(Some(100))]
    );
    assert_eq!(clock.schedule(), [1, 2, 1, 2, 1, 2].map(secs));
}

#[test]
fn giving_up_hands_back_the_last_value_or_error() {
    let (retry, _) = manual(DOUBLING.max_attempts(2));
    let last = |replies| retry.blocking(script(replies)).until(is_done).run().unwrap_err();

    let error = last(&[Err("blip"), Ok(60)]);
    assert_eq!(error.to_string(), "gave up on attempt 2 (no attempts left): not ready");
    assert_eq!(error.into_inner(), PollError::NotReady(60));
    assert_eq!(last(&[Ok(60), Err("blip")]).into_inner(), PollError::Failed("blip"));
}

#[test]
fn the_closures_see_only_errors_wherever_until_stands() {
    let replies = [Ok(10), Ok(20), Err("denied")];
    let (retry, _) = manual(DOUBLING);
    let before =
        retry.blocking(script(&replies)).until(is_done).when(|error| error.is_empty()).run();
    let after =
        retry.blocking(script(&replies)).when(|error| error.is_empty()).until(is_done).run();
    for error in [before.unwrap_err(), after.unwrap_err()] {
        assert_eq!((error.reason(), error.attempts()), (StopReason::Permanent, 3));
    }
}

#[test]
fn a_value_that_is_not_ready_returns_its_token_and_earns_nothing() {
    let (retry, budget) = with_budget(manual(DOUBLING).0, 3, 1.0);
    assert!(budget.withdraw());
    let error = retry
        .blocking(script(&[Err("blip"), Ok(1), Ok(2), Ok(3)]))
        .until(is_done)
        .run()
        .unwrap_err();
    assert_eq!((error.reason(), budget.available()), (StopReason::AttemptsExhausted, 2));
}

#[test]
fn a_value_that_is_classified_as_a_failure_has_a_hint_uses_the_budget_and_comes_back() {
    use holdoff::Verdict::{RetryAfter, Stop};

    for (replies, last, tokens) in [
        ([Ok(503), Err("cut"), Ok(404), Ok(200)], Ok(404), 8),
        ([Ok(503), Err("cut"), Err("cut"), Ok(503)], Ok(503), 6),
        ([Ok(503), Err("cut"), Ok(503), Err("cut")], Err("cut"), 6),
    ] {
        let (retry, clock) = manual(crate::support::STEADY);
        let ((retry, budget), mut replies) = (with_budget(retry, 9, 0.0), replies.into_iter());
        let run = retry.blocking(|| replies.next().unwrap());
        let run =
            run.classify_value(|status| if *status == 503 { RetryAfter(secs(7)) } else { Stop });
        assert_eq!(run.plain().run().or_else(PollError::into_result), last);
        assert_eq!((budget.available(), &clock.schedule()[..2]), (tokens, &[secs(7), secs(1)][..]));
    }
}
