//! A policy read over a library's own defaults.

use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy};
use serde::de::DeserializeSeed;
use serde_json::json;

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const DELAYS: Backoff = Backoff::exponential(secs(2), 1.5, secs(60));
const DEFAULTS: Policy =
    Policy::new(DELAYS, Jitter::Equal).max_attempts(8).max_hint(secs(5)).reset_after(secs(9));

const OTHER_SHAPES: [Backoff; 4] = [
    Backoff::Constant(secs(30)),
    Backoff::linear(secs(2), secs(3), secs(60)),
    Backoff::fibonacci(secs(2), secs(60)),
    Backoff::Table(&[secs(1), secs(20)]),
];

#[test]
fn only_the_keys_that_the_input_has_are_changed() {
    let delays = |backoff| DEFAULTS.with_backoff(backoff);
    for (input, expected) in [
        (json!({}), DEFAULTS),
        (json!({ "max_attempts": 20 }), DEFAULTS.max_attempts(20)),
        (json!({ "jitter": "none" }), DEFAULTS.with_jitter(Jitter::None)),
        (json!({ "max_elapsed": "1m" }), DEFAULTS.max_elapsed(secs(60))),
        (json!({ "initial": "1s" }), delays(Backoff::exponential(secs(1), 1.5, secs(60)))),
        (json!({ "factor": 3 }), delays(Backoff::exponential(secs(2), 3.0, secs(60)))),
        (json!({ "backoff": "constant" }), delays(Backoff::Constant(secs(2)))),
        (json!({ "backoff": "linear" }), delays(Backoff::linear(secs(2), secs(2), secs(60)))),
        (
            json!({ "max_hint": "none", "reset_after": null }),
            Policy::new(DELAYS, Jitter::Equal).max_attempts(8),
        ),
    ] {
        assert_eq!(DEFAULTS.deserialize(&input).unwrap(), expected, "{input}");
    }
}

#[test]
fn every_shape_survives_a_change_to_another_key() {
    for base in OTHER_SHAPES.map(|backoff| DEFAULTS.with_backoff(backoff)) {
        assert_eq!(base.deserialize(json!({ "max_attempts": 20 })).unwrap(), base.max_attempts(20));
    }
    let constant = DEFAULTS.with_backoff(OTHER_SHAPES[0]);
    let grown = constant.deserialize(json!({ "backoff": "exponential" })).unwrap();
    assert_eq!(grown.backoff(), Backoff::doubling(secs(30), secs(30)));
}

#[test]
fn unsetting_the_only_limit_brings_back_the_four_attempts() {
    let timed = Policy::DEFAULT.max_elapsed(secs(30));
    assert_eq!(timed.deserialize(json!({ "max_elapsed": "none" })).unwrap(), Policy::DEFAULT);
}

#[test]
fn the_merged_policy_is_validated_and_a_key_that_would_do_nothing_is_refused() {
    let refusal =
        |base: Policy, input: serde_json::Value| base.deserialize(input).unwrap_err().to_string();
    assert_eq!(
        refusal(DEFAULTS, json!({ "max": "1s" })),
        "`initial` is 2s, which is above `max` of 1s"
    );
    for (backoff, name) in
        OTHER_SHAPES.into_iter().zip(["constant", "linear", "fibonacci", "table"])
    {
        let message = refusal(DEFAULTS.with_backoff(backoff), json!({ "factor": 3 }));
        assert!(message.starts_with(&format!("`factor` is not used by the {name} backoff")));
    }
}
