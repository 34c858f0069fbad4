//! The caller's closures. Each is a type of its own, so one that is not given costs nothing.

use core::time::Duration;

use crate::{PollError, Verdict};

/// A retry that is about to be waited for, as `on_retry` sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetryEvent {
    /// The attempt that just failed, counted from 1.
    pub attempt: u32,
    /// The wait that begins now.
    pub delay: Duration,
}

/// A run's closures: `L` lists those that see errors, and `U` judges values.
#[derive(Clone, Debug)]
pub struct Hooks<L = (), U = ()> {
    pub(crate) errors: L,
    pub(crate) values: U,
}

impl Hooks {
    pub(crate) const NONE: Self = Self { errors: (), values: () };
}

impl<L, U> Hooks<L, U> {
    #[inline]
    pub(crate) fn and<N>(self, next: N) -> Hooks<(L, N), U> {
        Hooks { errors: (self.errors, next), values: self.values }
    }
}

/// The closure given to `when`.
#[derive(Clone, Debug)]
pub struct When<P>(pub(crate) P);

/// The closure given to `classify`.
#[derive(Clone, Debug)]
pub struct Classify<P>(pub(crate) P);

/// The closure given to `on_retry`.
#[derive(Clone, Debug)]
pub struct OnRetry<P>(pub(crate) P);

/// The closure given to `until`.
#[derive(Clone, Debug)]
pub struct Until<P>(pub(crate) P);

/// Closures that see errors of type `E`: none, one, or a pair of such.
#[diagnostic::on_unimplemented(message = "a closure given to this retry does not take `&{E}`")]
pub trait ErrorHook<E> {
    /// What `error` means for the run.
    #[inline]
    fn verdict(&mut self, _error: &E) -> Verdict {
        Verdict::Retry
    }

    /// Hears that `error` will be retried.
    #[inline]
    fn notify(&mut self, _error: &E, _event: RetryEvent) {}
}

impl<E> ErrorHook<E> for () {}

impl<E, P: FnMut(&E) -> bool> ErrorHook<E> for When<P> {
    #[inline]
    fn verdict(&mut self, error: &E) -> Verdict {
        if (self.0)(error) { Verdict::Retry } else { Verdict::Stop }
    }
}

impl<E, P: FnMut(&E) -> Verdict> ErrorHook<E> for Classify<P> {
    #[inline]
    fn verdict(&mut self, error: &E) -> Verdict {
        (self.0)(error)
    }
}

impl<E, P: FnMut(&E, RetryEvent)> ErrorHook<E> for OnRetry<P> {
    #[inline]
    fn notify(&mut self, error: &E, event: RetryEvent) {
        (self.0)(error, event);
    }
}

impl<E, A: ErrorHook<E>, B: ErrorHook<E>> ErrorHook<E> for (A, B) {
    /// The more cautious of the two, so that a later closure never silences an earlier one.
    #[inline]
    fn verdict(&mut self, error: &E) -> Verdict {
        match self.0.verdict(error) {
            Verdict::Stop => Verdict::Stop,
            Verdict::Retry => self.1.verdict(error),
            Verdict::RetryAfter(hint) => match self.1.verdict(error) {
                Verdict::Stop => Verdict::Stop,
                Verdict::Retry => Verdict::RetryAfter(hint),
                Verdict::RetryAfter(other) => Verdict::RetryAfter(hint.max(other)),
            },
        }
    }

    #[inline]
    fn notify(&mut self, error: &E, event: RetryEvent) {
        self.0.notify(error, event);
        self.1.notify(error, event);
    }
}

/// Decides which `Ok` values end a run: all of them, or those that `until` accepts.
pub trait ValueHook<T, E> {
    /// What the run's [`RetryError`](crate::RetryError) holds.
    type Error;

    /// Passes on a value that is ready.
    ///
    /// # Errors
    ///
    /// Any other value, wrapped.
    fn accept(&mut self, value: T) -> Result<T, Self::Error>;

    /// Wraps the operation's error.
    fn wrap(error: E) -> Self::Error;
}

impl<T, E> ValueHook<T, E> for () {
    type Error = E;

    #[inline]
    fn accept(&mut self, value: T) -> Result<T, E> {
        Ok(value)
    }

    #[inline]
    fn wrap(error: E) -> E {
        error
    }
}

impl<T, E, P: FnMut(&T) -> bool> ValueHook<T, E> for Until<P> {
    type Error = PollError<T, E>;

    #[inline]
    fn accept(&mut self, value: T) -> Result<T, Self::Error> {
        if (self.0)(&value) { Ok(value) } else { Err(PollError::NotReady(value)) }
    }

    #[inline]
    fn wrap(error: E) -> Self::Error {
        PollError::Failed(error)
    }
}
