use std::future::{pending, ready};
use std::pin::pin;
use std::time::Duration;

use holdoff::{AnyBlockingClock, AnyClock, CancelHandle, Clock, ManualClock, Retry, StopReason};

use crate::support::{DOUBLING, drive, poll_once, secs, yield_now};

#[tokio::test]
async fn a_run_on_any_clock_can_be_spawned_and_its_timeout_is_no_wait() {
    let clock = ManualClock::new();
    let retry = Retry::new(DOUBLING, AnyClock::new(clock.clone()));
    let quick = || async {
        yield_now().await;
        Err::<(), _>("down")
    };
    let task =
        tokio::spawn(async move { retry.run(quick).timeout(secs(10), || "timed out").await });
    assert_eq!(task.await.unwrap().unwrap_err().into_inner(), "down");
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
}

#[test]
fn any_clock_passes_on_the_time_the_seeds_and_the_timeouts() {
    let clock = ManualClock::paused();
    let retry = Retry::new(DOUBLING.max_elapsed(secs(15)), AnyClock::new(clock.clone()));
    let run = retry.run(pending::<Result<(), _>>).timeout(secs(10), || "timed out");
    let error = drive(&clock, run).unwrap_err();
    assert_eq!((error.attempts(), error.rand_seed(), clock.now_nanos()), (2, 1, 15_000_000_000));
}

#[test]
fn any_blocking_clock_keeps_the_schedule_even_for_a_run_that_can_be_cancelled() {
    let (clock, handle) = (ManualClock::new(), CancelHandle::new());
    let retry = Retry::new(DOUBLING.max_elapsed(secs(5)), AnyBlockingClock::new(clock.clone()));
    let plain = retry.blocking(|| Err::<(), _>(())).run().unwrap_err();
    let cancellable = retry.blocking(|| Err::<(), _>(())).cancel_on(&handle).run().unwrap_err();
    assert_eq!((plain.reason(), cancellable.rand_seed()), (StopReason::Deadline, 2));
    assert_eq!(clock.schedule(), [1, 2, 1, 2].map(secs));
}

#[test]
fn a_sleep_function_gets_each_wait_and_is_made_to_yield_and_to_survive_any_length() {
    let (sender, waits) = std::sync::mpsc::channel();
    let clock = AnyClock::from_sleep(move |wait| ready(sender.send(wait)));
    let mut delay = pin!(clock.delay(Duration::ZERO));
    assert_eq!([(); 2].map(|()| poll_once(delay.as_mut()).is_ready()), [false, true]);
    assert!(poll_once(pin!(clock.delay(Duration::MAX))).is_pending());

    let run = Retry::new(DOUBLING, clock).into_run(|| ready(Err::<(), _>(())));
    assert!(pollster::block_on(run).is_err());
    assert_eq!(waits.try_iter().collect::<Vec<_>>(), [0, 1, 2, 4].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_time_limit_ends_a_run_whose_clock_stands_still_while_it_sleeps() {
    let policy = DOUBLING.max_elapsed(secs(30));
    let retry = Retry::new(policy, AnyClock::from_sleep(tokio::time::sleep));
    let fail = || ready(Err::<(), _>("down"));
    let held_back = retry.clone().shared_budget(holdoff::Budget::new(0, 0.0).into());
    let mut attempts = retry.attempts();
    let by_hand = loop {
        if let Err(error) = attempts.record(fail().await) {
            break error;
        }
        attempts.wait().await;
    };
    for error in [
        by_hand,
        retry.run(fail).await.unwrap_err(),
        held_back.run(fail).wait_for_budget().await.unwrap_err(),
    ] {
        assert_eq!(error.waited(), secs(1 + 2 + 4 + 8 + 8));
    }
}
