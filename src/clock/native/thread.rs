//! The operating system's clock, for blocking code.

use core::hash::BuildHasher;
use core::time::Duration;
use std::hash::RandomState;
use std::sync::OnceLock;
use std::thread;
use std::time::Instant;

use crate::clock::{BlockingClock, TimeSource, entropy};
use crate::nanos::nanos;

/// A [`BlockingClock`] that puts the thread to sleep.
///
/// ```
/// use holdoff::{Policy, Retry, StdClock};
///
/// static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct StdClock;

impl TimeSource for StdClock {
    fn now_nanos(&self) -> u64 {
        instant_nanos(Instant::now())
    }

    fn entropy(&self) -> u64 {
        // The standard library keys its hasher from the operating system's random numbers.
        entropy::next(|| RandomState::new().hash_one(()))
    }
}

macro_rules! forward_time {
    ($($pointer:ty),*) => {$(
        impl TimeSource for $pointer {
            fn now_nanos(&self) -> u64 {
                StdClock.now_nanos()
            }

            fn entropy(&self) -> u64 {
                StdClock.entropy()
            }
        }
    )*};
}

forward_time!(&StdClock, std::rc::Rc<StdClock>, std::sync::Arc<StdClock>);

impl BlockingClock for StdClock {
    fn sleep(&self, duration: Duration) {
        thread::sleep(duration);
    }

    // Parking returns at once on WASI, so there the provided method sleeps in slices.
    #[cfg(not(target_family = "wasm"))]
    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        let start = Instant::now();
        let mut left = duration;
        while !left.is_zero() && !interrupted() {
            thread::park_timeout(left);
            left = duration.saturating_sub(start.elapsed());
        }
    }
}

pub(super) fn instant_nanos(instant: Instant) -> u64 {
    /// What the origin reads as. Not 0, because a paused tokio runtime can be behind the origin.
    const AT_ORIGIN: u64 = 1 << 60;
    static ORIGIN: OnceLock<Instant> = OnceLock::new();

    let origin = *ORIGIN.get_or_init(Instant::now);
    match instant.checked_duration_since(origin) {
        Some(after) => AT_ORIGIN.saturating_add(nanos(after)),
        None => AT_ORIGIN.saturating_sub(nanos(origin - instant)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_before_the_origin_keep_their_distance() {
        let now = Instant::now();
        let earlier = now - Duration::from_secs(5);
        assert_eq!(instant_nanos(now) - instant_nanos(earlier), 5_000_000_000);
    }
}
