//! Two threads on one budget. The figure is per call.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use tower::retry::budget::{Budget as _, TpsBudget};

use crate::race::{Floor, Race};

pub fn enter(race: &mut Race) {
    let one_in = 100;
    race.job("budget, two threads, 1% failing", Floor::TimesBetter(10.0), |job| {
        let ours = holdoff::Budget::standard();
        let (deposit, withdraw) = (|| black_box(&ours).deposit(), || black_box(&ours).withdraw());
        job.time_with("holdoff", |b| {
            b.iter_custom(|calls| contend(calls, one_in, deposit, withdraw))
        });

        let theirs = tower_budget();
        let (deposit, withdraw) =
            (|| black_box(&theirs).deposit(), || black_box(&theirs).withdraw());
        job.time_with("tower", |b| {
            b.iter_custom(|calls| contend(calls, one_in, deposit, withdraw))
        });
    });
}

/// A reserve of 100, like ours, and tower's default ratio.
pub fn tower_budget() -> TpsBudget {
    TpsBudget::new(Duration::from_secs(10), 10, 0.2)
}

fn contend(
    calls: u64,
    one_in: u64,
    deposit: impl Fn() + Sync,
    withdraw: impl Fn() -> bool + Sync,
) -> Duration {
    let start_line = Barrier::new(2);
    let work = || {
        start_line.wait();
        let start = Instant::now();
        for call in (0..one_in).cycle().take(calls as usize) {
            if call == 0 {
                black_box(withdraw());
            } else {
                deposit();
            }
        }
        start.elapsed()
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(work);
        work().max(other.join().unwrap())
    })
}
