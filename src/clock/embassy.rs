//! Embassy's timer, for firmware.

use core::pin::Pin;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::task::{Context, Poll};
use core::time::Duration;

use embassy_time::{Instant, TICK_HZ, Timer};

use super::Clock;
use crate::delay::spread::scramble;
use crate::nanos::nanos;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A [`Clock`] on `embassy-time`. It needs no allocator and no compare-and-swap.
///
/// ```
/// use holdoff::{Policy, Retry, EmbassyClock};
///
/// static RETRY: Retry<EmbassyClock> = Retry::new(Policy::DEFAULT, EmbassyClock::new(0x5e71a1));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct EmbassyClock {
    first_seed: u64,
}

/// The timer of [`EmbassyClock`].
///
/// ```
/// use holdoff::{Clock, clock::EmbassyClock, clock::EmbassyDelay};
///
/// fn one_second(clock: EmbassyClock) -> EmbassyDelay {
///     clock.delay(std::time::Duration::from_secs(1))
/// }
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct EmbassyDelay(Timer);

impl EmbassyClock {
    /// `unique` must differ between devices: a serial number or a hardware random number. Devices
    /// that boot together have nothing else to keep their retries apart.
    ///
    /// ```
    /// # let serial_number = 0x5e71a1;
    /// let clock = holdoff::EmbassyClock::new(serial_number);
    /// ```
    #[must_use]
    pub const fn new(unique: u64) -> Self {
        // Seeds count up from here. Without the hash, the second run of one device would get the
        // same seed as the first run of the device with the next serial number.
        Self { first_seed: scramble(unique) }
    }
}

// Embassy's own conversions overflow on long durations. Whole seconds are split off to avoid that.
impl Clock for EmbassyClock {
    type Delay = EmbassyDelay;

    fn now_nanos(&self) -> u64 {
        let ticks = Instant::now().as_ticks();
        (ticks / TICK_HZ)
            .saturating_mul(NANOS_PER_SECOND)
            .saturating_add(ticks % TICK_HZ * NANOS_PER_SECOND / TICK_HZ)
    }

    fn delay(&self, duration: Duration) -> EmbassyDelay {
        let deadline = deadline(Instant::now().as_ticks(), nanos(duration));
        EmbassyDelay(Timer::at(Instant::from_ticks(deadline)))
    }

    fn entropy(&self) -> u64 {
        // Not `fetch_add`, which thumbv6m lacks. An interrupt in between only repeats a seed.
        static DRAWN: AtomicU32 = AtomicU32::new(0);
        let drawn = DRAWN.load(Relaxed);
        DRAWN.store(drawn.wrapping_add(1), Relaxed);
        self.first_seed.wrapping_add(u64::from(drawn))
    }
}

inherent_methods!(EmbassyClock);

impl Future for EmbassyDelay {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

fn deadline(now_ticks: u64, nanos: u64) -> u64 {
    let ticks = (nanos / NANOS_PER_SECOND)
        .saturating_mul(TICK_HZ)
        .saturating_add((nanos % NANOS_PER_SECOND * TICK_HZ).div_ceil(NANOS_PER_SECOND));
    // Part of the current tick has passed already, so the count starts at the next.
    now_ticks.saturating_add(u64::from(ticks != 0)).saturating_add(ticks)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host's ticks are too short for a real timer to show this.
    #[test]
    fn a_wait_is_rounded_up_and_skips_the_tick_in_progress() {
        let deadlines = [0, 1, NANOS_PER_SECOND].map(|nanos| deadline(10, nanos));
        assert_eq!(deadlines, [10, 12, 11 + TICK_HZ]);
    }
}
