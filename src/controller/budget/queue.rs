//! Noticing that requests are waiting in a queue at the server.
//!
//! A server that queues its requests answers slowly, and goes on working on those that have timed
//! out. Retries make its queue longer even when they succeed, so failures alone do not show the
//! harm that they do. The time that attempts take does.

use core::sync::atomic::Ordering::Relaxed;

use super::super::permit::Timing;
use super::AtomicU32;
use super::timestamp::Timestamp;

/// An attempt is slow if it took this long, and over twice as long as a typical success.
const SLOW_MS: u32 = 250;

/// This many slow failures with no success among them mean a queue. Fewer can be chance, at a
/// service whose requests differ in cost.
const SLOW_FAILURES: u32 = 8;

/// How long a queue is taken to last after such a failure. The calls that it made fail are waiting
/// to retry, and would fill it again.
const QUEUE_LASTS_MS: u32 = 20_000;

const UNKNOWN: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct QueueDetector {
    /// An estimate of the median time of a success, in milliseconds.
    typical: AtomicU32,
    typical_updated: Timestamp,
    slow_failures: AtomicU32,
    detected: Timestamp,
}

impl QueueDetector {
    pub(super) const fn new() -> Self {
        Self {
            typical: AtomicU32::new(UNKNOWN),
            typical_updated: Timestamp::never(),
            slow_failures: AtomicU32::new(0),
            detected: Timestamp::never(),
        }
    }

    pub(super) fn has_queue(&self, now: u64) -> bool {
        self.detected.is_set() && !self.detected.expire_after(QUEUE_LASTS_MS, now)
    }

    /// Nothing is slow until there has been a success to compare it with.
    pub(super) fn is_slow(&self, timing: Timing) -> bool {
        let took = millis(timing);
        took >= SLOW_MS && took > self.typical.load(Relaxed).saturating_mul(2)
    }

    /// Says whether this failure shows a queue.
    pub(super) fn on_failure(&self, timing: Timing) -> bool {
        let count = |before| (before < SLOW_FAILURES - 1).then_some(before + 1);
        let shows_queue = self.is_slow(timing)
            && self.slow_failures.fetch_update(Relaxed, Relaxed, count).is_err();
        if shows_queue {
            self.detected.set(timing.now);
        }
        shows_queue
    }

    pub(super) fn on_success(&self, timing: Timing) {
        self.forget_failures();
        // The estimate moves by a sixteenth each second, so a queue that builds up does not come
        // to look typical.
        if !self.has_queue(timing.now) && self.typical_updated.renew_after(1000, timing.now) {
            let (took, old) = (millis(timing), self.typical.load(Relaxed));
            let step = if old == UNKNOWN { UNKNOWN } else { old / 16 + 1 };
            let new = took.clamp(old.saturating_sub(step), old.saturating_add(step));
            self.typical.store(new, Relaxed);
        }
    }

    pub(super) fn forget_failures(&self) {
        if self.slow_failures.load(Relaxed) != 0 {
            self.slow_failures.store(0, Relaxed);
        }
    }
}

fn millis(timing: Timing) -> u32 {
    (timing.took / 1_000_000).try_into().unwrap_or(u32::MAX)
}
