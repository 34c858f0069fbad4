//! Every retry decision: wait this long, or stop for this reason.

use core::num::NonZeroU32;
use core::time::Duration;

use crate::nanos::nanos;
use crate::spread::Fraction;
use crate::{Decision, Policy, StopReason, Verdict};

/// The state of one run, and the rules that decide after each failure.
///
/// Every form of [`Retry`](crate::Retry) drives one of these. Use it directly in an event loop,
/// or keep one per key in a map: it is 48 bytes, does no I/O, and takes the policy, the time and
/// the entropy as arguments. After a success, drop it or replace it with a new one.
///
/// ```
/// use holdoff::{Decision, Policy, RetryController, StopReason, Verdict};
///
/// let policy = Policy::default().max_attempts(2);
/// let (now_nanos, seed) = (0, 42);
/// let mut peer = RetryController::new(now_nanos);
///
/// let first = peer.on_failure(&policy, Verdict::Retry, now_nanos, seed);
/// assert!(matches!(first, Decision::Wait(_)));
/// let second = peer.on_failure(&policy, Verdict::Retry, now_nanos, seed);
/// assert_eq!(second, Decision::Stop(StopReason::AttemptsExhausted));
/// ```
#[derive(Clone, Debug)]
pub struct RetryController(Phase);

#[derive(Clone, Debug)]
enum Phase {
    Clean(Start),
    Failing(History),
}

/// When a run that has not failed yet begins.
#[derive(Clone, Copy, Debug)]
enum Start {
    At(u64),
    AtFailure,
    /// At the failure too, but the attempt has proved healthy, so its retry needs no token.
    AfterService,
}

#[derive(Clone, Copy, Debug)]
struct History {
    failures: NonZeroU32,
    /// The place in the backoff, which `reset_after` winds back.
    step: u32,
    seed: u64,
    started: u64,
    attempt_started: u64,
    last_wait: u64,
    waited: u64,
}

/// What a driver knows about an attempt that did not succeed.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) verdict: Verdict,
    /// A polled value was not ready. The service is well, so the retry needs no token.
    pub(crate) not_ready: bool,
    pub(crate) cancelled: bool,
}

/// Leave to try again.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) nanos: u64,
    pub(crate) needed_token: bool,
}

impl RetryController {
    /// A run whose first attempt starts at `now_nanos`, on any monotonic clock.
    #[inline]
    #[must_use]
    pub const fn new(now_nanos: u64) -> Self {
        Self(Phase::Clean(Start::At(now_nanos)))
    }

    /// For a caller who reads the clock only if the policy needs it. Without a reading, the run
    /// begins at its first failure.
    #[inline]
    pub(crate) fn starting(now: Option<u64>) -> Self {
        Self(Phase::Clean(now.map_or(Start::AtFailure, Start::At)))
    }

    /// Counts a failed attempt and decides what follows it.
    ///
    /// `entropy` seeds the run's jitter at its first failure and is ignored at later ones. Give
    /// runs random values or, for an even spread, consecutive ones from a random start.
    #[inline]
    pub fn on_failure(
        &mut self,
        policy: &Policy,
        verdict: Verdict,
        now_nanos: u64,
        entropy: u64,
    ) -> Decision {
        self.answer(policy, verdict, now_nanos, entropy, || true)
    }

    /// Like [`on_failure`](Self::on_failure), but a retry also takes a token from `budget`.
    /// Report successes with [`Budget::deposit`](crate::Budget::deposit).
    #[cfg(target_has_atomic = "32")]
    #[inline]
    pub fn on_failure_with_budget(
        &mut self,
        policy: &Policy,
        verdict: Verdict,
        now_nanos: u64,
        entropy: u64,
        budget: &crate::Budget,
    ) -> Decision {
        self.answer(policy, verdict, now_nanos, entropy, || budget.withdraw())
    }

    #[inline]
    fn answer(
        &mut self,
        policy: &Policy,
        verdict: Verdict,
        now: u64,
        entropy: u64,
        withdraw: impl FnOnce() -> bool,
    ) -> Decision {
        let ruling = self.decide(policy, Failure::of(verdict), now, || entropy, withdraw);
        ruling.map_or_else(Decision::Stop, |wait| Decision::Wait(wait.duration()))
    }

    /// Notes when a retry really began, for [`reset_after`](Policy::reset_after). Without this
    /// call it is taken to begin when its wait was due to end.
    #[inline]
    pub fn on_attempt(&mut self, now_nanos: u64) {
        if let Phase::Failing(history) = &mut self.0 {
            history.attempt_started = now_nanos;
        }
    }

    /// Notes that the attempt in progress is healthy, such as a connection that has served.
    ///
    /// Its failure, whenever that comes, begins a new run: the delays and the limits start from
    /// there, and the first retry is as free of the budget as a first attempt.
    #[inline]
    pub fn reset(&mut self) {
        self.0 = Phase::Clean(Start::AfterService);
    }

    /// How many attempts have failed in this run.
    #[inline]
    #[must_use]
    pub fn attempts(&self) -> u32 {
        self.history().map_or(0, |history| history.failures.get())
    }

    /// The sum of this run's waits.
    #[inline]
    #[must_use]
    pub fn waited(&self) -> Duration {
        Duration::from_nanos(self.waited_nanos())
    }

    #[inline]
    pub(crate) fn waited_nanos(&self) -> u64 {
        self.history().map_or(0, |history| history.waited)
    }

    #[inline]
    pub(crate) fn seed(&self) -> u64 {
        self.history().map_or(0, |history| history.seed)
    }

    #[inline]
    fn history(&self) -> Option<&History> {
        match &self.0 {
            Phase::Clean(_) => None,
            Phase::Failing(history) => Some(history),
        }
    }

    /// How long the attempt in progress may still take, given its own `timeout`.
    pub(crate) fn time_allowed(&self, policy: &Policy, timeout: Duration, now: u64) -> Duration {
        let started = match &self.0 {
            Phase::Clean(start) => start.or(now),
            Phase::Failing(history) => history.started,
        };
        time_left(policy, started, now)
            .map_or(timeout, |left| timeout.min(Duration::from_nanos(left)))
    }

    /// Notes that the last wait was cancelled after `spent` nanoseconds.
    pub(crate) fn cut_short(&mut self, spent: u64) {
        if let Phase::Failing(history) = &mut self.0 {
            history.waited -= history.last_wait.saturating_sub(spent);
        }
    }

    /// Entropy and the budget are shared between threads, so they are touched only on demand.
    #[inline(always)]
    pub(crate) fn decide(
        &mut self,
        policy: &Policy,
        failure: Failure,
        now: u64,
        entropy: impl FnOnce() -> u64,
        withdraw: impl FnOnce() -> bool,
    ) -> Result<Wait, StopReason> {
        let (history, was_healthy) = self.count_failure(now, entropy);

        if failure.verdict == Verdict::Stop {
            return Err(StopReason::Permanent);
        }
        if policy.max_attempts.is_some_and(|limit| history.failures.get() >= limit) {
            return Err(StopReason::AttemptsExhausted);
        }
        if policy
            .reset_after
            .is_some_and(|healthy| now.saturating_sub(history.attempt_started) >= healthy)
        {
            (history.step, history.last_wait) = (0, 0);
        }

        let mut window = policy.jitter.window(&policy.curve, history.step, history.last_wait);
        if let Verdict::RetryAfter(hint) = failure.verdict {
            if nanos(hint) > policy.longest_hint() {
                return Err(StopReason::HintTooLong);
            }
            window = policy.jitter.lift(window, nanos(hint));
        }
        // Keyed on failures, not on the step, so that a reset does not repeat earlier draws.
        let wait = window.at(Fraction::from_seed(history.seed, history.failures.get() - 1));

        if time_left(policy, history.started, now).is_some_and(|left| left == 0 || wait > left) {
            return Err(StopReason::Deadline);
        }
        if failure.cancelled {
            return Err(StopReason::Cancelled);
        }
        // Last, so that a run that stops for another reason spends nothing.
        let needed_token = !(failure.not_ready || was_healthy);
        if needed_token && !withdraw() {
            return Err(StopReason::BudgetExhausted);
        }

        history.step = history.step.saturating_add(1);
        history.last_wait = wait;
        history.waited = history.waited.saturating_add(wait);
        history.attempt_started = now.saturating_add(wait);
        Ok(Wait { nanos: wait, needed_token })
    }

    /// Also says whether the attempt had proved healthy.
    #[inline(always)]
    fn count_failure(&mut self, now: u64, entropy: impl FnOnce() -> u64) -> (&mut History, bool) {
        let was_healthy = match self.0 {
            Phase::Failing(ref mut history) => {
                history.failures = history.failures.saturating_add(1);
                false
            }
            Phase::Clean(start) => {
                self.0 = Phase::Failing(History {
                    failures: NonZeroU32::MIN,
                    step: 0,
                    seed: entropy(),
                    started: start.or(now),
                    attempt_started: start.or(now),
                    last_wait: 0,
                    waited: 0,
                });
                matches!(start, Start::AfterService)
            }
        };
        let Phase::Failing(history) = &mut self.0 else { unreachable!() };
        (history, was_healthy)
    }
}

#[inline]
fn time_left(policy: &Policy, started: u64, now: u64) -> Option<u64> {
    policy.max_elapsed.map(|limit| limit.saturating_sub(now.saturating_sub(started)))
}

impl Start {
    #[inline]
    fn or(self, now: u64) -> u64 {
        if let Self::At(started) = self { started } else { now }
    }
}

impl Failure {
    #[inline]
    pub(crate) const fn of(verdict: Verdict) -> Self {
        Self { verdict, not_ready: false, cancelled: false }
    }
}

impl Wait {
    #[inline]
    pub(crate) const fn duration(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four billion real failures are too slow for a test, so this starts near the end.
    #[test]
    fn counters_stop_at_their_largest_value() {
        let near_the_end = |policy: Policy| {
            let mut controller = RetryController::new(0);
            let (history, _) = controller.count_failure(0, || 0);
            history.failures = NonZeroU32::new(u32::MAX - 2).unwrap();
            history.step = u32::MAX - 2;
            let decisions = [(); 4].map(|()| controller.on_failure(&policy, Verdict::Retry, 0, 0));
            assert_eq!(controller.attempts(), u32::MAX);
            decisions.map(|decision| matches!(decision, Decision::Wait(_)))
        };
        assert_eq!(near_the_end(Policy::DEFAULT.unlimited_attempts()), [true; 4]);
        assert_eq!(
            near_the_end(Policy::DEFAULT.max_attempts(u32::MAX)),
            [true, false, false, false]
        );
    }
}
