//! Particular scenes in which a budget can do harm, or must help.

use holdoff::Policy;

use crate::client::Api;
use crate::play::{POLICIES, Pair};
use crate::scene::{Limit, Load, Outage, Scene};

const THIRTY_SECONDS: Policy = POLICIES[0].1;

/// `calls` at once, to a server that is well.
fn batch(calls: u32) -> Scene {
    Scene {
        seed: 1,
        pace: calls.into(),
        reply: 0.01,
        load: Load::Batch(1.0),
        limit: Limit::None,
        capacity: 50.0,
        refusal: 503,
        flakiness: 0.0,
        fails_slowly: false,
        is_distant: false,
        failure: 503,
        has_hints: false,
        outage: None,
        timeout: 10.0,
        gateway: None,
        clients: 1,
        quick_share: 0.0,
        logs_in: false,
        step: 1.0,
        spread: 0.0,
    }
}

fn steady(pace: u32, seconds: f64) -> Scene {
    Scene { load: Load::Arrivals(seconds), ..batch(pace) }
}

fn down(start: f64, length: f64) -> Option<Outage> {
    Some(Outage { start, length, hangs: false })
}

#[track_caller]
fn assert_no_harm(scene: &Scene, policy: Policy) {
    let pair = Pair::play(scene, Api::Middleware, policy);
    assert!(pair.harm() <= 0.01 && pair.budget.lost <= 0.02, "{pair:?}");
}

#[test]
fn a_blip_loses_no_more_calls_than_with_no_budget() {
    assert_no_harm(&Scene { outage: down(0.0, 0.1), ..batch(100) }, Policy::DEFAULT);
}

#[test]
fn slow_retries_that_succeed_do_not_keep_the_others_out() {
    assert_no_harm(&Scene { outage: down(0.0, 0.001), reply: 1.0, ..batch(1000) }, Policy::DEFAULT);
}

#[test]
fn a_rate_limit_with_no_burst_does_not_starve_the_client() {
    for refusal in [429, 503] {
        let scene = Scene { limit: Limit::Rate { burst: 1.0 }, refusal, ..batch(300) };
        assert_no_harm(&scene, THIRTY_SECONDS);
    }
}

#[test]
fn a_server_that_comes_back_partly_broken_gets_its_backlog() {
    assert_no_harm(
        &Scene { outage: down(0.0, 4.0), flakiness: 0.25, ..batch(500) },
        THIRTY_SECONDS,
    );
}

#[test]
fn a_server_at_which_most_requests_fail_is_retried_as_quickly_as_with_no_budget() {
    let scene = Scene { flakiness: 2.0 / 3.0, ..steady(60, 12.0) };
    let pair = Pair::play(&scene, Api::Middleware, THIRTY_SECONDS);
    assert!(pair.harm() <= 0.005 && pair.budget.seconds <= 1.1 * pair.none.seconds, "{pair:?}");
}

#[test]
fn a_slow_server_gets_its_backlog_after_an_outage() {
    for hangs in [false, true] {
        let outage = Some(Outage { start: 5.0, length: 10.0, hangs });
        assert_no_harm(
            &Scene { outage, reply: 2.0, timeout: 6.0, ..steady(100, 30.0) },
            THIRTY_SECONDS,
        );
    }
}

#[test]
fn a_queue_that_stalled_recovers_behind_our_timeout_or_a_gateways() {
    for gateway in [None, Some(504), Some(524)] {
        let scene = Scene {
            limit: Limit::Queue,
            capacity: 300.0,
            outage: Some(Outage { start: 5.0, length: 5.0, hangs: true }),
            timeout: 1.0,
            gateway,
            ..steady(200, 40.0)
        };
        let pair = Pair::play(&scene, Api::HttpLayer, THIRTY_SECONDS);
        assert!(pair.budget.lost <= 0.05 && pair.none.lost > 0.8, "{gateway:?}: {pair:?}");
        assert!(pair.budget.stalled > 0.0);
    }
}

#[test]
fn a_queue_recovers_beside_quick_calls() {
    let scene = Scene {
        limit: Limit::Queue,
        outage: Some(Outage { start: 5.0, length: 3.0, hangs: true }),
        timeout: 1.0,
        quick_share: 0.2,
        ..steady(40, 40.0)
    };
    let pair = Pair::play(&scene, Api::Middleware, THIRTY_SECONDS);
    assert!(pair.budget.lost <= 0.05 && pair.none.lost > 0.8, "{pair:?}");
}

#[test]
fn a_batch_that_meets_a_hang_after_one_quick_login_loses_no_more_than_with_no_budget() {
    for (_, policy) in POLICIES {
        for length in [1.0, 3.0, 5.0] {
            let outage = Some(Outage { start: 0.0, length, hangs: true });
            let scene = Scene { outage, logs_in: true, reply: 0.5, timeout: 2.0, ..batch(300) };
            let pair = Pair::play(&scene, Api::Middleware, policy);
            assert!(pair.harm() <= 0.0 && pair.none.lost == 0.0, "{length} s: {pair:?}");
        }
    }
}

#[test]
fn a_batch_that_meets_a_brief_hang_keeps_its_attempts_for_a_flaky_server() {
    let outage = Some(Outage { start: 0.0, length: 0.1, hangs: true });
    let scene = Scene { outage, flakiness: 0.3, timeout: 0.5, ..batch(90) };
    let pair = Pair::play(&scene, Api::Middleware, Policy::DEFAULT);
    assert!(pair.harm() <= 0.0, "{pair:?}");
}

#[test]
fn probes_do_not_refill_a_small_queue_while_it_works_off_its_backlog() {
    for seed in 0..5 {
        let scene = Scene {
            seed,
            reply: 0.002,
            limit: Limit::Queue,
            outage: Some(Outage { start: 5.0, length: 3.0, hangs: true }),
            timeout: 1.0,
            ..steady(35, 40.0)
        };
        let pair = Pair::play(&scene, Api::HttpLayer, THIRTY_SECONDS);
        assert!(pair.budget.failed_retries < 0.1 && pair.none.failed_retries > 5.0, "{pair:?}");
    }
}

#[test]
fn no_retry_is_held_back_while_none_has_failed() {
    let scene = Scene { outage: down(0.0, 0.0001), reply: 3.0, timeout: 8.0, ..batch(2000) };
    let pair = Pair::play(
        &scene,
        Api::Middleware,
        Policy::DEFAULT.max_elapsed(std::time::Duration::from_secs(10)),
    );
    assert!(pair.budget.lost < 0.005 && pair.budget.seconds < pair.none.seconds + 0.1, "{pair:?}");
}

fn distant(scene: Scene) -> Scene {
    Scene { is_distant: true, reply: 0.3, ..scene }
}

#[test]
fn a_distant_server_with_one_backend_of_two_down_loses_no_call() {
    let scene = distant(Scene { flakiness: 0.5, failure: 502, ..steady(50, 60.0) });
    let pair = Pair::play(&scene, Api::Middleware, THIRTY_SECONDS);
    assert!(pair.harm() <= 0.0 && pair.budget.lost < 0.001, "{pair:?}");
}

#[test]
fn a_distant_servers_blip_delays_calls_no_longer_than_with_no_budget() {
    let scene = distant(Scene { outage: down(5.0, 1.0), ..steady(20, 20.0) });
    let pair = Pair::play(&scene, Api::Middleware, THIRTY_SECONDS);
    assert_eq!((pair.budget.seconds, pair.budget.lost), (pair.none.seconds, 0.0));
}
