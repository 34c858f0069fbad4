use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use holdoff::{Clock, ManualClock, Retry};

use crate::support::{STEADY, drive, ms, paused, poll_once, secs, with_budget};

type Copy = (u64, Result<&'static str, &'static str>);

/// Hedges at 30 ms over copies that take so many milliseconds. Gives the result, when it came, and
/// how many copies started.
fn race(
    retry: &Retry<ManualClock>,
    copies: [Copy; 2],
) -> (Result<&'static str, &'static str>, u64, usize) {
    let (clock, started) = (retry.clock(), Cell::new(0));
    let began = clock.now_nanos();
    let copy = || {
        let (takes, result) = copies[started.replace(started.get() + 1)];
        async move {
            clock.timeout(ms(takes)).await;
            result
        }
    };
    let result = drive(clock, retry.hedge(ms(30), copy));
    assert_eq!(clock.next_wake(), None, "a timer outlives the race");
    (result, (clock.now_nanos() - began) / 1_000_000, started.get())
}

#[test]
fn the_first_success_wins_and_an_error_waits_for_the_other_copy() {
    let (retry, clock) = paused(STEADY);
    for (copies, expected) in [
        ([(30, Ok("first")), (0, Ok("second"))], (Ok("first"), 30, 1)),
        ([(10, Err("first")), (0, Ok("second"))], (Err("first"), 10, 1)),
        ([(1000, Ok("first")), (10, Ok("second"))], (Ok("second"), 40, 2)),
        ([(1000, Ok("first")), (0, Ok("second"))], (Ok("second"), 30, 2)),
        ([(35, Ok("first")), (10, Ok("second"))], (Ok("first"), 35, 2)),
        ([(35, Err("first")), (10, Ok("second"))], (Ok("second"), 40, 2)),
        ([(90, Ok("first")), (10, Err("second"))], (Ok("first"), 90, 2)),
        ([(90, Err("first")), (10, Err("second"))], (Err("first"), 90, 2)),
        ([(35, Err("first")), (10, Err("second"))], (Err("second"), 40, 2)),
    ] {
        assert_eq!(race(&retry, copies), expected, "{copies:?}");
    }
    assert_eq!(clock.schedule(), []);
}

#[test]
fn the_loser_is_dropped_at_once() {
    let ((retry, clock), held) = (paused(STEADY), Rc::new(()));
    let mut takes = [secs(1), ms(10)].into_iter();
    let copy = || {
        let (held, timer) = (Rc::clone(&held), clock.timeout(takes.next().unwrap()));
        async move {
            timer.await;
            drop(held);
            Ok::<_, ()>(())
        }
    };
    let mut hedge = pin!(retry.hedge(ms(30), copy));
    for (step, copies) in [(30, 1), (10, 2)] {
        assert!(poll_once(hedge.as_mut()).is_pending());
        assert_eq!(Rc::strong_count(&held), 1 + copies);
        clock.advance(ms(step));
    }
    assert!(poll_once(hedge.as_mut()).is_ready());
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_hedge_takes_no_token_from_retries_and_stops_when_they_have_used_over_half() {
    let (retry, budget) = with_budget(paused(STEADY).0, 10, 1.0);
    let copies = [(5000, Ok("first")), (10, Ok("second"))];
    (0..5).for_each(|_| assert!(budget.withdraw()));
    assert_eq!((race(&retry, copies).0, budget.available()), (Ok("second"), 5));
    assert!(budget.withdraw());
    assert_eq!(race(&retry, copies), (Ok("first"), 5000, 1));
}

#[test]
fn hedges_used_alone_add_a_fifth_at_most_and_never_run_dry() {
    let (retry, _) = with_budget(paused(STEADY).0, 10, 4.0);
    let copies = [(100, Ok("first")), (10, Ok("second"))];
    assert_eq!((0..1000).map(|_| race(&retry, copies).2).sum::<usize>(), 1000 + 5 + 199);
}

#[test]
fn a_service_that_is_slow_for_everyone_gets_only_the_ratio_and_half_the_burst_more() {
    let (retry, clock) = paused(STEADY);
    let ((retry, _), requests) = (with_budget(retry, 10, 0.1), Cell::new(0));
    let request = || async {
        requests.set(requests.get() + 1);
        clock.timeout(secs(1)).await;
        Ok::<_, ()>(())
    };
    for _ in 0..1000 {
        drive(&clock, retry.run(|| retry.hedge(ms(30), request))).unwrap();
    }
    assert_eq!(requests.get(), 1000 + 5 + 99);
}

#[tokio::test]
async fn a_hedged_run_with_borrowed_captures_can_be_spawned() {
    let task = tokio::spawn(async {
        let (retry, text) = (paused(STEADY).0, String::from("borrowed"));
        retry.run(|| retry.hedge(ms(30), || async { Ok::<_, ()>(text.len()) })).await
    });
    assert_eq!(task.await.unwrap(), Ok(8));
}
