//! Tokio's timer.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use tokio::task::coop::{Unconstrained, unconstrained};
use tokio::time::{Instant, Sleep, sleep};

use super::thread::{StdClock, instant_nanos};
use super::yielding::{LONGEST_SLEEP, Yielding};
use crate::clock::{self, Clock};

/// A [`Clock`] on tokio's timer. It follows `tokio::time::pause`.
///
/// Like `tokio::time::sleep`, a wait panics outside a runtime that has its timer enabled.
///
/// ```
/// use holdoff::{Policy, Retry, TokioClock};
///
/// static RETRY: Retry<TokioClock> = Retry::new(Policy::DEFAULT, TokioClock);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TokioClock;

/// The timer of [`TokioClock`].
///
/// ```
/// use holdoff::{Clock, clock::TokioClock, clock::TokioDelay};
///
/// fn one_second(clock: TokioClock) -> TokioDelay {
///     clock.delay(std::time::Duration::from_secs(1))
/// }
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct TokioDelay(Yielding<Unconstrained<Sleep>>);

impl Clock for TokioClock {
    type Delay = TokioDelay;

    fn now_nanos(&self) -> u64 {
        instant_nanos(Instant::now().into_std())
    }

    fn delay(&self, duration: Duration) -> TokioDelay {
        // Unconstrained, or an attempt that uses up the task's cooperative budget at every poll
        // would keep its own timeout from firing.
        TokioDelay(Yielding::new(
            (duration <= LONGEST_SLEEP).then(|| unconstrained(sleep(duration))),
        ))
    }

    fn entropy(&self) -> u64 {
        clock::TimeSource::entropy(&StdClock)
    }
}

inherent_methods!(TokioClock);

impl Future for TokioDelay {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll(cx)
    }
}
