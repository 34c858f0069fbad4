//! Reopening a stream that fails.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::error::RetryError;
use super::parts::as_retry::AsRetry;
use super::parts::cancel::AsyncSignal;
use super::parts::hooks::{HookSet, Hooks};
use super::plain::Plain;
use super::run::Run;
use super::session::Rejected;
use crate::clock::Clock;

pin_project_lite::pin_project! {
    /// A stream that is opened again when it fails, from [`Run::reconnecting`].
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # use futures_util::{StreamExt, stream};
    /// # let subscribe = || async { Ok(stream::iter([Ok::<_, &str>("hello"), Ok("tick")])) };
    /// let mut events = std::pin::pin!(retry.run(subscribe).reconnecting());
    /// assert_eq!(pollster::block_on(events.next()), Some(Ok("hello")));
    /// ```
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

impl<R: AsRetry<Clock: Clock>, F, Fut, L, K, S> Run<R, F, Fut, Hooks<L, (), K>, S> {
    /// For an operation that opens a stream: yields that stream's items, and opens it again after a
    /// wait whenever it yields an error. If the run gives up, its error is the last item.
    ///
    /// Each item that the stream yields resets the attempt count and the time limit, and the next
    /// reconnect does not use the budget. The delays go on growing, so a server that sends one item and
    /// hangs up is not flooded. They start over only after the stream has stayed open for
    /// [`reset_after`](crate::Policy::reset_after), which is 10 seconds unless set.
    ///
    /// [`timeout`](Self::timeout) bounds the opening only. [`cancel_on`](Self::cancel_on) also ends
    /// a stream that is open, with no last item.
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
    pub fn reconnecting<St, T, E>(mut self) -> Reconnect<Self, St, E, fn(&T) -> bool>
    where
        Fut: Future<Output = Result<St, E>>,
        St: Stream<Item = Result<T, E>>,
    {
        self.session.controller.expect_connections();
        Reconnect { opener: Some(self), stream: None, end_error: None, progress: |_| true }
    }
}

impl<O, St, E, P> Reconnect<O, St, E, P> {
    /// Also reconnects when the stream ends cleanly, which otherwise ends this one.
    ///
    /// `error()` stands for the end in `on_retry` and in a last `Err` item. It is not classified.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # use futures_util::{StreamExt, stream};
    /// # let subscribe = || async { Ok(stream::iter([Ok::<_, &str>("hello"), Ok("tick")])) };
    /// let events = retry.run(subscribe).reconnecting().reconnect_on_end(|| "closed");
    /// assert_eq!(pollster::block_on(events.take(9).count()), 9);
    /// ```
    pub fn reconnect_on_end(self, error: fn() -> E) -> Self {
        Self { end_error: Some(error), ..self }
    }

    /// Lets only some items reset the limits. Use it for a server that sends a greeting and may then
    /// hang up. The other items are still yielded.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # use futures_util::{StreamExt, stream};
    /// # let subscribe = || async { Ok(stream::iter([Ok::<_, &str>("hello"), Ok("tick")])) };
    /// let events = retry.run(subscribe).reconnecting().progress_when(|item| *item != "hello");
    /// assert_eq!(pollster::block_on(events.count()), 2);
    /// ```
    pub fn progress_when<N, T>(self, is_progress: N) -> Reconnect<O, St, E, N>
    where
        N: FnMut(&T) -> bool,
        St: Stream<Item = Result<T, E>>,
    {
        let Self { opener, stream, end_error, .. } = self;
        Reconnect { opener, stream, end_error, progress: is_progress }
    }

    /// Gives up with the last error itself, and not a [`RetryError`] around it. Call this last.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # use futures_util::{StreamExt, stream};
    /// # let subscribe = || async { Ok(stream::iter([Err::<(), _>("lost")])) };
    /// let events = retry.run(subscribe).reconnecting().plain();
    /// assert_eq!(pollster::block_on(events.collect::<Vec<_>>()), [Err("lost")]);
    /// ```
    pub fn plain(self) -> Plain<Self> {
        Plain { run: self }
    }
}

impl<R, F, Fut, H, S, St, P, T, E> Stream for Reconnect<Run<R, F, Fut, H, S>, St, E, P>
where
    R: AsRetry<Clock: Clock>,
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<St, E>>,
    H: HookSet<St, E, Error = E>,
    S: AsyncSignal,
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
                        opener.session().connect();
                        this.stream.set(Some(stream));
                        continue;
                    }
                    Ok(Err(rejected)) => rejected,
                    Err(gave_up) => break Some(gave_up),
                },
                Some(_) if opener.as_mut().signal().poll_fired(cx) => break None,
                Some(stream) => match (ready!(stream.poll_next(cx)), *this.end_error) {
                    (Some(Ok(item)), _) => {
                        if (this.progress)(&item) {
                            opener.session().progress();
                        }
                        return Poll::Ready(Some(Ok(item)));
                    }
                    (Some(Err(error)), _) => Rejected::Error(error),
                    (None, Some(end_error)) => Rejected::Unclassified(end_error()),
                    (None, None) => {
                        opener.session().succeed();
                        break None;
                    }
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
