//! Telling the observer and `tracing` what a run does. Neither sees the error, whose text may hold a
//! URL or a secret.

#![cfg_attr(not(all(feature = "std", feature = "tracing")), allow(unused_variables))]

use core::time::Duration;

use super::Session;
use crate::controller::permit::Refusal;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};
#[cfg(feature = "std")]
use crate::retry::observe::RunEvent;
use crate::retry::parts::as_retry::AsRetry;

macro_rules! trace {
    ($level:ident, $message:literal, $run:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::$level!(
            target: "holdoff",
            attempt = $run.attempts(),
            $($fields)*,
            seed = $run.seed(),
            $message
        );
    };
}

impl<R: AsRetry> Session<R> {
    pub(super) fn report_retry_planned(&self, failure: Failure, delay: Duration) {
        let reason = match (failure.cause, failure.verdict) {
            (Cause::NotReady, _) => "NotReady",
            (_, Verdict::RetryAfter(_)) => "RetryAfter",
            (_, Verdict::RetryIn(_)) => "RetryIn",
            _ => "Retry",
        };
        let run = &self.controller;
        trace!(info, "retrying", run, delay = ?delay, reason = %reason);
    }

    /// Call this at any sign of an attempt, before the controller hears of it. If the run was
    /// waiting until then, that attempt is a retry that has not been reported yet.
    #[inline]
    pub(super) fn report_attempt(&self) {
        #[cfg(feature = "std")]
        self.observe(|run| {
            run.is_waiting().then(|| RunEvent::RetrySent { attempt: run.attempt() })
        });
    }

    pub(super) fn report_held_back(&self, reason: Refusal, delay: Duration) {
        let run = &self.controller;
        trace!(debug, "holding off", run, delay = ?delay, reason = ?reason);
        #[cfg(feature = "std")]
        self.observe(|_| Some(RunEvent::HeldBack { delay, stalled: reason == Refusal::Stalled }));
    }

    #[inline]
    pub(super) fn report_success(&self) {
        self.report_attempt();
        #[cfg(feature = "std")]
        self.observe(|run| {
            let (attempts, waited) = (run.attempt(), run.waited());
            (!run.has_made_progress()).then_some(RunEvent::Succeeded { attempts, waited })
        });
    }

    pub(super) fn report_giving_up(&self, reason: StopReason) {
        let run = &self.controller;
        // An error that was never worth a retry, such as "not found", is the caller's to report.
        if reason == StopReason::Permanent && run.attempts() == 1 {
            trace!(debug, "giving up", run, waited = ?run.waited(), reason = ?reason);
        } else {
            trace!(warn, "giving up", run, waited = ?run.waited(), reason = ?reason);
        }
        #[cfg(feature = "std")]
        self.observe(|run| {
            Some(RunEvent::GaveUp { attempts: run.attempts(), waited: run.waited(), reason })
        });
    }

    #[cfg(feature = "std")]
    #[inline]
    fn observe(&self, event: impl FnOnce(&crate::RetryController) -> Option<RunEvent>) {
        if let Some(observer) = &self.retry.as_retry().observer {
            observer.notify_of(&self.controller, event);
        }
    }
}
