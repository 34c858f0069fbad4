//! The form that blocks its thread.

use super::cancel::BlockingSignal;
use super::hooks::{ErrorHook, Hooks, ValueHook};
use super::session::Session;
use super::{Attempts, Retry};
use crate::{BlockingClock, RetryError};

/// A blocking operation that is ready to be retried, from [`Retry::blocking`].
#[derive(Debug)]
#[must_use = "nothing happens until `run` is called"]
pub struct Blocking<'a, C, F, H = Hooks, S = ()> {
    attempts: Attempts<'a, C, H, S>,
    operation: F,
}

impl<'a, C, F> Blocking<'a, C, F> {
    #[inline]
    pub(super) fn new(retry: &'a Retry<C>, operation: F) -> Self {
        Self {
            attempts: Attempts { session: Session::new(retry, Hooks::NONE, None), signal: () },
            operation,
        }
    }
}

#[cfg(feature = "std")]
impl<'a, C, F, H> Blocking<'a, C, F, H> {
    /// Gives up as [`Cancelled`](crate::StopReason::Cancelled), with the last error, once `handle`
    /// is cancelled. That ends a wait at once, but never an attempt.
    pub fn cancel_on(
        self,
        handle: &crate::CancelHandle,
    ) -> Blocking<'a, C, F, H, &crate::CancelHandle> {
        Blocking { attempts: self.attempts.cancel_blocking_on(handle), operation: self.operation }
    }
}

impl<'a, C, F, L, S> Blocking<'a, C, F, Hooks<L>, S> {
    until_method!(Blocking<'a, C, F; hooks; S>, E where F: FnMut() -> Result<T, E>);
}

impl<'a, C, F, L, U, S> Blocking<'a, C, F, Hooks<L, U>, S> {
    hook_methods!(Blocking<'a, C, F; hooks; S>, T where F: FnMut() -> Result<T, E>);

    /// Calls the operation until it succeeds.
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    #[inline]
    pub fn run<T, E>(mut self) -> Result<T, RetryError<U::Error>>
    where
        C: BlockingClock,
        F: FnMut() -> Result<T, E>,
        L: ErrorHook<E>,
        U: ValueHook<T, E>,
        S: BlockingSignal,
    {
        self.attempts.session.begin();
        loop {
            if let Some(value) = self.attempts.check_blocking((self.operation)())? {
                return Ok(value);
            }
        }
    }

    #[inline]
    fn map_hooks<N>(self, change: impl FnOnce(Hooks<L, U>) -> N) -> Blocking<'a, C, F, N, S> {
        Blocking { attempts: self.attempts.map_hooks(change), operation: self.operation }
    }
}
