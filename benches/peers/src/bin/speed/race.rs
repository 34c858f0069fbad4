//! Measuring with criterion, and the table of ratios.

use std::path::Path;
use std::time::Duration;

use criterion::{Bencher, Criterion};

const OUTPUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/criterion");

pub struct Race {
    criterion: Criterion,
    filter: String,
    rows: Vec<String>,
}

/// What holdoff's figure must be, beside the best peer's.
#[derive(Clone, Copy, Debug)]
pub enum Floor {
    TimesBetter(f64),
    WorseByAtMost(f64),
    AtMost(f64),
}

/// One job, and each entrant's figure for it. Lower is better.
pub struct Job<'a> {
    race: &'a mut Race,
    name: &'static str,
    unit: &'static str,
    baseline: f64,
    figures: Vec<(&'static str, f64)>,
    references: Vec<(&'static str, f64)>,
}

impl Race {
    pub fn new(filter: String) -> Self {
        let criterion = Criterion::default()
            .output_directory(Path::new(OUTPUT))
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(1))
            .nresamples(2000);
        Self { criterion, filter, rows: Vec::new() }
    }

    pub fn job(&mut self, name: &'static str, floor: Floor, entrants: impl FnOnce(&mut Job)) {
        if !name.contains(&self.filter) {
            return;
        }
        let (figures, references) = (Vec::new(), Vec::new());
        let mut job = Job { race: self, name, unit: "ns", baseline: 0.0, figures, references };
        entrants(&mut job);
        let row = job.row(floor);
        self.rows.push(row);
    }

    pub fn print(&self) {
        println!(
            "\n| job | holdoff | best peer | ratio | floor | others |\n|---|---|---|---|---|---|"
        );
        self.rows.iter().for_each(|row| println!("{row}"));
    }
}

impl Job<'_> {
    pub fn time<T>(&mut self, entrant: &'static str, mut work: impl FnMut() -> T) {
        self.time_with(entrant, |bencher| bencher.iter(|| once(&mut work)));
    }

    pub fn time_with(&mut self, entrant: &'static str, bench: impl FnMut(&mut Bencher)) {
        let nanos = self.median(entrant, bench) - self.baseline;
        self.figures.push((entrant, nanos));
    }

    /// Something to compare with that is not a peer.
    pub fn reference<T>(&mut self, name: &'static str, mut work: impl FnMut() -> T) {
        let nanos = self.median(name, |bencher| bencher.iter(|| once(&mut work))) - self.baseline;
        self.references.push((name, nanos));
    }

    /// The work without retries, which is taken off every later figure.
    pub fn baseline<T>(&mut self, mut work: impl FnMut() -> T) {
        self.baseline = self.median("baseline", |bencher| bencher.iter(|| once(&mut work)));
    }

    pub fn size<T>(&mut self, entrant: &'static str, value: T) {
        self.unit = "B";
        self.figures.push((entrant, size_of_val(&value) as f64));
    }

    fn median(&mut self, entrant: &str, bench: impl FnMut(&mut Bencher)) -> f64 {
        let id = format!("{} {entrant}", self.name).replace(|c: char| !c.is_alphanumeric(), "-");
        self.race.criterion.bench_function(&id, bench);
        let estimates = std::fs::read(format!("{OUTPUT}/{id}/new/estimates.json")).unwrap();
        let estimates: serde_json::Value = serde_json::from_slice(&estimates).unwrap();
        estimates["median"]["point_estimate"].as_f64().unwrap()
    }

    fn row(mut self, floor: Floor) -> String {
        let (unit, ours) =
            (self.unit, self.figures.iter().position(|(name, _)| *name == "holdoff"));
        let (_, ours) = self.figures.remove(ours.expect("holdoff enters every job"));
        self.figures.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (peer, best) = self.figures.remove(0);

        let round =
            |figure: f64| format!("{figure:.*}", usize::from(figure < 100.0 && unit == "ns"));
        let ratio = best / ours;
        let holds = match floor {
            Floor::TimesBetter(times) => ratio >= times,
            Floor::WorseByAtMost(margin) => ours <= best + margin,
            Floor::AtMost(limit) => ours <= limit,
        };
        let floor = format!("{floor:?}, {}", if holds { "holds" } else { "BROKEN" });
        let others = self.figures.iter().chain(&self.references);
        let others: Vec<_> =
            others.map(|(name, figure)| format!("{name} {}", round(*figure))).collect();
        let (name, ours, best, others) = (self.name, round(ours), round(best), others.join(", "));
        format!(
            "| {name} | {ours} {unit} | {peer} {best} {unit} | {ratio:.2}x | {floor} | {others} |"
        )
    }
}

/// Every entrant pays for one call. Otherwise only those that the compiler happens not to inline
/// into the timing loop would.
#[inline(never)]
fn once<T>(work: &mut impl FnMut() -> T) -> T {
    work()
}
