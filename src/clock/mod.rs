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

/// The time, the timers and the random seeds that async retries need.
///
/// The crate has a clock for each common runtime, and `AnyClock::from_sleep` makes one of any sleep
/// function. Implement this only if neither fits. Your timer should survive [`Duration::MAX`], never
/// wake early, and yield to the executor even on a zero delay, so that a failing loop cannot starve
/// other tasks.
///
/// A clock that wraps another must forward all four methods, [`timeout`](Self::timeout) included.
///
/// ```
/// use holdoff::{Clock, ManualClock, Policy, Retry};
/// use std::time::Duration;
///
/// /// Logs each wait of the clock inside.
/// struct Logging<C>(C);
///
/// impl<C: Clock> Clock for Logging<C> {
///     type Delay = C::Delay;
///
///     fn now_nanos(&self) -> u64 {
///         self.0.now_nanos()
///     }
///
///     fn delay(&self, duration: Duration) -> C::Delay {
///         println!("waiting {duration:?}");
///         self.0.delay(duration)
///     }
///
///     fn entropy(&self) -> u64 {
///         self.0.entropy()
///     }
///
///     fn timeout(&self, duration: Duration) -> C::Delay {
///         self.0.timeout(duration)
///     }
/// }
///
/// let retry = Retry::new(Policy::DEFAULT, Logging(ManualClock::new()));
/// assert!(pollster::block_on(retry.run(|| async { Err::<(), _>("down") })).is_err());
/// ```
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

    /// The seed for one run's jitter. Any random number will do. The crate's clocks start at a random
    /// value and count up, which spreads the runs of one process a little more evenly.
    fn entropy(&self) -> u64;

    /// A timer that limits an attempt. On a real clock this is the same as [`delay`](Self::delay). A
    /// test clock that skips waits must not skip this, or every attempt would time out at once.
    fn timeout(&self, duration: Duration) -> Self::Delay {
        self.delay(duration)
    }
}

/// The time and the random seeds, which async and blocking clocks both supply.
///
/// Every [`Clock`] has this already. Implement it for a clock that is only a [`BlockingClock`]. If you
/// will pass that clock by reference, implement it for the reference too.
///
/// ```
/// use holdoff::{StdClock, clock::TimeSource};
///
/// let start = StdClock.now_nanos();
/// assert!(StdClock.now_nanos() >= start);
/// ```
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

/// A clock for blocking retries. `StdClock` is the usual one; implement this on a device that has no
/// operating system.
///
/// ```
/// # fn uptime_nanos() -> u64 { 0 }
/// # fn hardware_random() -> u64 { 4 }
/// use holdoff::{BlockingClock, clock::TimeSource};
/// use core::time::Duration;
///
/// struct Spin;
///
/// impl TimeSource for Spin {
///     fn now_nanos(&self) -> u64 { uptime_nanos() }
///     fn entropy(&self) -> u64 { hardware_random() }
/// }
///
/// impl BlockingClock for Spin {
///     fn sleep(&self, duration: Duration) {
///         let start = uptime_nanos();
///         while Duration::from_nanos(uptime_nanos() - start) < duration {}
///     }
/// }
/// ```
///
/// This is not the same trait as [`Clock`], so a clock that puts the thread to sleep cannot be used
/// in async code by mistake:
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
