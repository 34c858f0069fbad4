//! `idle_timeout`, and other ways in which a peer ends a stream with no error.

use std::future::ready;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use holdoff::{Clock, ManualClock, StopReason, Verdict};

use crate::support::{DOUBLING, drive, manual, ms, paused, poll_once, secs};

const IDLE: Duration = secs(30);

/// Yields an item after each of `gaps`, and then goes silent.
fn peer(clock: &ManualClock, gaps: &[Duration]) -> impl Stream<Item = Result<(), &'static str>> {
    let item = move |gap: &Duration| futures_util::FutureExt::map(clock.timeout(*gap), Ok);
    stream::iter(gaps).then(item).chain(stream::pending())
}

#[test]
fn a_peer_that_is_always_silent_uses_up_the_attempts_with_growing_delays() {
    let (retry, clock) = paused(DOUBLING);
    let run = retry.run(|| ready(Ok(peer(&clock, &[])))).when(|_| false);
    let mut items = pin!(run.reconnecting().idle_timeout(IDLE, || "silent"));
    let error = drive(&clock, items.next()).unwrap().unwrap_err();
    assert_eq!((error.reason(), *error.inner()), (StopReason::AttemptsExhausted, "silent"));
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
    assert_eq!(Duration::from_nanos(clock.now_nanos()), 4 * IDLE + secs(7));
}

#[test]
fn so_does_one_that_hangs_up_before_the_timeout() {
    let (retry, clock) = paused(DOUBLING);
    let hang_up =
        || futures_util::FutureExt::map(clock.timeout(IDLE / 2), |()| Err::<(), _>("cut"));
    let run = retry.run(|| ready(Ok(stream::once(hang_up()))));
    let mut items = pin!(run.reconnecting().idle_timeout(IDLE, || "silent"));
    let error = drive(&clock, items.next()).unwrap().unwrap_err();
    assert_eq!((error.attempts(), *error.inner()), (4, "cut"));
}

#[test]
fn silence_is_no_uptime_however_late_it_is_noticed() {
    let (retry, clock) = paused(DOUBLING.max_attempts(2));
    let run = retry.run(|| ready(Ok(peer(&clock, &[]))));
    let mut items = pin!(run.reconnecting().idle_timeout(IDLE, || "silent"));
    let polls = (1..9).find(|_| {
        clock.advance(secs(3600));
        poll_once(pin!(items.next())).is_ready()
    });
    assert_eq!(polls, Some(4));
}

#[test]
fn the_time_before_the_silence_is_uptime() {
    for (gap, delays) in [(secs(9), [1, 2, 4]), (secs(10), [1, 1, 1])] {
        let ((retry, clock), gaps) = (paused(DOUBLING), [gap]);
        let run = retry.run(|| ready(Ok(peer(&clock, &gaps))));
        let items = run.reconnecting().idle_timeout(IDLE, || "silent").progress_when(|()| false);
        assert_eq!(drive(&clock, items.take(4).count()), 4);
        assert_eq!(clock.schedule(), delays.map(secs));
    }
}

#[test]
fn only_the_wait_for_each_item_counts() {
    let ((retry, clock), gaps) = (paused(DOUBLING.max_elapsed(secs(5))), [IDLE; 9]);
    let run = retry.run(|| ready(Ok(peer(&clock, &gaps)))).timeout(secs(1), || "timed out");
    let mut items = pin!(run.reconnecting().idle_timeout(IDLE, || "silent"));
    for _ in gaps {
        assert_eq!(drive(&clock, items.next()), Some(Ok(())));
        assert_eq!(clock.next_wake(), None);
        clock.advance(secs(3600));
    }
    assert_eq!(clock.schedule(), []);
}

#[test]
fn an_event_stream_can_ask_for_its_own_wait() {
    let (retry, clock) = manual(DOUBLING.with_backoff(holdoff::Backoff::Constant(ms(100))));
    let closed_with_retry = || ready(Ok(stream::iter([Err::<(), _>(ms(600))])));
    let run = retry.run(closed_with_retry).classify(|wait| Verdict::RetryAfter(*wait));
    assert_eq!(pollster::block_on(run.reconnecting().count()), 1);
    assert_eq!(clock.schedule(), [ms(600); 3]);
}

#[test]
fn a_signal_ends_a_stream_that_is_silent() {
    let ((retry, clock), stop) = (paused(DOUBLING), tokio_util::sync::CancellationToken::new());
    let run = retry.run(|| ready(Ok(peer(&clock, &[])))).cancel_on(stop.cancelled());
    let mut items = pin!(run.reconnecting().idle_timeout(IDLE, || "silent"));
    assert!(poll_once(pin!(items.next())).is_pending());
    stop.cancel();
    assert_eq!((poll_once(pin!(items.next())), clock.next_wake()), (Poll::Ready(None), None));
}
