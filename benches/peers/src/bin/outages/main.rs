//! Calls lost and retries wasted in an outage, beside `reqwest-retry` and tower's budget.
//!
//! With no argument, it plays the standard scenes. The others are `loopback` and
//! `picture FILE`.

mod entrants;
mod picture;
mod play;
mod scenes;
#[path = "../../../../../tests/ecosystem/support/seeded.rs"]
mod seeded;
mod server;

use std::error::Error;

use entrants::Entrant::{self, FailFast, Holdoff, NoBudget, ReqwestRetry, TowerBudget};
use entrants::PATIENCE;
use holdoff::Policy;
use play::{Network, play};
use scenes::Scene;

const PATIENT: Policy = Policy::DEFAULT.max_elapsed(PATIENCE);

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => compare(&scenes::standard(500.0), 5),
        ["loopback"] => check_on_loopback(),
        ["picture", path] => {
            let queue = scenes::queue(500.0, 5.0);
            let entrants = [
                ("reqwest-retry", ReqwestRetry),
                ("tower's budget", TowerBudget),
                ("holdoff", Holdoff),
            ];
            let plays = entrants
                .map(|(name, entrant)| (name, play(&queue, entrant, PATIENT, Network::Virtual, 1)));
            picture::draw(path, &plays)?;
        }
        _ => return Err("the arguments are `loopback`, `picture FILE`, or none".into()),
    }
    Ok(())
}

/// Means over some trials.
#[derive(Default)]
struct Mean {
    lost_percent: f64,
    wasted: f64,
    settled: f64,
}

fn mean(scene: &Scene, entrant: Entrant, policy: Policy, network: Network, trials: u32) -> Mean {
    let mut mean = Mean::default();
    for seed in 1..=trials {
        let tally = play(scene, entrant, policy, network, seed.into());
        mean.lost_percent += 100.0 * tally.lost_share / f64::from(trials);
        mean.wasted += f64::from(tally.wasted) / f64::from(trials);
        mean.settled += tally.settled / f64::from(trials);
    }
    mean
}

fn cell(mean: &Mean) -> String {
    format!("{:.1}% / {:.0}", mean.lost_percent, mean.wasted)
}

fn compare(scenes: &[Scene], trials: u32) {
    println!("Calls lost / retries wasted, as means of {trials} trials.\n");
    println!(
        "| scene | holdoff | reqwest-retry | tower's budget | `fail_fast` | last failure, s: \
         holdoff / `fail_fast` | 4 attempts, lost: holdoff / no budget |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for scene in scenes {
        let play = |entrant, policy| mean(scene, entrant, policy, Network::Virtual, trials);
        let patient =
            [Holdoff, ReqwestRetry, TowerBudget, FailFast].map(|entrant| play(entrant, PATIENT));
        let [ours, none] =
            [Holdoff, NoBudget].map(|entrant| play(entrant, Policy::DEFAULT).lost_percent);
        let (cells, [holdoff, .., fail_fast]) =
            (patient.each_ref().map(cell).join(" | "), &patient);
        println!(
            "| {} | {cells} | {:.0} / {:.0} | {ours:.1}% / {none:.1}% |",
            scene.name, holdoff.settled, fail_fast.settled
        );
    }
}

fn check_on_loopback() {
    println!("Calls lost / retries wasted, in one trial.\n");
    println!("| scene | entrant | virtual time | loopback |\n|---|---|--:|--:|");
    for scene in [scenes::down(500.0, 10.0, 40.0), scenes::batch(2000, 200.0)] {
        for (name, entrant) in [("holdoff", Holdoff), ("reqwest-retry", ReqwestRetry)] {
            let cells = [Network::Virtual, Network::Loopback]
                .map(|network| cell(&mean(&scene, entrant, PATIENT, network, 1)));
            println!("| {} | {name} | {} |", scene.name, cells.join(" | "));
        }
    }
}
