//! Reading a server's hint from its headers.

use core::time::Duration;

use http::HeaderMap;
use http::header::DATE;

/// What a header says of the time to wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    /// It names a time that has passed.
    Over,
    For(Duration),
}

/// Reads one header's text, and may consult the others.
type Reader = fn(&str, &HeaderMap) -> Option<Wait>;

/// The first that is present and readable is the hint.
///
/// OpenAI's `x-ratelimit-reset-*` are left out. They give the time until a quota is full again, which
/// can be a day, and not the time until the next request is admitted.
const HINTS: [(&str, Reader); 6] = [
    ("retry-after-ms", in_millis),
    ("x-ms-retry-after-ms", in_millis),
    ("x-amz-retry-after", in_millis),
    ("retry-after", seconds_or_date),
    ("ratelimit", longest_spent_quota),
    ("x-ratelimit-reset", reset_of_spent_quota),
];

/// A longer header is no hint, and is not parsed.
const LONGEST_TEXT: usize = 4096;

/// How long the server asked clients to wait.
///
/// The first of these headers that can be read is the hint:
///
/// | header | value |
/// |---|---|
/// | `retry-after-ms`, `x-ms-retry-after-ms`, `x-amz-retry-after` | milliseconds |
/// | `Retry-After` | seconds, or a date |
/// | `RateLimit` | the seconds until a quota that is used up resets, as in `default;r=0;t=30` or `default;a=0;w=30` |
/// | `x-ratelimit-reset`, if `x-ratelimit-remaining` is 0 | a Unix time in seconds or milliseconds, or seconds from now |
///
/// A date counts from the response's `Date` header if it has one, so that clock skew does not matter.
/// Negative and unreadable values, values over 4 KiB, and dates in the past are no hint. Huge values saturate.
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
    waits(headers).find_map(|wait| match wait {
        Wait::For(hint) => Some(hint),
        Wait::Over => None,
    })
}

/// Whether the server named a time to come back, even one that has passed.
pub(crate) fn names_a_time(headers: &HeaderMap) -> bool {
    waits(headers).next().is_some()
}

fn waits(headers: &HeaderMap) -> impl Iterator<Item = Wait> {
    // A header may be repeated, as a list may be split over several lines.
    HINTS.iter().filter_map(|(name, read)| {
        texts(headers, name).filter_map(|text| read(text, headers)).max()
    })
}

fn in_millis(text: &str, _: &HeaderMap) -> Option<Wait> {
    millis(text).map(Wait::For)
}

pub(crate) fn millis(text: &str) -> Option<Duration> {
    Some(from_seconds(decimal(text)? / 1000.0))
}

fn seconds_or_date(text: &str, headers: &HeaderMap) -> Option<Wait> {
    decimal(text).map(from_seconds).map(Wait::For).or_else(|| until(since_epoch(text)?, headers))
}

/// The IETF's `"name";r=0;t=55`, where `r` is the quota that remains and `t` the seconds to its reset.
/// Later drafts call them `a` and `w`.
fn longest_spent_quota(text: &str, _: &HeaderMap) -> Option<Wait> {
    let reset = |quota: &sfv::ListEntry| {
        let sfv::ListEntry::Item(quota) = quota else { return None };
        let number = |name: &str| u64::try_from(quota.params.get(name)?.as_integer()?).ok();
        let is_spent = number("r").or_else(|| number("a")) == Some(0);
        number("t").or_else(|| number("w")).filter(|_| is_spent).map(Duration::from_secs)
    };
    sfv::Parser::new(text).parse::<sfv::List>().ok()?.iter().filter_map(reset).max().map(Wait::For)
}

/// GitHub gives seconds since 1970. Others give milliseconds since then, or seconds from now, and
/// the three are far apart.
fn reset_of_spent_quota(text: &str, headers: &HeaderMap) -> Option<Wait> {
    match decimal(text).filter(|_| is_zero(headers, "x-ratelimit-remaining"))? {
        millis @ 1e12.. => until(from_seconds(millis / 1000.0), headers),
        seconds @ 1e8.. => until(from_seconds(seconds), headers),
        seconds => Some(Wait::For(from_seconds(seconds))),
    }
}

fn is_zero(headers: &HeaderMap, name: &str) -> bool {
    texts(headers, name).any(|text| decimal(text) == Some(0.0))
}

pub(crate) fn texts<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    let values = headers.get_all(name).into_iter().filter(|value| value.len() <= LONGEST_TEXT);
    values.filter_map(|value| Some(value.to_str().ok()?.trim_ascii()))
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

fn until(then: Duration, headers: &HeaderMap) -> Option<Wait> {
    // Through `web_time`, because the standard library's clock panics in a browser.
    let local_time = || web_time::UNIX_EPOCH.elapsed().ok();
    let now = texts(headers, DATE.as_str()).find_map(since_epoch).or_else(local_time)?;
    Some(then.checked_sub(now).map_or(Wait::Over, Wait::For))
}
