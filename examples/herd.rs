//! Which jitter should I use? A seeded simulation of clients that fail together, on the real
//! `RetryController`. `cargo run --release --example herd -- herd.svg` also draws a picture.
//! Even spread helps when the server can just about cope. When it cannot, `Decorrelated` sends the
//! fewest retries, because its first range is later and twice as wide.
//! Needs `holdoff`, `fastrand`, and `plotters` with `svg_backend` and `line_series`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use holdoff::{Backoff, Budget, Decision, Jitter, Policy, RetryController, Verdict};
use plotters::prelude::*;

const CLIENTS: usize = 1000;
const TRIALS: u32 = 100;
const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(10));
const NANOS_PER_MS: u64 = 1_000_000;

#[derive(Clone, Copy)]
struct Group {
    name: &'static str,
    jitter: Jitter,
    /// How many groups draw from the one counter of seeds, or `None` for random seeds.
    shares_counter: Option<u32>,
}

const fn random(name: &'static str, jitter: Jitter) -> Group {
    Group { name, jitter, shares_counter: None }
}

const NONE: Group = random("None", Jitter::None);
const FULL: Group = random("Full, random seeds", Jitter::Full);
const EQUAL: Group = random("Equal, random seeds", Jitter::Equal);
const DECORRELATED: Group = random("Decorrelated, random seeds", Jitter::Decorrelated);
const PROPORTIONAL: Group = random("Proportional(0.2), random seeds", Jitter::Proportional(0.2));
const EVEN: Group = Group { name: "Full, consecutive seeds", shares_counter: Some(1), ..FULL };
const MIXED: Group =
    Group { name: "Full, while 11 other groups fail too", shares_counter: Some(12), ..FULL };

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "{CLIENTS} clients fail together; delays double from 100 ms; means of {TRIALS} trials.\n"
    );
    println!("| admits per ms | {:31} | peak per ms | retries sent | last success, ms |", "jitter");
    println!("|--------------:|{:-<33}|------------:|-------------:|-----------------:|", "");
    for capacity in [12, 5, 2] {
        for group in [NONE, PROPORTIONAL, EQUAL, DECORRELATED, FULL, EVEN, MIXED] {
            let Summary { peak, requests, end_ms } = summarise(group, capacity);
            println!(
                "| {capacity:13} | {:31} | {peak:11.1} | {requests:12.0} | {end_ms:16.0} |",
                group.name
            );
        }
    }

    println!("\n10000 calls of up to 4 attempts, in a total outage:");
    println!("  no budget:             {} requests", outage(None));
    println!("  Budget::new(100, 0.1): {} requests", outage(Some(&Budget::new(100, 0.1))));

    std::env::args_os().nth(1).map_or(Ok(()), |path| draw(path.as_ref()))
}

/// Retries that reach the server in each millisecond, until it has admitted every client.
fn simulate(group: Group, capacity: u32, rng: &mut Rng) -> BTreeMap<u64, u32> {
    let policy = Policy::new(BACKOFF, group.jitter).unlimited_attempts();
    let (first_seed, mut drawn) = (rng.u64(..), 0);
    let mut controllers = vec![RetryController::new(0); CLIENTS];
    let mut turn_away = |client: usize, now: u64| {
        let seed = match group.shares_counter {
            None => rng.u64(..),
            Some(groups) => {
                let others = (0..).take_while(|_| groups > 1 && rng.u32(..groups) != 0).count();
                drawn += 1 + others as u64;
                first_seed.wrapping_add(drawn - 1)
            }
        };
        match controllers[client].on_failure(&policy, Verdict::Retry, now, seed) {
            Decision::Wait(wait) => Reverse((now + wait.as_nanos() as u64, client)),
            Decision::Stop(reason) => unreachable!("the policy has no limits, yet: {reason}"),
        }
    };

    let mut due: BinaryHeap<_> = (0..CLIENTS).map(|client| turn_away(client, 0)).collect();
    let mut arrivals = BTreeMap::new();
    while let Some(Reverse((now, client))) = due.pop() {
        let in_this_ms = arrivals.entry(now / NANOS_PER_MS).or_insert(0);
        *in_this_ms += 1;
        if *in_this_ms > capacity {
            due.push(turn_away(client, now));
        }
    }
    arrivals
}

#[derive(Debug, Default)]
struct Summary {
    peak: f64,
    requests: f64,
    end_ms: f64,
}

fn summarise(group: Group, capacity: u32) -> Summary {
    // Without jitter, every trial is the same.
    let trials = if group.jitter == Jitter::None { 1 } else { TRIALS };
    let (mut rng, mut mean) = (Rng::with_seed(1), Summary::default());
    for _ in 0..trials {
        let arrivals = simulate(group, capacity, &mut rng);
        mean.peak += f64::from(*arrivals.values().max().unwrap()) / f64::from(trials);
        mean.requests += f64::from(arrivals.values().sum::<u32>()) / f64::from(trials);
        mean.end_ms += *arrivals.keys().last().unwrap() as f64 / f64::from(trials);
    }
    mean
}

fn outage(budget: Option<&Budget>) -> u32 {
    let requests_of_call = |seed| {
        let (policy, mut call) = (Policy::default(), RetryController::new(0));
        while let Decision::Wait(_) = match budget {
            Some(budget) => call.on_failure_with_budget(&policy, Verdict::Retry, 0, seed, budget),
            None => call.on_failure(&policy, Verdict::Retry, 0, seed),
        } {}
        call.attempts()
    };
    (0..10_000).map(requests_of_call).sum()
}

fn draw(path: &Path) -> Result<(), Box<dyn Error>> {
    const CAPACITY: u32 = 12;
    const SHOWN_MS: u64 = 400;

    let picture = SVGBackend::new(path, (800, 660)).into_drawing_area();
    picture.fill(&WHITE)?;
    let title =
        format!("Retries per ms from {CLIENTS} clients; the server admits {CAPACITY} (red)");
    let panels = picture.titled(&title, ("sans-serif", 22))?.split_evenly((3, 1));
    for (panel, group) in panels.iter().zip([EQUAL, FULL, EVEN]) {
        let arrivals = simulate(group, CAPACITY, &mut Rng::with_seed(1));
        let (refused, end) =
            (arrivals.values().sum::<u32>() - CLIENTS as u32, arrivals.keys().last().unwrap());
        let mut chart = ChartBuilder::on(panel)
            .caption(
                format!("{}: {refused} refused, last success at {end} ms", group.name),
                ("sans-serif", 18),
            )
            .margin(10)
            .margin_right(30)
            .x_label_area_size(24)
            .y_label_area_size(36)
            .build_cartesian_2d(0..SHOWN_MS, 0..35_u32)?;
        let in_ms = |ms: &u64| format!("{ms} ms");
        chart
            .configure_mesh()
            .disable_mesh()
            .y_labels(4)
            .x_label_formatter(&in_ms)
            .label_style(("sans-serif", 15))
            .draw()?;
        let load = (0..SHOWN_MS).map(|ms| (ms, arrivals.get(&ms).copied().unwrap_or(0)));
        chart.draw_series(LineSeries::new(load, RGBColor(20, 80, 160)))?;
        chart.draw_series(LineSeries::new([(0, CAPACITY), (SHOWN_MS, CAPACITY)], RED))?;
    }
    Ok(picture.present()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_spread_lowers_the_peak_and_ends_sooner_when_the_server_can_just_cope() {
        let (random, even) = (summarise(FULL, 12), summarise(EVEN, 12));
        assert!(random.peak >= 1.5 * even.peak, "{random:?} {even:?}");
        assert!(random.end_ms >= 2.5 * even.end_ms, "{random:?} {even:?}");
    }

    #[test]
    fn even_spread_does_no_harm_when_the_server_cannot() {
        for capacity in [5, 2] {
            let (random, even) = (summarise(FULL, capacity), summarise(EVEN, capacity));
            assert!(even.requests <= 1.02 * random.requests, "{random:?} {even:?}");
            assert!((even.end_ms / random.end_ms - 1.0).abs() <= 0.15, "{random:?} {even:?}");
        }
    }

    #[test]
    fn a_budget_keeps_an_outage_from_quadrupling_the_load() {
        assert_eq!((outage(None), outage(Some(&Budget::new(100, 0.1)))), (40_000, 10_100));
    }
}
