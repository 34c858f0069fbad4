//! The browser's timer.

use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;
use std::sync::OnceLock;

use gloo_timers::future::TimeoutFuture;
use web_time::Instant;

use super::{Clock, entropy};
use crate::nanos::nanos;

/// A [`Clock`] on `setTimeout` and `performance.now`, for wasm32 in browsers and workers.
///
/// It compiles for other targets, so that a workspace checks as a whole, but runs only on wasm32.
///
/// ```
/// use holdoff::{Policy, Retry, WasmClock};
///
/// static RETRY: Retry<WasmClock> = Retry::new(Policy::DEFAULT, WasmClock);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct WasmClock;

/// The timer of [`WasmClock`].
///
/// ```
/// use holdoff::{Clock, clock::WasmClock, clock::WasmDelay};
///
/// fn one_second(clock: WasmClock) -> WasmDelay {
///     clock.delay(std::time::Duration::from_secs(1))
/// }
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct WasmDelay {
    deadline: u64,
    timer: TimeoutFuture,
}

impl Clock for WasmClock {
    type Delay = WasmDelay;

    fn now_nanos(&self) -> u64 {
        static ORIGIN: OnceLock<Instant> = OnceLock::new();
        nanos(ORIGIN.get_or_init(Instant::now).elapsed())
    }

    fn delay(&self, duration: Duration) -> WasmDelay {
        let duration = nanos(duration);
        WasmDelay {
            deadline: self.now_nanos().saturating_add(duration),
            timer: set_timeout(duration),
        }
    }

    fn entropy(&self) -> u64 {
        // The standard library has no randomness on this target.
        entropy::next(|| (js_sys::Math::random() * (1_u64 << 53) as f64) as u64)
    }
}

inherent_methods!(WasmClock);

impl Future for WasmDelay {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(Pin::new(&mut self.timer).poll(cx));
            match self.deadline.saturating_sub(WasmClock.now_nanos()) {
                0 => return Poll::Ready(()),
                left => self.timer = set_timeout(left),
            }
        }
    }
}

/// Browsers wrap a timeout above `i32::MAX` ms and fire early, so long waits go in stages.
fn set_timeout(nanos: u64) -> TimeoutFuture {
    TimeoutFuture::new(nanos.div_ceil(1_000_000).min(i32::MAX as u64) as u32)
}
