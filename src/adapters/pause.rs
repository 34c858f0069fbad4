//! A server's hint that every call to its origin must wait out.

use core::time::Duration;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::nanos::nanos;

/// Holds when the pause ends, in nanoseconds, and the hint that began it.
#[derive(Default)]
pub(crate) struct Pause(Mutex<Option<(u64, Duration)>>);

impl Pause {
    /// The latest hint replaces the one before, so a wrong one does not outlast the next.
    pub(super) fn begin(&self, hint: Duration, now: u64) {
        *self.lock() = Some((now.saturating_add(nanos(hint)), hint));
    }

    /// What is left of the pause, and the hint that began it.
    pub(super) fn remaining(&self, now: impl FnOnce() -> u64) -> Option<(Duration, Duration)> {
        let (end, hint) = (*self.lock())?;
        let left = end.checked_sub(now()).filter(|&left| left > 0);
        if left.is_none() {
            self.lock().take_if(|pause| pause.0 == end);
        }
        Some((Duration::from_nanos(left?), hint))
    }

    /// Whether there is a pause that no call has yet seen the end of.
    #[cfg(feature = "http")]
    pub(super) fn is_set(&self) -> bool {
        self.lock().is_some()
    }

    fn lock(&self) -> MutexGuard<'_, Option<(u64, Duration)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
