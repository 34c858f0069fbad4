//! Racing two copies of a request that only reads.

use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use core::time::Duration;

use http::Extensions;
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{Request, Response};

use super::exchange::ReqwestExchange;
use super::platform::Reply;
use crate::adapters::call::before::before;
use crate::adapters::call::judge::{judge, judge_body};
use crate::adapters::call::kept::READ_AHEAD_TIMEOUT;
use crate::adapters::call::memory::MOST_PER_BODY;
use crate::adapters::call::pause::Pause;
use crate::adapters::call::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::{Failure, Verdict};
use crate::retry::Retry;

pub(super) struct Hedge<'a, C> {
    pub(super) after: Duration,
    pub(super) retry: Retry<&'a C>,
    pub(super) pause: Option<Pause>,
    pub(super) settings: &'a Settings<C, Request, Response, Error>,
    pub(super) has_sent_second: AtomicBool,
    /// The longest hint of any copy that lost. The call never sees those outcomes.
    pub(super) hint: Pause,
}

impl<C: Clock> Hedge<'_, C> {
    pub(super) fn hint_left(&self) -> Option<Duration> {
        self.hint.remaining(self.retry.clock().now_nanos()).map(|(left, _)| left)
    }

    /// Each copy has extensions of its own, which are returned with its outcome.
    pub(super) async fn send(
        &self,
        exchange: &ReqwestExchange<'_, C>,
        is_resend: bool,
    ) -> (Result<Reply, Error>, Extensions) {
        let in_flight = &AtomicU8::new(0);
        let copy = |is_second: bool| async move {
            let now = || self.retry.clock().now_nanos();
            if is_second && self.pause.iter().any(|pause| pause.remaining(now()).is_some()) {
                return Err(None);
            }
            self.has_sent_second.fetch_or(is_second, Relaxed);
            in_flight.fetch_add(1, Relaxed);
            let (request, mut extensions) =
                (exchange.copy(is_resend || is_second), exchange.extensions.clone());
            let mut outcome =
                exchange.next.clone().run(request, &mut extensions).await.map(Reply::new);

            // A copy with no rival ends the attempt, and the call judges it as it does any other.
            if in_flight.load(Relaxed) == 1 {
                return Ok((outcome, extensions));
            }
            let Some(Failure { verdict, .. }) = self.judge(exchange, &mut outcome).await else {
                return Ok((outcome, extensions));
            };
            // With no hedge, the first copy's final answer would have ended the call.
            if verdict == Verdict::Stop && !is_second {
                return Ok((outcome, extensions));
            }
            if let Verdict::RetryAfter(hint) = verdict {
                self.hint.begin(hint, Duration::MAX, now());
            }
            self.pause.iter().for_each(|pause| pause.begin_on(verdict, &self.retry));
            in_flight.fetch_sub(1, Relaxed);
            Err(Some((outcome, extensions)))
        };
        let mut started = 0..;
        let race = self.retry.hedge(self.after, || copy(started.next() > Some(0))).await;
        race.unwrap_or_else(|failed| failed.expect("a copy that is not sent never ends last"))
    }

    /// Gives `None` for a success.
    async fn judge(
        &self,
        exchange: &ReqwestExchange<'_, C>,
        outcome: &mut Result<Reply, Error>,
    ) -> Option<Failure> {
        let failure = judge(self.settings, exchange, outcome.as_ref(), None, true)?;
        let needs_body = failure.verdict != Verdict::Stop && !self.settings.body_rules.is_empty();
        let (Ok(reply), true) = (outcome, needs_body) else { return Some(failure) };
        let reading = reply.read_ahead(|wanted| wanted.min(MOST_PER_BODY));
        let _ = before(self.retry.clock().timeout(READ_AHEAD_TIMEOUT), reading).await;
        judge_body(self.settings, exchange, reply, failure)
    }
}
