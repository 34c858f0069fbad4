//! What gRPC's headers mean.

use core::time::Duration;
use std::format;

use http::{HeaderMap, HeaderValue, Response};

use crate::adapters::http_rules::hint::{millis, texts};
use crate::adapters::http_rules::retry_after;
use crate::adapters::transport::response_body::BodyError;
use crate::controller::verdict::{Cause, Verdict};

const CANCELLED: i32 = 1;
const DEADLINE_EXCEEDED: i32 = 4;
const RESOURCE_EXHAUSTED: i32 = 8;
const UNAVAILABLE: i32 = 14;

/// The numbers are `UNKNOWN`, `INTERNAL` and `DATA_LOSS`.
const SERVER_FAULTS: [i32; 5] = [DEADLINE_EXCEEDED, UNAVAILABLE, 2, 13, 15];

const STATUS: &str = "grpc-status";
const PUSHBACK: &str = "grpc-retry-pushback-ms";
const TIMEOUT: &str = "grpc-timeout";

/// The units of a timeout, finest first, in nanoseconds.
const UNITS: [(char, u128); 6] = [
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('S', 1_000_000_000),
    ('M', 60_000_000_000),
    ('H', 3_600_000_000_000),
];
const LARGEST_COUNT: u32 = 99_999_999;

/// Only `UNAVAILABLE` is retried, unless the caller has given `codes`.
pub(super) fn classify(metadata: &HeaderMap, codes: Option<&[i32]>) -> Verdict {
    if !code(metadata)
        .is_some_and(|code| code != 0 && codes.unwrap_or(&[UNAVAILABLE]).contains(&code))
    {
        return Verdict::Stop;
    }
    if !metadata.contains_key(PUSHBACK) {
        return retry_after(metadata).map_or(Verdict::Retry, Verdict::RetryAfter);
    }
    // A negative or unreadable value asks for no retry.
    texts(metadata, PUSHBACK).next().and_then(millis).map_or(Verdict::Stop, Verdict::RetryAfter)
}

pub(super) fn code(metadata: &HeaderMap) -> Option<i32> {
    texts(metadata, STATUS).next()?.parse().ok()
}

/// For a `head` with no gRPC status: a copy that has the call's status among its headers, if that is
/// known. `early_end` is what ended the body before any message.
pub(super) fn with_status(
    head: &Response<()>,
    early_end: Option<Result<&HeaderMap, &BodyError>>,
) -> Option<Response<()>> {
    // With no code, a proxy has answered, and these are the statuses that gRPC maps to UNAVAILABLE.
    let is_from_proxy = matches!(head.status().as_u16(), 429 | 502..=504);
    let mut copy = (is_from_proxy || early_end.is_some()).then(|| head.clone())?;
    match early_end {
        // `extend` and `insert` panic if the server has sent more headers than a map can hold.
        Some(Ok(trailers)) => {
            for (name, value) in trailers {
                copy.headers_mut().try_append(name, value.clone()).ok()?;
            }
        }
        Some(Err(_)) | None => {
            drop(copy.headers_mut().try_insert(STATUS, UNAVAILABLE.into()).ok()?)
        }
    }
    Some(copy)
}

/// The response that ends a call whose `grpc-timeout` has passed.
pub(super) fn deadline_exceeded() -> Response<()> {
    let mut response = Response::new(());
    let headers = response.headers_mut();
    headers.insert("content-type", HeaderValue::from_static("application/grpc"));
    headers.insert(STATUS, DEADLINE_EXCEEDED.into());
    response
}

/// tonic's server gives this code when the `grpc-timeout` runs out there.
pub(super) fn is_cancelled(metadata: &HeaderMap) -> bool {
    code(metadata) == Some(CANCELLED)
}

pub(super) fn trouble(metadata: &HeaderMap) -> Option<Cause> {
    match code(metadata)? {
        RESOURCE_EXHAUSTED => Some(Cause::Throttled),
        code => SERVER_FAULTS.contains(&code).then_some(Cause::Fault),
    }
}

pub(super) fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = texts(headers, TIMEOUT).next()?;
    let (count, unit) =
        UNITS.iter().find_map(|&(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    let count = count.parse().ok().filter(|&count| count <= LARGEST_COUNT)?;
    Duration::from_nanos(unit as u64).checked_mul(count)
}

/// Leaves the header as the caller wrote it, if it says this already.
pub(super) fn set_timeout(headers: &mut HeaderMap, timeout: Duration) {
    if self::timeout(headers) == Some(timeout) {
        return;
    }
    let mut counts = UNITS.iter().map(|&(name, unit)| (timeout.as_nanos().div_ceil(unit), name));
    let finest = counts.find(|&(count, _)| count <= LARGEST_COUNT.into());
    if let Some(Ok(value)) =
        finest.map(|(count, name)| HeaderValue::try_from(format!("{count}{name}")))
    {
        headers.insert(TIMEOUT, value);
    }
}
