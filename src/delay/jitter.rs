//! Jitter: the window that a delay is drawn from.

use super::backoff::Backoff;
use super::spread::Fraction;
use crate::nanos::{max, min};

/// How a delay is randomised, so that clients that fail together do not retry together.
///
/// The [`Backoff`] gives a base delay. Jitter picks the real delay at random from a range around that,
/// and never above the backoff's `max`.
///
/// With `Full`, the default, the base delay is a ceiling and not a floor: a first delay of 200 ms
/// means anything from 0 to 200 ms. Use `Equal` or `Proportional` if waits must not be very short.
///
/// ```
/// use holdoff::{Backoff, Jitter};
/// use std::time::Duration;
///
/// let backoff = Backoff::Constant(Duration::from_millis(200));
/// for delay in backoff.delays(Jitter::Equal, 7).take(10) {
///     assert!((100..=200).contains(&delay.as_millis()));
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Jitter {
    /// Exactly the base delay.
    None,
    /// From zero to the base delay. The choice for most clients, unless waits need a floor.
    #[default]
    Full,
    /// From half the base delay to all of it.
    Equal,
    /// From the first delay to three times the previous one. The backoff gives only the first
    /// delay and the cap. With no room between the two, and on `Constant` and `Table`, which have
    /// no cap, it acts as `Equal`.
    Decorrelated,
    /// The base delay, give or take this share of it: `0.2` is ±20%. A share outside 0 to 1 acts
    /// as the nearer end, and NaN as 0.
    Proportional(f64),
}

/// The shortest and longest wait, both included, in nanoseconds.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) low: u64,
    pub(crate) high: u64,
}

impl Jitter {
    /// `prev` is the previous delay, or zero.
    #[inline]
    pub(crate) const fn window(&self, backoff: &Backoff, attempt: u32, prev: u64) -> Window {
        let base = backoff.base(attempt);
        match *self {
            Self::None | Self::Full | Self::Equal => self.up_to(base),
            Self::Decorrelated => match backoff.bounds() {
                Some((first, cap)) if first < cap => {
                    let anchor = match max(prev, first) {
                        0 => base,
                        anchor => anchor,
                    };
                    Window { low: first, high: min(anchor.saturating_mul(3), cap) }
                }
                _ => Self::Equal.up_to(base),
            },
            Self::Proportional(share) => {
                // The cast turns NaN and negative shares into 0.
                let reach = min((base as f64 * share) as u64, base);
                let cap = match backoff.bounds() {
                    Some((_, cap)) => cap,
                    None => u64::MAX,
                };
                Window { low: base - reach, high: min(base.saturating_add(reach), cap) }
            }
        }
    }

    /// The window of `None`, `Full` or `Equal`.
    pub(super) const fn up_to(&self, base: u64) -> Window {
        let low = match self {
            Self::Full => 0,
            Self::Equal => base / 2,
            _ => base,
        };
        Window { low, high: base }
    }

    /// Lifts `window` to a server's hint. Clients given one hint would all return at that instant,
    /// so with jitter the window stays an eighth of the hint wide, and it passes the old top only
    /// where the hint leaves no room below.
    pub(crate) const fn lift(self, window: Window, hint: u64) -> Window {
        let width = if matches!(self, Self::None) { 0 } else { hint / 8 };
        let high = max(window.high, hint.saturating_add(width));
        Window { low: max(hint, min(window.low, high - width)), high }
    }
}

impl Window {
    pub(crate) const fn exactly(wait: u64) -> Self {
        Self { low: wait, high: wait }
    }

    pub(crate) const fn at(self, Fraction(fraction): Fraction) -> u64 {
        let values = (self.high - self.low).saturating_add(1) as u128;
        self.low + ((values * fraction as u128) >> 64) as u64
    }
}
