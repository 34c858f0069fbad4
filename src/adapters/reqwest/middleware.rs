//! The middleware.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use std::boxed::Box;

use http::Extensions;
use reqwest_middleware::reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};

use super::exchange::ReqwestExchange;
use super::hedge::Hedge;
use super::platform::{timed_out, watch};
use crate::adapters::call::Call;
use crate::adapters::call::methods::adapter_methods;
use crate::adapters::call::settings::Settings;
use crate::adapters::http_rules::{RetryReport, is_or_is_marked_idempotent};
use crate::adapters::transport::HttpOptions;
use crate::adapters::transport::methods::http_methods;
use crate::adapters::transport::origins::Origin;
use crate::adapters::transport::resend::{Safety, is_read};
use crate::clock::Clock;
use crate::controller::verdict::Verdict;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::send::{BoxFuture, SendUnlessWasm};

/// Retries for every request of a `reqwest-middleware` client.
///
/// It retries a failure to connect, a broken connection, a timeout, and the statuses that
/// [`http::classify`](crate::http::classify) lists. It does so only for
/// [idempotent](crate::http::is_idempotent) requests, which are safe to send twice, and never for one
/// with a streaming body.
///
/// When it gives up, you get the last response or error. Outside a browser, each response has a
/// [`RetryReport`] in its extensions. To change the rules for one request, give it
/// [`Idempotent`](crate::http::Idempotent) or a [`Policy`] through `with_extension`, and call `send`.
/// `build()` and `execute` lose both, and so does converting an `http::Request`.
///
/// It does not retry an untrusted certificate, a port that does not speak TLS, a proxy that refuses the
/// password or a URL that cannot be used. Nor does it retry another middleware's error, unless there is a
/// timeout or a reqwest error inside it.
///
/// So that a waiting call holds no connection, it reads its last response's body into memory, up to
/// 64 KiB and for up to a second. All of the middleware's calls share 8 MiB for this. If the call gives up
/// with a body that it could not keep whole, reading past what was kept is an error.
///
/// With `timeout` and `max_elapsed`, a call keeps its last error through the next attempt, in case the
/// deadline cuts that. So an error that you have it retry should not hold a response.
///
/// reqwest 0.13 itself resends a request twice, at once, after HTTP/2's `REFUSED_STREAM` or a graceful
/// `GOAWAY`. Four attempts can then be 12 requests. `.retry(reqwest::retry::never())` on the client's
/// builder makes them 4.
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
    options: HttpOptions,
    hedge_after: Option<Duration>,
}

impl<C> RetryMiddleware<C> {
    /// Retries with `retry`. If that has no budget, each origin (a scheme, host and port) gets a
    /// [standard one](crate::Budget::standard), which this middleware's clones share.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// let middleware = holdoff::reqwest::RetryMiddleware::new(retry);
    /// ```
    pub fn new(retry: Retry<C>) -> Self {
        Self { settings: Settings::new(retry), options: HttpOptions::default(), hedge_after: None }
    }

    adapter_methods!(
        Response,
        Error,
        "holdoff::reqwest::RetryMiddleware::new(retry)",
        "error.is_connect()"
    );
    http_methods!(
        Request,
        Response,
        options,
        "holdoff::reqwest::RetryMiddleware::new(retry)",
        #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    );

    /// Drops an attempt whose headers have not arrived after `per_attempt`, with an error whose
    /// `is_timeout` is true. In a browser, reqwest allows no such error, so it is an `Error::Middleware`
    /// that holds an `io::Error` of the kind `TimedOut`. With [`max_elapsed`](Policy::max_elapsed), this
    /// bounds the whole call.
    ///
    /// Unlike the client's own timeout, it does not cut off a long download or upload. The time
    /// starts again whenever a streaming upload advances. The socket's buffers hide how much has
    /// arrived, so it also gets a second more for each 128 KiB that has been sent, up to 80 s. A
    /// body that is in memory gets that for all of its bytes.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let middleware = holdoff::reqwest::RetryMiddleware::new(retry);
    /// let middleware = middleware.timeout(std::time::Duration::from_secs(10));
    /// ```
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.settings.add_timeout(per_attempt, timed_out);
        self
    }

    /// Sends a second copy of a read that has no response after `after`, as [`Retry::hedge`] does.
    /// The reads are GET, HEAD, OPTIONS and QUERY.
    ///
    /// The first copy to succeed wins. One that fails, by your rules or the middleware's, waits for
    /// the other, and its hint still counts. But a final failure of the first copy ends the call, as it
    /// would with no hedge. The two count as one attempt, and [`RetryReport::hedged`] is set.
    ///
    /// ```
    /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
    /// # let middleware = holdoff::reqwest::RetryMiddleware::new(retry);
    /// let middleware = middleware.hedge(std::time::Duration::from_millis(50));
    /// ```
    pub fn hedge(mut self, after: Duration) -> Self {
        self.hedge_after = Some(after);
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
        let (Self { settings, options, .. }, url) = (self, request.url());
        let origin = Origin(url.scheme(), url.host_str().unwrap_or(""), url.port());
        let policy = extensions.get::<Policy>().copied();
        let retry = settings.for_call(policy, || options.origins.budget(&origin));
        let pause = options.pause(&origin);

        let mut stream = request.body_mut().take_if(|body| body.as_bytes().is_none());
        let progress = stream.as_mut().filter(|_| settings.timeout.is_some()).and_then(watch);
        let is_only_attempt = || policy.and_then(|own| own.attempt_limit()) == Some(1);
        // A write is never hedged. The copy that lost may still arrive, after the caller's next write.
        let may_hedge = |_: &_| is_read(request.method()) && stream.is_none() && !is_only_attempt();
        let hedge = self.hedge_after.filter(may_hedge).map(|after| {
            let (retry, pause) = (retry.clone(), pause.clone());
            Box::new(Hedge {
                after,
                retry,
                pause,
                settings,
                has_sent_second: false.into(),
                hint: Default::default(),
            })
        });
        let is_idempotent =
            is_or_is_marked_idempotent(request.method(), request.headers(), extensions);
        let exchange = ReqwestExchange {
            safety: options.safety(is_idempotent, Safety::Unsafe),
            has_stream: stream.is_some(),
            request,
            stream: stream.map(Box::new),
            progress,
            hedge,
            extensions,
            next,
        };

        let mut call = Call::new(settings, retry, pause, exchange);
        Box::pin(async move {
            let outcome = call.run().await;
            let ReqwestExchange { hedge, extensions, .. } = &mut call.exchange;
            let hedged = hedge.as_ref().is_some_and(|hedge| hedge.has_sent_second.load(Relaxed));
            let report = RetryReport { attempts: call.attempts, hedged, gave_up: call.gave_up };
            match report.gave_up {
                Some(_) => extensions.insert(report),
                // The caller may use the same extensions for one call after another.
                None => extensions.remove(),
            };
            Ok(outcome?.into_response(report))
        })
    }
}

impl<C: fmt::Debug> fmt::Debug for RetryMiddleware<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryMiddleware").field(&self.settings).finish()
    }
}
