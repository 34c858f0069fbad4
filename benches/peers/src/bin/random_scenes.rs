//! The standard budget beside none, on random scenes in virtual time.
//!
//! The arguments are the seed, the number of scenes, and `middleware`, `layer` or `run`.

#[path = "../../../../tests/scenes/client.rs"]
mod client;
#[path = "../../../../tests/scenes/play.rs"]
mod play;
#[path = "../../../../tests/scenes/scene.rs"]
mod scene;
#[path = "../../../../tests/scenes/server.rs"]
mod server;

use std::error::Error;

use client::Api;
use play::{POLICIES, Pair};
use rayon::prelude::*;
use scene::Scene;

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |nth, default: &str| std::env::args().nth(nth).unwrap_or(default.into());
    let (seed, count) = (argument(1, "2").parse()?, argument(2, "1000").parse()?);
    let api = match &argument(3, "middleware")[..] {
        "middleware" => Api::Middleware,
        "layer" => Api::HttpLayer,
        "run" => Api::Run,
        _ => return Err("the third argument is `middleware`, `layer` or `run`".into()),
    };
    let scenes: Vec<_> = Scene::series(seed).take(count).collect();
    for (name, policy) in POLICIES {
        let pairs: Vec<_> = scenes.par_iter().map(|scene| Pair::play(scene, api, policy)).collect();
        report(name, &scenes, &pairs);
    }
    Ok(())
}

fn report(name: &str, scenes: &[Scene], pairs: &[Pair]) {
    let Pair { budget, none } = Pair::mean(pairs);
    let share = |sign: f64| {
        100.0 * pairs.iter().filter(|pair| sign * pair.harm() > 0.05).count() as f64
            / pairs.len() as f64
    };
    println!("\n| {name} | no budget | budget | ratio |\n|---|--:|--:|--:|");
    for (row, none, budget) in [
        ("calls lost, %", 100.0 * none.lost, 100.0 * budget.lost),
        ("failed retries for each call", none.failed_retries, budget.failed_retries),
        ("seconds for each call", none.seconds, budget.seconds),
    ] {
        println!("| {row} | {none:.2} | {budget:.2} | {:.2} |", budget / none);
    }
    println!("| retries held back for a stall, for each call | | {:.2} | |", budget.stalled);
    println!("| scenes that lose 5 points more, % | | {:.1} | |", share(1.0));
    println!("| scenes that lose 5 points less, % | | {:.1} | |", share(-1.0));

    println!("\nThe ten worst scenes, with the calls lost without the budget and with it:");
    let mut ranked: Vec<_> = scenes.iter().zip(pairs).collect();
    ranked.sort_by(|a, b| b.1.harm().total_cmp(&a.1.harm()));
    for (scene, Pair { budget, none }) in ranked.iter().take(10) {
        println!("{:.0}% {:.0}% {scene:.2?}", 100.0 * none.lost, 100.0 * budget.lost);
    }
}
