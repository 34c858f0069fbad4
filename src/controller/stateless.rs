//! One decision for a caller that stores a count and a time, and no controller.

use core::time::Duration;

use super::RetryController;
use super::verdict::{Decision, StopReason, Verdict};
use super::wait::LAST_CHANCE_DIVISOR;
use crate::delay::jitter::Jitter;
use crate::delay::spread::Fraction;
use crate::nanos::nanos;
use crate::policy::Policy;

/// A decorrelated wait depends on the one before it. Any two series from one seed become the same once
/// both have come near the cap, which takes a few hundred waits for the widest range of delays.
const WAITS_REPLAYED: u32 = 4096;

impl Policy {
    /// Decides what follows a failure, for a job queue or a Kubernetes controller, which stores a
    /// count and a time and runs no retry loop.
    ///
    /// `failures` includes this one, and `elapsed` is the time since the first attempt began. The
    /// wait is the one that a run with this [`seed`](crate::Retry::rand_seed) would make at that
    /// failure, so a job's id is a good seed. If you put a job off with [`Verdict::RetryIn`], do not
    /// store that as a failure, or its later delays will grow.
    ///
    /// A run shortens one wait to fit a last attempt in before [`max_elapsed`](Self::max_elapsed).
    /// This cannot know whether it has done so already, so it shortens no wait in the last tenth of
    /// the limit. There is no budget, and in place of [`reset_after`](Self::reset_after), reset your
    /// count. It cannot know of earlier hints, so with [`Jitter::Decorrelated`](crate::Jitter::Decorrelated)
    /// its waits differ from those of a run that had them.
    ///
    /// ```
    /// use holdoff::{Decision, Policy, StopReason, Verdict};
    /// use std::time::Duration;
    ///
    /// let policy = Policy::DEFAULT.max_elapsed(Duration::from_secs(3600));
    /// let (failures, job_id) = (3, 17);
    /// let after = |seconds| policy.after_failure(failures, Duration::from_secs(seconds), Verdict::Retry, job_id);
    ///
    /// assert!(matches!(after(5), Decision::Wait(delay) if delay <= Duration::from_millis(400)));
    /// assert_eq!(after(3600), Decision::Stop(StopReason::Deadline));
    /// ```
    pub fn after_failure(
        &self,
        failures: u32,
        elapsed: Duration,
        verdict: Verdict,
        seed: u64,
    ) -> Decision {
        let (mut run, elapsed) =
            (RetryController::after(self, failures.saturating_sub(1), seed), nanos(elapsed));
        let decision = run.on_failure(self, verdict, elapsed, seed);
        let is_late = |limit| elapsed >= limit - limit / LAST_CHANCE_DIVISOR;
        if run.is_last_chance && self.max_elapsed.is_some_and(is_late) {
            return Decision::Stop(StopReason::Deadline);
        }
        decision
    }
}

impl RetryController {
    /// A run that began at time 0, and has failed and waited this many times.
    fn after(policy: &Policy, failures: u32, seed: u64) -> Self {
        let mut run = Self::UNSTARTED;
        (run.usage.attempts, run.usage.started) = (failures, Some(0));
        (run.growth.step, run.draws.count, run.draws.seed) = (failures, failures, seed);
        if policy.jitter() == Jitter::Decorrelated {
            let wait =
                |prev, nth| policy.schedule.window(nth, prev).at(Fraction::from_seed(seed, nth));
            run.growth.last_wait =
                (failures.saturating_sub(WAITS_REPLAYED)..failures).fold(0, wait);
        }
        run
    }
}
