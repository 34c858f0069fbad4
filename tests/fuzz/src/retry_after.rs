//! Up to three lines: `Retry-After`, `Date` and `retry-after-ms`. Whatever they say, nothing
//! panics and no wait is shorter than the hint.

#![no_main]

use holdoff::{Decision, Policy, RetryController, StopReason, Verdict};
use http::{HeaderMap, HeaderValue};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut headers = HeaderMap::new();
    for (name, line) in ["retry-after", "date", "retry-after-ms"]
        .into_iter()
        .zip(input.split(|&byte| byte == b'\n'))
    {
        let Ok(value) = HeaderValue::from_bytes(line) else { return };
        headers.insert(name, value);
    }
    let Some(hint) = holdoff::http::retry_after(&headers) else { return };
    match RetryController::new(0).on_failure(&Policy::default(), Verdict::RetryAfter(hint), 0, 1) {
        Decision::Wait(wait) => assert!(wait >= hint),
        Decision::Stop(reason) => {
            assert!(reason == StopReason::HintTooLong && hint.as_secs() >= 60)
        }
    }
});
