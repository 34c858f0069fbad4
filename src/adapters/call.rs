//! One call's attempts, for every adapter.
//!
//! A call that gives up returns its last response or error. It may give up during a wait, so it
//! keeps that outcome for as long as it can be needed, and no longer.

use core::future::{pending, poll_fn};
use core::pin::pin;
use core::time::Duration;

use super::before::before;
use super::exchange::Exchange;
use super::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};
use crate::controller::wait::Sleep;
use crate::retry::Retry;
use crate::retry::hooks::RetryEvent;
use crate::retry::session::Session;
use crate::retry::timeout::last_outcome;

/// How long a response's head is held back for a status that follows it.
const STATUS_TIMEOUT: Duration = Duration::from_millis(100);

/// How long a waiting call reads a failed response, and so holds its connection.
const DETACH_TIMEOUT: Duration = Duration::from_secs(1);

type Outcome<X> = Result<<X as Exchange>::Reply, <X as Exchange>::Error>;

pub(super) struct Call<'a, C, X: Exchange> {
    settings: &'a Settings<C, X::Request, X::Response, X::Error>,
    session: Session<Retry<&'a C>>,
    exchange: X,
    last: Option<Outcome<X>>,
    pub(super) attempts: u32,
    /// `None` if the call ended with a success.
    pub(super) gave_up: Option<StopReason>,
}

impl<'a, C: Clock, X: Exchange> Call<'a, C, X> {
    pub(super) fn new(
        settings: &'a Settings<C, X::Request, X::Response, X::Error>,
        retry: Retry<&'a C>,
        exchange: X,
    ) -> Self {
        let mut session = Session::new(retry);
        if settings.waits_for_budget {
            session.controller.wait_for_budget();
        }
        Self { settings, session, exchange, last: None, attempts: 0, gave_up: None }
    }

    pub(super) async fn run(&mut self) -> Outcome<X> {
        self.gave_up = self.retry_until_success().await.err();
        self.last.take().expect("a call gives up only while it has an outcome")
    }

    async fn retry_until_success(&mut self) -> Result<(), StopReason> {
        loop {
            let cause = self.attempt().await;
            let Some(failure) = self.judge(cause) else {
                self.session.succeed();
                return Ok(());
            };
            let event = self.session.decide(failure, Sleep::Interruptible)?;
            self.notify(event);

            let is_detached = self.wait(event.delay).await?;
            self.wait_until_ready().await?;
            self.reserve_resend()?;
            if !(is_detached && self.session.needs_earlier_outcome(self.settings.timeout.is_some()))
            {
                self.last = None;
            }
        }
    }

    /// Makes one attempt, stores its outcome, and says how it ended.
    async fn attempt(&mut self) -> Cause {
        self.session.begin_attempt();
        self.attempts = self.attempts.saturating_add(1);
        let session = &self.session;
        let time_left = if self.attempts > 1 { session.time_left() } else { None };

        let timeout = async {
            let Some((timeout, error)) = &self.settings.timeout else { return pending().await };
            (session.timeout(*timeout).await, error)
        };
        let (mut outcome, cause) = match before(timeout, self.exchange.send(time_left)).await {
            Ok(outcome) => (outcome, Cause::Error),
            Err((limit, error)) => (Err(error()), limit),
        };
        if let Ok(reply) = &mut outcome {
            let _ = before(session.timeout(STATUS_TIMEOUT), self.exchange.read_status(reply)).await;
        }
        self.last = Some(last_outcome(cause, self.last.take(), outcome));
        cause
    }

    /// What the attempt's outcome means, or `None` if it is a success.
    fn judge(&self, cause: Cause) -> Option<Failure> {
        let (exchange, outcome) = (&self.exchange, self.last.as_ref()?.as_ref());
        if cause == Cause::Deadline {
            return Some(Failure { cause, ..Failure::error(Verdict::Retry) });
        }
        let callers = self.settings.verdict(exchange.request(), outcome.map(X::response));
        let verdict = callers.unwrap_or_else(|| match cause {
            Cause::Timeout => Verdict::Retry,
            _ => exchange.verdict(outcome, self.attempts > 1),
        });
        let is_accepted = |reply| verdict == Verdict::Stop && !exchange.is_server_fault(reply);
        if outcome.is_ok_and(is_accepted) {
            return None;
        }
        let cause = match outcome {
            Ok(reply) if exchange.is_throttled(reply) => Cause::Throttled,
            Err(_) if callers.is_some() || cause == Cause::Timeout => cause,
            _ => Cause::Fault,
        };
        let obstacle = (!exchange.can_resend()).then_some(StopReason::CannotResend);
        Some(Failure { verdict, cause, obstacle })
    }

    fn notify(&self, event: RetryEvent) {
        if let Some(outcome) = &self.last {
            self.settings.notify(outcome.as_ref().map(X::response), event);
        }
    }

    /// Waits until the retry may be sent. Meanwhile it reads the last response into memory, or
    /// drops it, so that it holds no connection. Says whether that reading was finished.
    async fn wait(&mut self, delay: Duration) -> Result<bool, StopReason> {
        let (session, clock) = (&mut self.session, self.settings.retry.clock());
        let mut timer = pin!(session.start_timer(delay));
        let may_give_up = session.controller.needs_permit() || session.time_left().is_some();
        let is_kept = match &mut self.last {
            Some(Ok(reply)) if may_give_up => {
                let timeout = async { clock.timeout(DETACH_TIMEOUT).await };
                let waiting = poll_fn(|cx| session.poll_wait(timer.as_mut(), false, cx));
                match before(waiting, before(timeout, X::detach(reply))).await {
                    Ok(read) => read == Ok(true),
                    Err(ended) => return ended.map(|()| false),
                }
            }
            _ => may_give_up,
        };
        // A call with no outcome cannot give up later, so it must get its permit now.
        if !is_kept {
            let acquired = session.controller.acquire_permit(&session.retry);
            acquired.map_err(|reason| session.stop_waiting(reason))?;
        }
        self.reserve_resend()?;
        self.last.take_if(|_| !is_kept);
        poll_fn(|cx| self.session.poll_wait(timer.as_mut(), false, cx)).await.map(|()| true)
    }

    async fn wait_until_ready(&mut self) -> Result<(), StopReason> {
        let (session, timeout) = (&self.session, &self.settings.timeout);
        let can_give_up = self.last.is_some() || timeout.is_some();
        let deadline = async {
            let Some(left) = session.time_left().filter(|_| can_give_up) else {
                return pending().await;
            };
            session.clock().timeout(left).await;
        };
        let mut was_pending = false;
        let ready = before(
            async {
                was_pending = true;
                deadline.await
            },
            self.exchange.ready(),
        )
        .await;
        let is_late = can_give_up && was_pending && session.time_left() == Some(Duration::ZERO);
        let reason = match ready {
            Ok(Ok(())) if !is_late => return Ok(()),
            // The service is finished, so its error is not retried.
            Ok(Err(error)) => {
                self.last = Some(Err(error));
                StopReason::Permanent
            }
            Ok(Ok(())) | Err(()) => {
                self.last = self.last.take().or_else(|| Some(Err(timeout.as_ref()?.1())));
                StopReason::Deadline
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
