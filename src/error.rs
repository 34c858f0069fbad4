//! What a run that gave up hands back.

use core::fmt;
use core::time::Duration;

use crate::{RetryController, StopReason};

/// The last error of a run that gave up, with why and after how much.
///
/// The message ends with the last error's, because not every `E` can be a
/// [`source`](core::error::Error::source). `anyhow::Error` and `Box<dyn Error>` cannot, as they do
/// not implement `Error`; unwrap those before `?`:
///
/// ```
/// use holdoff::{ManualClock, Policy, Retry, RetryError};
///
/// fn port(retry: &Retry<ManualClock>) -> anyhow::Result<u16> {
///     let read = || -> anyhow::Result<u16> { Ok("http".parse()?) };
///     let port = retry.blocking(read).run().map_err(RetryError::into_inner)?;
///     Ok(port)
/// }
///
/// let error = port(&Retry::new(Policy::default(), ManualClock::new())).unwrap_err();
/// assert!(error.is::<std::num::ParseIntError>());
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("gave up on attempt {attempts} ({reason}): {error}")]
pub struct RetryError<E> {
    #[source]
    error: E,
    reason: StopReason,
    attempts: u32,
    waited: u64,
    rand_seed: u64,
}

impl<E> RetryError<E> {
    #[inline]
    pub(crate) fn new(error: E, reason: StopReason, run: &RetryController) -> Self {
        Self {
            error,
            reason,
            attempts: run.attempts(),
            waited: run.waited_nanos(),
            rand_seed: run.seed(),
        }
    }

    /// The last attempt's error.
    pub const fn inner(&self) -> &E {
        &self.error
    }

    /// The last attempt's error, by value.
    pub fn into_inner(self) -> E {
        self.error
    }

    /// Why the run gave up.
    pub const fn reason(&self) -> StopReason {
        self.reason
    }

    /// How many attempts were made, the first included.
    pub const fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The sum of the waits between attempts.
    pub const fn waited(&self) -> Duration {
        Duration::from_nanos(self.waited)
    }

    /// The seed of the run's jitter. Pass it to [`Retry::rand_seed`](crate::Retry::rand_seed) to
    /// get the same delays again.
    pub const fn rand_seed(&self) -> u64 {
        self.rand_seed
    }
}

impl<E: fmt::Debug> fmt::Debug for RetryError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryError")
            .field("error", &self.error)
            .field("reason", &self.reason)
            .field("attempts", &self.attempts)
            .field("waited", &self.waited())
            .field("rand_seed", &self.rand_seed)
            .finish()
    }
}

/// Keeps the last error's kind. The `RetryError` is inside, for [`std::io::Error::downcast`].
#[cfg(feature = "std")]
impl From<RetryError<std::io::Error>> for std::io::Error {
    fn from(error: RetryError<std::io::Error>) -> Self {
        Self::new(error.inner().kind(), error)
    }
}

/// The last outcome of a run that [polled](crate::Run::until) and gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PollError<T, E> {
    /// The operation succeeded with this value, which was not ready.
    #[error("not ready")]
    NotReady(T),
    /// The operation failed.
    #[error(transparent)]
    Failed(E),
}
