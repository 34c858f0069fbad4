//! The timer of smol and `async-io`.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use async_io::Timer;

use super::thread::StdClock;
use super::yielding::Yielding;
use crate::clock::{self, Clock};

/// A [`Clock`] on `async-io`, smol's timer. It brings its own thread, so it works on any executor.
///
/// ```
/// use holdoff::{Policy, Retry, SmolClock};
///
/// static RETRY: Retry<SmolClock> = Retry::new(Policy::DEFAULT, SmolClock);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct SmolClock;

/// The timer of [`SmolClock`].
///
/// ```
/// use holdoff::{Clock, clock::SmolClock, clock::SmolDelay};
///
/// fn one_second(clock: SmolClock) -> SmolDelay {
///     clock.delay(std::time::Duration::from_secs(1))
/// }
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct SmolDelay(Yielding<Timer>);

impl Clock for SmolClock {
    type Delay = SmolDelay;

    fn now_nanos(&self) -> u64 {
        clock::TimeSource::now_nanos(&StdClock)
    }

    fn delay(&self, duration: Duration) -> SmolDelay {
        SmolDelay(Yielding::new(Some(Timer::after(duration))))
    }

    fn entropy(&self) -> u64 {
        clock::TimeSource::entropy(&StdClock)
    }
}

inherent_methods!(SmolClock);

impl Future for SmolDelay {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll(cx)
    }
}
