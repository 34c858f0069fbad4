//! One call's way through its attempts, for every adapter.
//!
//! A call that gives up returns its last response or error. It may give up in a wait, so it keeps
//! that outcome for as long as it can be needed, and no longer.

use core::ops::Deref;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;
use std::boxed::Box;

use super::exchange::Exchange;
use super::hooks::CallHook;
use super::settings::{CallTerms, Settings};
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Failure, StopReason, Verdict};
use crate::policy::Policy;
use crate::retry::as_retry::AsRetry;
use crate::retry::session::Session;
use crate::retry::timer::Timer;

/// How long a response's head is held back for a status that follows it.
const STATUS_PATIENCE: Duration = Duration::from_millis(100);

/// How long a waiting call reads a failed response, and so holds its connection.
const DETACH_PATIENCE: Duration = Duration::from_secs(1);

pin_project_lite::pin_project! {
    /// `S` points to the adapter's [`Settings`], and `D` is its clock's timer.
    #[project = Parts]
    pub(super) struct Call<X, S, D>
    where
        X: Exchange,
        CallTerms<S>: AsRetry,
    {
        // Before the session, so that a dropped call's place is freed after its request.
        #[pin]
        attempt: Option<X::Attempt>,
        session: Session<CallTerms<S>>,
        exchange: X,
        stage: Stage,
        attempts: u32,
        last: Option<Result<X::Reply, X::Error>>,
        is_detaching: bool,
        // Ends the stage.
        #[pin]
        timer: Timer<D>,
        #[pin]
        detach_timer: Timer<D>,
    }
}

#[derive(Clone, Copy)]
enum Stage {
    Attempting,
    Judging(Cause),
    Waiting,
    Readying,
}

/// Why a call ends with its last outcome: `None` if that is a success.
type End = Option<StopReason>;

impl<X, S, C, H> Call<X, S, C::Delay>
where
    X: Exchange,
    S: Deref<Target = Settings<C, H, X::Own>>,
    C: Clock,
{
    /// `policy` is the request's own, if it has one.
    #[inline(always)]
    pub(super) fn start(
        settings: S,
        policy: Option<Policy>,
        send_first: impl FnOnce(&X::Own) -> (X, X::Attempt),
    ) -> Self {
        let (waits_for_budget, policy) = (settings.waits_for_budget, policy.map(Box::new));
        let mut session = Session::new(CallTerms { settings, policy, origin_budget: None });
        session.controller.waits_for_budget = waits_for_budget;
        session.begin_attempt();
        let (exchange, attempt) = send_first(&session.retry.settings.own);
        Self {
            attempt: Some(attempt),
            session,
            exchange,
            stage: Stage::Attempting,
            attempts: 1,
            last: None,
            is_detaching: false,
            timer: Timer::STOPPED,
            detach_timer: Timer::STOPPED,
        }
    }
}

impl<X, S, C, H> Future for Call<X, S, C::Delay>
where
    X: Exchange,
    S: Deref<Target = Settings<C, H, X::Own>>,
    C: Clock,
    H: CallHook<X::Request, X::Response, X::Error>,
{
    type Output = Result<X::Output, X::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut call = self.project();
        let end = loop {
            let next = match *call.stage {
                Stage::Attempting => Ok(ready!(call.poll_attempt(cx))),
                Stage::Judging(cause) => ready!(call.poll_judge(cause, cx)),
                Stage::Waiting => ready!(call.poll_wait(cx)).map_err(Some),
                Stage::Readying => ready!(call.poll_resend(cx)).map_err(Some),
            };
            match next {
                Ok(stage) => *call.stage = stage,
                Err(end) => break end,
            }
        };
        if end.is_some() {
            call.session.finish();
        }
        let last = call.last.take().expect("a call ends only while it has an outcome");
        Poll::Ready(last.map(|reply| X::conclude(reply, *call.attempts, end)))
    }
}

impl<X, S, C, H> Parts<'_, X, S, C::Delay>
where
    X: Exchange,
    S: Deref<Target = Settings<C, H, X::Own>>,
    C: Clock,
    H: CallHook<X::Request, X::Response, X::Error>,
{
    fn poll_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Stage> {
        let attempt = self.attempt.as_mut().as_pin_mut().expect("a call polled after it finished");
        let cause = if let Poll::Ready(answer) = attempt.poll(cx) {
            *self.last = Some(self.exchange.receive(answer));
            if self.timer.is_running() {
                self.timer.as_mut().stop();
            }
            Cause::Error
        } else {
            let hooks = &self.session.retry.settings.hooks;
            let Some((timeout, make_error)) = hooks.timeout() else { return Poll::Pending };
            ready!(self.session.poll_timeout(self.timer.as_mut(), timeout, cx));
            let cause = self.session.limit_reached();
            if cause != Cause::Deadline || self.last.is_none() {
                *self.last = Some(Err(make_error()));
            }
            cause
        };
        // This frees any permit that the attempt holds.
        self.attempt.set(None);
        Poll::Ready(Stage::Judging(cause))
    }

    fn poll_judge(&mut self, cause: Cause, cx: &mut Context<'_>) -> Poll<Result<Stage, End>> {
        let last = self.last.as_mut().expect("a call polled after it finished");
        let (session, exchange) = (&mut *self.session, &mut *self.exchange);
        if cause == Cause::Deadline {
            let cut = Failure { cause, ..Failure::error(Verdict::Retry) };
            return Poll::Ready(Err(session.decide(cut).err()));
        }
        if last.as_mut().is_ok_and(|reply| exchange.poll_status(reply, cx).is_pending()) {
            ready!(session.poll_timeout(self.timer.as_mut(), STATUS_PATIENCE, cx));
        }

        let (settings, outcome) = (&*session.retry.settings, last.as_ref());
        let seen = outcome.map(X::response);
        let verdict =
            settings.hooks.verdict(exchange.request(), seen).unwrap_or_else(|| match cause {
                Cause::Timeout => Verdict::Retry,
                _ => exchange.verdict(outcome, *self.attempts > 1),
            });
        let failure = match outcome {
            Ok(reply) => Failure::response(verdict, exchange.is_server_fault(reply)),
            Err(_) => Some(Failure::error(verdict)),
        };
        if session.retry.origin_budget.is_none() && settings.budgets_by_origin() {
            session.retry.origin_budget = exchange.origin_budget(&settings.own, failure.is_none());
        }
        let Some(failure) = failure else {
            session.succeed();
            return Poll::Ready(Err(None));
        };

        let obstacle = (!exchange.can_resend()).then_some(StopReason::CannotResend);
        let event = session.decide(Failure { cause, obstacle, ..failure })?;
        session.retry.settings.hooks.notify(seen, event);
        self.timer.set(session.time_wait(event.delay));
        *self.is_detaching = true;
        Poll::Ready(Ok(Stage::Waiting))
    }

    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<Stage, StopReason>> {
        self.tend_last(cx)?;
        self.session.poll_wait(self.timer.as_mut(), false, cx).map_ok(|()| Stage::Readying)
    }

    fn poll_resend(&mut self, cx: &mut Context<'_>) -> Poll<Result<Stage, StopReason>> {
        self.tend_last(cx)?;
        // The deadline first, so that a service that is ready only after it gets no request.
        if self.timer.is_running() && self.timer.as_mut().poll(cx).is_ready() {
            self.pass_deadline()?;
        }
        match self.exchange.poll_ready(cx) {
            Poll::Ready(Ok(())) => self.timer.as_mut().stop(),
            // The service is finished, so its error is not retried.
            Poll::Ready(Err(error)) => {
                *self.last = Some(Err(error));
                return Poll::Ready(Err(self.session.stop_waiting(StopReason::Permanent)));
            }
            Poll::Pending => {
                let can_give_up = self.last.is_some() || self.has_timeout();
                if let Some(left) = self.session.time_left().filter(|_| can_give_up) {
                    let deadline = || self.session.clock().timeout(left);
                    ready!(self.timer.as_mut().poll_or_start(cx, deadline));
                    self.pass_deadline()?;
                }
                return Poll::Pending;
            }
        }

        self.reserve_resend()?;
        let time_left = self.session.time_left();
        let can_be_cut = time_left.is_some() && self.has_timeout();
        if *self.is_detaching || !can_be_cut {
            self.drop_last();
        }
        self.session.begin_attempt();
        *self.attempts = self.attempts.saturating_add(1);
        self.attempt.set(Some(self.exchange.resend(&self.session.retry.settings.own, time_left)));
        Poll::Ready(Ok(Stage::Attempting))
    }

    /// Gives up, unless the last response could not be kept and there is no error to make.
    fn pass_deadline(&mut self) -> Result<(), StopReason> {
        if self.last.is_none() {
            let hooks = &self.session.retry.settings.hooks;
            *self.last = hooks.timeout().map(|(_, make_error)| Err(make_error()));
        }
        match self.last {
            Some(_) => Err(self.session.stop_waiting(StopReason::Deadline)),
            None => Ok(()),
        }
    }

    /// Reads the last response into memory, or lets go of it. Without it there would be nothing to
    /// give up with, so a call that lets go of it takes its token at once.
    fn tend_last(&mut self, cx: &mut Context<'_>) -> Result<(), StopReason> {
        let is_needed = self.session.controller.owes_token() || self.session.time_left().is_some();
        let is_kept = match self.last {
            None => return Ok(()),
            Some(_) if !is_needed => false,
            Some(_) if !*self.is_detaching => return Ok(()),
            Some(Err(_)) => true,
            Some(Ok(reply)) => match self.exchange.poll_detach(reply, cx) {
                Poll::Ready(is_whole) => is_whole,
                Poll::Pending => {
                    let patience = || self.session.clock().timeout(DETACH_PATIENCE);
                    if self.detach_timer.as_mut().poll_or_start(cx, patience).is_pending() {
                        return Ok(());
                    }
                    false
                }
            },
        };
        if is_kept {
            *self.is_detaching = false;
            self.detach_timer.as_mut().stop();
            return self.reserve_resend();
        }
        let paid = self.session.controller.pay(&self.session.retry);
        paid.map_err(|reason| self.session.stop_waiting(reason))?;
        self.reserve_resend()?;
        self.drop_last();
        Ok(())
    }

    fn reserve_resend(&mut self) -> Result<(), StopReason> {
        if self.exchange.reserve_resend() {
            return Ok(());
        }
        Err(self.session.stop_waiting(StopReason::CannotResend))
    }

    fn drop_last(&mut self) {
        (*self.last, *self.is_detaching) = (None, false);
        self.detach_timer.as_mut().stop();
    }

    fn has_timeout(&self) -> bool {
        self.session.retry.settings.hooks.timeout().is_some()
    }
}
