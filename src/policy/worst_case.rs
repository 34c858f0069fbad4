//! The most that a run can spend waiting.

use core::time::Duration;

use super::Policy;
use crate::delay::backoff::Backoff;

/// Waits after this many are bounded together, so that the answer is quick for any attempt limit.
const WAITS_SUMMED: u32 = 4096;

impl Policy {
    /// The longest that one run's waits can add up to, or `None` if nothing limits the run.
    ///
    /// This leaves out the time in attempts, even in those that a budget holds back. It also leaves out
    /// servers' hints, each of which can make a wait an eighth longer than [`max_hint`](Self::max_hint).
    /// [`max_elapsed`](Self::max_elapsed) bounds both.
    ///
    /// The figure is never too low. It may be too high if delays still grow after 4,096 waits, or if
    /// `reset_after` applies to a table.
    ///
    /// ```
    /// # use holdoff::Policy;
    /// # use std::time::Duration;
    /// assert_eq!(Policy::DEFAULT.max_attempts(5).worst_case_wait(), Some(Duration::from_millis(1500)));
    /// ```
    #[must_use]
    pub fn worst_case_wait(&self) -> Option<Duration> {
        let by_attempts =
            self.max_attempts.map(|calls| self.longest_total(calls.saturating_sub(1)));
        by_attempts.into_iter().chain(self.max_elapsed).min().map(Duration::from_nanos)
    }

    fn longest_total(&self, waits: u32) -> u64 {
        let irregular = match self.backoff() {
            Backoff::Table(delays) => u32::try_from(delays.len()).unwrap_or(u32::MAX),
            _ => 0,
        };
        let summed = waits.min(WAITS_SUMMED.max(irregular));
        let longest_wait = |attempt, prev| {
            let high = self.schedule.window(attempt, prev).high;
            // A reset can bring back a table's earlier, longer entry.
            if self.reset_after.is_some() { high.max(prev) } else { high }
        };

        let (mut total, mut prev) = (0_u64, 0);
        for attempt in 0..summed {
            prev = longest_wait(attempt, prev);
            total = total.saturating_add(prev);
        }
        let last = longest_wait(waits.saturating_sub(1), prev);
        total.saturating_add(last.saturating_mul(u64::from(waits - summed)))
    }
}
