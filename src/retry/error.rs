//! What a run that gave up hands back.

use core::error::Error;
use core::fmt;
use core::time::Duration;

use crate::controller::RetryController;
use crate::controller::verdict::StopReason;

/// The error of a run that gave up: the last attempt's error, and why there were no more.
///
/// Its message ends with the last error's, and its [`source`](Error::source) is that error's source,
/// so a chain of causes shows each once. To get the last error alone, use
/// [`plain`](crate::Run::plain).
///
/// ```
/// use holdoff::{ManualClock, Policy, Retry, StopReason};
///
/// let retry = Retry::new(Policy::default(), ManualClock::new());
/// let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
///
/// assert_eq!((error.reason(), error.attempts()), (StopReason::AttemptsExhausted, 4));
/// assert_eq!(error.to_string(), "gave up on attempt 4 (no attempts left): down");
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RetryError<E> {
    error: E,
    reason: StopReason,
    attempts: u32,
    waited: u64,
    rand_seed: u64,
}

impl<E> RetryError<E> {
    pub(super) fn new(error: E, reason: StopReason, run: &RetryController) -> Self {
        Self {
            error,
            reason,
            attempts: run.attempts(),
            waited: run.waited_nanos(),
            rand_seed: run.seed(),
        }
    }

    /// The last attempt's error.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// assert_eq!(*error.inner(), "down");
    /// ```
    pub const fn inner(&self) -> &E {
        &self.error
    }

    /// The last attempt's error, by value.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// assert_eq!(error.into_inner(), "down");
    /// ```
    pub fn into_inner(self) -> E {
        self.error
    }

    /// Changes the last error, and keeps the rest.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// let error = error.map(std::io::Error::other);
    /// assert_eq!(error.to_string(), "gave up on attempt 4 (no attempts left): down");
    /// ```
    pub fn map<N>(self, change: impl FnOnce(E) -> N) -> RetryError<N> {
        let Self { error, reason, attempts, waited, rand_seed } = self;
        RetryError { error: change(error), reason, attempts, waited, rand_seed }
    }

    /// Why the run gave up.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// assert_eq!(error.reason(), holdoff::StopReason::AttemptsExhausted);
    /// ```
    pub const fn reason(&self) -> StopReason {
        self.reason
    }

    /// How many attempts were made, the first included.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// assert_eq!(error.attempts(), 4);
    /// ```
    pub const fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The sum of the waits between attempts.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// assert_eq!(error.waited(), retry.clock().schedule().iter().sum());
    /// ```
    pub const fn waited(&self) -> Duration {
        Duration::from_nanos(self.waited)
    }

    /// The seed of the run's jitter. Pass it to [`Retry::rand_seed`](crate::Retry::rand_seed) to
    /// get the same delays again.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let error = retry.blocking(|| Err::<(), _>("down")).run().unwrap_err();
    /// let replay = Retry::new(Policy::DEFAULT, ManualClock::new()).rand_seed(error.rand_seed());
    /// assert!(replay.blocking(|| Err::<(), _>("down")).run().is_err());
    /// assert_eq!(replay.clock().schedule(), retry.clock().schedule());
    /// ```
    pub const fn rand_seed(&self) -> u64 {
        self.rand_seed
    }
}

impl<E: fmt::Display> fmt::Display for RetryError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up on attempt {} ({}): {}", self.attempts, self.reason, self.error)
    }
}

impl<E: Error> Error for RetryError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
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

/// The last outcome of a run that gave up after [`until`](crate::Run::until) or
/// [`classify_value`](crate::Run::classify_value).
///
/// ```
/// # use holdoff::{ManualClock, Policy, Retry};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let run = retry.blocking(|| Ok::<_, ()>(90)).until(|percent| *percent == 100);
/// assert_eq!(run.plain().run(), Err(holdoff::PollError::NotReady(90)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum PollError<T, E> {
    /// The operation returned this value, which the closure did not accept.
    #[error("not ready")]
    NotReady(T),
    /// The operation failed.
    #[error(transparent)]
    Failed(E),
}

impl<T, E> PollError<T, E> {
    /// What the last attempt returned, as it returned it.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, PollError, Retry, Verdict};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// let run = retry.blocking(|| Ok::<_, ()>(503)).classify_value(|_| Verdict::Retry);
    /// assert_eq!(run.plain().run().or_else(PollError::into_result), Ok(503));
    /// ```
    ///
    /// # Errors
    ///
    /// The last attempt's error, if it failed.
    pub fn into_result(self) -> Result<T, E> {
        match self {
            Self::NotReady(value) => Ok(value),
            Self::Failed(error) => Err(error),
        }
    }

    /// The operation's error, or else the one that `not_ready` makes of the last value. This gives
    /// `?` one error type to work with.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # fn percent_done() -> anyhow::Result<u8> { Ok(100) }
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// let polled = retry.blocking(percent_done).until(|percent| *percent == 100).plain().run();
    /// polled.map_err(|last| last.into_error(|percent| anyhow::anyhow!("stuck at {percent}%")))?;
    /// # anyhow::Ok(())
    /// ```
    pub fn into_error(self, not_ready: impl FnOnce(T) -> E) -> E {
        self.into_result().map_or_else(|error| error, not_ready)
    }
}
