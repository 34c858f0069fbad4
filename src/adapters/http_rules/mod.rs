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

pub(super) mod hint;
mod report;

use ::http::{Extensions, HeaderMap, Method, Request, StatusCode};

pub use self::hint::retry_after;
pub use self::report::RetryReport;
use crate::controller::verdict::Verdict;

/// A request extension that says the request is safe to send twice, whatever its method.
///
/// The reqwest middleware sees it only when it is added with `with_extension` and the request goes
/// out through `send`, or when it is passed to `execute_with_extensions`. `build()` drops it, and
/// reqwest hides the extensions of a request converted from an `http::Request`. An
/// `Idempotency-Key` header survives both.
///
/// ```
/// use holdoff::http::{Idempotent, copy_if_idempotent};
///
/// let search = http::Request::post("/search").extension(Idempotent).body("shoes").unwrap();
/// assert!(copy_if_idempotent(&search).is_some());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Idempotent;

/// Says whether a response is worth retrying.
///
/// It retries 408, 429, 500, 502 to 504, 520 to 524 and 529, after the server's [hint](retry_after())
/// if there is one. It retries 403, 413 and 530 only if they name a time to come back, even one that
/// has just passed. Any other status, a success included, gives [`Verdict::Stop`].
///
/// On a 4xx or 5xx, an `x-should-retry` or `Stripe-Should-Retry` header of `true` or `false` overrides
/// those lists.
///
/// The adapters add one rule. If a retry with an `Idempotency-Key` gets a 409, the server is still
/// working on the earlier attempt, so it is retried again.
///
/// ```
/// # use holdoff::Verdict;
/// # use http::{HeaderMap, StatusCode};
/// let verdict = holdoff::http::classify(StatusCode::BAD_GATEWAY, &HeaderMap::new());
/// assert_eq!(verdict, Verdict::Retry);
/// ```
#[must_use]
pub fn classify(status: StatusCode, headers: &HeaderMap) -> Verdict {
    if !is_error(status) {
        return Verdict::Stop;
    }
    let names = ["x-should-retry", "stripe-should-retry"].into_iter();
    let told = names.filter_map(|name| should_retry(headers, name)).min();
    match (status.as_u16(), told) {
        (_, Some(false)) => return Verdict::Stop,
        (_, Some(true)) | (408 | 429 | 500 | 502..=504 | 520..=524 | 529, _) => {}
        (403 | 413 | 530, _) if hint::names_a_time(headers) => {}
        _ => return Verdict::Stop,
    }
    retry_after(headers).map_or(Verdict::Retry, Verdict::RetryAfter)
}

pub(super) fn is_error(status: StatusCode) -> bool {
    status.is_client_error() || status.is_server_error()
}

/// What the header `name` says outright about retrying. If it says both, `false` wins.
pub(super) fn should_retry(headers: &HeaderMap, name: &str) -> Option<bool> {
    hint::texts(headers, name).filter_map(|word| word.to_ascii_lowercase().parse().ok()).min()
}

/// Whether a request may be sent twice: its method is GET, HEAD, OPTIONS, TRACE, PUT, DELETE or
/// QUERY, or it has an `Idempotency-Key` that is not blank.
///
/// A failure to connect does not make another request safe, because it can follow a POST that was
/// handled and then redirected. If your server never does that, see the adapters' `resend_rejected`.
///
/// ```
/// # use holdoff::http::is_idempotent;
/// # use http::{HeaderMap, Method};
/// assert!(is_idempotent(&Method::PUT, &HeaderMap::new()));
/// assert!(!is_idempotent(&Method::POST, &HeaderMap::new()));
/// ```
#[must_use]
#[inline]
pub fn is_idempotent(method: &Method, headers: &HeaderMap) -> bool {
    matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "TRACE" | "PUT" | "DELETE" | "QUERY")
        || has_idempotency_key(headers)
}

/// A copy of a request that [is idempotent](is_idempotent) or is marked [`Idempotent`]. This fits
/// `RetryLayer::copy_request`.
///
/// ```
/// let charge = http::Request::post("/charges").body("5 EUR").unwrap();
/// assert!(holdoff::http::copy_if_idempotent(&charge).is_none());
/// ```
#[must_use]
pub fn copy_if_idempotent<B: Clone>(request: &Request<B>) -> Option<Request<B>> {
    is_or_is_marked_idempotent(request.method(), request.headers(), request.extensions())
        .then(|| request.clone())
}

#[inline]
pub(super) fn is_or_is_marked_idempotent(
    method: &Method,
    headers: &HeaderMap,
    extensions: &Extensions,
) -> bool {
    is_idempotent(method, headers) || extensions.get::<Idempotent>().is_some()
}

pub(super) fn has_idempotency_key(headers: &HeaderMap) -> bool {
    headers.get("idempotency-key").is_some_and(|key| !key.as_bytes().trim_ascii().is_empty())
}
