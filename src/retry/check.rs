//! The future of `Attempts::check`.
//!
//! An `async fn` would have `H::Error` in its type. When that is a boxed error, rustc fails to work
//! it out while it checks that the caller's future is `Send`, so the loop could not be spawned.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use super::attempts::Attempts;
use super::error::RetryError;
use super::parts::as_retry::AsRetry;
use super::parts::cancel::AsyncSignal;
use super::parts::hooks::HookSet;
use super::parts::outcome::{ErrorSlot, ValueHook};
use super::session::TimerOf;
use crate::clock::Clock;
use crate::controller::wait::Sleep;

pin_project_lite::pin_project! {
    pub(super) struct Check<'a, R, H, S, T, E>
    where
        R: AsRetry,
        R::Clock: Clock,
    {
        pub(super) attempts: &'a mut Attempts<R, H, S>,
        // The first poll takes this.
        pub(super) result: Option<Result<T, E>>,
        // What the run gives up with if this is polled after its deadline.
        pub(super) error: Option<E>,
        #[pin]
        pub(super) timer: TimerOf<R>,
    }
}

impl<R, H, S, T, E> Future for Check<'_, R, H, S, T, E>
where
    R: AsRetry<Clock: Clock>,
    H: HookSet<T, E>,
    S: AsyncSignal + Unpin,
{
    type Output = Result<Option<T>, RetryError<H::Error>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let attempts = &mut **this.attempts;
        let cancelled = Pin::new(&mut attempts.signal).poll_fired(cx);
        let rejected = match this.result.take().map(|result| attempts.accept(result)) {
            Some(Ok(value)) => return Poll::Ready(Ok(Some(value))),
            failed => failed.and_then(Result::err),
        };
        let (session, (errors, values, slot)) = (&mut attempts.session, attempts.hooks.parts());
        if let Some(rejected) = rejected {
            let (wait, error) =
                session.reject((errors, values, slot), rejected, cancelled, Sleep::ByDriver)?;
            *this.error = error.and_then(|error| values.unwrap(error));
            this.timer.set(session.start_timer(wait));
        }
        let has_error = this.error.is_some() || slot.is_full();
        let ended = ready!(session.poll_wait(this.timer, cancelled, has_error, cx));
        let mut error = this.error.take().map(|error| values.wrap(error)).or_else(|| slot.take());
        Poll::Ready(session.resume(&mut error, ended).map(|()| None))
    }
}
