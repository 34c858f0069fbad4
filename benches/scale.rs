//! Time and heap for very many concurrent tasks on tokio, each failing three times. The runtime's
//! clock is paused, so the time is all work and no sleep.

use std::future::ready;
use std::time::{Duration, Instant};

use holdoff::{Policy, Retry, TokioClock};
use tokio::task::JoinHandle;

static RETRY: Retry<TokioClock> = Retry::new(Policy::DEFAULT, TokioClock);

fn main() {
    println!("| tasks | holdoff, time and peak heap per task | bare sleeps of the same lengths |");
    println!("|---|---|---|");
    for tasks in [10_000, 100_000, 1_000_000] {
        println!("| {tasks} | {} | {} |", measure(tasks, retrying), measure(tasks, sleeping));
    }
}

fn retrying() -> JoinHandle<u32> {
    let mut calls = 0;
    let run = RETRY.run(move || {
        calls += 1;
        ready(if calls > 3 { Ok(calls) } else { Err(()) })
    });
    tokio::spawn(futures_util::FutureExt::map(run, Result::unwrap))
}

/// What tokio itself takes to run that many timers.
fn sleeping() -> JoinHandle<u32> {
    let mut rng = fastrand::Rng::new();
    tokio::spawn(async move {
        for window in [100_000, 200_000, 400_000] {
            tokio::time::sleep(Duration::from_micros(rng.u64(..window))).await;
        }
        4
    })
}

fn measure(tasks: u32, spawn: fn() -> JoinHandle<u32>) -> String {
    let start = Instant::now();
    let heap = allocation_counter::measure(|| run_at_once(tasks, spawn)).bytes_max;
    format!("{:.1?}, {} B", start.elapsed() / tasks, heap / u64::from(tasks))
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run_at_once(tasks: u32, spawn: fn() -> JoinHandle<u32>) {
    for task in (0..tasks).map(|_| spawn()).collect::<Vec<_>>() {
        assert_eq!(task.await.unwrap(), 4);
    }
}
