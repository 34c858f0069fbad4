//! What every driver does around the controller: report an attempt, call the hooks, and sleep.

mod events;
pub(crate) mod timeout;
pub(crate) mod timer;

use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;

use self::timeout::last_outcome;
use self::timer::Timer;
use crate::clock::{Clock, TimeSource};
use crate::controller::RetryController;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};
use crate::controller::wait::{Fallback, Sleep};
use crate::retry::error::RetryError;
use crate::retry::parts::as_retry::AsRetry;
use crate::retry::parts::hooks::{ErrorHook, RetryEvent};
use crate::retry::parts::outcome::{ErrorSlot, ValueHook};

pub(in crate::retry) type TimerOf<R> = Timer<<<R as AsRetry>::Clock as Clock>::Delay>;

pub(crate) struct Session<R: AsRetry> {
    pub(crate) retry: R,
    pub(crate) controller: RetryController,
}

/// An attempt that did not succeed. `X` is what the run's `RetryError` would hold.
pub(in crate::retry) enum Rejected<E, X> {
    Error(E),
    TimedOut(E, Cause),
    /// An error that the caller has already asked to retry.
    #[cfg_attr(not(feature = "stream"), expect(dead_code, reason = "only a stream has these"))]
    Unclassified(E),
    /// An `Ok` value that was refused. With no verdict, it is only not ready.
    Value((X, Option<Verdict>)),
}

/// Passes on an attempt's value if it is a success.
#[inline]
pub(in crate::retry) fn accept<T, E, U: ValueHook<T, E>>(
    values: &mut U,
    result: Result<T, E>,
) -> Result<T, Rejected<E, U::Error>> {
    values.accept(result.map_err(Rejected::Error)?).map_err(Rejected::Value)
}

impl<R: AsRetry> Session<R> {
    pub(crate) fn new(retry: R) -> Self {
        Self { retry, controller: RetryController::UNSTARTED }
    }

    pub(crate) fn clock(&self) -> &R::Clock {
        self.retry.as_retry().clock()
    }

    pub(crate) fn finish(&mut self) {
        self.controller.finish(self.retry.as_retry().budget.get());
    }

    /// Gives up in a wait, which only a run that keeps its last error can do.
    fn give_up_waiting<X>(
        &mut self,
        slot: &mut impl ErrorSlot<X>,
        reason: StopReason,
    ) -> RetryError<X> {
        self.give_up(slot.take().expect("a run that can stop in a wait keeps its error"), reason)
    }

    fn give_up<X>(&mut self, error: X, reason: StopReason) -> RetryError<X> {
        let error = RetryError::new(error, reason, &self.controller);
        self.finish();
        error
    }
}

impl<R: AsRetry<Clock: TimeSource>> Session<R> {
    pub(crate) fn begin_attempt(&mut self) {
        self.report_attempt();
        self.controller.begin_attempt(&self.retry);
    }

    pub(crate) fn succeed(&mut self) {
        self.report_success();
        self.controller.succeed(&self.retry);
    }

    pub(in crate::retry) fn progress(&mut self) {
        self.succeed();
        self.controller.progress();
    }

    pub(in crate::retry) fn connect(&mut self) {
        self.report_attempt();
        self.controller.connect(&self.retry);
    }

    pub(in crate::retry) fn remaining_wait(&self) -> Duration {
        Duration::from_nanos(self.controller.remaining_wait(&self.retry))
    }

    /// Starts the next attempt of an `Attempts` after its wait, or gives up if the wait says so.
    pub(in crate::retry) fn resume<X>(
        &mut self,
        slot: &mut impl ErrorSlot<X>,
        ended: Result<(), StopReason>,
    ) -> Result<(), RetryError<X>> {
        ended.map_err(|reason| self.give_up_waiting(slot, reason))?;
        slot.take();
        self.begin_attempt();
        Ok(())
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.controller.time_left(&self.retry)
    }

    #[inline]
    pub(crate) fn decide(
        &mut self,
        failure: Failure,
        sleep: Sleep,
    ) -> Result<RetryEvent, StopReason> {
        self.report_attempt();
        let decision = self.controller.decide(&self.retry, failure, sleep);
        let delay =
            Duration::from_nanos(decision.inspect_err(|&reason| self.report_giving_up(reason))?);
        self.report_retry_planned(failure, delay);
        Ok(RetryEvent { attempt: self.controller.attempts(), delay })
    }

    /// Every wait ends here. Gives a further wait, or `None` if the attempt may start.
    pub(crate) fn end_wait(
        &mut self,
        cancelled: bool,
        fallback: Fallback,
    ) -> Result<Option<Duration>, StopReason> {
        if cancelled {
            return Err(self.stop_waiting(StopReason::Cancelled));
        }
        match self.controller.end_wait(&self.retry, fallback) {
            Ok(None) => Ok(None),
            Ok(Some((refusal, wait))) => {
                let wait = Duration::from_nanos(wait);
                self.report_held_back(refusal, wait);
                Ok(Some(wait))
            }
            Err(reason) => {
                self.report_giving_up(reason);
                Err(reason)
            }
        }
    }

    /// The driver cannot make the retry that it is waiting for.
    pub(crate) fn stop_waiting(&mut self, reason: StopReason) -> StopReason {
        self.controller.cut_wait(&self.retry);
        self.report_giving_up(reason);
        reason
    }

    /// Handles an attempt that did not succeed. Gives the wait before the next, or the run's error.
    ///
    /// With the wait comes the attempt's error, if the hooks have no place for it and a deadline
    /// could pass during that wait. `errors` is `dyn` so that this is not compiled again for every closure.
    // Without this, eight retries take up to three quarters longer.
    #[inline]
    pub(in crate::retry) fn reject<T, E, U: ValueHook<T, E>>(
        &mut self,
        (errors, values, slot): (&mut dyn ErrorHook<E>, &U, &mut impl ErrorSlot<U::Error>),
        rejected: Rejected<E, U::Error>,
        cancelled: bool,
        sleep: Sleep,
    ) -> Result<(Duration, Option<U::Error>), RetryError<U::Error>> {
        let (verdict, cause) = match &rejected {
            Rejected::Error(error) => (errors.verdict(error), Cause::Error),
            Rejected::TimedOut(error, limit) => (errors.verdict(error), *limit),
            Rejected::Unclassified(_) => (None, Cause::Error),
            Rejected::Value((_, None)) => (None, Cause::NotReady),
            Rejected::Value((_, verdict)) => (*verdict, Cause::Error),
        };
        let verdict = verdict.unwrap_or(Verdict::Retry);
        let obstacle = cancelled.then_some(StopReason::Cancelled);
        let decision = self.decide(Failure { verdict, cause, obstacle }, sleep);

        let last = match rejected {
            Rejected::Error(error)
            | Rejected::TimedOut(error, _)
            | Rejected::Unclassified(error) => {
                decision.into_iter().for_each(|event| errors.notify(&error, event));
                values.wrap(error)
            }
            Rejected::Value((value, _)) => value,
        };
        match decision {
            Ok(event) => {
                let has_deadline = self.retry.as_retry().policy.max_elapsed.is_some();
                Ok((event.delay, slot.keep(last).filter(|_| has_deadline)))
            }
            Err(reason) => {
                Err(self.give_up(last_outcome(cause, verdict, slot.take(), last), reason))
            }
        }
    }
}

impl<R: AsRetry<Clock: Clock>> Session<R> {
    pub(in crate::retry) fn start_timer(&self, wait: Duration) -> TimerOf<R> {
        Timer::running(self.clock().delay(wait))
    }

    /// Finishes a `Run`'s wait, and drops its last outcome unless the next attempt's timeout needs that.
    pub(in crate::retry) fn poll_retry<T, E, U: ValueHook<T, E>>(
        &mut self,
        timer: Pin<&mut TimerOf<R>>,
        (has_timeout, values, slot): (bool, &U, &mut impl ErrorSlot<U::Error>),
        cancelled: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), RetryError<U::Error>>> {
        let has_error = slot.is_full();
        ready!(self.poll_wait(timer, cancelled && has_error, has_error, cx))
            .map_err(|reason| self.give_up_waiting(slot, reason))?;
        if let Some(last) = slot.take().filter(|last| !values.may_block_retry(last)) {
            if self.needs_earlier_outcome(has_timeout) {
                slot.keep(last);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Ready when the next attempt may start. If the budget holds it back, this restarts `timer`.
    pub(in crate::retry) fn poll_wait(
        &mut self,
        mut timer: Pin<&mut TimerOf<R>>,
        cancelled: bool,
        has_error: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), StopReason>> {
        loop {
            if cancelled {
                timer.as_mut().stop();
            }
            ready!(timer.as_mut().poll(cx));
            match self.end_wait(cancelled, Fallback::whole_if(has_error))? {
                Some(further) => timer.set(self.start_timer(further)),
                None => return Poll::Ready(Ok(())),
            }
        }
    }
}

impl<R: AsRetry> Drop for Session<R> {
    fn drop(&mut self) {
        if self.controller.holds_permit() {
            self.finish();
        }
    }
}
