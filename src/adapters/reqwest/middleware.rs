//! The middleware.

use core::fmt;
use core::pin::pin;
use core::time::Duration;
use std::boxed::Box;

use http::Extensions;
use reqwest_middleware::reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::exchange::{Answer, ReqwestExchange, ReqwestRules, classify_response, origin};
use super::reply::timed_out;
use super::send::{BoxFuture, SendUnlessWasm};
use crate::adapters::call::Call;
use crate::adapters::exchange::Exchange;
use crate::adapters::hooks::{CallHook, ClassifyExchange};
use crate::adapters::http::may_resend;
use crate::adapters::http_client::is_server_fault;
use crate::adapters::settings::Settings;
use crate::clock::Clock;
use crate::controller::budget::Budget;
use crate::controller::verdict::Verdict;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::retry::as_retry::AsRetry;
use crate::retry::hedge::race;
use crate::retry::hooks::Timeout;

/// Sends a request again after an [error that may pass](super::classify_error), or a status that
/// [`http::classify`](crate::http::classify) retries.
///
/// Only [idempotent](crate::http::is_idempotent) requests are sent again, and a streaming body is
/// sent once, whole. On giving up, the caller gets the last response, whole, or the last error,
/// unchanged. Outside a browser, each response carries a [`RetryReport`](crate::http::RetryReport).
///
/// `with_extension` gives one request [`Idempotent`](crate::http::Idempotent), or a [`Policy`] of
/// its own.
///
/// ```
/// # #[cfg(feature = "tokio")] {
/// use holdoff::reqwest::RetryMiddleware;
/// use holdoff::{Policy, Retry, TokioClock};
/// use std::time::Duration;
///
/// let retry = Retry::new(Policy::default(), TokioClock);
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(RetryMiddleware::new(retry).timeout(Duration::from_secs(10)))
///     .build();
/// # }
/// ```
#[derive(Clone)]
#[must_use = "add it to a client with `ClientBuilder::with`"]
pub struct RetryMiddleware<C, H = ()>(Settings<C, H, ReqwestRules>);

impl<C> RetryMiddleware<C> {
    /// Retries by `retry`. If that has no budget, each origin gets a `Budget::new(100, 0.2)`, which
    /// this middleware's clones share.
    pub fn new(retry: Retry<C>) -> Self {
        Self(Settings::new(retry, ReqwestRules::default()))
    }
}

impl<C, H> RetryMiddleware<C, H> {
    adapter_methods!(RetryMiddleware<C, H>, response: (Response), error: (Error));

    /// Drops an attempt whose headers have not arrived after `per_attempt`, with an error whose
    /// `is_timeout` is true. With [`max_elapsed`](Policy::max_elapsed), this bounds the whole call.
    /// Unlike the client's own timeout, it does not cut off a long download.
    pub fn timeout(self, per_attempt: Duration) -> RetryMiddleware<C, (H, Timeout<fn() -> Error>)> {
        RetryMiddleware(self.0.and(Timeout(per_attempt, timed_out as fn() -> Error)))
    }

    /// Races a second copy of a request that is safe to resend and has no headers after `after`, as
    /// [`Retry::hedge`] does. A response that would be retried waits for the other copy, like an
    /// error. The two count as one attempt.
    pub fn hedge(mut self, after: Duration) -> Self {
        self.0.own.hedge_after = Some(after);
        self
    }

    /// Like [`classify_response`](Self::classify_response), for a rule that needs the request too.
    pub fn classify_exchange<P: Fn(&Request, &Response) -> Verdict>(
        self,
        classify: P,
    ) -> RetryMiddleware<C, (H, ClassifyExchange<P>)> {
        RetryMiddleware(self.0.and(ClassifyExchange(classify)))
    }

    /// Treats every request as safe to send twice, POST and PATCH included.
    pub fn assume_idempotent(mut self) -> Self {
        self.0.own.assume_idempotent = true;
        self
    }
}

impl<C, H> Middleware for RetryMiddleware<C, H>
where
    C: Clock<Delay: SendUnlessWasm> + Send + Sync + 'static,
    H: CallHook<Request, Response, Error> + Send + Sync + 'static,
{
    // Written out, since `async_trait` would store the request twice, and double the allocation's
    // cost by its size.
    fn handle<'this: 'call, 'extensions: 'call, 'next: 'call, 'call>(
        &'this self,
        mut request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> BoxFuture<'call, Result<Response>> {
        let rules = &self.0.own;
        let mut stream = request.body_mut().take_if(|body| body.as_bytes().is_none());
        let can_resend = stream.is_none()
            && (rules.assume_idempotent
                || may_resend(request.method(), request.headers(), extensions));
        let is_only_attempt = || extensions.get().and_then(Policy::attempt_limit) == Some(1);
        let hedge_after = rules.hedge_after.filter(|_| can_resend && !is_only_attempt());

        Box::pin(async move {
            let (request, next) = (&request, &next);
            let send = move |mut extensions: Extensions| {
                let stream = stream.take();
                async move {
                    if let Some(after) = hedge_after {
                        return Box::pin(self.send_hedged(after, request, extensions, next)).await;
                    }
                    let outcome = send_copy(request, stream, &mut extensions, next).await;
                    (outcome, extensions)
                }
            };
            Call::start(&self.0, extensions.get().copied(), move |rules| {
                let mut exchange = ReqwestExchange { request, can_resend, extensions, send };
                let attempt = exchange.resend(rules, None);
                (exchange, attempt)
            })
            .await
        })
    }
}

impl<C: Clock, H> RetryMiddleware<C, H> {
    async fn send_hedged(
        &self,
        after: Duration,
        request: &Request,
        extensions: Extensions,
        next: &Next<'_>,
    ) -> Answer {
        let copy = |mut extensions: Extensions| async move {
            let outcome = send_copy(request, None, &mut extensions, next).await;
            let wins = outcome.as_ref().is_ok_and(|response| {
                !is_server_fault(response.status())
                    && classify_response(request, response, true) == Verdict::Stop
            });
            if wins { Ok((outcome, extensions)) } else { Err((outcome, extensions)) }
        };
        let first = pin!(Some(copy(extensions.clone())));
        let second = || self.admits_hedge(request).then(|| copy(extensions));
        let (Ok(answer) | Err(answer)) = race(self.0.retry.clock(), after, first, second).await;
        answer
    }

    fn admits_hedge(&self, request: &Request) -> bool {
        let by_origin = || self.0.own.origins.budget(|| origin(request), false);
        let origin_budget = self.0.budgets_by_origin().then(by_origin).flatten();
        self.0.budget_in_force().or(origin_budget.as_deref()).is_none_or(Budget::withdraw)
    }
}

fn send_copy<'a>(
    request: &Request,
    stream: Option<reqwest_middleware::reqwest::Body>,
    extensions: &'a mut Extensions,
    next: &Next<'a>,
) -> impl Future<Output = Result<Response>> + use<'a> {
    let mut copy = request.try_clone().expect("a streaming body is taken out first");
    if stream.is_some() {
        *copy.body_mut() = stream;
    }
    next.clone().run(copy, extensions)
}

impl<C: fmt::Debug, H> fmt::Debug for RetryMiddleware<C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryMiddleware").field(&self.0).finish()
    }
}
