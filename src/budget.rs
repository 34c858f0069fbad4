//! A limit on retries that many runs share.

use core::sync::atomic::Ordering::Relaxed;

// Through the crate root, so that the loom test can compile this file against loom's atomic.
use crate::AtomicU32;

/// A token divides into a multiple of this, so that ratios of four decimal places are exact.
const PARTS: u32 = 10_000;

/// Tokens that retries spend and successes earn back, so that retries cannot multiply the load on
/// a service that is down.
///
/// First attempts are never refused. A budget is lock-free, and racing threads never overdraw it.
/// Give each service that you call its own, through [`Retry::budget`](crate::Retry::budget).
///
/// ```
/// use holdoff::Budget;
///
/// let budget = Budget::new(1, 0.5);
/// assert!(budget.withdraw());
/// assert!(!budget.withdraw());
///
/// budget.deposit();
/// budget.deposit();
/// assert!(budget.withdraw());
/// ```
#[derive(Debug)]
pub struct Budget {
    /// How far below full the budget is. All four fields count parts of a token.
    spent: AtomicU32,
    capacity: u32,
    token: u32,
    reward: u32,
}

impl Budget {
    /// The most tokens that a budget holds, since it fits one 32-bit atomic.
    pub const MAX_BURST: u32 = 400_000;

    /// A full budget of `burst` tokens, to which each success returns `ratio` of one.
    ///
    /// `Budget::new(100, 0.1)` allows 100 retries at once, and then one per ten successes.
    /// A `burst` above [`MAX_BURST`](Self::MAX_BURST) acts as that; a negative or NaN `ratio` as 0.
    #[must_use]
    pub const fn new(burst: u32, ratio: f64) -> Self {
        let burst = if burst > Self::MAX_BURST { Self::MAX_BURST } else { burst };
        let token = u32::MAX / (burst + 1) / PARTS * PARTS;
        // Rounded up, so that three successes at a third make a token, but not past float noise.
        let reward = (token as f64 * ratio + 0.9999) as u32;
        Self { spent: AtomicU32::new(0), capacity: burst * token, token, reward }
    }

    /// Takes one token for a retry, and says whether there was one.
    #[inline]
    #[must_use = "the retry may go ahead only if this is true"]
    pub fn withdraw(&self) -> bool {
        let take = |spent| (self.capacity - spent >= self.token).then(|| spent + self.token);
        self.spent.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    /// Returns `ratio` of a token for a success, up to `burst`.
    #[inline]
    pub fn deposit(&self) {
        self.credit(self.reward);
    }

    /// How many whole tokens are left, for metrics.
    #[must_use]
    pub fn available(&self) -> u32 {
        (self.capacity - self.spent.load(Relaxed)) / self.token
    }

    /// Returns the token of a retry that was never made.
    pub(crate) fn refund(&self) {
        self.credit(self.token);
    }

    #[inline]
    fn credit(&self, parts: u32) {
        // A full budget is only read, so healthy threads do not fight over its cache line.
        let give = |spent: u32| (spent != 0).then(|| spent.saturating_sub(parts));
        let _ = self.spent.fetch_update(Relaxed, Relaxed, give);
    }
}
