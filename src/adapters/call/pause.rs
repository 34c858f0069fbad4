//! A server's hint that every call to its origin must wait out.

use core::time::Duration;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::nanos::nanos;
use crate::retry::Retry;

#[derive(Default)]
pub(crate) struct Pause(Mutex<Option<Hint>>);

#[derive(Clone, Copy)]
struct Hint {
    length: Duration,
    /// In nanoseconds.
    end: u64,
    /// The call that received it could have waited that long.
    is_within_limit: bool,
}

impl Pause {
    /// Begins a pause if `verdict`, which a call with `retry` got, has a hint.
    pub(crate) fn begin_on(&self, verdict: Verdict, retry: &Retry<impl Clock>) {
        if let Verdict::RetryAfter(hint) = verdict {
            self.begin(hint, retry.policy().hint_limit(), retry.clock().now_nanos());
        }
    }

    /// Of two hints, the one that ends later holds. But one that is over `limit` never displaces or
    /// outlasts one that is not, because calls would ignore it and so send during the other.
    pub(crate) fn begin(&self, length: Duration, limit: Duration, now: u64) {
        let new = Hint {
            length,
            end: now.saturating_add(nanos(length)),
            is_within_limit: length <= limit,
        };
        let rank = |hint: Hint| (hint.end > now, hint.is_within_limit, hint.end);
        let mut pause = self.lock();
        *pause = pause.filter(|&old| rank(old) > rank(new)).or(Some(new));
    }

    /// What is left of the pause, and the length of the hint that began it.
    pub(crate) fn remaining(&self, now: impl FnOnce() -> u64) -> Option<(Duration, Duration)> {
        let Hint { length, end, .. } = (*self.lock())?;
        let left = end.checked_sub(now()).filter(|&left| left > 0);
        if left.is_none() {
            self.lock().take_if(|hint| hint.end == end);
        }
        Some((Duration::from_nanos(left?), length))
    }

    /// Whether there is a pause that no call has yet seen the end of.
    #[cfg(feature = "http")]
    pub(crate) fn is_set(&self) -> bool {
        self.lock().is_some()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Hint>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
