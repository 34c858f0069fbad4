//! Reading a server's hint from its headers.

use core::time::Duration;

use http::HeaderMap;
use http::header::{AsHeaderName, DATE, RETRY_AFTER};

/// How long the server asked clients to wait.
///
/// This reads `retry-after-ms`, or else `Retry-After` as seconds, fractions included, or as any of
/// the three date forms of RFC 9110. A date counts from the response's `Date` header if it has
/// one, so that clock skew does not matter. Negative and unreadable values, and dates in the past,
/// are no hint. Huge values saturate.
///
/// ```
/// use http::{HeaderMap, HeaderValue};
/// use std::time::Duration;
///
/// let mut headers = HeaderMap::new();
/// headers.insert("date", HeaderValue::from_static("Sun, 06 Nov 1994 08:49:00 GMT"));
/// headers.insert("retry-after", HeaderValue::from_static("Sun, 06 Nov 1994 08:49:37 GMT"));
/// assert_eq!(holdoff::http::retry_after(&headers), Some(Duration::from_secs(37)));
/// ```
#[must_use]
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(millis) = text(headers, "retry-after-ms").and_then(decimal) {
        return Some(from_seconds(millis / 1000.0));
    }
    let value = text(headers, RETRY_AFTER)?;
    if let Some(seconds) = decimal(value) {
        return Some(from_seconds(seconds));
    }
    let then = since_epoch(value)?;
    let now = text(headers, DATE).and_then(since_epoch).or_else(local_time)?;
    then.checked_sub(now)
}

fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim_ascii())
}

/// Stricter than `f64`'s parser, which takes signs, exponents, `inf` and `NaN`.
fn decimal(text: &str) -> Option<f64> {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| text.parse().ok())?
}

fn from_seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

fn since_epoch(date: &str) -> Option<Duration> {
    httpdate::parse_http_date(date).ok()?.duration_since(std::time::UNIX_EPOCH).ok()
}

/// Through `web_time`, because the standard library's clock panics in a browser.
fn local_time() -> Option<Duration> {
    web_time::UNIX_EPOCH.elapsed().ok()
}
