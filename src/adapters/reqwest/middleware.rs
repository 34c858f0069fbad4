//! The middleware.

use core::fmt;
use core::time::Duration;
use std::boxed::Box;

use http::Extensions;
use reqwest_middleware::reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};

use super::exchange::ReqwestExchange;
use super::reply::timed_out;
use crate::adapters::call::Call;
use crate::adapters::http::{RetryReport, may_resend};
use crate::adapters::http_client::origins::{Origin, Origins};
use crate::adapters::send::{BoxFuture, SendUnlessWasm};
use crate::adapters::settings::Settings;
use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::retry::hooks::RetryEvent;

/// Sends a request again after an [error that may pass](super::classify_error), or a status that
/// [`http::classify`](crate::http::classify) retries.
///
/// Only [idempotent](crate::http::is_idempotent) requests are sent again, and a streaming body is
/// sent once, whole. On giving up, the caller gets the last response, whole, or the last error,
/// unchanged. Outside a browser, each response carries a [`RetryReport`].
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
pub struct RetryMiddleware<C> {
    settings: Settings<C, Request, Response, Error>,
    origins: Origins,
    assume_idempotent: bool,
    hedge_after: Option<Duration>,
}

impl<C> RetryMiddleware<C> {
    /// Retries by `retry`. If that has no budget, each origin gets a [standard one](crate::Budget::standard), which
    /// this middleware's clones share.
    pub fn new(retry: Retry<C>) -> Self {
        let (settings, origins) = (Settings::new(retry), Origins::default());
        Self { settings, origins, assume_idempotent: false, hedge_after: None }
    }

    /// Retries only the errors for which `is_transient` is true.
    ///
    /// This and [`classify`](Self::classify) replace the adapter's own rule for errors. With
    /// several, any can stop the call and the longest wait wins.
    pub fn when(self, is_transient: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        self.classify(move |error| Verdict::retry_if(is_transient(error)))
    }

    /// Asks `classify` what each error means, which lets it pass on a server's hint.
    pub fn classify(
        mut self,
        classify: impl Fn(&Error) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_rule(move |_, outcome| outcome.err().map(&classify));
        self
    }

    /// Replaces the adapter's own rule for responses. [`Verdict::Stop`] accepts a response as it
    /// is. With several rules, any can accept it and the longest wait wins.
    pub fn classify_response(
        mut self,
        classify: impl Fn(&Response) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_rule(move |_, outcome| outcome.ok().map(&classify));
        self
    }

    /// Like [`classify_response`](Self::classify_response), for a rule that needs the request too.
    pub fn classify_exchange(
        mut self,
        classify: impl Fn(&Request, &Response) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_rule(move |request, outcome| Some(classify(request, outcome.ok()?)));
        self
    }

    /// Calls `notify` with each response or error that will be retried, just before the wait.
    pub fn on_retry(
        mut self,
        notify: impl Fn(Result<&Response, &Error>, RetryEvent) + Send + Sync + 'static,
    ) -> Self {
        self.settings.add_listener(notify);
        self
    }

    /// Gives up at once when the budget is empty, as a request handler may want. Otherwise a call
    /// [waits for the budget](crate::Run::wait_for_budget), within its policy's limits.
    pub fn fail_fast(mut self) -> Self {
        self.settings.waits_for_budget = false;
        self
    }

    /// Retries with no budget at all.
    pub fn without_budget(mut self) -> Self {
        self.settings.remove_budget();
        self
    }

    /// Drops an attempt whose headers have not arrived after `per_attempt`, with an error whose
    /// `is_timeout` is true. With [`max_elapsed`](Policy::max_elapsed), this bounds the whole call.
    /// Unlike the client's own timeout, it does not cut off a long download.
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.settings.add_timeout(per_attempt, timed_out);
        self
    }

    /// Races a second copy of a request that is safe to resend and has no headers after `after`, as
    /// [`Retry::hedge`] does. A response that would be retried waits for the other copy, like an
    /// error. The two count as one attempt.
    pub fn hedge(mut self, after: Duration) -> Self {
        self.hedge_after = Some(after);
        self
    }

    /// Treats every request as safe to send twice, POST and PATCH included.
    pub fn assume_idempotent(mut self) -> Self {
        self.assume_idempotent = true;
        self
    }
}

impl<C: Clock<Delay: SendUnlessWasm> + Send + Sync + 'static> Middleware for RetryMiddleware<C> {
    // This is what `#[async_trait]` expands to, which spares us the dependency.
    fn handle<'this: 'call, 'extensions: 'call, 'next: 'call, 'call>(
        &'this self,
        mut request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> BoxFuture<'call, Result<Response, Error>> {
        let url = request.url();
        let origin = Origin(url.scheme(), url.host_str().unwrap_or(""), url.port());
        let policy = extensions.get::<Policy>().copied();
        let retry = self.settings.for_call(policy, || self.origins.budget(&origin));

        let stream = request.body_mut().take_if(|body| body.as_bytes().is_none());
        let can_resend = stream.is_none()
            && (self.assume_idempotent
                || may_resend(request.method(), request.headers(), extensions));
        let may_hedge = can_resend && policy.and_then(|own| own.attempt_limit()) != Some(1);
        let hedge = self.hedge_after.filter(|_| may_hedge).map(|after| (after, retry.clone()));

        let exchange = ReqwestExchange { request, stream, can_resend, hedge, extensions, next };
        let mut call = Call::new(&self.settings, retry, exchange);
        Box::pin(async move {
            let reply = call.run().await?;
            Ok(reply.into_response(RetryReport { attempts: call.attempts, gave_up: call.gave_up }))
        })
    }
}

impl<C: fmt::Debug> fmt::Debug for RetryMiddleware<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryMiddleware").field(&self.settings).finish()
    }
}
