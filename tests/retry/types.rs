//! What the compiler must accept.

use std::cell::Cell;
use std::future::{Ready, ready};
use std::rc::Rc;

use holdoff::parts::{Hooks, When};
use holdoff::{Budget, CancelHandle, ManualClock, Policy, Retry, RetryController, RetryError, Run};

use crate::support::{STEADY, manual, secs, yield_now};

const fn is_send_and_sync<T: Send + Sync>() {}

const _: () = {
    is_send_and_sync::<(Budget, CancelHandle, ManualClock, Policy, RetryController)>();
    is_send_and_sync::<(Retry<ManualClock>, RetryError<std::io::Error>)>();
};

async fn length(text: &str, calls: &mut u32) -> Result<usize, std::io::Error> {
    yield_now().await;
    *calls += 1;
    if *calls < 3 { Err(std::io::ErrorKind::TimedOut.into()) } else { Ok(text.len()) }
}

#[tokio::test]
async fn borrowed_captures_are_fine_under_spawn() {
    let (retry, _) = manual(STEADY);
    let task = tokio::spawn(async move {
        let (text, token) = (String::from("borrowed"), tokio_util::sync::CancellationToken::new());
        let from_run = retry
            .run(|| async { length(&text, &mut 9).await })
            .when(|error| error.kind() == std::io::ErrorKind::TimedOut)
            .on_retry(|error, event| println!("{text}: {error} at {}", event.attempt))
            .until(|length| length.is_power_of_two())
            .timeout(secs(1), || std::io::ErrorKind::TimedOut.into())
            .cancel_on(token.cancelled())
            .await
            .unwrap();

        let mut calls = 0;
        let mut attempts =
            retry.attempts().when(|error: &std::io::Error| error.raw_os_error().is_none());
        loop {
            let result = length(&text, &mut calls).await;
            if let Some(from_loop) = attempts.check(result).await.unwrap() {
                break (from_run, from_loop, calls);
            }
        }
    });
    assert_eq!(task.await.unwrap(), (8, 8, 3));
}

#[test]
fn nothing_has_to_be_send() {
    let calls = Rc::new(Cell::new(0));
    let operation = || async {
        let calls = Rc::clone(&calls);
        yield_now().await;
        calls.set(calls.get() + 1);
        Err::<(), _>(calls)
    };
    assert_eq!(pollster::block_on(manual(STEADY).0.run(operation)).unwrap_err().inner().get(), 4);
}

#[test]
fn an_owning_run_can_be_named_and_returned() {
    type Attempt = Ready<Result<u32, u32>>;
    type Rule = Hooks<((), When<fn(&u32) -> bool>)>;
    fn start() -> Run<Retry<ManualClock>, fn() -> Attempt, Attempt, Rule> {
        let operation: fn() -> Attempt = || ready(Err(1));
        let is_transient: fn(&u32) -> bool = |_| false;
        manual(STEADY).0.into_run(operation).when(is_transient)
    }
    assert_eq!(pollster::block_on(start()).unwrap_err().attempts(), 1);
}

#[tokio::test]
async fn a_plain_run_is_send_even_if_its_error_is_not() {
    let task = tokio::spawn(async {
        let (retry, _) = manual(STEADY);
        retry.run(|| async { Err::<(), _>(Rc::new(7)) }).plain().await.map_err(|error| *error)
    });
    assert_eq!(task.await.unwrap(), Err(7));
}

#[test]
fn a_borrowed_blocking_clock_is_a_clock() {
    let retry = Retry::new(STEADY, &holdoff::StdClock);
    assert_eq!(retry.blocking(|| Ok::<_, ()>(1)).run(), Ok(1));
    assert_eq!(retry.attempts().check_blocking(Ok::<_, ()>(2)), Ok(Some(2)));
}

#[test]
fn code_can_be_generic_over_a_run() {
    use holdoff::parts::{AsRetry, AsyncSignal, HookSet};

    async fn attempts_made<R, F, Fut, H, S, T, E>(run: Run<R, F, Fut, H, S>) -> Option<u32>
    where
        R: AsRetry<Clock: holdoff::Clock>,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
        H: HookSet<T, E>,
        S: AsyncSignal,
    {
        run.await.err().map(|error| error.attempts())
    }
    let (retry, _) = manual(STEADY);
    let run = retry.run(|| ready(Ok::<_, ()>(1))).wait_for_budget().until(|_| false);
    assert_eq!(pollster::block_on(attempts_made(run)), Some(4));
}

/// rustc loses track of the `'static` inside a boxed error when it checks that a future is `Send`.
#[tokio::test]
async fn a_loop_with_a_boxed_error_can_be_spawned_after_any_method() {
    type BoxError = Box<dyn std::error::Error + Send + Sync>;
    macro_rules! spawn {
        ($($method:ident($($argument:expr)?)).*) => {
            tokio::spawn(async {
                let (retry, _) = manual(STEADY);
                let mut attempts = retry.attempts()$(.$method($($argument)?))*;
                loop {
                    if let Err(error) = attempts.check(Err::<(), BoxError>("down".into())).await {
                        break error.attempts();
                    }
                }
            })
        };
    }
    for task in [
        spawn!(wait_for_budget()),
        spawn!(cancel_on(std::future::pending::<()>())),
        spawn!(when(|_: &BoxError| true)),
        spawn!(on_retry(|_: &BoxError, _| ())),
        spawn!(classify(|_: &BoxError| holdoff::Verdict::Retry).wait_for_budget().until(|()| true)),
    ] {
        assert_eq!(task.await.unwrap(), 4);
    }

    let others = tokio::spawn(async {
        let (retry, fail) = (manual(STEADY).0, || ready(Err::<(), BoxError>("down".into())));
        let mut attempts = retry.attempts().when(|_: &BoxError| true).wait_for_budget();
        while attempts.wait().await.is_ok() && attempts.record(fail().await).is_ok() {}
        let run = retry.run(|| retry.hedge(secs(1), fail)).when(|_| true).wait_for_budget();
        assert!(run.timeout(secs(1), || "timed out".into()).plain().await.is_err());
        retry.clock().schedule().len()
    });
    assert_eq!(others.await.unwrap(), 6);
}

#[test]
fn a_shared_clock_is_a_clock() {
    let clock = std::sync::Arc::new(ManualClock::new());
    let retry = Retry::new(STEADY, clock.clone());
    assert!(pollster::block_on(retry.run(|| ready(Err::<(), _>(())))).is_err());
    assert!(Retry::new(STEADY, Rc::new(&clock)).blocking(|| Err::<(), _>(())).run().is_err());
    assert_eq!(clock.schedule().len(), 6);

    let retry = Retry::new(STEADY, std::sync::Arc::new(holdoff::StdClock));
    assert_eq!(retry.blocking(|| Ok::<_, ()>(1)).run(), Ok(1));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_clock_tells_the_time_with_both_traits_imported() {
    use holdoff::clock::{Clock, TimeSource, TokioClock};

    let start = TokioClock.now_nanos();
    TokioClock.delay(secs(1)).await;
    assert_eq!(TokioClock.now_nanos() - start, 1_000_000_000);
    assert_ne!(TokioClock.entropy(), holdoff::StdClock.entropy());
}

#[test]
fn forms_with_closures_are_debug() {
    let (retry, _) = manual(STEADY);
    let blocking = retry.blocking(|| Ok::<(), ()>(())).when(|()| true);
    assert_eq!(format!("{blocking:?}"), "Blocking { .. }");
    assert!(format!("{:?}", retry.attempts().when(|(): &()| true)).starts_with("Attempts {"));
}
