//! The `tracing` events. They never see the error, whose text may hold a URL or a secret.

#![cfg_attr(not(feature = "tracing"), expect(unused_variables))]

use core::time::Duration;

use crate::controller::RetryController;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};

macro_rules! event {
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

pub(super) fn retrying(run: &RetryController, failure: Failure, delay: Duration) {
    let reason = match (failure.cause, failure.verdict) {
        (Cause::NotReady, _) => "NotReady",
        (_, Verdict::RetryAfter(_)) => "RetryAfter",
        (_, Verdict::RetryIn(_)) => "RetryIn",
        _ => "Retry",
    };
    event!(info, "retrying", run, delay = ?delay, reason = %reason);
}

pub(super) fn held_back(run: &RetryController, delay: Duration) {
    event!(debug, "holding off", run, delay = ?delay);
}

pub(super) fn gave_up(run: &RetryController, reason: StopReason) {
    // An error that was never worth a retry, such as "not found", is the caller's to report.
    if reason == StopReason::Permanent && run.attempts() == 1 {
        event!(debug, "giving up", run, waited = ?run.waited(), reason = ?reason);
    } else {
        event!(warn, "giving up", run, waited = ?run.waited(), reason = ?reason);
    }
}
