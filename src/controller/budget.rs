//! A limit on retries that many runs share.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

// Through the parent, so that the loom test can compile this file against loom's atomic.
use super::AtomicU32;
use super::permit::{Permit, PermitKind, RetryOutcome};

/// A token divides into a multiple of this, so that ratios of four decimal places are exact.
const PARTS: u32 = 10_000;

/// How long an empty budget admits nothing.
const PROBE_AFTER_MS: u32 = 1000;

/// How many retries must succeed to raise the concurrency limit by one.
const SUCCESSES_PER_SLOT: u32 = 10;

/// After a probe fails, the concurrency limit starts again from `burst` divided by this.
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
    /// How many runs that were once held back are in flight.
    in_flight: AtomicU32,
    /// The concurrency limit on those, from 1 to `burst`, times `SUCCESSES_PER_SLOT`.
    limit: AtomicU32,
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
            limit: AtomicU32::new(burst * SUCCESSES_PER_SLOT),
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

    /// Whether every token is back and no retry counts toward the concurrency limit.
    #[cfg(any(all(feature = "tower", feature = "http"), feature = "reqwest"))]
    pub(crate) fn is_full(&self) -> bool {
        self.spent.load(Relaxed) == 0 && self.in_flight.load(Relaxed) == 0
    }

    /// Admits a retry, on a token or as a probe. A run that `was_held_back` is also subject to the
    /// concurrency limit.
    pub(super) fn admit(&self, was_held_back: bool, now: impl Fn() -> u64) -> Option<Permit> {
        let permit = |kind| Some(Permit { kind, is_limited: was_held_back });
        let enter = |limit| !was_held_back || self.enter(limit);
        let leave = || self.leave(was_held_back);

        if enter(self.limit.load(Relaxed) / SUCCESSES_PER_SLOT) {
            if self.take(|| self.last_retry.store(millis(now()), Relaxed)) {
                return permit(PermitKind::Token);
            }
            leave();
        }
        // A probe ignores a lowered limit, so that a few long attempts cannot lock the others out.
        if self.burst > 0 && enter(self.burst) {
            if self.take_probe(millis(now())) {
                return permit(PermitKind::Probe);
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

    /// Takes back a permit.
    pub(super) fn settle(&self, permit: Permit, outcome: RetryOutcome) {
        self.leave(permit.is_limited);
        match outcome {
            RetryOutcome::Unsent if permit.kind == PermitKind::Probe => {}
            RetryOutcome::Unsent => self.credit(self.token),
            RetryOutcome::Succeeded => {
                self.credit(self.token);
                let grow = |limit| (limit < self.burst * SUCCESSES_PER_SLOT).then_some(limit + 1);
                let _ = self.limit.fetch_update(Relaxed, Relaxed, grow);
            }
            // The service is down. When it is back, the backlog must not knock it over again. Other
            // failures leave the limit alone, or it would stay low for a service that is flaky.
            RetryOutcome::Failed if permit.kind == PermitKind::Probe => {
                self.limit.store((self.burst / SLOW_START).max(1) * SUCCESSES_PER_SLOT, Relaxed);
            }
            RetryOutcome::Failed => {}
        }
    }

    pub(super) fn leave(&self, is_limited: bool) {
        if is_limited {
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
