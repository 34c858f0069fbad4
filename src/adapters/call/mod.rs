//! One call's attempts, for every adapter.
//!
//! A call that gives up returns its last response or error. It may give up during a wait, so it
//! keeps that outcome for as long as it can be needed, and no longer.
//!
//! A client may have many thousands of calls waiting. The futures that most calls never need are
//! boxed, so that they take no room in the others.

pub(super) mod before;
pub(super) mod exchange;
pub(super) mod judge;
pub(super) mod pause;
pub(super) mod progress;
pub(super) mod settings;

use core::future::{pending, poll_fn};
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use self::before::before;
use self::exchange::{Exchange, Outcome};
use self::judge::judge;
use self::pause::Pause;
use self::progress::Progress;
use self::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::{Cause, StopReason, Verdict};
use crate::controller::wait::Sleep;
use crate::retry::Retry;
use crate::retry::session::Session;
use crate::retry::timeout::last_outcome;

/// How long a response's head is held back for a status that follows it.
const STATUS_TIMEOUT: Duration = Duration::from_millis(100);

/// How long a waiting call reads a failed response, and so holds its connection.
pub(crate) const READ_AHEAD_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Call<'a, C, X: Exchange> {
    settings: &'a Settings<C, X::Request, X::Response, X::Error>,
    session: Session<Retry<&'a C>>,
    pause: Option<Arc<Pause>>,
    /// How long the next attempt has been paused.
    paused: Duration,
    last: Option<Outcome<X>>,
    pub(crate) exchange: X,
    pub(crate) attempts: u32,
    /// `None` if the call ended with a success.
    pub(crate) gave_up: Option<StopReason>,
}

impl<'a, C: Clock, X: Exchange> Call<'a, C, X> {
    /// `pause` is that of the request's origin, if the adapter pauses on hints.
    pub(crate) fn new(
        settings: &'a Settings<C, X::Request, X::Response, X::Error>,
        retry: Retry<&'a C>,
        pause: Option<Arc<Pause>>,
        exchange: X,
    ) -> Self {
        let mut session = Session::new(retry);
        if settings.waits_for_budget {
            session.controller.wait_for_budget();
        }
        Self {
            settings,
            session,
            pause,
            paused: Duration::ZERO,
            last: None,
            exchange,
            attempts: 0,
            gave_up: None,
        }
    }

    pub(crate) async fn run(&mut self) -> Outcome<X> {
        self.gave_up = self.retry_until_success().await.err();
        self.last.take().expect("a call gives up only while it has an outcome")
    }

    async fn retry_until_success(&mut self) -> Result<(), StopReason> {
        self.keep_to_pauses().await?;
        loop {
            let ended = self.attempt().await;
            let Some(delay) = self.decide(ended)? else { return Ok(()) };
            self.wait(delay).await?;
            self.wait_until_ready().await?;
            self.keep_to_pauses().await?;
            self.reserve_resend()?;
            let is_needed = self.session.needs_earlier_outcome(self.settings.timeout.is_some());
            self.last.take_if(|last| !is_needed || self.exchange.would_mislead(last.as_ref()));
        }
    }

    /// Makes one attempt, stores its outcome, and says how it ended.
    async fn attempt(&mut self) -> Cause {
        self.session.begin_attempt();
        (self.attempts, self.paused) = (self.attempts.saturating_add(1), Duration::ZERO);
        let (session, exchange) = (&self.session, &mut self.exchange);

        let (progress, upload_time) = (exchange.progress(), exchange.upload_time());
        let timeout = async {
            let Some((timeout, error)) = &self.settings.timeout else { return pending().await };
            (
                Box::pin(time_out(session, timeout.saturating_add(upload_time), progress)).await,
                error,
            )
        };
        let ended = {
            let (outcome, ended) = match before(timeout, exchange.send(session.time_left())).await {
                Ok(outcome) => (outcome, Cause::Error),
                Err((limit, error)) => (Err(error()), limit),
            };
            let error = outcome.as_ref().err().filter(|_| ended == Cause::Deadline);
            let verdict =
                error.and_then(|error| self.settings.verdict(exchange.request(), Err(error)));
            self.last = Some(last_outcome(
                ended,
                verdict.unwrap_or(Verdict::Retry),
                self.last.take(),
                outcome,
            ));
            ended
        };
        if let (Cause::Error, Some(Ok(reply))) = (ended, &mut self.last) {
            let timeout = async { Box::pin(session.timeout(STATUS_TIMEOUT)).await };
            let _ = before(timeout, exchange.read_status(reply)).await;
        }
        ended
    }

    /// Gives the wait before the next attempt, or `None` if the last one succeeded.
    fn decide(&mut self, ended: Cause) -> Result<Option<Duration>, StopReason> {
        let outcome = self.last.as_ref().expect("an attempt leaves an outcome").as_ref();
        let Some(failure) = judge(self.settings, &self.exchange, outcome, ended, self.attempts > 1)
        else {
            self.session.succeed();
            return Ok(None);
        };
        if let (Verdict::RetryAfter(hint), Some(pause)) = (failure.verdict, &self.pause) {
            pause.begin(
                hint,
                self.session.retry.policy().hint_limit(),
                self.session.clock().now_nanos(),
            );
        }
        let event = self.session.decide(failure, Sleep::Interruptible)?;
        self.settings.notify(outcome.map(X::response), event);
        Ok(Some(event.delay))
    }

    /// Waits until the retry may be sent. Meanwhile it frees the last response's connection.
    async fn wait(&mut self, delay: Duration) -> Result<(), StopReason> {
        if !self.session.controller.needs_permit() && self.session.time_left().is_none() {
            self.reserve_resend()?;
            self.last = None;
        }
        let (session, pause, paused) = (&mut self.session, self.pause.as_deref(), &mut self.paused);
        let mut waiting = pin!(async {
            let mut next = Some(delay);
            while let Some(delay) = next {
                session.clock().delay(delay).await;
                // The budget is asked after any pause, so that a paused call holds no token.
                while let Some(wait) = draw_pause(pause, session, paused) {
                    session.clock().delay(wait).await;
                }
                next = session.end_wait(false)?;
            }
            Ok(())
        });
        if let Some(Ok(reply)) = &mut self.last {
            let timeout = async { self.settings.retry.clock().timeout(READ_AHEAD_TIMEOUT).await };
            let reading = Box::pin(before(timeout, self.exchange.read_ahead(reply)));
            let wait_ended = before(waiting.as_mut(), reading).await.err().transpose()?;
            X::truncate(reply);
            // An upload that went on could outgrow its recording. The answer is checked later.
            self.exchange.reserve_resend();
            if wait_ended.is_some() {
                return Ok(());
            }
        }
        waiting.await
    }

    /// Waits out any pause, without keeping the service reserved. Another call may begin a new pause
    /// during that wait, or while the service gets ready again.
    async fn keep_to_pauses(&mut self) -> Result<(), StopReason> {
        while let Some(wait) =
            draw_pause(self.pause.as_deref(), &mut self.session, &mut self.paused)
        {
            self.exchange.release();
            self.session.clock().delay(wait).await;
            self.wait_until_ready().await?;
        }
        Ok(())
    }

    /// Waits for the service, but not past the deadline if there is an outcome to give up with.
    async fn wait_until_ready(&mut self) -> Result<(), StopReason> {
        let (session, can_give_up) = (&self.session, self.last.is_some());
        let mut had_to_wait = false;
        let deadline = async {
            let Some(left) = session.time_left().filter(|_| can_give_up) else {
                return pending().await;
            };
            had_to_wait = true;
            session.clock().timeout(left).await;
        };
        let ready = before(deadline, self.exchange.ready()).await;
        let is_late = had_to_wait && session.time_left() == Some(Duration::ZERO);
        let reason = match ready {
            Ok(Ok(())) if !is_late => return Ok(()),
            Ok(Ok(())) | Err(()) => StopReason::Deadline,
            // The service is finished, so its error is not retried.
            Ok(Err(error)) => {
                self.last = Some(Err(error));
                StopReason::Permanent
            }
        };
        Err(self.session.stop_waiting(reason))
    }

    fn reserve_resend(&mut self) -> Result<(), StopReason> {
        if self.exchange.reserve_resend() {
            return Ok(());
        }
        Err(self.session.stop_waiting(StopReason::CannotResend))
    }
}

/// Ends when an attempt's time is up. That time starts again whenever its upload advances.
async fn time_out<C: Clock>(
    session: &Session<Retry<&C>>,
    timeout: Duration,
    progress: Option<Progress>,
) -> Cause {
    let advanced = || {
        poll_fn(|cx| progress.as_ref().map_or(Poll::Pending, |progress| progress.poll_advanced(cx)))
    };
    loop {
        if let Ok(limit) = before(advanced(), session.timeout(timeout)).await {
            return limit;
        }
        // A busy upload could otherwise restart the timer before it ever fired.
        if session.time_left() == Some(Duration::ZERO) {
            return Cause::Deadline;
        }
    }
}

/// How long to wait for the origin's pause, if it has one and the call's limits allow that.
fn draw_pause<C: Clock>(
    pause: Option<&Pause>,
    session: &mut Session<Retry<&C>>,
    so_far: &mut Duration,
) -> Option<Duration> {
    let (left, hint) = pause?.remaining(|| session.clock().now_nanos())?;
    let wait = session.controller.pause(&session.retry, left, hint, *so_far)?;
    *so_far = so_far.saturating_add(wait);
    Some(wait)
}
