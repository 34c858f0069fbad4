//! The input as JSON, and as the value of each key. Nothing panics, and a policy that is accepted
//! is valid and survives a round trip.

#![no_main]

use holdoff::Policy;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    check(serde_json::from_str(text));
    for key in ["backoff", "initial", "factor", "jitter", "max_attempts", "max_elapsed"] {
        check(serde_json::from_value(json!({ key: text })));
    }
});

fn check(read: serde_json::Result<Policy>) {
    let Ok(policy) = read else { return };
    policy.validate().unwrap();
    assert_eq!(
        serde_json::from_str::<Policy>(&serde_json::to_string(&policy).unwrap()).unwrap(),
        policy
    );
}
