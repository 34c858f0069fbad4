//! Runs that give up with the operation's own error.

use core::ops::{Deref, DerefMut};
use core::pin::Pin;
use core::task::{Context, Poll};

#[cfg(feature = "stream")]
use futures_core::{FusedStream, Stream};

use super::attempts::Attempts;
use super::error::RetryError;
use super::parts::as_retry::AsRetry;
use super::parts::cancel::{AsyncSignal, BlockingSignal};
use super::parts::hooks::{HookSet, Hooks};
use crate::clock::{BlockingClock, Clock, TimeSource};

pin_project_lite::pin_project! {
    /// A run that gives up with the last attempt's own error, and not a [`RetryError`] around it.
    ///
    /// [`Run::plain`](crate::Run::plain), [`Blocking::plain`](crate::Blocking::plain) and
    /// [`Attempts::plain`] make one, and so does a reconnecting stream's `plain`.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// let result = retry.blocking(|| Err::<(), _>("down")).plain().run();
    /// assert_eq!(result, Err("down"));
    /// ```
    #[derive(Debug)]
    #[must_use = "nothing happens until this is awaited or run"]
    pub struct Plain<R> {
        #[pin]
        pub(super) run: R,
    }
}

impl<R: Future<Output = Result<T, RetryError<E>>>, T, E> Future for Plain<R> {
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        self.project().run.poll(cx).map_err(RetryError::into_inner)
    }
}

#[cfg(feature = "stream")]
impl<R: Stream<Item = Result<T, RetryError<E>>>, T, E> Stream for Plain<R> {
    type Item = Result<T, E>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T, E>>> {
        self.project().run.poll_next(cx).map_err(RetryError::into_inner)
    }
}

#[cfg(feature = "stream")]
impl<R: FusedStream<Item = Result<T, RetryError<E>>>, T, E> FusedStream for Plain<R> {
    fn is_terminated(&self) -> bool {
        self.run.is_terminated()
    }
}

impl<R: AsRetry<Clock: TimeSource>, H, S> Plain<Attempts<R, H, S>> {
    /// As [`Attempts::check`].
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    pub fn check<T, E>(
        &mut self,
        result: Result<T, E>,
    ) -> impl Future<Output = Result<Option<T>, H::Error>>
    where
        R::Clock: Clock,
        H: HookSet<T, E>,
        S: AsyncSignal + Unpin,
    {
        Plain { run: self.run.check(result) }
    }

    /// As [`Attempts::check_blocking`].
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    pub fn check_blocking<T, E>(&mut self, result: Result<T, E>) -> Result<Option<T>, H::Error>
    where
        R::Clock: BlockingClock,
        H: HookSet<T, E>,
        S: BlockingSignal,
    {
        self.run.check_blocking(result).map_err(RetryError::into_inner)
    }

    /// As [`Attempts::record`].
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    pub fn record<T, E>(&mut self, result: Result<T, E>) -> Result<Option<T>, H::Error>
    where
        H: HookSet<T, E>,
    {
        self.run.record(result).map_err(RetryError::into_inner)
    }
}

impl<R: AsRetry<Clock: Clock>, L, U, X, S> Plain<Attempts<R, Hooks<L, U, Option<X>>, S>> {
    /// As [`Attempts::wait`], for a run that can give up while it waits.
    ///
    /// # Errors
    ///
    /// The last error, when it does.
    pub async fn wait(&mut self) -> Result<(), X>
    where
        S: AsyncSignal + Unpin,
    {
        self.run.wait().await.map_err(RetryError::into_inner)
    }
}

/// Nothing implements this. It gives an option that comes after `plain` a message that says why not.
#[diagnostic::on_unimplemented(message = "`.plain()` must come last; move this call before it")]
pub trait BeforePlain {}

macro_rules! misplaced {
    ($($method:ident($($argument:ident)?)),*) => {
        impl<R> Plain<R> {$(
            #[doc(hidden)]
            pub fn $method<$($argument)?>(self $(, _: $argument)?) -> Self
            where
                R: BeforePlain,
            {
                self
            }
        )*}
    };
}

misplaced!(
    when(F),
    classify(F),
    on_retry(F),
    until(F),
    classify_value(F),
    cancel_on(S),
    wait_for_budget()
);

/// For the methods of [`Attempts`] that take no result.
impl<R: AsRetry, H, S> Deref for Plain<Attempts<R, H, S>> {
    type Target = Attempts<R, H, S>;

    fn deref(&self) -> &Self::Target {
        &self.run
    }
}

impl<R: AsRetry, H, S> DerefMut for Plain<Attempts<R, H, S>> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.run
    }
}
