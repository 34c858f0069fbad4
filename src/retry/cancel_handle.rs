//! Cancellation for blocked threads.

use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread, ThreadId};

use super::parts::cancel::{BlockingSignal, CancelOn};
use crate::clock::BlockingClock;

/// Ends the waits of blocking runs from another thread. Clones are the same handle.
///
/// ```
/// use holdoff::{CancelHandle, Policy, Retry, StdClock, StopReason};
///
/// let retry = Retry::new(Policy::default().unlimited_attempts(), StdClock);
/// let shutdown = CancelHandle::new();
///
/// let error = std::thread::scope(|scope| {
///     scope.spawn(|| shutdown.cancel());
///     retry.blocking(|| Err::<(), _>("down")).cancel_on(&shutdown).run().unwrap_err()
/// });
/// assert_eq!(error.reason(), StopReason::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    sleepers: Mutex<HashMap<ThreadId, Thread>>,
}

impl CancelHandle {
    /// A handle that is not cancelled.
    ///
    /// ```
    /// let shutdown = holdoff::CancelHandle::new();
    /// assert!(!shutdown.is_cancelled());
    /// ```
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every wait on this handle, now and later. It takes a lock, so call it from a thread
    /// and not from a raw signal handler.
    ///
    /// ```
    /// # let shutdown = holdoff::CancelHandle::new();
    /// shutdown.clone().cancel();
    /// assert!(shutdown.is_cancelled());
    /// ```
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Release);
        self.sleepers().values().for_each(Thread::unpark);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    ///
    /// ```
    /// # let shutdown = holdoff::CancelHandle::new();
    /// assert!(!shutdown.is_cancelled());
    /// ```
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::Acquire)
    }

    fn sleepers(&self) -> MutexGuard<'_, HashMap<ThreadId, Thread>> {
        self.0.sleepers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sleep(&self, clock: &impl BlockingClock, duration: Duration) {
        // Listed before the flag is read, so a cancellation is either seen or unparks the thread.
        let thread = thread::current();
        let id = thread.id();
        self.sleepers().insert(id, thread);
        clock.sleep_unless(duration, &|| self.is_cancelled());
        self.sleepers().remove(&id);
    }
}

impl BlockingSignal for CancelOn<&CancelHandle> {
    fn has_fired(&self) -> bool {
        self.signal.is_none_or(CancelHandle::is_cancelled)
    }

    fn sleep(&self, clock: &impl BlockingClock, duration: Duration) {
        if let Some(handle) = self.signal {
            handle.sleep(clock, duration);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_woke_is_forgotten() {
        let handle = CancelHandle::new();
        handle.sleep(&crate::clock::ManualClock::new(), Duration::from_secs(1));
        assert!(handle.sleepers().is_empty());
    }
}
