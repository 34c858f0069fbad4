//! One line for each of `NAMES`. Whatever they say, nothing panics, no wait is shorter than the
//! hint, and no gRPC attempt is given more time than the call had.

#![no_main]

use std::sync::mpsc::channel;

use holdoff::tower::HttpRetryLayer;
use holdoff::{Decision, ManualClock, Policy, Retry, RetryController, StopReason, Verdict};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use tower::{Layer, ServiceExt, service_fn};

const NAMES: [&str; 13] = [
    "retry-after",
    "date",
    "retry-after-ms",
    "x-ms-retry-after-ms",
    "x-amz-retry-after",
    "ratelimit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-should-retry",
    "grpc-status",
    "grpc-retry-pushback-ms",
    "grpc-timeout",
    "stripe-should-retry",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut headers = HeaderMap::new();
    let lines = NAMES.into_iter().zip(input.split(|&byte| byte == b'\n'));
    for (name, line) in lines.filter(|(_, line)| !line.is_empty()) {
        let Ok(value) = HeaderValue::from_bytes(line) else { return };
        headers.insert(name, value);
    }
    check_hint(&headers);
    check_grpc(&headers);
});

fn check_hint(headers: &HeaderMap) {
    let verdict = holdoff::http::classify(StatusCode::FORBIDDEN, headers);
    let Verdict::RetryAfter(hint) = verdict else { return };
    match RetryController::new(0).on_failure(&Policy::default(), verdict, 0, 1) {
        Decision::Wait(wait) => assert!(wait >= hint),
        Decision::Stop(reason) => {
            assert!(reason == StopReason::HintTooLong && hint.as_secs() >= 60)
        }
    }
}

fn check_grpc(headers: &HeaderMap) {
    let ((seen, timeouts), answer) = (channel(), headers.clone());
    let server = service_fn(move |request: Request<_>| {
        seen.send(request.headers().get("grpc-timeout").and_then(nanos)).unwrap();
        let mut response = Response::new(String::new());
        *response.headers_mut() = answer.clone();
        std::future::ready(Ok::<_, ()>(response))
    });
    let mut request = Request::new(String::new());
    *request.headers_mut() = headers.clone();
    let layer = HttpRetryLayer::grpc(Retry::new(Policy::default(), ManualClock::new()), |_| true);
    let layer = layer.retry_codes([8, 14]).pause_on_hint();
    pollster::block_on(layer.layer(server).oneshot(request)).unwrap();

    let timeouts: Vec<_> = timeouts.try_iter().collect();
    assert!(
        timeouts.len() <= 4
            && timeouts.iter().all(|left| timeouts[0].is_none() || *left <= timeouts[0])
    );
}

fn nanos(timeout: &HeaderValue) -> Option<u128> {
    let (unit, count) = timeout.as_bytes().split_last()?;
    let units = [1, 1000, 1_000_000, 1_000_000_000, 60_000_000_000, 3_600_000_000_000];
    let count: u32 = std::str::from_utf8(count).ok()?.parse().ok()?;
    Some(u128::from(count) * units[b"numSMH".iter().position(|name| name == unit)?])
}
