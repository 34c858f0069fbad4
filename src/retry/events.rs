//! Telling the observer and `tracing` what a run does. Neither sees the error, whose text may hold a
//! URL or a secret.

#![cfg_attr(not(all(feature = "std", feature = "tracing")), allow(unused_variables))]

use core::time::Duration;

use super::as_retry::AsRetry;
#[cfg(feature = "std")]
use super::observe::RunEvent;
use super::session::Session;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};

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

macro_rules! observe {
    ($session:ident, $event:expr $(, if $condition:expr)?) => {
        #[cfg(feature = "std")]
        if let Some(observer) = $session.retry.as_retry().observer.as_ref()$(.filter(|_| $condition))? {
            observer.notify($event);
        }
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
    pub(super) fn report_attempt(&self) {
        let run = &self.controller;
        observe!(self, RunEvent::RetrySent { attempt: run.attempt() }, if run.is_waiting());
    }

    pub(super) fn report_held_back(&self, delay: Duration) {
        let run = &self.controller;
        trace!(debug, "holding off", run, delay = ?delay);
        observe!(self, RunEvent::HeldBack { delay });
    }

    pub(super) fn report_success(&self) {
        self.report_attempt();
        let run = &self.controller;
        observe!(self, RunEvent::Succeeded { attempts: run.attempt(), waited: run.waited() }, if !run.has_made_progress());
    }

    pub(super) fn report_giving_up(&self, reason: StopReason) {
        let run = &self.controller;
        // An error that was never worth a retry, such as "not found", is the caller's to report.
        if reason == StopReason::Permanent && run.attempts() == 1 {
            trace!(debug, "giving up", run, waited = ?run.waited(), reason = ?reason);
        } else {
            trace!(warn, "giving up", run, waited = ?run.waited(), reason = ?reason);
        }
        observe!(self, RunEvent::GaveUp { attempts: run.attempts(), waited: run.waited(), reason });
    }
}
