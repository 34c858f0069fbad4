//! Clocks supply the time, the timers and the random seed for jitter.

/// `Clock` and `TimeSource` have two methods of the same names, so a call is ambiguous where both
/// traits are imported. Rust prefers a type's own methods, which this adds.
#[cfg(any(feature = "std", feature = "embassy"))]
macro_rules! inherent_methods {
    ($clock:ty) => {
        impl $clock {
            /// The same as [`Clock::now_nanos`], with no trait to import.
            #[must_use]
            pub fn now_nanos(&self) -> u64 {
                Clock::now_nanos(self)
            }

            /// The same as [`Clock::entropy`], with no trait to import.
            #[must_use]
            pub fn entropy(&self) -> u64 {
                Clock::entropy(self)
            }
        }
    };
}

#[cfg(feature = "std")]
mod any;
#[cfg(feature = "embassy")]
mod embassy;
#[cfg(any(
    feature = "wasm",
    all(feature = "std", not(all(target_family = "wasm", target_os = "unknown")))
))]
mod entropy;
#[cfg(feature = "std")]
mod manual;
// `std::time` panics on wasm32-unknown-unknown, so the clocks built on it are left out there.
#[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
mod native;
mod pointers;
#[cfg(feature = "wasm")]
mod wasm;

use core::time::Duration;

#[cfg(feature = "std")]
pub use any::{AnyBlockingClock, AnyClock};
#[cfg(feature = "embassy")]
pub use embassy::{EmbassyClock, EmbassyDelay};
#[cfg(feature = "std")]
pub use manual::{ManualClock, ManualDelay};
#[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use native::*;
#[cfg(feature = "wasm")]
pub use wasm::{WasmClock, WasmDelay};

/// Time and entropy for async code.
///
/// A clock on a real timer should survive [`Duration::MAX`], never wake early, and yield to the
/// executor even on a zero delay, so that a failing loop cannot starve other tasks.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async clock",
    note = "async retries need a `Clock`, such as `TokioClock` from holdoff's `tokio` feature",
    note = "`StdClock` is for `blocking` and `check_blocking` only"
)]
pub trait Clock {
    /// The timer. It is stored inside every retrying future, so box it if it is large.
    type Delay: Future<Output = ()>;

    /// Monotonic nanoseconds from any origin.
    fn now_nanos(&self) -> u64;

    /// A timer for a wait between attempts.
    fn delay(&self, duration: Duration) -> Self::Delay;

    /// Seeds a run that has no [`rand_seed`](crate::Retry::rand_seed). Start at a random value and
    /// count up: processes then differ, and the runs within one spread evenly.
    fn entropy(&self) -> u64;

    /// A timer that races an attempt. Only a fake clock needs to tell it from a wait.
    fn timeout(&self, duration: Duration) -> Self::Delay {
        self.delay(duration)
    }
}

/// What async and blocking clocks have in common. Every [`Clock`] is one already; implement it
/// only for a clock that is just a [`BlockingClock`], and also for a reference to it if you will
/// lend it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a clock",
    note = "use one of holdoff's clocks, or implement `Clock` or `BlockingClock`"
)]
pub trait TimeSource {
    /// As [`Clock::now_nanos`].
    fn now_nanos(&self) -> u64;

    /// As [`Clock::entropy`].
    fn entropy(&self) -> u64;
}

#[diagnostic::do_not_recommend]
impl<C: Clock> TimeSource for C {
    fn now_nanos(&self) -> u64 {
        Clock::now_nanos(self)
    }

    fn entropy(&self) -> u64 {
        Clock::entropy(self)
    }
}

/// Time and entropy for blocking code. It is a trait of its own so that a clock that puts the
/// thread to sleep cannot be handed to async code:
///
/// ```compile_fail,E0277
/// use holdoff::{Policy, Retry, StdClock};
///
/// let retry = Retry::new(Policy::default(), StdClock);
/// let run = retry.run(|| async { Ok::<(), ()>(()) });
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot block a thread",
    note = "blocking retries need a `BlockingClock`, such as `StdClock`"
)]
pub trait BlockingClock: TimeSource {
    /// Blocks for at least `duration`.
    fn sleep(&self, duration: Duration);

    /// Blocks for at least `duration`, or until `interrupted` returns true.
    ///
    /// The provided method asks every 10 ms. A clock can park the thread instead, because a
    /// cancellation unparks it.
    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        let mut left = duration;
        while !left.is_zero() && !interrupted() {
            let slice = left.min(Duration::from_millis(10));
            self.sleep(slice);
            left -= slice;
        }
    }
}
