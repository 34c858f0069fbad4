use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::join;
use holdoff::{BlockingClock, Clock, ManualClock};

use crate::support::{STEADY, WakeCount, manual, ms, poll_once, secs};

#[test]
fn a_delay_yields_once_moves_the_time_and_is_recorded() {
    let clock = ManualClock::new();
    let ((wakes, waker), mut delay) = (WakeCount::new(), pin!(clock.clone().delay(ms(5))));
    assert!(delay.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    assert_eq!((wakes.get(), clock.next_wake()), (1, Some(ms(0))));
    assert_eq!(poll_once(delay), Poll::Ready(()));
    clock.sleep(ms(7));
    clock.advance(ms(100));
    assert_eq!((clock.schedule(), clock.now_nanos()), (vec![ms(5), ms(7)], 112_000_000));
}

#[test]
fn a_borrowed_clock_is_the_same_clock() {
    fn exercise(clock: impl Clock + BlockingClock) -> (u64, u64) {
        drop((clock.delay(secs(1)), clock.timeout(secs(9))));
        clock.sleep(secs(2));
        clock.sleep_unless(secs(3), &|| false);
        (Clock::now_nanos(&clock), Clock::entropy(&clock) + Clock::entropy(&clock))
    }
    let clock = ManualClock::new();
    assert_eq!(exercise(&clock), (6_000_000_000, 3));
    assert_eq!(clock.schedule(), [1, 2, 3].map(secs));
}

#[test]
fn time_saturates() {
    let clock = ManualClock::new();
    clock.sleep(Duration::MAX);
    clock.sleep(Duration::MAX);
    assert_eq!((clock.schedule(), clock.now_nanos()), (vec![Duration::MAX; 2], u64::MAX));
}

#[test]
fn entropy_counts_up_from_a_fixed_value_across_clones() {
    let clock = ManualClock::new();
    assert_eq!(
        [clock.entropy(), clock.clone().entropy(), ManualClock::paused().entropy()],
        [1, 2, 1]
    );
}

#[test]
fn a_paused_delay_lasts_until_the_time_reaches_it() {
    let clock = ManualClock::paused();
    let (wakes, waker) = WakeCount::new();
    let mut delay = pin!(clock.delay(secs(3)));
    assert!(poll_once(delay.as_mut()).is_pending());
    // The task may move, so the latest waker is the one to wake.
    assert!(delay.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());

    clock.advance(secs(2));
    assert_eq!((wakes.get(), clock.next_wake()), (0, Some(secs(1))));
    clock.advance(secs(1));
    assert_eq!((wakes.get(), clock.next_wake()), (1, None));
    assert!(poll_once(delay).is_ready());
    assert_eq!(clock.schedule(), [secs(3)]);
}

#[test]
fn sleepers_wake_in_deadline_order_and_may_use_the_clock() {
    struct Sleeper(usize, ManualClock, Arc<Mutex<Vec<(usize, u64)>>>);
    impl Wake for Sleeper {
        fn wake(self: Arc<Self>) {
            self.2.lock().unwrap().push((self.0, self.1.now_nanos()));
        }
    }

    let (clock, woken) = (ManualClock::paused(), Arc::default());
    let mut delays = [3, 1, 2, 1].map(|nanos| clock.delay(Duration::from_nanos(nanos)));
    for (index, delay) in delays.iter_mut().enumerate() {
        let waker = Waker::from(Arc::new(Sleeper(index, clock.clone(), Arc::clone(&woken))));
        assert!(Pin::new(delay).poll(&mut Context::from_waker(&waker)).is_pending());
    }
    clock.advance(Duration::from_nanos(9));
    assert_eq!(*woken.lock().unwrap(), [(1, 9), (3, 9), (2, 9), (0, 9)]);
}

#[test]
fn a_dropped_delay_is_forgotten() {
    let clock = ManualClock::paused();
    let (wakes, waker) = WakeCount::new();
    assert!(pin!(clock.delay(secs(1))).poll(&mut Context::from_waker(&waker)).is_pending());
    drop(waker);
    assert_eq!((Arc::strong_count(&wakes), clock.next_wake()), (1, None));
}

#[test]
fn a_paused_clock_blocks_a_thread_until_advanced() {
    let clock = ManualClock::paused();
    let sleeper = std::thread::spawn({
        let clock = clock.clone();
        move || {
            clock.sleep(secs(5));
            clock.now_nanos()
        }
    });
    while clock.next_wake().is_none() && !sleeper.is_finished() {
        std::thread::yield_now();
    }
    clock.advance(secs(5));
    assert_eq!(sleeper.join().unwrap(), 5_000_000_000);
}

#[test]
fn a_run_with_no_limit_lets_the_task_beside_it_run() {
    let (retry, _) = manual(STEADY.unlimited_attempts());
    let (is_up, calls) = (Cell::new(false), Cell::new(0));
    let call = || async {
        assert!(calls.replace(calls.get() + 1) < 100, "the run never yields");
        is_up.get().then_some(()).ok_or(())
    };
    let (outcome, ()) = pollster::block_on(join(retry.run(call), async { is_up.set(true) }));
    assert_eq!((outcome, calls.get()), (Ok(()), 2));
}
