//! Runs that give up with the operation's own error.

use core::pin::Pin;
use core::task::{Context, Poll};

use super::error::RetryError;

pin_project_lite::pin_project! {
    /// A run whose error is the last attempt's own, from [`Run::plain`](crate::Run::plain) or
    /// [`Blocking::plain`](crate::Blocking::plain).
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
