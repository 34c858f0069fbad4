//! A [`Backoff`] in nanoseconds, and the arithmetic of each shape.

use core::time::Duration;

use crate::Backoff;
use crate::nanos::{min, nanos};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    Constant(u64),
    Linear {
        initial: u64,
        step: u64,
        max: u64,
    },
    /// The usual exponential, exact in integers. `initial` is not zero.
    Doubling {
        initial: u64,
        /// How many delays come before the cap.
        uncapped: u32,
        max: u64,
    },
    Exponential {
        initial: u64,
        factor: f64,
        max: u64,
    },
    Fibonacci {
        initial: u64,
        max: u64,
    },
    Table(&'static [Duration]),
}

impl Curve {
    #[inline]
    pub(crate) const fn new(backoff: &Backoff) -> Self {
        match *backoff {
            Backoff::Constant(delay) => Self::Constant(nanos(delay)),
            Backoff::Linear { initial, step, max } => {
                Self::Linear { initial: nanos(initial), step: nanos(step), max: nanos(max) }
            }
            Backoff::Exponential { initial, factor, max } => {
                let (initial, max) = (nanos(initial), nanos(max));
                if factor == 2.0 && initial != 0 {
                    Self::Doubling { initial, uncapped: doublings_within(initial, max), max }
                } else {
                    Self::Exponential { initial, factor, max }
                }
            }
            Backoff::Fibonacci { initial, max } => {
                Self::Fibonacci { initial: nanos(initial), max: nanos(max) }
            }
            Backoff::Table(delays) => Self::Table(delays),
        }
    }

    pub(crate) const fn to_backoff(self) -> Backoff {
        use Duration as D;
        match self {
            Self::Constant(delay) => Backoff::Constant(D::from_nanos(delay)),
            Self::Linear { initial, step, max } => {
                Backoff::linear(D::from_nanos(initial), D::from_nanos(step), D::from_nanos(max))
            }
            Self::Doubling { initial, max, .. } => {
                Backoff::doubling(D::from_nanos(initial), D::from_nanos(max))
            }
            Self::Exponential { initial, factor, max } => {
                Backoff::exponential(D::from_nanos(initial), factor, D::from_nanos(max))
            }
            Self::Fibonacci { initial, max } => {
                Backoff::fibonacci(D::from_nanos(initial), D::from_nanos(max))
            }
            Self::Table(delays) => Backoff::Table(delays),
        }
    }

    /// `initial` and `max`, for the shapes that grow.
    #[inline]
    pub(crate) const fn bounds(&self) -> Option<(u64, u64)> {
        match *self {
            Self::Linear { initial, max, .. }
            | Self::Doubling { initial, max, .. }
            | Self::Exponential { initial, max, .. }
            | Self::Fibonacci { initial, max } => Some((initial, max)),
            Self::Constant(_) | Self::Table(_) => None,
        }
    }

    /// Exponentials are nearly every caller's choice, so only they are inlined into each.
    #[inline(always)]
    pub(crate) const fn base(&self, attempt: u32) -> u64 {
        match *self {
            Self::Doubling { initial, uncapped, max } => {
                if attempt < uncapped {
                    initial << attempt
                } else {
                    max
                }
            }
            Self::Exponential { initial, factor, max } => {
                min(initial.saturating_add(round(initial as f64 * growth(factor, attempt))), max)
            }
            _ => self.base_of_other_shapes(attempt),
        }
    }

    #[inline(never)]
    const fn base_of_other_shapes(&self, attempt: u32) -> u64 {
        match *self {
            Self::Constant(delay) => delay,
            Self::Linear { initial, step, max } => {
                min(initial.saturating_add(step.saturating_mul(attempt as u64)), max)
            }
            Self::Fibonacci { initial, max } => {
                min(initial.saturating_mul(fibonacci(attempt)), max)
            }
            Self::Table([]) => 0,
            Self::Table(delays) => {
                nanos(delays[min(attempt as u64, delays.len() as u64 - 1) as usize])
            }
            Self::Doubling { .. } | Self::Exponential { .. } => unreachable!(),
        }
    }
}

/// How many of `initial`, 2 × `initial`, 4 × `initial`, … are at most `max`.
#[inline]
const fn doublings_within(initial: u64, max: u64) -> u32 {
    let shift = initial.leading_zeros().saturating_sub(max.leading_zeros());
    shift + (initial << shift <= max) as u32
}

/// To the nearest integer, saturating. NaN, which comes of 0 × ∞, gives 0.
#[inline]
const fn round(value: f64) -> u64 {
    // From here up, floats are whole. Adding it rounds and leaves the integer in the low bits,
    // which is several times quicker than a cast.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    if value < WHOLE { (value + WHOLE).to_bits() - WHOLE.to_bits() } else { value as u64 }
}

/// `factor^exponent − 1`, by squaring, since `powi` differs between platforms. Leaving the 1 out
/// keeps the digits of a factor near 1, whose powers could otherwise round out of order.
#[inline]
const fn growth(factor: f64, mut exponent: u32) -> f64 {
    let mut square = if factor > 1.0 { factor - 1.0 } else { 0.0 };
    let mut total = 0.0;
    loop {
        if exponent & 1 == 1 {
            total += square * (total + 1.0);
        }
        exponent >>= 1;
        if exponent == 0 {
            return total;
        }
        // A higher bit is still to come, and it will take any delay past any cap.
        if square > u64::MAX as f64 {
            return f64::INFINITY;
        }
        square *= square + 2.0;
    }
}

#[inline]
const fn fibonacci(index: u32) -> u64 {
    /// Every term that fits in 64 bits, then one that has saturated.
    const TERMS: &[u64; 94] = &{
        let mut terms = [1_u64; 94];
        let mut next = 2;
        while next < terms.len() {
            terms[next] = terms[next - 1].saturating_add(terms[next - 2]);
            next += 1;
        }
        terms
    };
    TERMS[min(index as u64, TERMS.len() as u64 - 1) as usize]
}
