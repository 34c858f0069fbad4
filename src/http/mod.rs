//! Which HTTP responses are worth retrying, and which requests are safe to send again.
//!
//! These rules take the types of the `http` crate, so they serve any client built on it.
//!
//! ```
//! use holdoff::Verdict;
//! use http::{Response, StatusCode};
//! use std::time::Duration;
//!
//! let busy = Response::builder().status(429).header("retry-after", "2").body(())?;
//! let verdict = holdoff::http::classify(busy.status(), busy.headers());
//! assert_eq!(verdict, Verdict::RetryAfter(Duration::from_secs(2)));
//! # Ok::<(), http::Error>(())
//! ```

mod retry_after;

use ::http::{Extensions, HeaderMap, Method, Request, StatusCode};

use crate::Verdict;

pub use retry_after::retry_after;

/// A request extension that says the request is safe to send twice, whatever its method.
#[derive(Clone, Copy, Debug)]
pub struct Idempotent;

/// Retries 408, 429, 500, 502, 503 and 504, after the server's [hint](retry_after()) if any.
/// Any other status is final: [`Verdict::Stop`].
#[inline]
#[must_use]
pub fn classify(status: StatusCode, headers: &HeaderMap) -> Verdict {
    match status.as_u16() {
        408 | 429 | 500 | 502..=504 => {
            retry_after(headers).map_or(Verdict::Retry, Verdict::RetryAfter)
        }
        _ => Verdict::Stop,
    }
}

/// Whether a request may be sent twice: its method is GET, HEAD, OPTIONS, TRACE, PUT or DELETE,
/// or it has an `Idempotency-Key` that is not blank.
///
/// No error makes another request safe. Even a failure to connect can follow a POST that was
/// handled and then redirected.
#[inline]
#[must_use]
pub fn is_idempotent(method: &Method, headers: &HeaderMap) -> bool {
    matches!(
        *method,
        Method::GET | Method::HEAD | Method::OPTIONS | Method::TRACE | Method::PUT | Method::DELETE
    ) || headers.get("idempotency-key").is_some_and(|key| !key.as_bytes().trim_ascii().is_empty())
}

/// A copy of a request that [is idempotent](is_idempotent) or is marked [`Idempotent`]. This fits
/// the tower layer's `copy_request`.
#[must_use]
pub fn copy_if_idempotent<B: Clone>(request: &Request<B>) -> Option<Request<B>> {
    may_resend(request.method(), request.headers(), request.extensions()).then(|| request.clone())
}

#[inline]
pub(crate) fn may_resend(method: &Method, headers: &HeaderMap, extensions: &Extensions) -> bool {
    is_idempotent(method, headers) || extensions.get::<Idempotent>().is_some()
}
