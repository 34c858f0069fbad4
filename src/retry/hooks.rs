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

/// Gives a form its closure methods, so that the forms cannot drift apart.
///
/// The form has a `map_hooks` method, and its `impl` names the hooks `Hooks<L, U>`. The arguments
/// are its type parameters before and after the hooks, and the bound that ties `T` and `E` to its
/// operation, which lets closures go without type annotations.
macro_rules! hook_methods {
    ($form:ident<$($before:tt),*; hooks; $($after:tt),*> $(, $value:ident where $($operation:tt)*)?) => {
        /// Retries only the errors for which `is_transient` is true. Any other ends the run at
        /// once, as [`Permanent`](crate::StopReason::Permanent).
        #[inline]
        pub fn when<P, E $(, $value)?>(self, is_transient: P) -> $form<$($before,)* Hooks<(L, $crate::parts::When<P>), U> $(, $after)*>
        where
            P: FnMut(&E) -> bool,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::When(is_transient)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint. With
        /// several `when` and `classify` closures, any can stop the run and the longest hint wins.
        #[inline]
        pub fn classify<P, E $(, $value)?>(self, classify: P) -> $form<$($before,)* Hooks<(L, $crate::parts::Classify<P>), U> $(, $after)*>
        where
            P: FnMut(&E) -> $crate::Verdict,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::Classify(classify)))
        }

        /// Calls `notify` with each error that will be retried, just before the wait.
        #[inline]
        pub fn on_retry<P, E $(, $value)?>(self, notify: P) -> $form<$($before,)* Hooks<(L, $crate::parts::OnRetry<P>), U> $(, $after)*>
        where
            P: FnMut(&E, $crate::RetryEvent),
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::OnRetry(notify)))
        }
    };
}

/// Gives a form that does not poll yet its `until` method. The arguments are as for
/// `hook_methods`, and the `impl` names the hooks `Hooks<L>`.
macro_rules! until_method {
    ($form:ident<$($before:tt),*; hooks; $($after:tt),*> $(, $error:ident where $($operation:tt)*)?) => {
        /// Polls: also retries each `Ok` value for which `is_ready` is false.
        ///
        /// A run that gives up returns the last value or error in a [`PollError`](crate::PollError).
        /// A value that is not ready counts as an attempt but costs no budget, and `when`,
        /// `classify` and `on_retry` see only errors.
        #[inline]
        pub fn until<P, T $(, $error)?>(self, is_ready: P) -> $form<$($before,)* Hooks<L, $crate::parts::Until<P>> $(, $after)*>
        where
            P: FnMut(&T) -> bool,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| Hooks { errors: hooks.errors, values: $crate::parts::Until(is_ready) })
        }
    };
}
