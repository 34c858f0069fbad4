//! Any crate in a build can turn on this feature of serde_json, which changes how numbers arrive.

use holdoff::Policy;

#[test]
fn stored_json_still_opens() {
    let stored = include_str!("../../ecosystem/stored_0_1/policies.json");
    let policies: Vec<Policy> = serde_json::from_str(stored).unwrap();
    assert_eq!(policies[3].jitter(), holdoff::Jitter::Proportional(0.2));

    let value = serde_json::to_value(&policies).unwrap();
    assert_eq!(serde_json::from_value::<Vec<Policy>>(value).unwrap(), policies);
}
