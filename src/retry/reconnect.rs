//! Reopening a stream that fails.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;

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
        idle_timeout: Option<(Duration, fn() -> E)>,
        // When the wait for the next item began, in nanoseconds.
        silent_since: Option<u64>,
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
    /// [`timeout`](Self::timeout) bounds the opening only, so also set
    /// [`idle_timeout`](Reconnect::idle_timeout), or a peer that goes silent is waited on for ever.
    /// [`cancel_on`](Self::cancel_on) also ends a stream that is open, with no last item.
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
        let (opener, stream, end_error, idle_timeout) = (Some(self), None, None, None);
        Reconnect {
            opener,
            stream,
            end_error,
            idle_timeout,
            silent_since: None,
            progress: |_| true,
        }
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

    /// Reconnects when an open stream has been waited on for `limit` with no item.
    ///
    /// The time counts from when you ask for an item that is not ready, so what you spend on the item before
    /// does not count.
    ///
    /// With this option, the silence before any failure does not count toward
    /// [`reset_after`](crate::Policy::reset_after). So a peer that is always silent uses up the attempts,
    /// even if it hangs up first. Silence does count toward `max_elapsed`, but that never ends an open stream.
    ///
    /// `error()` stands for the silence in `on_retry` and in a last `Err` item. It is not classified.
    ///
    /// ```
    /// # use holdoff::{AnyClock, Policy, Retry};
    /// # use futures_util::{StreamExt, stream};
    /// # use std::time::Duration;
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() {
    /// # let retry = Retry::new(Policy::DEFAULT, AnyClock::from_sleep(tokio::time::sleep));
    /// let subscribe = || async { Ok(stream::pending::<Result<(), _>>()) };
    /// let events = retry.run(subscribe).reconnecting().idle_timeout(Duration::from_secs(30), || "silent");
    /// assert_eq!(events.plain().collect::<Vec<_>>().await, [Err("silent")]);
    /// # }
    /// ```
    pub fn idle_timeout(self, limit: Duration, error: fn() -> E) -> Self {
        Self { idle_timeout: Some((limit, error)), ..self }
    }

    /// Lets only some items reset the limits. Leave out a greeting, and a goodbye such as a WebSocket's
    /// Close frame, or a server that sends only those is never given up on. They are still yielded.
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
        let Self { opener, stream, end_error, idle_timeout, silent_since, .. } = self;
        Reconnect { opener, stream, end_error, idle_timeout, silent_since, progress: is_progress }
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
        let mut rejected = None;
        let last_item = loop {
            let Some(mut opener) = this.opener.as_mut().as_pin_mut() else { break None };
            let Some(stream) = this.stream.as_mut().as_pin_mut() else {
                match ready!(opener.as_mut().poll_value(cx, rejected.take())) {
                    Ok(stream) => this.stream.set(Some(stream)),
                    Err(gave_up) => break Some(gave_up),
                }
                opener.parts().0.connect();
                continue;
            };
            let (session, mut timer, signal) = opener.parts();
            if signal.poll_fired(cx) {
                break None;
            }
            let is_idle = timer.as_mut().has_just_fired(cx);
            rejected = Some(match (stream.poll_next(cx), *this.end_error) {
                (Poll::Ready(Some(Ok(item))), _) => {
                    timer.stop();
                    *this.silent_since = None;
                    if (this.progress)(&item) {
                        session.progress();
                    }
                    return Poll::Ready(Some(Ok(item)));
                }
                (Poll::Ready(Some(Err(error))), _) => Rejected::Error(error),
                (Poll::Ready(None), Some(error)) => Rejected::Unclassified(error()),
                (Poll::Ready(None), None) => {
                    session.succeed();
                    break None;
                }
                (Poll::Pending, _) => {
                    let Some((limit, error)) = *this.idle_timeout else { return Poll::Pending };
                    if !is_idle {
                        ready!(timer.poll_or_start(cx, || {
                            *this.silent_since = Some(session.clock().now_nanos());
                            session.clock().timeout(limit)
                        }));
                    }
                    Rejected::Unclassified(error())
                }
            });
            if let Some(since) = this.silent_since.take() {
                session.controller.discount_silence(&session.retry, since);
            }
            this.stream.set(None);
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
