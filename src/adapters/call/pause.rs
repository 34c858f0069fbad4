//! A server's hint that every call to its origin must wait out.

use core::time::Duration;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::nanos::nanos;
use crate::retry::Retry;

/// One origin's place in a table of hints. A hint stays there until it is over, however many there are.
#[derive(Clone, Default)]
pub(crate) struct Pause {
    hints: Arc<Mutex<HashMap<u64, Hint>>>,
    pub(crate) origin: u64,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy)]
struct Hint {
    length: u64,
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
    pub(crate) fn begin(&self, hint: Duration, limit: Duration, now: u64) {
        let hints = &mut *self.lock();
        // Before the table grows, it loses the hints that are over.
        if hints.len() == hints.capacity() {
            hints.retain(|_, hint| hint.end > now);
            hints.reserve(hints.len());
        }
        let length = nanos(hint);
        let new = Hint { length, end: now.saturating_add(length), is_within_limit: hint <= limit };
        let rank = |hint: Hint| (hint.end > now, hint.is_within_limit, hint.end);
        if hints.get(&self.origin).is_none_or(|&old| rank(new) >= rank(old)) {
            hints.insert(self.origin, new);
        }
    }

    /// What is left of the pause, and the length of the hint that began it.
    pub(crate) fn remaining(&self, now: u64) -> Option<(Duration, Duration)> {
        let Hint { length, end, .. } = *self.lock().get(&self.origin)?;
        (end > now).then(|| (Duration::from_nanos(end - now), Duration::from_nanos(length)))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u64, Hint>> {
        self.hints.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
