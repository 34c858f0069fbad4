//! Retries for `reqwest`, as a `reqwest-middleware` middleware.

use core::fmt;
use std::boxed::Box;

use ::http::Extensions;
use reqwest_middleware::reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next, Result};

use crate::http::{classify, may_resend};
use crate::retry::session::Session;
use crate::{Clock, Retry, Verdict};

/// Sends a request again after a connection failure, a timeout, or a status that
/// [`http::classify`](crate::http::classify) retries.
///
/// Only [idempotent](crate::http::is_idempotent) requests are sent again; opt one in with
/// `.with_extension(holdoff::http::Idempotent)`. A streaming body is sent once, whole. On giving
/// up, the caller gets the last response, with its body unread, or the last error, unchanged.
///
/// Give the client a `timeout`, since nothing here interrupts an attempt.
///
/// ```
/// # #[cfg(feature = "tokio")] {
/// use holdoff::reqwest::RetryMiddleware;
/// use holdoff::{Policy, Retry, TokioClock};
///
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(RetryMiddleware::new(Retry::new(Policy::default(), TokioClock)))
///     .build();
/// # }
/// ```
#[derive(Clone)]
#[must_use = "add it to a client with `ClientBuilder::with`"]
pub struct RetryMiddleware<C, K = fn(&Response) -> Verdict> {
    retry: Retry<C>,
    classify_response: K,
    assume_idempotent: bool,
}

impl<C> RetryMiddleware<C> {
    /// Retries by `retry`. If that has no budget, this makes a `Budget::new(100, 0.2)`, which its
    /// clones share.
    pub fn new(retry: Retry<C>) -> Self {
        Self {
            retry: retry.or_default_budget(),
            classify_response: |response| classify(response.status(), response.headers()),
            assume_idempotent: false,
        }
    }
}

impl<C, K> RetryMiddleware<C, K> {
    /// Retries with no budget at all.
    pub fn without_budget(self) -> Self {
        Self { retry: self.retry.without_budget(), ..self }
    }

    /// Treats every request as safe to send twice, POST and PATCH included.
    pub fn assume_idempotent(self) -> Self {
        Self { assume_idempotent: true, ..self }
    }

    /// Replaces the rule for responses. [`Verdict::Stop`] accepts a response as it is.
    pub fn classify_response<N: Fn(&Response) -> Verdict>(
        self,
        classify: N,
    ) -> RetryMiddleware<C, N> {
        let Self { retry, assume_idempotent, .. } = self;
        RetryMiddleware { retry, classify_response: classify, assume_idempotent }
    }

    fn copy(&self, request: &Request, extensions: &Extensions) -> Option<Request> {
        let is_safe =
            self.assume_idempotent || may_resend(request.method(), request.headers(), extensions);
        is_safe.then(|| request.try_clone())?
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl<C, K> Middleware for RetryMiddleware<C, K>
where
    C: Clock<Delay: SendUnlessWasm> + Send + Sync + 'static,
    K: Fn(&Response) -> Verdict + Send + Sync + 'static,
{
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut session = Session::new(&self.retry, (), self.retry.now_if_timed());
        loop {
            let spare = self.copy(&request, extensions);
            let wait = {
                let outcome = next.clone().run(request, extensions).await;
                let verdict = outcome.as_ref().map_or_else(classify_error, &self.classify_response);
                match session.wait_after(outcome.is_ok(), verdict, spare.is_some()) {
                    Some(wait) => wait,
                    None => return outcome,
                }
            };
            request = spare.expect("a wait begins only with a spare request");
            session.clock().delay(wait).await;
            session.resume();
        }
    }
}

fn classify_error(error: &Error) -> Verdict {
    match error {
        // `is_request` covers connecting, a reset, and a connection that closes before the reply.
        Error::Reqwest(error) if error.is_request() || error.is_timeout() => Verdict::Retry,
        Error::Reqwest(_) | Error::Middleware(_) => Verdict::Stop,
    }
}

impl<C: fmt::Debug, K> fmt::Debug for RetryMiddleware<C, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMiddleware")
            .field("retry", &self.retry)
            .field("assume_idempotent", &self.assume_idempotent)
            .finish_non_exhaustive()
    }
}

use send::SendUnlessWasm;

/// `reqwest-middleware` wants `Send` futures everywhere but in the browser.
mod send {
    #[cfg(not(target_arch = "wasm32"))]
    pub use core::marker::Send as SendUnlessWasm;

    #[cfg(target_arch = "wasm32")]
    pub trait SendUnlessWasm {}

    #[cfg(target_arch = "wasm32")]
    impl<T> SendUnlessWasm for T {}
}
