//! One run's steps, shared by every form: feed the controller, and act on its answer.

use core::time::Duration;

use super::hooks::{ErrorHook, Hooks, RetryEvent, ValueHook};
use super::{AsRetry, Retry};
use crate::clock::TimeSource;
use crate::controller::{Failure, Wait};
use crate::{RetryController, RetryError, StopReason, Verdict};

#[derive(Debug)]
pub(crate) struct Session<R, H> {
    retry: R,
    controller: RetryController,
    hooks: H,
}

/// An attempt that did not succeed. `X` is what the run's `RetryError` would hold.
pub(crate) enum Rejected<E, X> {
    Error(E),
    /// An error that the caller has already asked to retry.
    #[cfg_attr(not(feature = "stream"), expect(dead_code))]
    Unclassified(E),
    NotReady(X),
}

/// A wait, or the end of the run. The error comes with the wait for a cancellable form to keep;
/// any other drops it before waiting.
pub(crate) type Ruling<X> = Result<(Wait, X), RetryError<X>>;

/// A wait in progress, with what it takes to report its cancellation.
#[derive(Debug)]
pub struct Interruptible<X> {
    error: X,
    began: u64,
    needed_token: bool,
}

impl<R: AsRetry, H> Session<R, H> {
    /// `started` is from [`Retry::now_if_timed`], or `None` until [`begin`](Self::begin).
    #[inline]
    pub(crate) fn new(retry: R, hooks: H, started: Option<u64>) -> Self {
        Self { retry, controller: RetryController::starting(started), hooks }
    }

    #[inline]
    pub(crate) fn map_hooks<N>(self, change: impl FnOnce(H) -> N) -> Session<R, N> {
        Session { retry: self.retry, controller: self.controller, hooks: change(self.hooks) }
    }

    #[inline]
    pub(crate) fn clock(&self) -> &R::Clock {
        &self.retry().clock
    }

    #[inline]
    pub(crate) fn succeed(&self) {
        self.retry().funds.deposit();
    }

    /// The attempt in progress has proved healthy.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.controller.reset();
        self.succeed();
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.controller = RetryController::starting(None);
    }

    #[inline]
    fn retry(&self) -> &Retry<R::Clock> {
        self.retry.as_retry()
    }
}

impl<R: AsRetry<Clock: TimeSource>, H> Session<R, H> {
    /// The first attempt starts now.
    #[inline]
    pub(crate) fn begin(&mut self) {
        if let Some(now) = self.retry().now_if_timed() {
            self.controller = RetryController::new(now);
        }
    }

    /// A wait is over, and the next attempt starts now.
    #[inline]
    pub(crate) fn resume(&mut self) {
        if self.retry().policy.reset_after.is_some() {
            self.controller.on_attempt(self.retry().now_nanos());
        }
    }

    pub(crate) fn time_allowed(&self, timeout: Duration) -> Duration {
        let retry = self.retry();
        self.controller.time_allowed(&retry.policy, timeout, retry.now_if_timed().unwrap_or(0))
    }

    #[inline(always)]
    fn decide(&mut self, failure: Failure) -> Result<Wait, StopReason> {
        let now = self.retry().now_if_timed().unwrap_or(0);
        let retry = self.retry.as_retry();
        let entropy = || retry.rand_seed.unwrap_or_else(|| retry.clock.entropy());
        let withdraw = || retry.funds.withdraw();
        let ruling = self.controller.decide(&retry.policy, failure, now, entropy, withdraw);
        #[cfg(feature = "tracing")]
        match ruling {
            Ok(wait) => super::trace::retrying(&self.controller, failure, wait),
            Err(reason) => super::trace::gave_up(&self.controller, reason),
        }
        ruling
    }

    /// For adapters, which return the last outcome as it is: the wait before another attempt, or
    /// `None` if this outcome stands. A response whose verdict is `Stop` is a success.
    #[cfg(any(feature = "tower", feature = "reqwest"))]
    #[inline(always)]
    pub(crate) fn wait_after(
        &mut self,
        is_response: bool,
        verdict: Verdict,
        can_resend: bool,
    ) -> Option<Duration> {
        if is_response && verdict == Verdict::Stop {
            self.succeed();
            return None;
        }
        let verdict = if can_resend { verdict } else { Verdict::Stop };
        self.decide(Failure::of(verdict)).ok().map(Wait::duration)
    }

    pub(crate) fn hold<X>(&self, wait: Wait, error: X) -> Interruptible<X> {
        Interruptible { error, began: self.clock().now_nanos(), needed_token: wait.needed_token }
    }

    pub(crate) fn cancel<X>(&mut self, wait: Interruptible<X>) -> RetryError<X> {
        self.controller.cut_short(self.clock().now_nanos().saturating_sub(wait.began));
        if wait.needed_token {
            self.retry().funds.refund();
        }
        #[cfg(feature = "tracing")]
        super::trace::gave_up(&self.controller, StopReason::Cancelled);
        RetryError::new(wait.error, StopReason::Cancelled, &self.controller)
    }
}

impl<R: AsRetry<Clock: TimeSource>, L, U> Session<R, Hooks<L, U>> {
    /// Takes an attempt's result, and passes on a success.
    #[inline(always)]
    pub(crate) fn accept<T, E>(&mut self, result: Result<T, E>) -> Result<T, Rejected<E, U::Error>>
    where
        U: ValueHook<T, E>,
    {
        let value = self
            .hooks
            .values
            .accept(result.map_err(Rejected::Error)?)
            .map_err(Rejected::NotReady)?;
        self.succeed();
        Ok(value)
    }

    /// Takes what [`accept`](Self::accept) did not.
    #[inline(always)]
    pub(crate) fn reject<T, E>(
        &mut self,
        rejected: Rejected<E, U::Error>,
        cancelled: bool,
    ) -> Ruling<U::Error>
    where
        L: ErrorHook<E>,
        U: ValueHook<T, E>,
    {
        let verdict = match &rejected {
            Rejected::Error(error) => self.hooks.errors.verdict(error),
            Rejected::Unclassified(_) | Rejected::NotReady(_) => Verdict::Retry,
        };
        let not_ready = matches!(rejected, Rejected::NotReady(_));
        let decision = self.decide(Failure { verdict, not_ready, cancelled });
        let error = match rejected {
            Rejected::NotReady(value) => value,
            Rejected::Error(error) | Rejected::Unclassified(error) => {
                if let Ok(wait) = decision {
                    let event =
                        RetryEvent { attempt: self.controller.attempts(), delay: wait.duration() };
                    self.hooks.errors.notify(&error, event);
                }
                U::wrap(error)
            }
        };
        match decision {
            Ok(wait) => Ok((wait, error)),
            Err(reason) => Err(RetryError::new(error, reason, &self.controller)),
        }
    }
}
