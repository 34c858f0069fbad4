//! Building the HTTP layer, and reading what it returns.

use holdoff::http::RetryReport;
use holdoff::tower::HttpRetryLayer;
use holdoff::{ManualClock, Retry, StopReason};
use http::{HeaderMap, Response};

use super::POLICY;

pub fn layer<B, E>() -> HttpRetryLayer<ManualClock, B, E> {
    HttpRetryLayer::new(Retry::new(POLICY, ManualClock::new()))
}

pub fn report<B>(response: &Response<B>) -> (u32, Option<StopReason>) {
    let report = response.extensions().get::<RetryReport>().unwrap();
    (report.attempts, report.gave_up)
}

pub fn trailers() -> HeaderMap {
    [("x-checksum".parse().unwrap(), "8e03".parse().unwrap())].into_iter().collect()
}
