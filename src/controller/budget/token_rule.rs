//! Limiting retries that fail, whatever the kind of failure.
//!
//! A retry takes a token and puts it back if it succeeds, and every success earns more. With no
//! token left, a retry goes now and then as a probe, to find out whether the service is back.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::timestamp::Timestamp;
use super::tokens::Tokens;
use super::{FailedAttempt, Permit};

/// The time between probes is that for which retries have been failing, divided by this. So the end
/// of a brief outage is noticed soon, and a long outage gets few requests.
const PROBE_DIVISOR: u32 = 8;
/// Probes are at least this far apart, or a crowd of waiting runs would all go at once.
const SHORTEST_PROBE_MS: u32 = 20;
/// Probes are at most this far apart. A run that does not wait for the budget always needs this gap.
const LONGEST_PROBE_MS: u32 = 1000;

/// Once retries have been failing for this long with no token left and no success, the service seems
/// to be down. A run's last attempt then needs a token like any other.
const DOWN_AFTER_MS: u32 = 5000;

/// For this long after a retry fails, a run that waits for the budget needs a token. At other times
/// it needs none, because the tokens are only out with retries that have yet to end.
const TROUBLE_LASTS_MS: u32 = 5000;

/// After this long with no failure the tokens are refilled, so that a client that makes few calls
/// does not meet an outage with what the last one left.
const FORGET_AFTER_MS: u32 = 60_000;

#[derive(Debug)]
pub(super) struct TokenRule {
    pub(super) bucket: Tokens,
    /// When a retry last went out and left no token. The next probe counts from this.
    last_retry: Timestamp,
    /// When a retry first failed with no token left. A success clears this.
    failing_since: Timestamp,
    last_failure: Timestamp,
    last_failed_retry: Timestamp,
    /// The last failure was the server saying that we send too much.
    is_throttled: AtomicBool,
}

impl TokenRule {
    pub(super) const fn new(burst: u32, ratio: f64) -> Self {
        Self {
            bucket: Tokens::new(burst, ratio),
            last_retry: Timestamp::never(),
            failing_since: Timestamp::never(),
            last_failure: Timestamp::never(),
            last_failed_retry: Timestamp::never(),
            is_throttled: AtomicBool::new(false),
        }
    }

    /// Admits a retry, on a token or as a probe. A run that `can_wait` for the budget needs no
    /// token unless there is trouble, and may probe more often, because it is trying to outlast that.
    pub(super) fn admit(&self, can_wait: bool, now: impl Fn() -> u64) -> Option<Permit> {
        let take = || self.bucket.take(|| self.last_retry.set(now()));
        if take() || self.forget_old_trouble(now()) && take() {
            return Some(Permit::Token);
        }
        let now = now();
        if self.bucket.capacity() == 0 {
            return None;
        }
        if can_wait && self.last_failed_retry.age(now).is_none_or(|age| age >= TROUBLE_LASTS_MS) {
            return Some(Permit::Exception);
        }
        let failing_for = self.failing_since.age(now).unwrap_or(0);
        let shortest = if can_wait { SHORTEST_PROBE_MS } else { LONGEST_PROBE_MS };
        let interval = (failing_for / PROBE_DIVISOR).clamp(shortest, LONGEST_PROBE_MS);
        self.last_retry.renew_after(interval, now).then_some(Permit::Exception)
    }

    /// Whether a run's last attempt may go with no token.
    pub(super) fn admits_last(&self, now: u64) -> bool {
        self.bucket.capacity() > 0 && self.failing_since.age(now).unwrap_or(0) < DOWN_AFTER_MS
    }

    /// A run that does not wait for the budget takes its token before its wait. The time to the
    /// next probe must count from when the retry really goes out.
    pub(super) fn on_retry_sent(&self, now: impl Fn() -> u64) {
        if self.bucket.available() == 0 {
            self.last_retry.set(now());
        }
    }

    /// The service has taken the retry, so its token is free for another. This is so even for one
    /// that had no token, which is how an empty budget starts to fill.
    pub(super) fn on_retry_accepted(&self) {
        self.failing_since.clear();
        self.bucket.put_back();
    }

    #[inline]
    pub(super) fn on_success(&self) {
        self.failing_since.clear();
        if self.is_throttled.load(Relaxed) {
            self.bucket.earn_one_at_most();
        } else {
            self.bucket.earn();
        }
    }

    pub(super) fn on_failure(&self, attempt: &FailedAttempt, now: u64) {
        self.forget_old_trouble(now);
        self.last_failure.set(now);
        self.is_throttled.store(attempt.is_throttled, Relaxed);
        if attempt.is_retry {
            self.last_failed_retry.set(now);
        }
        if attempt.is_retry && self.bucket.available() == 0 {
            self.failing_since.set_if_unset(now);
        }
    }

    fn forget_old_trouble(&self, now: u64) -> bool {
        let is_old = self.last_failure.expire_after(FORGET_AFTER_MS, now);
        if is_old {
            self.bucket.fill();
            self.failing_since.clear();
            self.is_throttled.store(false, Relaxed);
        }
        is_old
    }
}
