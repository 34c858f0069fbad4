//! The time limit on one attempt, for `Run` and the adapters alike.
//!
//! An attempt may take its `timeout`, or what remains of `max_elapsed` if that is less. When
//! `max_elapsed` cuts it short, the run ends with the outcome of the attempt before, because that
//! says what is wrong with the service and a timeout of a few milliseconds does not. `last_outcome`
//! has the exception.

use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;

use super::{Rejected, Session, TimerOf};
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Verdict};
use crate::retry::parts::as_retry::AsRetry;

impl<R: AsRetry<Clock: Clock>> Session<R> {
    /// Call this while a `Run`'s attempt is pending. It is ready when that attempt's time is up, as it
    /// is already if the timer `is_due`.
    #[inline]
    pub(in crate::retry) fn poll_timed_out<E, X>(
        &self,
        timer: Pin<&mut TimerOf<R>>,
        timeout: Option<(Duration, &mut dyn FnMut() -> E)>,
        is_due: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Rejected<E, X>> {
        let Some((timeout, error)) = timeout else { return Poll::Pending };
        if !is_due {
            ready!(timer.poll_or_start(cx, || self.start_timeout(timeout)));
        }
        Poll::Ready(Rejected::TimedOut(error(), self.controller.limit_reached(&self.retry)))
    }

    /// The same for an adapter's attempt. It starts its timer when first polled.
    #[cfg(any(feature = "tower", feature = "reqwest"))]
    pub(crate) async fn timeout(&self, timeout: Duration) -> Cause {
        self.start_timeout(timeout).await;
        self.controller.limit_reached(&self.retry)
    }

    fn start_timeout(&self, timeout: Duration) -> <R::Clock as Clock>::Delay {
        self.clock().timeout(self.time_left().map_or(timeout, |left| left.min(timeout)))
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
