//! Racing two copies of a request that only reads.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;
use std::sync::Arc;

use http::Extensions;
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{Request, Response};

use super::exchange::ReqwestExchange;
use super::platform::Reply;
use crate::adapters::call::judge::judge;
use crate::adapters::call::pause::Pause;
use crate::adapters::call::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::{Cause, Verdict};
use crate::retry::Retry;

pub(super) struct Hedge<'a, C> {
    pub(super) after: Duration,
    pub(super) retry: Retry<&'a C>,
    pub(super) pause: Option<Arc<Pause>>,
    pub(super) settings: &'a Settings<C, Request, Response, Error>,
    pub(super) has_sent_second: AtomicBool,
    /// The longest hint that any copy got. Only one copy's outcome is returned, if any is.
    pub(super) hint: Pause,
}

impl<C: Clock> Hedge<'_, C> {
    pub(super) fn hint_left(&self) -> Option<Duration> {
        self.hint.remaining(|| self.retry.clock().now_nanos()).map(|(left, _)| left)
    }

    /// Each copy has extensions of its own, which are returned with its outcome.
    pub(super) async fn send(
        &self,
        exchange: &ReqwestExchange<'_, C>,
        is_resend: bool,
    ) -> (Result<Reply, Error>, Extensions) {
        let copy = |is_second: bool| async move {
            let now = || self.retry.clock().now_nanos();
            if is_second && self.pause.as_ref().is_some_and(|pause| pause.remaining(now).is_some())
            {
                return Err(None);
            }
            self.has_sent_second.fetch_or(is_second, Relaxed);
            let mut extensions = exchange.extensions.clone();
            let outcome = exchange
                .next
                .clone()
                .run(exchange.copy(is_resend || is_second), &mut extensions)
                .await;
            let outcome = outcome.map(Reply::new);
            let Some(failure) =
                judge(self.settings, exchange, outcome.as_ref(), Cause::Error, true)
            else {
                return Ok((outcome, extensions));
            };
            if let Verdict::RetryAfter(hint) = failure.verdict {
                self.hint.begin(hint, Duration::MAX, now());
            }
            self.pause.iter().for_each(|pause| pause.begin_on(failure.verdict, &self.retry));
            Err(Some((outcome, extensions)))
        };
        let mut started = 0..;
        let race = self.retry.hedge(self.after, || copy(started.next() > Some(0))).await;
        race.unwrap_or_else(|failed| failed.expect("a copy that is not sent never ends last"))
    }
}
