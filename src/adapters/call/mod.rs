//! One call's attempts, for every adapter.
//!
//! A call that gives up returns its last response or error. It may give up during a wait, so it
//! keeps that outcome for as long as it can be needed, and no longer.
//!
//! A client may have many thousands of calls waiting. What most calls never need is boxed, so that
//! it takes no room in the others.

pub(super) mod before;
pub(super) mod exchange;
pub(super) mod judge;
pub(super) mod kept;
pub(super) mod memory;
pub(super) mod methods;
pub(super) mod pause;
pub(super) mod progress;
pub(super) mod settings;
mod waiting;

use core::future::pending;
use core::ops::ControlFlow::{self, Break, Continue};
use core::time::Duration;
use std::boxed::Box;

use self::before::before;
use self::exchange::{Exchange, Outcome};
use self::judge::{judge, judge_body};
use self::kept::{Kept, READ_AHEAD_TIMEOUT};
use self::memory::MOST_PER_BODY;
use self::pause::Pause;
use self::progress::time_out;
use self::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};
use crate::controller::wait::Sleep;
use crate::retry::Retry;
use crate::retry::session::Session;
use crate::retry::session::timeout::last_outcome;

/// How long a response's head is held back for a status that follows it.
const STATUS_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) struct Call<'a, C, X: Exchange> {
    settings: &'a Settings<C, X::Request, X::Response, X::Error>,
    session: Session<Retry<&'a C>>,
    pause: Option<Pause>,
    kept: Option<Box<Kept<'a, X>>>,
    /// When its last sleep ended, in nanoseconds, even if the clock's time has stood still.
    slept_until: u64,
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
        pause: Option<Pause>,
        exchange: X,
    ) -> Self {
        let mut session = Session::new(retry);
        if settings.waits_for_budget {
            session.controller.wait_for_budget();
        }
        let (kept, gave_up) = (None, None);
        Self { settings, session, pause, kept, slept_until: 0, exchange, attempts: 0, gave_up }
    }

    pub(crate) async fn run(&mut self) -> Outcome<X> {
        let mut delay = None;
        loop {
            if delay.is_some() || self.pause.is_some() {
                // The controller ends a wait only for a call that has kept an outcome.
                self.gave_up = self.wait(delay).await.err();
                if let Some(kept) = self.gave_up.and_then(|_| self.kept.take()) {
                    return kept.outcome;
                }
                self.drop_unless_needed();
            }
            match self.attempt().await {
                Continue(wait) => delay = Some(wait),
                Break(outcome) => return outcome,
            }
        }
    }

    /// The last outcome outlives the wait only if it could stand in for an attempt that the deadline cuts.
    fn drop_unless_needed(&mut self) {
        let is_needed = self.session.needs_earlier_outcome(self.settings.timeout.is_some());
        self.kept.take_if(|kept| {
            !is_needed || kept.is_cut || self.exchange.would_mislead(kept.outcome.as_ref())
        });
    }

    fn keep(&mut self, outcome: Outcome<X>) {
        self.kept = Some(Box::new(Kept::new(outcome, &self.settings.kept_bytes)));
    }

    /// Makes one attempt. Gives the wait before the next, or else the call's outcome.
    async fn attempt(&mut self) -> ControlFlow<Outcome<X>, Duration> {
        self.session.begin_attempt();
        self.attempts = self.attempts.saturating_add(1);
        let (session, exchange) = (&self.session, &mut self.exchange);

        let progress = self.settings.timeout.as_ref().map(|timeout| (timeout, exchange.progress()));
        let timeout = async move {
            let Some(((timeout, error), progress)) = progress else { return pending().await };
            (Box::pin(time_out(session, *timeout, progress)).await, error)
        };
        let (mut outcome, limit) = match before(timeout, exchange.send(self.attempts > 1)).await {
            Ok(outcome) => (outcome, None),
            Err((limit, error)) => (Err(error()), Some(limit)),
        };
        let failure = self.judge(&mut outcome, limit).await;
        self.decide(outcome, failure)
    }

    /// Reads as much of a response as the rules need. Gives `None` for a success.
    async fn judge(&mut self, outcome: &mut Outcome<X>, limit: Option<Cause>) -> Option<Failure> {
        if let Ok(reply) = outcome {
            let session = &self.session;
            let timeout = async { Box::pin(session.timeout(STATUS_TIMEOUT)).await };
            self.exchange.read_status(reply, timeout).await;
        }
        let failure =
            judge(self.settings, &self.exchange, outcome.as_ref(), limit, self.attempts > 1)?;
        let failure = self.session.controller.review_gateway(&self.session.retry, failure);
        match outcome {
            Ok(reply) if !self.settings.body_rules.is_empty() => {
                Box::pin(self.judge_body(reply, failure)).await
            }
            _ => Some(failure),
        }
    }

    /// Lets the caller's rules for bodies overrule `failure`, if it would be retried.
    async fn judge_body(&mut self, reply: &mut X::Reply, failure: Failure) -> Option<Failure> {
        let session = &self.session;
        if !session.controller.would_retry(&session.retry, failure) {
            return Some(failure);
        }
        let reading = X::read_ahead(reply, |wanted| wanted.min(MOST_PER_BODY));
        let _ = before(session.timeout(READ_AHEAD_TIMEOUT), reading).await;
        judge_body(self.settings, &self.exchange, reply, failure)
    }

    fn decide(
        &mut self,
        outcome: Outcome<X>,
        failure: Option<Failure>,
    ) -> ControlFlow<Outcome<X>, Duration> {
        let Some(mut failure) = failure else {
            self.session.succeed();
            return Break(outcome);
        };
        if let Some(pause) = &self.pause {
            pause.begin_on(failure.verdict, &self.session.retry);
        }
        let other_hint = self.exchange.other_hint().map(Verdict::RetryAfter);
        failure.verdict =
            Verdict::stricter(Some(failure.verdict), other_hint).unwrap_or(failure.verdict);

        match self.session.decide(failure, Sleep::ByDriver) {
            Ok(event) => {
                self.settings.notify(outcome.as_ref().map(X::response), event);
                self.keep(outcome);
                Continue(event.delay)
            }
            Err(reason) => {
                self.gave_up = Some(reason);
                // A response, such as gRPC's `DEADLINE_EXCEEDED`, is never replaced by an earlier one.
                let earlier =
                    self.kept.take().filter(|_| outcome.is_err()).map(|kept| kept.outcome);
                Break(last_outcome(failure.cause, failure.verdict, earlier, outcome))
            }
        }
    }
}
