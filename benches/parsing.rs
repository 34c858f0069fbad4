//! Reading hints and configuration.

use std::hint::black_box;

use criterion::Criterion;
use holdoff::Policy;
use http::{HeaderMap, HeaderValue, header};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (form, value) in [("seconds", "1.5"), ("date", "Sun, 06 Nov 1994 08:49:37 GMT")] {
        let headers = HeaderMap::from_iter([
            (header::RETRY_AFTER, HeaderValue::from_static(value)),
            (header::DATE, HeaderValue::from_static("Sun, 06 Nov 1994 08:49:00 GMT")),
        ]);
        criterion.bench_function(&format!("retry_after, {form}"), |bencher| {
            bencher.iter(|| holdoff::http::retry_after(black_box(&headers)).unwrap());
        });
    }

    let policy: Policy = toml::from_str(include_str!("../examples/retry.toml")).unwrap();
    let json = serde_json::to_string(&policy).unwrap();
    criterion.bench_function("policy from JSON", |bencher| {
        bencher.iter(|| serde_json::from_str::<Policy>(black_box(&json)).unwrap());
    });
}
