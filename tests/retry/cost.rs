//! What a run does not do, and how small it is.

use std::cell::Cell;
use std::future::{Ready, pending, ready};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use holdoff::{BlockingClock, Budget, Clock, Policy, Retry};

use crate::support::{manual, poll_once, secs};

/// Counts clock readings, draws of entropy and timers.
#[derive(Default)]
struct Probe(Cell<[u32; 3]>);

impl Probe {
    fn count(&self, kind: usize) -> u64 {
        let mut counts = self.0.get();
        counts[kind] += 1;
        self.0.set(counts);
        0
    }
}

impl Clock for Probe {
    type Delay = Ready<()>;

    fn now_nanos(&self) -> u64 {
        self.count(0)
    }

    fn entropy(&self) -> u64 {
        self.count(1)
    }

    fn delay(&self, _: Duration) -> Ready<()> {
        self.count(2);
        ready(())
    }
}

impl BlockingClock for Probe {
    fn sleep(&self, _: Duration) {
        self.count(2);
    }
}

/// Runs `result` through every form, without allocating, and gives the probe's counts for each.
fn uses(policy: Policy, result: Result<u32, u32>) -> [[u32; 3]; 4] {
    static BUDGET: Budget = Budget::new(1000, 0.1);
    let probe = Probe::default();
    let retry = Retry::new(policy, &probe).budget(&BUDGET);
    let forms: [&dyn Fn() -> bool; 4] = [
        &|| poll_once(pin!(retry.run(|| ready(result)))).is_ready(),
        &|| poll_once(pin!(retry.run(|| ready(result)).timeout(secs(1), || 0))).is_ready(),
        &|| retry.blocking(|| result).run().is_ok() == result.is_ok(),
        &|| {
            let mut attempts = retry.attempts();
            (0..9).any(|_| poll_once(pin!(attempts.check(result))) != Poll::Ready(Ok(None)))
        },
    ];
    forms.map(|form| {
        assert_eq!(allocation_counter::measure(|| assert!(form())).count_total, 0);
        probe.0.take()
    })
}

#[test]
fn a_first_try_success_reads_no_clock_draws_no_entropy_and_makes_no_timer() {
    assert_eq!(uses(Policy::default(), Ok(1)), [[0, 0, 0]; 4]);
}

#[test]
fn a_time_limit_costs_a_success_one_reading() {
    assert_eq!(uses(Policy::default().max_elapsed(secs(1)), Ok(1)), [[1, 0, 0]; 4]);
}

#[test]
fn a_failing_run_draws_entropy_once_and_allocates_nothing() {
    let draws = uses(Policy::default(), Err(1)).map(|[_, draws, timers]| (draws, timers));
    assert_eq!(draws, [(1, 3); 4]);
}

#[test]
fn a_clock_with_no_timeout_method_uses_its_delay() {
    let probe = Probe::default();
    let retry = Retry::new(Policy::default().max_attempts(1), &probe);
    let run = retry
        .run(pending::<Result<(), _>>)
        .timeout(secs(1), || "timed out")
        .cancel_on(pending::<()>());
    let counted = allocation_counter::measure(|| assert!(poll_once(pin!(run)).is_ready()));
    assert_eq!((counted.count_total, probe.0.get()[2]), (0, 1));
}

#[test]
fn a_hedge_allocates_nothing_and_makes_no_timer_for_an_attempt_that_is_ready() {
    let probe = Probe::default();
    let retry = Retry::new(Policy::default(), &probe);
    let counted = allocation_counter::measure(|| {
        assert!(poll_once(pin!(retry.hedge(secs(1), || ready(Ok::<_, ()>(1))))).is_ready());
        assert_eq!(probe.0.get(), [0, 0, 0]);
        assert!(poll_once(pin!(retry.hedge(secs(1), pending::<Result<(), ()>>))).is_pending());
    });
    assert_eq!((counted.count_total, probe.0.get()), (0, [0, 0, 1]));
}

#[test]
fn a_large_operation_future_is_stored_once() {
    let operation = || async {
        let buffer = [0_u8; 4096];
        ready(()).await;
        Ok::<_, ()>(buffer.len() + usize::from(buffer[0]))
    };
    let (retry, _) = manual(Policy::default());
    let size = size_of_val(&retry.run(operation).timeout(secs(1), || ()));
    assert!((4096..4096 + 256).contains(&size), "{size}");
}

#[cfg(feature = "tokio")]
#[test]
fn on_tokio_the_plain_future_is_small_and_a_success_allocates_nothing() {
    static RETRY: Retry<holdoff::TokioClock> = Retry::new(Policy::DEFAULT, holdoff::TokioClock);
    let value = std::hint::black_box(7_u32);
    let run = RETRY.run(move || ready(Ok::<u32, u32>(value)));
    // The smallest among the peers in `benches/peers` is tryhard's.
    assert!(size_of_val(&run) <= 168, "{}", size_of_val(&run));
    // There is no runtime here, so a timer would panic.
    let counted =
        allocation_counter::measure(|| assert_eq!(poll_once(pin!(run)), Poll::Ready(Ok(7))));
    assert_eq!(counted.count_total, 0);
}

#[cfg(feature = "stream")]
#[test]
fn an_idle_timeout_allocates_nothing_and_makes_no_timer_for_an_item_that_is_ready() {
    use futures_util::{StreamExt, stream};

    let probe = Probe::default();
    let retry = Retry::new(Policy::default().max_attempts(1), &probe);
    let open = || ready(Ok(stream::iter([Ok(()); 9]).chain(stream::pending())));
    let mut items = pin!(retry.run(open).reconnecting().idle_timeout(secs(1), || "silent").plain());
    let counted = allocation_counter::measure(|| {
        assert!((0..9).all(|_| poll_once(pin!(items.next())) == Poll::Ready(Some(Ok(())))));
        assert_eq!(probe.0.get()[2], 0);
        assert_eq!(poll_once(pin!(items.next())), Poll::Ready(Some(Err("silent"))));
    });
    assert_eq!((counted.count_total, probe.0.get()[2]), (0, 1));
}
