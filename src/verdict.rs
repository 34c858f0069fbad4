//! What the controller is told about a failure, and what it answers.

use core::fmt;
use core::time::Duration;

/// What one failure means for the run, in the opinion of whoever knows the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Trying again may help.
    Retry,
    /// Trying again may help, but not before this long: a server's hint.
    ///
    /// The hint is a floor under the policy's own delay, and every limit still applies. With
    /// jitter, clients given one hint spread over at least an eighth of it, above it.
    RetryAfter(Duration),
    /// Trying again will not help.
    Stop,
}

/// What [`RetryController`](crate::RetryController) answers to a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// Try again after this long.
    Wait(Duration),
    /// Give up.
    Stop(StopReason),
}

/// Why a run gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StopReason {
    /// The error was classified as not worth retrying.
    Permanent,
    /// The run made [`max_attempts`](crate::Policy::max_attempts) calls.
    AttemptsExhausted,
    /// The next wait would have ended past [`max_elapsed`](crate::Policy::max_elapsed).
    Deadline,
    /// The server asked for a wait longer than [`max_hint`](crate::Policy::max_hint).
    HintTooLong,
    /// The budget had no token for another retry.
    BudgetExhausted,
    /// The run's [cancellation signal](crate::Run::cancel_on) fired.
    Cancelled,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Permanent => "permanent error",
            Self::AttemptsExhausted => "no attempts left",
            Self::Deadline => "no time left",
            Self::HintTooLong => "server asked for too long a wait",
            Self::BudgetExhausted => "retry budget is empty",
            Self::Cancelled => "cancelled",
        })
    }
}
