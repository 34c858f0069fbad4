//! The `tracing` events. They never see the error, whose text may hold a URL or a secret.

use crate::controller::{Failure, Wait};
use crate::{RetryController, StopReason, Verdict};

pub(super) fn retrying(run: &RetryController, failure: Failure, wait: Wait) {
    let reason = match failure.verdict {
        _ if failure.not_ready => "NotReady",
        Verdict::RetryAfter(_) => "RetryAfter",
        _ => "Retry",
    };
    tracing::info!(
        target: "holdoff",
        attempt = run.attempts(),
        delay = ?wait.duration(),
        reason = %reason,
        seed = run.seed(),
        "retrying"
    );
}

pub(super) fn gave_up(run: &RetryController, reason: StopReason) {
    tracing::warn!(
        target: "holdoff",
        attempt = run.attempts(),
        waited = ?run.waited(),
        reason = ?reason,
        seed = run.seed(),
        "giving up"
    );
}
