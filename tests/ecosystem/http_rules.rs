use std::time::Duration;

use holdoff::http::{Idempotent, classify, copy_if_idempotent, is_idempotent, retry_after};
use holdoff::{Decision, Policy, RetryController, StopReason, Verdict};
use http::{HeaderMap, Method, Request, StatusCode};

fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap()))
        .collect()
}

fn hint_in_ms(pairs: &[(&str, &str)]) -> Option<f64> {
    retry_after(&headers(pairs)).map(|hint| hint.as_nanos() as f64 / 1e6)
}

#[test]
fn seconds_are_read_with_fractions_spaces_and_zeros() {
    for (text, millis) in
        [("0.503", 503.0), (" 5 ", 5000.0), ("007", 7000.0), ("0", 0.0), (".5", 500.0)]
    {
        assert_eq!(hint_in_ms(&[("retry-after", text)]), Some(millis), "{text:?}");
    }
}

#[test]
fn negative_and_unreadable_values_are_no_hint() {
    assert_eq!(hint_in_ms(&[]), None);
    for text in ["-1", "-0", "abc", "", ".", "1.2.3", "NaN", "inf", "1e3", "5s", "5, 6", "５"] {
        assert_eq!(
            hint_in_ms(&[("retry-after", text), ("retry-after-ms", text)]),
            None,
            "{text:?}"
        );
    }
}

#[test]
fn huge_values_saturate() {
    assert_eq!(hint_in_ms(&[("retry-after", "9999999999")]), Some(9_999_999_999_000.0));
    for name in ["retry-after", "retry-after-ms"] {
        for digits in [30, 400] {
            assert_eq!(retry_after(&headers(&[(name, &"9".repeat(digits))])), Some(Duration::MAX));
        }
    }
}

#[test]
fn milliseconds_come_first_if_they_are_readable() {
    assert_eq!(hint_in_ms(&[("retry-after", "5"), ("retry-after-ms", "250.5")]), Some(250.5));
    assert_eq!(hint_in_ms(&[("retry-after", "5"), ("retry-after-ms", "soon")]), Some(5000.0));
}

#[test]
fn each_form_of_date_counts_from_the_servers_own_clock() {
    for date in [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
    ] {
        let from = |now| hint_in_ms(&[("retry-after", date), ("date", now)]);
        assert_eq!(from("Sun, 06 Nov 1994 08:49:07 GMT"), Some(30_000.0), "{date}");
        assert_eq!(from("Sun, 06 Nov 1994 08:49:38 GMT"), None);
        assert_eq!(from("unreadable"), None);
    }
}

#[test]
fn exactly_these_statuses_are_retried() {
    let verdict =
        |code, headers: &HeaderMap| classify(StatusCode::from_u16(code).unwrap(), headers);
    let retried = (100..1000).filter(|&code| verdict(code, &headers(&[])) == Verdict::Retry);
    assert_eq!(
        retried.collect::<Vec<_>>(),
        [408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529]
    );

    let hint = headers(&[("retry-after", "2")]);
    assert_eq!(verdict(503, &hint), Verdict::RetryAfter(Duration::from_secs(2)));
    let needs_hint = |&code: &u16| {
        verdict(code, &hint) != verdict(code, &headers(&[]))
            && verdict(code, &headers(&[])) == Verdict::Stop
    };
    assert_eq!((100..1000).filter(needs_hint).collect::<Vec<_>>(), [403, 413, 530]);

    let told = |code, word| verdict(code, &headers(&[("x-should-retry", word)]));
    assert_eq!([told(500, "false"), told(429, "False"), told(200, "true")], [Verdict::Stop; 3]);
    let stripe = |code, word| verdict(code, &headers(&[("stripe-should-retry", word)]));
    assert_eq!([stripe(500, "false"), stripe(409, "true")], [Verdict::Stop, Verdict::Retry]);
    assert_eq!([told(409, "true"), told(500, "maybe")], [Verdict::Retry; 2]);
}

#[test]
fn other_methods_need_an_idempotency_key() {
    let is_safe =
        |method: &str, pairs| is_idempotent(&method.parse::<Method>().unwrap(), &headers(pairs));
    for method in ["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY"] {
        assert!(is_safe(method, &[]), "{method}");
    }
    for method in ["POST", "PATCH", "CONNECT", "LOCK"] {
        assert!(!is_safe(method, &[]) && !is_safe(method, &[("Idempotency-Key", " ")]), "{method}");
        assert!(is_safe(method, &[("Idempotency-Key", "8e03")]), "{method}");
    }
}

#[test]
fn only_a_safe_request_is_copied() {
    let copied_body = |request: http::request::Builder| {
        copy_if_idempotent(&request.body("text").unwrap()).map(Request::into_body)
    };
    assert_eq!(copied_body(Request::put("/")), Some("text"));
    assert_eq!(copied_body(Request::post("/")), None);
    assert_eq!(copied_body(Request::post("/").extension(Idempotent)), Some("text"));
}

#[test]
fn azure_and_aws_give_milliseconds() {
    for name in ["x-ms-retry-after-ms", "x-amz-retry-after"] {
        assert_eq!(hint_in_ms(&[(name, "1500"), ("retry-after", "2")]), Some(1500.0));
    }
}

#[test]
fn ratelimit_is_a_hint_for_the_quotas_that_are_spent() {
    for (text, millis) in [
        (r#""api";r=0;t=55"#, Some(55_000.0)),
        (
            r#""burst";r=0;t=2, "day";r=9;t=80000, "hour";t=60;r=0;pk=:cHJvamVjdA==:"#,
            Some(60_000.0),
        ),
        ("default;a=0;w=30", Some(30_000.0)),
        ("default;a=1;w=30", None),
        (r#""api";r=1;t=55"#, None),
        (r#""a;r=0;t=9";r=5;t=1"#, None),
        (r#""api";r=0;t=-1"#, None),
        (r#""api";r=0"#, None),
        (r#""api;r=0;t=55"#, None),
    ] {
        assert_eq!(hint_in_ms(&[("ratelimit", text)]), millis, "{text}");
    }
    let lines =
        [("ratelimit", "a;r=0;t=1"), ("ratelimit", "b;r=0;t=3"), ("ratelimit", "c;r=0;t=2")];
    assert_eq!(hint_in_ms(&lines), Some(3000.0));
    assert_eq!(hint_in_ms(&[("ratelimit", "a;r=0;t=55"), ("retry-after", "5")]), Some(5000.0));
}

#[test]
fn a_reset_time_is_a_hint_when_nothing_remains() {
    let hint = |remaining, reset| {
        let date = ("date", "Sun, 06 Nov 2005 08:49:00 GMT");
        hint_in_ms(&[date, ("x-ratelimit-remaining", remaining), ("x-ratelimit-reset", reset)])
    };
    assert_eq!(
        ["1131266982", "1131266982000", "42"].map(|reset| hint("0", reset)),
        [Some(42_000.0); 3]
    );
    assert_eq!([hint("1", "1131266982"), hint("0", "1131266900"), hint("", "42")], [None; 3]);
}

#[test]
fn a_header_of_over_four_kibibytes_is_no_hint() {
    let padded = |length| hint_in_ms(&[("retry-after", &format!("{:0>length$}", 5))]);
    assert_eq!([padded(4096), padded(4097)], [Some(5000.0), None]);
}

#[test]
fn the_time_until_one_of_openais_quotas_is_full_again_is_no_hint() {
    for reset in ["59.98s", "18446744073709551615s1000ms"] {
        let quota = headers(&[
            ("x-ratelimit-remaining-requests", "0"),
            ("x-ratelimit-reset-requests", reset),
            ("x-ratelimit-remaining-tokens", "0"),
            ("x-ratelimit-reset-tokens", reset),
        ]);
        assert_eq!(classify(StatusCode::TOO_MANY_REQUESTS, &quota), Verdict::Retry);
    }
}

#[test]
fn a_403_whose_time_to_come_back_has_just_passed_is_retried() {
    let date = ("date", "Sun, 06 Nov 2005 08:49:00 GMT");
    let verdict = |pairs: &[_]| classify(StatusCode::FORBIDDEN, &headers(pairs));
    let reset = |remaining| {
        [date, ("x-ratelimit-remaining", remaining), ("x-ratelimit-reset", "1131266939")]
    };
    assert_eq!([verdict(&reset("0")), verdict(&reset("1"))], [Verdict::Retry, Verdict::Stop]);
    assert_eq!(verdict(&[date, ("retry-after", "Sun, 06 Nov 2005 08:48:59 GMT")]), Verdict::Retry);
}

#[test]
fn the_largest_value_of_each_number_is_a_hint_too_long_to_wait_for() {
    let most = u64::MAX.to_string();
    for (name, value) in [
        ("retry-after", most.as_str()),
        ("retry-after", "Fri, 31 Dec 9999 23:59:59 GMT"),
        ("retry-after-ms", &most),
        ("ratelimit", "a;r=0;t=999999999999999"),
        ("x-ratelimit-reset", &most),
    ] {
        let pairs = headers(&[(name, value), ("x-ratelimit-remaining", "0")]);
        let verdict = classify(StatusCode::TOO_MANY_REQUESTS, &pairs);
        let decision = RetryController::new(0).on_failure(&Policy::DEFAULT, verdict, 0, 0);
        assert_eq!(decision, Decision::Stop(StopReason::HintTooLong), "{name}");
    }
}
