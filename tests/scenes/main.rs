//! The standard budget beside none, on a few random scenes. The `random_scenes` command in
//! `benches/peers` plays many more with the same code.

#![cfg(all(
    feature = "reqwest",
    feature = "tokio",
    feature = "tower",
    not(target_arch = "wasm32")
))]

mod client;
mod named;
mod no_timeouts;
mod play;
mod scene;
mod server;

use client::Api;
use play::{POLICIES, Pair};
use scene::Scene;

fn check(api: Api) {
    let scenes: Vec<_> = Scene::series(3).take(30).collect();
    for (name, policy) in POLICIES {
        let pairs: Vec<_> = scenes.iter().map(|scene| Pair::play(scene, api, policy)).collect();
        let harmed = pairs.iter().filter(|pair| pair.harm() > 0.05).count();
        let mean @ Pair { budget, none } = &Pair::mean(&pairs);
        assert!(harmed <= 1 && mean.harm() < 0.005, "{name}: {harmed} harmed, {mean:?}");
        assert!(budget.failed_retries < 0.85 * none.failed_retries, "{name}: {mean:?}");
        assert!(budget.seconds < 1.15 * none.seconds, "{name}: {mean:?}");
    }
}

#[test]
fn the_middlewares_budget_saves_requests_and_does_no_harm() {
    check(Api::Middleware);
}

#[test]
fn the_http_layers_budget_saves_requests_and_does_no_harm() {
    check(Api::HttpLayer);
}

#[test]
fn waiting_for_the_standard_budget_saves_requests_and_does_no_harm() {
    check(Api::Run);
}
