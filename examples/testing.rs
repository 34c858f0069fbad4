//! Testing your own retry code in microseconds: let it take any clock, and pass a
//! `ManualClock`. In your project, the functions that `main` calls would be `#[test]`s.
//! Needs `holdoff` and `pollster`.

use std::future::{pending, ready};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use holdoff::{
    Backoff, Clock, Jitter, ManualClock, Policy, Retry, RetryError, StopReason, Verdict,
};

#[derive(Debug, PartialEq)]
enum UploadError {
    Throttled(Duration),
    TimedOut,
    TooLarge,
}

/// The code under test. Production passes a `TokioClock`.
async fn upload<C: Clock, F>(
    clock: C,
    send: impl FnMut() -> F,
) -> Result<(), RetryError<UploadError>>
where
    F: Future<Output = Result<(), UploadError>>,
{
    let backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(30));
    let policy = Policy::new(backoff, Jitter::Equal).max_elapsed(Duration::from_secs(300));
    Retry::new(policy, clock)
        .run(send)
        .timeout(Duration::from_secs(60), || UploadError::TimedOut)
        .classify(|error| match error {
            UploadError::Throttled(hint) => Verdict::RetryAfter(*hint),
            UploadError::TimedOut => Verdict::Retry,
            UploadError::TooLarge => Verdict::Stop,
        })
        .await
}

fn main() {
    a_throttled_upload_waits_as_long_as_it_is_told();
    an_upload_that_is_too_large_is_not_retried();
    a_hung_server_costs_five_minutes_at_most();
    println!("3 checks passed");
}

fn a_throttled_upload_waits_as_long_as_it_is_told() {
    let (clock, hint) = (ManualClock::new(), Duration::from_secs(45));
    let mut replies = [Err(UploadError::Throttled(hint)), Ok(())].into_iter();

    pollster::block_on(upload(clock.clone(), || ready(replies.next().unwrap()))).unwrap();

    assert!(matches!(clock.schedule()[..], [wait] if wait >= hint));
}

fn an_upload_that_is_too_large_is_not_retried() {
    let clock = ManualClock::new();

    let error = pollster::block_on(upload(clock.clone(), || ready(Err(UploadError::TooLarge))));

    assert_eq!(error.unwrap_err().into_inner(), UploadError::TooLarge);
    assert_eq!(clock.schedule(), []);
}

/// On a paused clock the test moves the time itself, here from each timer to the next.
fn a_hung_server_costs_five_minutes_at_most() {
    let clock = ManualClock::paused();
    let mut run = pin!(upload(clock.clone(), pending));

    let outcome = loop {
        match run.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => break outcome,
            Poll::Pending => clock.advance(clock.next_wake().expect("a timer is running")),
        }
    };

    assert_eq!(outcome.unwrap_err().reason(), StopReason::Deadline);
    assert!(Duration::from_nanos(clock.now_nanos()) <= Duration::from_secs(300));
}
