//! Naming the settings that make no sense.

use core::time::Duration;

use super::Policy;
use crate::delay::backoff::Backoff;
use crate::delay::jitter::Jitter;

/// A setting that [`Policy::validate`] refuses.
///
/// ```
/// let error = holdoff::Policy::DEFAULT.max_attempts(0).validate().unwrap_err();
/// assert!(error.to_string().starts_with("`max_attempts` is 0"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// `max_attempts` is 0.
    #[error("`max_attempts` is 0, but it counts the first call too, so it must be at least 1")]
    ZeroAttempts,
    /// The exponential factor is below 1, infinite or NaN.
    #[error("`factor` is {0}, but it must be a finite number of at least 1")]
    Factor(f64),
    /// The share of [`Jitter::Proportional`] is outside 0 to 1, or NaN.
    #[error("`jitter` is {0}, but a proportion must be from 0 to 1")]
    Proportion(f64),
    /// The first delay is longer than the cap.
    #[error("`initial` is {initial:?}, which is above `max` of {max:?}")]
    InitialAboveMax {
        /// The first delay.
        initial: Duration,
        /// The cap.
        max: Duration,
    },
    /// [`Backoff::Table`](crate::Backoff::Table) holds no delay.
    #[error("the table of delays is empty")]
    EmptyTable,
}

impl Policy {
    /// Checks for settings that cannot be what their author meant. A policy that fails this still
    /// runs without panicking; each setting says how it then acts.
    ///
    /// # Errors
    ///
    /// The first such setting.
    ///
    /// ```
    /// use holdoff::{Policy, PolicyError};
    ///
    /// const POLICY: Policy = Policy::DEFAULT.max_attempts(3);
    /// const _: () = assert!(POLICY.validate().is_ok());
    ///
    /// assert_eq!(POLICY.max_attempts(0).validate(), Err(PolicyError::ZeroAttempts));
    /// ```
    pub const fn validate(&self) -> Result<(), PolicyError> {
        match (self.max_attempts, self.backoff(), self.backoff().bounds(), self.jitter()) {
            (Some(0), ..) => Err(PolicyError::ZeroAttempts),
            (_, Backoff::Table([]), ..) => Err(PolicyError::EmptyTable),
            (_, Backoff::Exponential { factor, .. }, ..) if !is_within(factor, 1.0, f64::MAX) => {
                Err(PolicyError::Factor(factor))
            }
            (_, _, Some((initial, max)), _) if initial > max => Err(PolicyError::InitialAboveMax {
                initial: Duration::from_nanos(initial),
                max: Duration::from_nanos(max),
            }),
            (.., Jitter::Proportional(share)) if !is_within(share, 0.0, 1.0) => {
                Err(PolicyError::Proportion(share))
            }
            _ => Ok(()),
        }
    }
}

const fn is_within(value: f64, low: f64, high: f64) -> bool {
    value >= low && value <= high
}
