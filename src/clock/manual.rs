//! Virtual time, for tests.

use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Wake;
use std::thread::{self, Thread};
use std::vec::Vec;

use super::{BlockingClock, Clock};
use crate::nanos::nanos;

/// A clock for tests. It does not sleep, and it records every wait.
///
/// It serves async and blocking code. Its time starts at 0, and its clones share their time and their
/// record.
///
/// ```
/// use holdoff::{Backoff, Jitter, ManualClock, Policy, Retry};
/// use std::time::Duration;
///
/// let hour = Duration::from_secs(3600);
/// let clock = ManualClock::new();
/// let retry = Retry::new(Policy::new(Backoff::Constant(hour), Jitter::None), clock.clone());
///
/// assert!(retry.blocking(|| Err::<(), _>("down")).run().is_err());
/// assert_eq!(clock.schedule(), [hour; 3]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_paused: bool,
    now: u64,
    entropy: u64,
    schedule: Vec<Duration>,
    timers_made: u64,
    sleepers: BTreeMap<TimerKey, Waker>,
}

/// Orders timers by deadline, then by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct TimerKey {
    deadline: u64,
    serial: u64,
}

impl ManualClock {
    /// A clock that skips each wait: the time jumps forward by the wait's length.
    ///
    /// A [timeout](crate::Run::timeout) does not move the time, so it fires only when something else
    /// does. To test attempts that hang, use a [`paused`](Self::paused) clock.
    ///
    /// ```
    /// # use holdoff::{BlockingClock, ManualClock};
    /// # use std::time::Duration;
    /// let clock = ManualClock::new();
    /// clock.sleep(Duration::from_secs(3600));
    /// assert_eq!(clock.now_nanos(), 3_600_000_000_000);
    /// ```
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// A clock on which waits and timeouts last until [`advance`](Self::advance) reaches their end.
    ///
    /// ```
    /// # use futures_util::FutureExt;
    /// # use holdoff::{Clock, ManualClock};
    /// # use std::time::Duration;
    /// let clock = ManualClock::paused();
    /// assert!(clock.delay(Duration::from_secs(5)).now_or_never().is_none());
    /// ```
    #[must_use]
    pub fn paused() -> Self {
        Self(Arc::new(Mutex::new(State { is_paused: true, ..State::default() })))
    }

    /// Every wait begun so far, in order. Timeouts are not waits.
    ///
    /// ```
    /// # use holdoff::{BlockingClock, ManualClock};
    /// # use std::time::Duration;
    /// let clock = ManualClock::new();
    /// clock.sleep(Duration::from_secs(5));
    /// assert_eq!(clock.schedule(), [Duration::from_secs(5)]);
    /// ```
    #[must_use]
    pub fn schedule(&self) -> Vec<Duration> {
        self.state().schedule.clone()
    }

    /// How far to [`advance`](Self::advance) to wake the next sleeper, if there is one.
    ///
    /// ```
    /// # use futures_util::FutureExt;
    /// # use holdoff::{Clock, ManualClock};
    /// # use std::time::Duration;
    /// let clock = ManualClock::paused();
    /// let mut wait = clock.delay(Duration::from_secs(5));
    /// assert!((&mut wait).now_or_never().is_none());
    /// assert_eq!(clock.next_wake(), Some(Duration::from_secs(5)));
    /// ```
    #[must_use]
    pub fn next_wake(&self) -> Option<Duration> {
        let state = self.state();
        let (next, _) = state.sleepers.first_key_value()?;
        Some(Duration::from_nanos(next.deadline.saturating_sub(state.now)))
    }

    /// Moves the time forward, and wakes the sleepers that are then due in deadline order.
    ///
    /// ```
    /// # use futures_util::FutureExt;
    /// # use holdoff::{Clock, ManualClock};
    /// # use std::time::Duration;
    /// let clock = ManualClock::paused();
    /// let wait = clock.delay(Duration::from_secs(5));
    /// clock.advance(Duration::from_secs(5));
    /// assert!(wait.now_or_never().is_some());
    /// ```
    pub fn advance(&self, duration: Duration) {
        let mut state = self.state();
        state.now = state.now.saturating_add(nanos(duration));
        let later = TimerKey { deadline: state.now, serial: u64::MAX };
        let not_due = state.sleepers.split_off(&later);
        let due = core::mem::replace(&mut state.sleepers, not_due);
        drop(state);
        due.into_values().for_each(Waker::wake);
    }

    fn begin_wait(&self, duration: Duration) -> ManualDelay {
        let timer = self.timeout(duration);
        let mut state = self.state();
        state.schedule.push(duration);
        if !state.is_paused {
            drop(state);
            self.advance(duration);
        }
        timer
    }

    /// Wakers are woken and dropped outside this lock, since either may come back to the clock.
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clock for ManualClock {
    type Delay = ManualDelay;

    fn now_nanos(&self) -> u64 {
        self.state().now
    }

    fn delay(&self, duration: Duration) -> ManualDelay {
        let mut timer = self.begin_wait(duration);
        timer.must_yield = timer.key.deadline <= self.now_nanos();
        timer
    }

    fn entropy(&self) -> u64 {
        let mut state = self.state();
        state.entropy += 1;
        state.entropy
    }

    fn timeout(&self, duration: Duration) -> ManualDelay {
        let mut state = self.state();
        state.timers_made += 1;
        let deadline = state.now.saturating_add(nanos(duration));
        let key = TimerKey { deadline, serial: state.timers_made };
        ManualDelay { clock: self.clone(), key, must_yield: false }
    }
}

inherent_methods!(ManualClock);

impl BlockingClock for ManualClock {
    fn sleep(&self, duration: Duration) {
        self.sleep_unless(duration, &|| false);
    }

    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut cx = Context::from_waker(&waker);
        let mut delay = self.begin_wait(duration);
        while Pin::new(&mut delay).poll(&mut cx).is_pending() && !interrupted() {
            thread::park();
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The timer of [`ManualClock`].
///
/// ```
/// # use holdoff::{Clock, ManualClock};
/// pollster::block_on(ManualClock::new().delay(std::time::Duration::from_secs(3600)));
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct ManualDelay {
    clock: ManualClock,
    key: TimerKey,
    /// It was due from the start, and has not let other tasks run yet.
    must_yield: bool,
}

impl Future for ManualDelay {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let must_yield = core::mem::take(&mut self.must_yield);
        let mut state = self.clock.state();
        if state.now >= self.key.deadline && !must_yield {
            return Poll::Ready(());
        }
        // Listed even to yield, for a test that polls by hand and then asks for `next_wake`.
        let _replaced = state.sleepers.insert(self.key, cx.waker().clone());
        drop(state);
        if must_yield {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl Drop for ManualDelay {
    fn drop(&mut self) {
        let _forgotten = self.clock.state().sleepers.remove(&self.key);
    }
}
