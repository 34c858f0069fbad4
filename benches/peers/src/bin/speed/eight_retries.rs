//! Eight failures and then a success, on a clock that does not wait, in each form.
//!
//! `tokio-retry`'s and `tryhard`'s futures are tied to tokio's timer, and `backoff`'s blocking
//! form to `thread::sleep`, so those cannot enter. Each crate seeds its jitter as it does for a user.

use std::future::ready;
use std::hint::black_box;

use backon::{BlockingRetryable, Retryable};
use holdoff::Retry;

use crate::race::{Floor, Race};
use crate::setup::{self, NoWait, SystemEntropy, finish, flaky, skip, skip_async};

/// The seed costs a system call, which no peer makes.
const FLOOR: Floor = Floor::WorseByAtMost(150.0);

pub fn enter(race: &mut Race) {
    let retry = Retry::new(setup::holdoff(2.0), SystemEntropy);
    let (backon, backoff, relentless) =
        (setup::backon(2.0), setup::backoff(2.0), setup::relentless());

    race.job("eight retries, future", FLOOR, |job| {
        let flaky = || {
            let mut work = flaky();
            move || ready(work())
        };
        job.time("holdoff", || finish(black_box(&retry).run(flaky())).unwrap());
        job.time("backon", || {
            finish(flaky().retry(*black_box(&backon)).sleep(skip_async)).unwrap()
        });
        job.time("relentless", || {
            let mut work = flaky();
            finish(black_box(&relentless).retry_async(move |_| work()).clock(NoWait).call())
                .unwrap()
        });
        job.time("backoff", || {
            let mut work = setup::flaky();
            let work = move || ready(work().map_err(backoff::Error::transient));
            finish(backoff::future::Retry::new(
                NoWait,
                black_box(&backoff).clone(),
                |_, _| {},
                work,
            ))
            .unwrap()
        });
    });

    race.job("eight retries, blocking", FLOOR, |job| {
        job.time("holdoff", || black_box(&retry).blocking(flaky()).run().unwrap());
        job.time("backon", || flaky().retry(*black_box(&backon)).sleep(skip).call().unwrap());
        job.time("relentless", || {
            let mut work = flaky();
            black_box(&relentless).retry(move |_| work()).clock(NoWait).call().unwrap()
        });
    });
}
