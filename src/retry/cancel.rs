//! Signals that end a wait.

use core::pin::Pin;
use core::task::Context;
use core::time::Duration;

use super::session::Interruptible;
use crate::BlockingClock;

pin_project_lite::pin_project! {
    /// The future given to `cancel_on`.
    #[derive(Debug)]
    pub struct CancelOn<S> {
        // `None` once it has fired, as a finished future must not be polled.
        #[pin]
        future: Option<S>,
    }
}

impl<S> CancelOn<S> {
    pub(super) fn new(future: S) -> Self {
        Self { future: Some(future) }
    }
}

/// What ends an async wait: a future, or `()` for nothing.
#[diagnostic::on_unimplemented(message = "an async wait is cancelled by a future, not by `{Self}`")]
pub trait AsyncSignal {
    /// Whether it can ever fire.
    const CAN_FIRE: bool = true;

    /// Whether it has fired. If not, the task is woken when it does.
    fn poll_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool;
}

impl AsyncSignal for () {
    const CAN_FIRE: bool = false;

    #[inline]
    fn poll_fired(self: Pin<&mut Self>, _: &mut Context<'_>) -> bool {
        false
    }
}

impl<S: Future> AsyncSignal for CancelOn<S> {
    #[inline]
    fn poll_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        let mut future = self.project().future;
        let fired = future.as_mut().as_pin_mut().is_none_or(|future| future.poll(cx).is_ready());
        if fired {
            future.set(None);
        }
        fired
    }
}

/// What ends a blocking wait: a `CancelHandle`, or `()` for nothing.
#[diagnostic::on_unimplemented(
    message = "a blocking wait is cancelled by a `CancelHandle`, not by `{Self}`"
)]
pub trait BlockingSignal {
    /// Whether it can ever fire.
    const CAN_FIRE: bool = true;

    /// Whether it has fired.
    fn has_fired(&self) -> bool;

    /// Sleeps until `duration` is over or it fires.
    fn sleep(&self, clock: &impl BlockingClock, duration: Duration);
}

impl BlockingSignal for () {
    const CAN_FIRE: bool = false;

    #[inline]
    fn has_fired(&self) -> bool {
        false
    }

    #[inline]
    fn sleep(&self, clock: &impl BlockingClock, duration: Duration) {
        clock.sleep(duration);
    }
}

pin_project_lite::pin_project! {
    /// What [`Run::cancel_on`](crate::Run::cancel_on) adds to a run: the signal, and room for the
    /// last error, of type `X`.
    #[derive(Debug)]
    pub struct Cancellable<S, X> {
        #[pin]
        signal: CancelOn<S>,
        wait: Option<Interruptible<X>>,
    }
}

impl<S, X> Cancellable<S, X> {
    pub(super) fn new(future: S) -> Self {
        Self { signal: CancelOn::new(future), wait: None }
    }
}

/// A [`Cancellable`], or `()` for a run that cannot be cancelled.
pub trait RunSignal<X>: AsyncSignal {
    /// Where the wait in progress is kept, if there is room for it.
    fn slot(self: Pin<&mut Self>) -> Option<&mut Option<Interruptible<X>>>;
}

impl<X> RunSignal<X> for () {
    #[inline]
    fn slot(self: Pin<&mut Self>) -> Option<&mut Option<Interruptible<X>>> {
        None
    }
}

impl<S: Future, X> AsyncSignal for Cancellable<S, X> {
    #[inline]
    fn poll_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        self.project().signal.poll_fired(cx)
    }
}

impl<S: Future, X> RunSignal<X> for Cancellable<S, X> {
    #[inline]
    fn slot(self: Pin<&mut Self>) -> Option<&mut Option<Interruptible<X>>> {
        Some(self.project().wait)
    }
}
