//! If no attempt times out, no retry is held back for a stall.

use fastrand::Rng;

use crate::client::Api;
use crate::play::{POLICIES, play};
use crate::scene::{BROKEN, Outage, Scene, log_uniform};

/// Random scenes with any reply time and any failure but a timeout. The clients do have a timeout, of
/// a day.
fn scenes() -> impl Iterator<Item = Scene> {
    let failures = [BROKEN, 408, 429, 500, 502, 503, 504, 529].into_iter().cycle();
    Scene::series(5).zip(failures).take(64).map(|(scene, failure)| {
        let mut rng = Rng::with_seed(scene.seed);
        let scene = Scene {
            reply: log_uniform(&mut rng, 0.001, 20.0),
            has_hints: rng.bool(),
            is_distant: rng.bool(),
            pace: scene.pace / 5.0,
            capacity: scene.capacity / 5.0,
            outage: scene.outage.map(|outage| Outage { hangs: false, ..outage }),
            timeout: 86_400.0,
            gateway: None,
            failure,
            ..scene
        };
        // A slow 504 is a timeout, so only an outage gives one, and quickly.
        if failure == 504 { Scene { is_distant: false, flakiness: 0.0, ..scene } } else { scene }
    })
}

fn check(api: Api) {
    let mut with_failed_retries = 0;
    for scene in scenes() {
        for (name, policy) in POLICIES {
            let tally = play(&scene, api, policy, true);
            assert_eq!(tally.stalled, 0.0, "{name}: {scene:.3?}");
            with_failed_retries += u32::from(tally.failed_retries > 0.0);
        }
    }
    assert!(with_failed_retries > 64, "only {with_failed_retries} scenes had any trouble");
}

#[test]
fn in_the_middleware() {
    check(Api::Middleware);
}

#[test]
fn in_the_http_layer() {
    check(Api::HttpLayer);
}

#[test]
fn in_a_run() {
    check(Api::Run);
}
