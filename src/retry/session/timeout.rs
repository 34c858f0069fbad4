//! The time limit on one attempt, for `Run` and the adapters alike.
//!
//! An attempt may take its `timeout`, or what remains of `max_elapsed` if that is less. When
//! `max_elapsed` cuts it short, the run ends with the outcome of the attempt before, because that
//! says what is wrong with the service and a timeout of a few milliseconds does not. `last_outcome`
//! has the exception.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::{Session, TimerOf};
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Verdict};
use crate::retry::parts::as_retry::AsRetry;

impl<R: AsRetry<Clock: Clock>> Session<R> {
    /// Call this while an attempt is pending. It starts `timer` the first time, and is ready when
    /// the attempt's time is up.
    pub(in crate::retry) fn poll_timeout(
        &self,
        timer: Pin<&mut TimerOf<R>>,
        timeout: Duration,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let allowed = || self.time_left().map_or(timeout, |left| left.min(timeout));
        timer.poll_or_start(cx, || self.clock().timeout(allowed()))
    }

    pub(in crate::retry) fn limit_reached(&self) -> Cause {
        self.controller.limit_reached(&self.retry)
    }

    /// [`poll_timeout`](Self::poll_timeout) as a future, which starts its timer when first polled.
    #[cfg(any(feature = "tower", feature = "reqwest"))]
    pub(crate) async fn timeout(&self, timeout: Duration) -> Cause {
        let mut timer = core::pin::pin!(super::timer::Timer::STOPPED);
        core::future::poll_fn(|cx| self.poll_timeout(timer.as_mut(), timeout, cx)).await;
        self.limit_reached()
    }

    /// Whether the last outcome must be kept through the next attempt. It may hold a lock or a
    /// connection, so a driver drops it otherwise.
    pub(crate) fn needs_earlier_outcome(&self, has_timeout: bool) -> bool {
        has_timeout && self.retry.as_retry().policy.max_elapsed.is_some()
    }
}

/// The outcome to report after an attempt that ended for `cause`, and got `verdict`.
///
/// A caller who would not retry a timeout fears that such an attempt has had its effect. An earlier
/// outcome, such as "throttled", would tell that caller that it has not.
pub(crate) fn last_outcome<X>(cause: Cause, verdict: Verdict, earlier: Option<X>, latest: X) -> X {
    let is_safe = !matches!(verdict, Verdict::Stop | Verdict::CannotResend);
    earlier.filter(|_| cause == Cause::Deadline && is_safe).unwrap_or(latest)
}

/// Of two timeouts, the one that holds.
pub(crate) fn shorter<M>(
    a: Option<(Duration, M)>,
    b: Option<(Duration, M)>,
) -> Option<(Duration, M)> {
    match (a, b) {
        (Some(a), Some(b)) if b.0 < a.0 => Some(b),
        (a, b) => a.or(b),
    }
}
