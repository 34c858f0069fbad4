//! A time limit on each async attempt.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

pin_project_lite::pin_project! {
    /// What [`Run::timeout`](crate::Run::timeout) adds to a run.
    #[derive(Debug)]
    pub struct Timeout<D, M> {
        limit: Duration,
        make_error: M,
        #[pin]
        timer: Option<D>,
    }
}

impl<D, M> Timeout<D, M> {
    pub(super) fn new(limit: Duration, make_error: M) -> Self {
        Self { limit, make_error, timer: None }
    }
}

/// A [`Timeout`] on timers of type `D`, or `()` for none.
pub trait AttemptLimit<D, E> {
    /// Polled while an attempt is pending. `start` makes the timer at the first such poll.
    fn poll_expired(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        start: impl FnOnce(Duration) -> D,
    ) -> Poll<E>;

    /// The attempt is over.
    fn clear(self: Pin<&mut Self>);
}

impl<D, E> AttemptLimit<D, E> for () {
    #[inline]
    fn poll_expired(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: impl FnOnce(Duration) -> D,
    ) -> Poll<E> {
        Poll::Pending
    }

    #[inline]
    fn clear(self: Pin<&mut Self>) {}
}

impl<D: Future, E, M: FnMut() -> E> AttemptLimit<D, E> for Timeout<D, M> {
    fn poll_expired(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        start: impl FnOnce(Duration) -> D,
    ) -> Poll<E> {
        let mut this = self.project();
        if this.timer.is_none() {
            this.timer.set(Some(start(*this.limit)));
        }
        let fired = this.timer.as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx));
        fired.map(|_| (this.make_error)())
    }

    #[inline]
    fn clear(self: Pin<&mut Self>) {
        self.project().timer.set(None);
    }
}
