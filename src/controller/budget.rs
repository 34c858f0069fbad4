//! A limit on retries that many runs share.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

// Through the parent, so that the loom test can compile this file against loom's atomic.
use super::AtomicU32;
use super::pass::{Fate, Ground, Pass};

/// A token divides into a multiple of this, so that ratios of four decimal places are exact.
const PARTS: u32 = 10_000;

/// How long an empty budget admits nothing.
const PROBE_AFTER_MS: u32 = 1000;

/// How many retries must succeed to add one place in flight.
const SUCCESSES_PER_PLACE: u32 = 10;

/// After a probe fails, the places start again from `burst` divided by this.
const SLOW_START: u32 = 16;

/// Tokens that failed retries use up and successes earn back, so that retries cannot multiply the
/// load on a service that is down.
///
/// First attempts are never refused. A retry takes a token, and returns it if it succeeds. An empty
/// budget still admits one probe a second, so it notices when the service is back. A run that finds
/// no token stops, unless it [waits for the budget](crate::Run::wait_for_budget).
///
/// A budget is lock-free, and racing threads never overdraw it. Give each service that you call its
/// own, through [`Retry::budget`](crate::Retry::budget).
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
    /// How far below full the budget is. This and the next three count parts of a token.
    spent: AtomicU32,
    capacity: u32,
    token: u32,
    reward: u32,
    /// When a retry last left the budget empty, in milliseconds that wrap.
    last_retry: AtomicU32,
    burst: u32,
    /// How many runs that were once refused are in flight.
    in_flight: AtomicU32,
    /// How many of those may be, from 1 to `burst`, times `SUCCESSES_PER_PLACE`.
    places: AtomicU32,
}

impl Budget {
    /// The most tokens that a budget holds, since they fit one 32-bit atomic.
    pub const MAX_BURST: u32 = 400_000;

    /// A full budget of `burst` tokens, to which each success adds `ratio` of one.
    ///
    /// `Budget::new(100, 0.1)` allows 100 failed retries at once, and then one per ten successes.
    /// A `burst` of 0 allows no retry, not even a probe, and one above
    /// [`MAX_BURST`](Self::MAX_BURST) acts as that. A negative or NaN `ratio` acts as 0.
    #[must_use]
    pub const fn new(burst: u32, ratio: f64) -> Self {
        let burst = if burst > Self::MAX_BURST { Self::MAX_BURST } else { burst };
        let token = u32::MAX / (burst + 1) / PARTS * PARTS;
        Self {
            spent: AtomicU32::new(0),
            capacity: burst * token,
            token,
            // Rounded up, so that three successes at a third make a token, but not past float noise.
            reward: (token as f64 * ratio + 0.9999) as u32,
            last_retry: AtomicU32::new(0),
            burst,
            in_flight: AtomicU32::new(0),
            places: AtomicU32::new(burst * SUCCESSES_PER_PLACE),
        }
    }

    /// Takes one token, and says whether there was one. This is never a probe.
    #[must_use = "the request may go ahead only if this is true"]
    pub fn withdraw(&self) -> bool {
        self.take(|| ())
    }

    /// Adds `ratio` of a token for a success, up to `burst`.
    pub fn deposit(&self) {
        self.credit(self.reward);
    }

    /// How many whole tokens are left, for metrics.
    #[must_use]
    pub fn available(&self) -> u32 {
        (self.capacity - self.spent.load(Relaxed)) / self.token
    }

    /// Whether every token is back and every place free.
    #[cfg(any(all(feature = "tower", feature = "http"), feature = "reqwest"))]
    pub(crate) fn is_whole(&self) -> bool {
        self.spent.load(Relaxed) == 0 && self.in_flight.load(Relaxed) == 0
    }

    /// Admits a retry, on a token or as a probe. A run that `was_refused` before also needs a place.
    pub(super) fn admit(&self, was_refused: bool, now: impl Fn() -> u64) -> Option<Pass> {
        let pass = |ground| Some(Pass { ground, has_place: was_refused });
        let enter = |limit| !was_refused || self.enter(limit);
        let leave = || self.leave(was_refused);

        if enter(self.places.load(Relaxed) / SUCCESSES_PER_PLACE) {
            if self.take(|| self.last_retry.store(millis(now()), Relaxed)) {
                return pass(Ground::Token);
            }
            leave();
        }
        // A probe may use any place, so that a few long attempts cannot lock the others out.
        if self.burst > 0 && enter(self.burst) {
            if self.take_probe(millis(now())) {
                return pass(Ground::Probe);
            }
            leave();
        }
        None
    }

    /// The second before a probe counts from when the last retry went out, not from its wait.
    pub(super) fn note_sent(&self, now: impl Fn() -> u64) {
        if self.available() == 0 {
            self.last_retry.store(millis(now()), Relaxed);
        }
    }

    /// Takes back a pass.
    pub(super) fn settle(&self, pass: Pass, fate: Fate) {
        self.leave(pass.has_place);
        match fate {
            Fate::Unsent if pass.ground == Ground::Probe => {}
            Fate::Unsent => self.credit(self.token),
            Fate::Succeeded => {
                self.credit(self.token);
                let grow =
                    |places| (places < self.burst * SUCCESSES_PER_PLACE).then_some(places + 1);
                let _ = self.places.fetch_update(Relaxed, Relaxed, grow);
            }
            // The service is down. When it is back, the backlog must not knock it over again. Other
            // failures leave the places alone, or a service that is always flaky would have few.
            Fate::Failed if pass.ground == Ground::Probe => {
                self.places.store((self.burst / SLOW_START).max(1) * SUCCESSES_PER_PLACE, Relaxed);
            }
            Fate::Failed => {}
        }
    }

    pub(super) fn leave(&self, has_place: bool) {
        if has_place {
            self.in_flight.fetch_sub(1, Relaxed);
        }
    }

    fn enter(&self, limit: u32) -> bool {
        let enter = |taken| (taken < limit).then_some(taken + 1);
        self.in_flight.fetch_update(Relaxed, Relaxed, enter).is_ok()
    }

    /// `before_last` runs before the last token goes, so whoever finds none sees what it stored.
    fn take(&self, before_last: impl Fn()) -> bool {
        let take = |spent: u32| {
            let left = (self.capacity - spent).checked_sub(self.token)?;
            if left < self.token {
                before_last();
            }
            Some(self.capacity - left)
        };
        self.spent.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    fn take_probe(&self, now: u32) -> bool {
        // Either way round, since another thread may have read its clock after this one did.
        let is_due = |last| (now.wrapping_sub(last) as i32).unsigned_abs() >= PROBE_AFTER_MS;
        self.last_retry.fetch_update(Relaxed, Relaxed, |last| is_due(last).then_some(now)).is_ok()
    }

    fn credit(&self, parts: u32) {
        // A full budget is only read, so healthy threads do not fight over its cache line.
        let give = |spent: u32| (spent != 0).then(|| spent.saturating_sub(parts));
        let _ = self.spent.fetch_update(Relaxed, Relaxed, give);
    }
}

fn millis(nanos: u64) -> u32 {
    (nanos / 1_000_000) as u32
}
