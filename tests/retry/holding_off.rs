//! Runs that wait for their budget.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;

use holdoff::{StopReason, Verdict};

use crate::support::{
    BRISK, DOUBLING, STEADY, drive, due, is_sent, manual, ms, paused, poll_once, secs, with_budget,
};

#[test]
fn attempts_that_are_held_back_keep_the_schedule_and_count_only_toward_the_limit() {
    let (retry, clock) = manual(DOUBLING);
    let ((retry, _), notices) = (with_budget(retry, 0, 0.0), Cell::new(0));
    let run =
        retry.blocking(|| Err::<(), _>("down")).on_retry(|_, _| notices.set(notices.get() + 1));
    let error = run.wait_for_budget().run().unwrap_err();
    assert_eq!((error.reason(), *error.inner()), (StopReason::BudgetExhausted, "down"));
    assert_eq!((error.attempts(), error.waited(), notices.get()), (1, secs(7), 1));
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
}

#[test]
fn a_hint_is_waited_out_once_and_a_run_that_is_held_back_never_spins() {
    let cases = [
        (Verdict::RetryAfter(secs(3)), [secs(3), secs(2), secs(4)]),
        (Verdict::RetryIn(ms(0)), [ms(0), ms(1), ms(1)]),
    ];
    for (verdict, schedule) in cases {
        let (retry, clock) = manual(DOUBLING);
        let (retry, _) = with_budget(retry, 0, 0.0);
        assert!(
            retry
                .blocking(|| Err::<(), _>(()))
                .classify(|()| verdict)
                .wait_for_budget()
                .run()
                .is_err()
        );
        assert_eq!(clock.schedule(), schedule);
    }
}

#[test]
fn the_token_is_taken_when_the_wait_ends() {
    let (retry, clock) = paused(STEADY);
    let (retry, budget) = with_budget(retry, 3, 0.0);
    let mut run = pin!(retry.run(|| ready(Err::<(), _>(()))).wait_for_budget());
    assert!(poll_once(run.as_mut()).is_pending());
    assert_eq!(budget.available(), 3);
    clock.advance(secs(1));
    assert!(poll_once(run).is_pending());
    assert_eq!(budget.available(), 2);
}

#[test]
fn a_run_whose_last_attempt_was_made_has_run_out_of_attempts_not_of_budget() {
    let (retry, clock) = paused(BRISK);
    let (retry, _) = with_budget(retry, 1, 0.0);
    let error = drive(&clock, retry.run(|| ready(Err::<(), _>(()))).wait_for_budget()).unwrap_err();
    assert_eq!((error.reason(), error.attempts()), (StopReason::AttemptsExhausted, 3));
}

#[test]
fn a_loop_that_does_its_own_waiting_cannot_bypass_the_budget() {
    let (retry, _) = with_budget(paused(STEADY.unlimited_attempts()).0, 2, 0.0);
    let mut attempts = retry.attempts().wait_for_budget();
    let error = (0..9).find_map(|_| attempts.record(Err::<(), _>(())).err()).unwrap();
    assert_eq!(
        (error.reason(), error.attempts(), error.waited()),
        (StopReason::BudgetExhausted, 3, secs(2))
    );

    let (retry, _) = with_budget(paused(STEADY).0, 10, 0.0);
    let mut runs: Vec<_> = (0..1000).map(|_| retry.attempts().wait_for_budget()).collect();
    runs.retain_mut(|run| run.record(Err::<(), _>(())).is_ok());
    assert_eq!(runs.len(), 10);
}

#[test]
fn probes_start_20_ms_apart_and_slow_down_to_one_a_second() {
    let (retry, clock) = manual(BRISK.max_elapsed(secs(20)));
    let ((retry, _), mut sent) = (with_budget(retry, 1, 0.0), Vec::new());
    let fail = || {
        sent.push(clock.now_nanos() / 1_000_000);
        Err::<(), _>(())
    };
    assert!(retry.blocking(fail).wait_for_budget().run().is_err());
    let gaps: Vec<_> = sent.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!((&gaps[..3], gaps.last()), (&[1, 20, 20][..], Some(&1000)));
    assert!(gaps.is_sorted(), "{gaps:?}");
}

#[test]
fn a_last_attempt_needs_no_token_until_retries_have_failed_for_five_seconds() {
    for (failing_for, is_admitted) in [(4900, true), (5000, false)] {
        let (retry, _) = with_budget(paused(BRISK.max_attempts(2)).0, 1, 0.0);
        for pause in [0, failing_for] {
            retry.clock().advance(ms(pause));
            let mut waiter = due(&retry, ms(0));
            assert!(is_sent(&mut waiter) && waiter.record(Err::<(), _>(())).is_err());
        }
        assert_eq!(is_sent(&mut due(&retry, ms(0))), is_admitted);
    }
}

#[test]
fn under_an_attempt_limit_an_attempt_that_is_held_back_takes_as_long_as_the_last() {
    for (policy, schedule) in
        [(DOUBLING, &[1, 7, 9][..]), (DOUBLING.max_elapsed(secs(12)), &[1, 2, 4])]
    {
        let (retry, clock) = manual(policy);
        let fail = || {
            clock.advance(secs(5));
            Err::<(), _>(())
        };
        assert!(with_budget(retry, 0, 0.0).0.blocking(fail).wait_for_budget().run().is_err());
        assert_eq!(clock.schedule(), schedule.iter().copied().map(secs).collect::<Vec<_>>());
    }
}

#[test]
fn under_an_attempt_limit_a_retry_that_waited_out_a_hint_needs_no_token() {
    let hint = Verdict::RetryAfter(ms(2));
    let cases =
        [(BRISK, hint, 4), (BRISK, Verdict::Retry, 3), (BRISK.max_elapsed(ms(15)), hint, 3)];
    for (policy, verdict, attempts) in cases {
        let (retry, _) = with_budget(manual(policy).0, 1, 0.0);
        let run = retry.blocking(|| Err::<(), _>(())).classify(|()| verdict).wait_for_budget();
        assert_eq!(run.run().unwrap_err().attempts(), attempts, "{policy:?}, {verdict:?}");
    }
}

#[test]
fn a_connection_that_opens_frees_its_token_and_spends_it_if_it_fails_at_once() {
    let (retry, budget) = with_budget(paused(BRISK).0, 5, 0.0);
    let mut waiter = due(&retry, ms(0));
    assert!(is_sent(&mut waiter));
    assert_eq!(budget.available(), 4);
    waiter.connected();
    assert_eq!(budget.available(), 5);
    assert_eq!((waiter.record(Err::<(), _>(())), budget.available()), (Ok(None), 4));
}

#[cfg(all(feature = "stream", feature = "tokio"))]
#[tokio::test(start_paused = true)]
async fn a_thousand_quiet_streams_all_open_again_after_an_outage() {
    use futures_util::{StreamExt, stream};
    use holdoff::{Policy, Retry};

    static BUDGET: holdoff::Budget = holdoff::Budget::standard();
    let retry =
        Retry::new(Policy::DEFAULT.unlimited_attempts(), holdoff::TokioClock).budget(&BUDGET);
    let (start, opened) = (tokio::time::Instant::now(), Cell::new(0));
    let open = || async {
        tokio::time::sleep(ms(50)).await;
        (start.elapsed() > secs(5)).then_some(()).ok_or(())?;
        opened.set(opened.get() + 1);
        Ok(stream::pending::<Result<(), ()>>())
    };
    let streams = (0..1000).map(|_| Box::pin(retry.run(open).wait_for_budget().reconnecting()));
    assert!(tokio::time::timeout(secs(30), stream::select_all(streams).next()).await.is_err());
    assert_eq!(opened.get(), 1000);
}

#[test]
fn a_signal_ends_a_run_that_is_holding_off() {
    let (retry, clock) = paused(DOUBLING);
    let ((retry, _), token) =
        (with_budget(retry, 0, 0.0), tokio_util::sync::CancellationToken::new());
    let run =
        retry.run(|| ready(Err::<(), _>("down"))).wait_for_budget().cancel_on(token.cancelled());
    let mut run = pin!(run.timeout(secs(1), || "timed out"));
    for step in [secs(1), ms(500)] {
        assert!(poll_once(run.as_mut()).is_pending());
        clock.advance(step);
    }
    token.cancel();
    let error = pollster::block_on(run).unwrap_err();
    assert_eq!(
        (error.reason(), error.waited(), *error.inner()),
        (StopReason::Cancelled, ms(1500), "down")
    );
}
