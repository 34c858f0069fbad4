//! What a call keeps of its last attempt, in case it has to give up before the next one ends.

use core::mem;
use core::time::Duration;

use super::exchange::{Exchange, Outcome};
use crate::controller::wait::Fallback;

/// How long a waiting call reads a failed response, and so holds its connection.
pub(crate) const READ_AHEAD_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) enum Kept<X: Exchange> {
    /// There has been no attempt, or nothing can end the call before its next one does.
    Nothing,
    /// A response that holds its connection until its body has been read into memory.
    Reading { reply: X::Reply, time_left: Duration },
    /// An error, or a response with all of its body.
    Whole(Outcome<X>),
    /// A response whose body was too large or too slow, and ends in an error.
    Partial(X::Reply),
}

impl<X: Exchange> Kept<X> {
    pub(super) fn new(outcome: Outcome<X>) -> Self {
        match outcome {
            Ok(reply) => Self::Reading { reply, time_left: READ_AHEAD_TIMEOUT },
            error => Self::Whole(error),
        }
    }

    pub(super) fn fallback(&self) -> Fallback {
        match self {
            Self::Nothing => Fallback::Nothing,
            Self::Reading { .. } | Self::Whole(_) => Fallback::Whole,
            Self::Partial(_) => Fallback::Partial,
        }
    }

    /// Frees the response's connection.
    pub(super) fn stop_reading(&mut self) {
        *self = match mem::replace(self, Self::Nothing) {
            Self::Reading { mut reply, .. } => match X::truncate(&mut reply) {
                true => Self::Partial(reply),
                false => Self::Whole(Ok(reply)),
            },
            settled => settled,
        };
    }

    pub(super) fn take(&mut self) -> Option<Outcome<X>> {
        match mem::replace(self, Self::Nothing) {
            Self::Nothing => None,
            Self::Reading { reply, .. } | Self::Partial(reply) => Some(Ok(reply)),
            Self::Whole(outcome) => Some(outcome),
        }
    }
}
