use std::future::{pending, ready};
use std::pin::pin;
use std::rc::Rc;
use std::task::Context;
use std::time::Duration;

use futures_util::stream::{self, FusedStream};
use futures_util::{Stream, StreamExt};
use holdoff::{Policy, RetryError, StopReason, Verdict};

use crate::support::{
    DOUBLING, WakeCount, drive, fail_always, manual, paused, poll_once, secs, with_budget,
};

type Item = Result<u32, &'static str>;
type Connection = stream::Iter<std::vec::IntoIter<Item>>;

/// Opens each of `connections` in turn, and is refused after that.
fn server(
    connections: Vec<Vec<Item>>,
) -> impl FnMut() -> std::future::Ready<Result<Connection, &'static str>> {
    let mut connections = connections.into_iter();
    move || ready(connections.next().map(stream::iter).ok_or("refused"))
}

fn read(
    stream: impl Stream<Item = Result<u32, RetryError<&'static str>>>,
) -> Vec<Result<u32, (StopReason, &'static str)>> {
    let items =
        stream.take(5000).map(|item| item.map_err(|error| (error.reason(), error.into_inner())));
    pollster::block_on(items.collect())
}

#[test]
fn a_failed_stream_is_reopened_and_a_clean_end_ends_it() {
    let (retry, clock) = manual(DOUBLING);
    let open = server(vec![
        vec![Ok(1), Err("lost"), Ok(9)],
        vec![Err("lost")],
        vec![Ok(2), Err("lost")],
        vec![Ok(3)],
    ]);
    assert_eq!(read(retry.run(open).reconnecting()), [Ok(1), Ok(2), Ok(3)]);
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
}

#[test]
fn giving_up_is_one_last_error() {
    let (retry, _) = manual(DOUBLING);
    let mut stream = pin!(retry.into_run(server(vec![vec![Ok(1), Err("lost")]])).reconnecting());
    assert!(!stream.is_terminated());
    assert_eq!(read(&mut stream), [Ok(1), Err((StopReason::AttemptsExhausted, "refused"))]);
    assert!(stream.is_terminated());
    assert_eq!(read(stream), []);
}

#[test]
fn a_server_that_accepts_and_hangs_up_meets_growing_delays() {
    let (retry, clock) = manual(DOUBLING);
    let stream = retry
        .run(server(vec![vec![]; 9]))
        .when(|_| false)
        .reconnecting()
        .reconnect_on_end(|| "closed");
    assert_eq!(read(stream), [Err((StopReason::AttemptsExhausted, "closed"))]);
    assert_eq!(clock.schedule(), [1, 2, 4].map(secs));
}

#[test]
fn a_greeting_need_not_count_as_progress() {
    let (retry, clock) = manual(DOUBLING.max_attempts(3));
    let stream = retry
        .run(server(vec![vec![Ok(0), Err("lost")]; 9]))
        .reconnecting()
        .progress_when(|item| *item != 0);
    assert_eq!(read(stream), [Ok(0), Ok(0), Ok(0), Err((StopReason::AttemptsExhausted, "lost"))]);
    assert_eq!(clock.schedule(), [1, 2].map(secs));
}

#[test]
fn errors_in_the_stream_are_classified() {
    let (retry, _) = manual(DOUBLING);
    let stream =
        retry.run(server(vec![vec![Err("banned")], vec![Ok(1)]])).when(|error| *error != "banned");
    assert_eq!(read(stream.reconnecting()), [Err((StopReason::Permanent, "banned"))]);
}

#[test]
fn a_thousand_healthy_connections_do_not_run_the_budget_dry() {
    let (retry, budget) = with_budget(manual(DOUBLING.max_elapsed(secs(9))).0, 100, 0.1);
    while budget.withdraw() {}
    let items =
        read(retry.run(server(vec![vec![Ok(1), Err("lost")]; 1000])).reconnecting().take(1000));
    assert_eq!((items, budget.available()), (vec![Ok(1); 1000], 100));
}

#[test]
fn opening_earns_the_budget_nothing() {
    let (retry, _) = with_budget(manual(DOUBLING.unlimited_attempts()).0, 2, 1.0);
    let items = read(retry.run(server(vec![vec![Err("lost")]; 9])).reconnecting());
    assert_eq!(items, [Err((StopReason::BudgetExhausted, "lost"))]);
}

#[test]
fn a_hung_opening_times_out() {
    let (retry, clock) = paused(DOUBLING);
    let open = pending::<Result<Connection, _>>;
    let mut stream = pin!(retry.run(open).timeout(secs(5), || "timed out").reconnecting());
    assert_eq!(*drive(&clock, stream.next()).unwrap().unwrap_err().inner(), "timed out");
}

#[test]
fn the_old_connection_is_closed_before_a_wait_that_can_be_cancelled() {
    let (retry, _) = paused(DOUBLING);
    let (socket, token) = (Rc::new(()), tokio_util::sync::CancellationToken::new());
    let open = || {
        let held = Rc::clone(&socket);
        ready(Ok(stream::repeat(held).map(|_| Err("lost"))))
    };
    let mut stream = pin!(retry.run(open).cancel_on(token.cancelled()).reconnecting());
    assert!(poll_once(pin!(stream.next())).is_pending());
    assert_eq!(Rc::strong_count(&socket), 1);
    token.cancel();
    assert_eq!(read(stream), [Err((StopReason::Cancelled, "lost"))]);
}

/// Each connection stays open for the next of `uptimes`, sends nothing, and drops.
fn idle_for(policy: Policy, uptimes: &[u64]) -> (Vec<Duration>, Option<StopReason>) {
    let (retry, clock) = manual(policy);
    let mut uptimes = uptimes.iter();
    let open = || {
        let lose = |&seconds| {
            clock.advance(secs(seconds));
            Err("lost")
        };
        ready(Ok(stream::iter(uptimes.next()).map(lose)))
    };
    let gave_up = read(retry.run(open).reconnecting()).pop().map(|item| item.unwrap_err().0);
    (clock.schedule(), gave_up)
}

#[test]
fn a_stream_that_stayed_open_reconnects_with_no_item() {
    for policy in [DOUBLING, DOUBLING.max_elapsed(secs(300))] {
        assert_eq!(idle_for(policy, &[3600; 9]), (vec![secs(1); 9], None));
    }
}

#[test]
fn a_stream_is_healthy_after_ten_seconds_unless_the_policy_says_otherwise() {
    assert_eq!(idle_for(DOUBLING, &[9, 9, 10, 9]).0, [1, 2, 1, 2].map(secs));
    assert_eq!(idle_for(DOUBLING.reset_after(secs(60)), &[59, 59, 60]).0, [1, 2, 1].map(secs));
}

#[test]
fn time_spent_opening_is_not_uptime() {
    for is_refused in [false, true] {
        let (retry, clock) = manual(DOUBLING.reset_after(secs(60)));
        let open = || {
            clock.advance(secs(127));
            ready(if is_refused { Err("lost") } else { Ok(stream::iter([Err("lost")])) })
        };
        assert_eq!(
            read(retry.run(open).reconnecting()),
            [Err((StopReason::AttemptsExhausted, "lost"))]
        );
    }
}

#[test]
fn a_server_that_sends_one_item_and_hangs_up_meets_growing_delays_but_no_limit() {
    let (retry, clock) = manual(DOUBLING);
    let items = read(retry.run(server(vec![vec![Ok(1), Err("lost")]; 9])).reconnecting().take(9));
    assert_eq!(
        (items, clock.schedule()),
        (vec![Ok(1); 9], [1, 2, 4, 8, 8, 8, 8, 8].map(secs).into())
    );
}

#[test]
fn a_signal_ends_a_stream_that_is_open() {
    let ((retry, _), token) = (paused(DOUBLING), tokio_util::sync::CancellationToken::new());
    let open = || ready(Ok(stream::pending::<Item>()));
    let mut stream = pin!(retry.run(open).cancel_on(token.cancelled()).reconnecting());
    let (wakes, waker) = WakeCount::new();
    assert!(stream.as_mut().poll_next(&mut Context::from_waker(&waker)).is_pending());
    token.cancel();
    assert_eq!((wakes.get(), read(stream)), (1, vec![]));
}

#[test]
fn a_busy_stream_does_not_pay_for_the_retries_of_calls_that_share_its_budget() {
    let (retry, _) = with_budget(manual(Policy::DEFAULT).0, 100, 0.1);
    let mut stream = pin!(retry.run(|| ready(Ok(stream::repeat(Item::Ok(1))))).reconnecting());
    let call = |_| {
        assert_eq!(read(stream.as_mut().take(30)).len(), 30);
        fail_always(&retry, Verdict::Retry).attempts()
    };
    assert_eq!((0..10_000).map(call).sum::<u32>(), 10_100);
}

#[test]
fn a_connection_that_ends_cleanly_returns_the_token_that_opened_it() {
    let (retry, budget) = with_budget(manual(DOUBLING).0, 5, 0.0);
    assert_eq!(read(retry.run(server(vec![vec![Err("lost")], vec![]])).reconnecting()), []);
    assert_eq!(budget.available(), 5);
}
