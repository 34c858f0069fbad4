//! Iteration over a backoff's delays.

use core::iter::FusedIterator;
use core::time::Duration;

use super::backoff::Backoff;
use super::jitter::Jitter;
use super::spread::Fraction;

/// The endless iterator that [`Backoff::delays`](crate::Backoff::delays) returns.
///
/// ```
/// use holdoff::{Jitter, Policy};
///
/// let first_three: Vec<_> = Policy::DEFAULT.backoff().delays(Jitter::None, 0).take(3).collect();
/// assert_eq!(format!("{first_three:?}"), "[100ms, 200ms, 400ms]");
/// ```
#[derive(Clone, Debug)]
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct Delays {
    backoff: Backoff,
    jitter: Jitter,
    seed: u64,
    attempt: u32,
    prev: u64,
}

impl Delays {
    pub(super) const fn new(backoff: Backoff, jitter: Jitter, seed: u64) -> Self {
        Self { backoff, jitter, seed, attempt: 0, prev: 0 }
    }
}

impl Iterator for Delays {
    type Item = Duration;

    #[inline]
    fn next(&mut self) -> Option<Duration> {
        let window = self.jitter.window(&self.backoff, self.attempt, self.prev);
        self.prev = window.at(Fraction::from_seed(self.seed, self.attempt));
        self.attempt = self.attempt.saturating_add(1);
        Some(Duration::from_nanos(self.prev))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedIterator for Delays {}
