//! What gRPC's headers mean.

use core::time::Duration;
use std::format;

use http::{HeaderMap, HeaderValue, StatusCode};

use crate::adapters::http::hint::{millis, texts};
use crate::adapters::http::retry_after;
use crate::controller::verdict::Verdict;

const UNAVAILABLE: &str = "14";

/// `DEADLINE_EXCEEDED`, `RESOURCE_EXHAUSTED`, `INTERNAL`, `UNAVAILABLE` and `DATA_LOSS`.
const SERVER_FAULTS: [&str; 5] = ["4", "8", "13", UNAVAILABLE, "15"];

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

pub(super) fn code(metadata: &HeaderMap) -> Option<&str> {
    texts(metadata, "grpc-status").next()
}

/// `metadata` is the headers of a response, or its trailers if it had no message.
pub(super) fn classify(status: StatusCode, metadata: &HeaderMap) -> Verdict {
    // With no code, a proxy has answered, and these are the statuses that gRPC maps to UNAVAILABLE.
    let by_status = matches!(status.as_u16(), 429 | 502..=504);
    if !code(metadata).map_or(by_status, |code| code == UNAVAILABLE) {
        return Verdict::Stop;
    }
    if !metadata.contains_key(PUSHBACK) {
        return retry_after(metadata).map_or(Verdict::Retry, Verdict::RetryAfter);
    }
    // A negative or unreadable value asks for no retry.
    let pushback = texts(metadata, PUSHBACK).next().and_then(|text| millis(text, metadata));
    pushback.map_or(Verdict::Stop, Verdict::RetryAfter)
}

pub(super) fn is_server_fault(metadata: &HeaderMap) -> bool {
    code(metadata).is_some_and(|code| SERVER_FAULTS.contains(&code))
}

pub(super) fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = texts(headers, TIMEOUT).next()?;
    let (count, unit) =
        UNITS.iter().find_map(|&(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    let count = count.parse().ok().filter(|&count| count <= LARGEST_COUNT)?;
    Duration::from_nanos(unit as u64).checked_mul(count)
}

pub(super) fn set_timeout(headers: &mut HeaderMap, timeout: Duration) {
    let mut counts = UNITS.iter().map(|&(name, unit)| (timeout.as_nanos().div_ceil(unit), name));
    let finest = counts.find(|&(count, _)| count <= LARGEST_COUNT.into());
    if let Some(Ok(value)) =
        finest.map(|(count, name)| HeaderValue::try_from(format!("{count}{name}")))
    {
        headers.insert(TIMEOUT, value);
    }
}
