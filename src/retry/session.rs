//! One run's steps, shared by every form: feed the controller, and act on its answer.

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

/// What a form does after an attempt.
pub(crate) enum Step<T, X> {
    Finish(Result<T, RetryError<X>>),
    /// The error comes along for a cancellable form to keep. Any other drops it before it waits.
    Wait(Wait, X),
}

/// A wait in progress, with what it takes to report its cancellation.
#[derive(Debug)]
pub struct Interruptible<X> {
    error: X,
    began: u64,
    needed_token: bool,
}

impl<R: AsRetry, H> Session<R, H> {
    /// Reads no clock; [`begin`](Self::begin) does.
    #[inline]
    pub(crate) fn new(retry: R, hooks: H) -> Self {
        Self { retry, controller: RetryController::new(0), hooks }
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
        self.controller.clear();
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
        self.controller = RetryController::new(self.now_if_timed());
    }

    /// A wait is over, and the next attempt starts now.
    #[inline]
    pub(crate) fn resume(&mut self) {
        if self.retry().policy.reset_after.is_some() {
            self.controller.on_attempt(self.clock().now_nanos());
        }
    }

    pub(crate) fn time_allowed(&self, timeout: core::time::Duration) -> core::time::Duration {
        self.controller.time_allowed(&self.retry().policy, timeout, self.now_if_timed())
    }

    #[inline]
    pub(crate) fn decide(&mut self, failure: Failure) -> Result<Wait, StopReason> {
        let now = self.now_if_timed();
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

    #[inline]
    fn now_if_timed(&self) -> u64 {
        if self.retry().policy.is_timed() { self.clock().now_nanos() } else { 0 }
    }

    #[inline]
    fn step<T, X>(&self, ruling: Result<Wait, StopReason>, error: X) -> Step<T, X> {
        match ruling {
            Ok(wait) => Step::Wait(wait, error),
            Err(reason) => Step::Finish(Err(RetryError::new(error, reason, &self.controller))),
        }
    }
}

impl<R: AsRetry<Clock: TimeSource>, L, U> Session<R, Hooks<L, U>> {
    /// Takes an attempt's result.
    #[inline]
    pub(crate) fn settle<T, E>(
        &mut self,
        result: Result<T, E>,
        cancelled: bool,
    ) -> Step<T, U::Error>
    where
        L: ErrorHook<E>,
        U: ValueHook<T, E>,
    {
        match result.map(|value| self.hooks.values.accept(value)) {
            Ok(Ok(value)) => {
                self.succeed();
                Step::Finish(Ok(value))
            }
            Ok(Err(value)) => {
                let ruling =
                    self.decide(Failure { verdict: Verdict::Retry, not_ready: true, cancelled });
                self.step(ruling, value)
            }
            Err(error) => {
                let verdict = self.hooks.errors.verdict(&error);
                self.fail(error, verdict, cancelled)
            }
        }
    }

    /// Takes an error whose meaning is known.
    #[inline]
    pub(crate) fn fail<T, E>(
        &mut self,
        error: E,
        verdict: Verdict,
        cancelled: bool,
    ) -> Step<T, U::Error>
    where
        L: ErrorHook<E>,
        U: ValueHook<T, E>,
    {
        let ruling = self.decide(Failure { verdict, not_ready: false, cancelled });
        if let Ok(wait) = ruling {
            let event = RetryEvent { attempt: self.controller.attempts(), delay: wait.duration() };
            self.hooks.errors.notify(&error, event);
        }
        self.step(ruling, U::wrap(error))
    }
}
