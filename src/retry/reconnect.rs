//! The form that is a stream.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::AsRetry;
use super::cancel::RunSignal;
use super::hooks::{ErrorHook, Hooks};
use super::run::{DelayOf, Run};
use super::session::Rejected;
use super::timeout::AttemptLimit;
use crate::{Clock, RetryError};

pin_project_lite::pin_project! {
    /// A stream that is opened again when it fails, from [`Run::reconnecting`].
    #[must_use = "streams do nothing unless polled"]
    pub struct Reconnect<O, St, E, P> {
        // `None` once the stream has ended.
        #[pin]
        opener: Option<O>,
        #[pin]
        stream: Option<St>,
        end_error: Option<fn() -> E>,
        progress: P,
    }
}

impl<R: AsRetry<Clock: Clock>, F, Fut, L, W, S> Run<R, F, Fut, Hooks<L>, W, S> {
    /// For an operation that opens a stream: yields that stream's items, and opens it again,
    /// after a wait, when it yields an error. Giving up is one last `Err` item.
    ///
    /// Opening is not a success; an item is. Each item acts as
    /// [`Attempts::reset`](crate::Attempts::reset), so a connection that serves can drop any
    /// number of times, while a server that accepts and hangs up meets growing delays and the
    /// limits. [`timeout`](Self::timeout) bounds the opening only.
    ///
    /// ```
    /// # use futures_util::{StreamExt, stream};
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::default(), ManualClock::new());
    /// let subscribe = || async { Ok(stream::iter([Ok("tick"), Err("connection lost")])) };
    /// let ticks = retry.run(subscribe).reconnecting().take(3);
    ///
    /// assert_eq!(pollster::block_on(ticks.collect::<Vec<_>>()), vec![Ok("tick"); 3]);
    /// ```
    pub fn reconnecting<St, T, E>(self) -> Reconnect<Self, St, E, fn(&T) -> bool>
    where
        Fut: Future<Output = Result<St, E>>,
        St: Stream<Item = Result<T, E>>,
    {
        Reconnect { opener: Some(self), stream: None, end_error: None, progress: |_| true }
    }
}

impl<O, St, E, P> Reconnect<O, St, E, P> {
    /// Also reconnects when the stream ends cleanly, which otherwise ends this one.
    ///
    /// `error()` stands for the end in `on_retry` and in a last `Err` item. It is not classified.
    pub fn reconnect_on_end(self, error: fn() -> E) -> Self {
        Self { end_error: Some(error), ..self }
    }

    /// Counts only some items as progress, for a server that greets and then hangs up. The others
    /// are still yielded.
    pub fn progress_when<N, T>(self, is_progress: N) -> Reconnect<O, St, E, N>
    where
        N: FnMut(&T) -> bool,
        St: Stream<Item = Result<T, E>>,
    {
        let Self { opener, stream, end_error, .. } = self;
        Reconnect { opener, stream, end_error, progress: is_progress }
    }
}

impl<R, F, Fut, L, W, S, St, P, T, E> Stream for Reconnect<Run<R, F, Fut, Hooks<L>, W, S>, St, E, P>
where
    R: AsRetry<Clock: Clock>,
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<St, E>>,
    L: ErrorHook<E>,
    W: AttemptLimit<DelayOf<R>, E>,
    S: RunSignal<E>,
    St: Stream<Item = Result<T, E>>,
    P: FnMut(&T) -> bool,
{
    type Item = Result<T, RetryError<E>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let last_item = loop {
            let Some(mut opener) = this.opener.as_mut().as_pin_mut() else { break None };
            let rejected = match this.stream.as_mut().as_pin_mut() {
                None => match ready!(opener.as_mut().poll_attempt(cx)) {
                    Ok(Ok(stream)) => {
                        this.stream.set(Some(stream));
                        continue;
                    }
                    Ok(Err(error)) => Rejected::Error(error),
                    Err(cancelled) => break Some(cancelled),
                },
                Some(stream) => match (ready!(stream.poll_next(cx)), *this.end_error) {
                    (Some(Ok(item)), _) => {
                        if (this.progress)(&item) {
                            opener.reset();
                        }
                        return Poll::Ready(Some(Ok(item)));
                    }
                    (Some(Err(error)), _) => Rejected::Error(error),
                    (None, Some(end_error)) => Rejected::Unclassified(end_error()),
                    (None, None) => break None,
                },
            };
            this.stream.set(None);
            if let Err(gave_up) = opener.back_off(cx, rejected) {
                break Some(gave_up);
            }
        };
        this.stream.set(None);
        this.opener.set(None);
        Poll::Ready(last_item.map(Err))
    }
}

impl<O, St, E, P> FusedStream for Reconnect<O, St, E, P>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        self.opener.is_none()
    }
}

impl<O, St, E, P> fmt::Debug for Reconnect<O, St, E, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconnect").field("is_open", &self.stream.is_some()).finish_non_exhaustive()
    }
}
