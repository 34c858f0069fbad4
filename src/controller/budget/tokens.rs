//! A bucket of tokens in one atomic.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::AtomicU32;

/// A token divides into a multiple of this many parts, so ratios of four decimal places are exact.
const PARTS: u32 = 10_000;

/// Every field counts parts of a token.
#[derive(Debug)]
pub(super) struct Tokens {
    /// How far below full the bucket is.
    spent: AtomicU32,
    capacity: u32,
    token: u32,
    reward: u32,
}

impl Tokens {
    /// A full bucket, to which [`earn`](Self::earn) adds `ratio` of a token.
    pub(super) const fn new(capacity: u32, ratio: f64) -> Self {
        let token = u32::MAX / (capacity + 1) / PARTS * PARTS;
        // This rounds up, so that three rewards of a third make a token. It adds a little less than
        // 1, so that an exact ratio is not rounded up for the error in a float.
        let reward = (token as f64 * ratio + 0.9999) as u32;
        Self { spent: AtomicU32::new(0), capacity: capacity * token, token, reward }
    }

    pub(super) fn capacity(&self) -> u32 {
        self.capacity / self.token
    }

    pub(super) fn available(&self) -> u32 {
        (self.capacity - self.spent.load(Acquire)) / self.token
    }

    /// Takes a token if there is one. `before_last` runs before the last one goes, so a thread that
    /// finds the bucket empty sees whatever that stored.
    pub(super) fn take(&self, before_last: impl Fn()) -> bool {
        let take = |spent: u32| {
            let left = (self.capacity - spent).checked_sub(self.token)?;
            if left < self.token {
                before_last();
            }
            Some(self.capacity - left)
        };
        self.spent.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    pub(super) fn put_back(&self) {
        self.add(self.token);
    }

    pub(super) fn earn(&self) {
        self.add(self.reward);
    }

    pub(super) fn earn_one_at_most(&self) {
        self.add(self.reward.min(self.token));
    }

    pub(super) fn fill(&self) {
        self.add(self.capacity);
    }

    pub(super) fn empty(&self) {
        self.spent.fetch_max(self.capacity, Relaxed);
    }

    fn add(&self, parts: u32) {
        // A full bucket is only read, so healthy threads do not fight over its cache line.
        let add = |spent: u32| (spent != 0).then(|| spent.saturating_sub(parts));
        let _ = self.spent.fetch_update(Relaxed, Relaxed, add);
    }
}
