//! Eight failures and then a success, on a clock that does not wait, in each form.
//!
//! `tokio-retry`'s and `tryhard`'s futures are tied to tokio's timer, and `backoff`'s blocking
//! form to `thread::sleep`, so those enter only the job on tokio's timer, or not at all.

use std::future::ready;
use std::hint::black_box;
use std::time::Duration;

use backon::{BackoffBuilder, BlockingRetryable, Retryable};
use criterion::Bencher;
use holdoff::{Retry, TokioClock};

use crate::race::Race;
use crate::setup::{self, NoWait, finish, flaky, skip, skip_async};

pub fn enter(race: &mut Race) {
    let retry = Retry::new(setup::holdoff(2.0), NoWait);
    let (backon, backoff, relentless) =
        (setup::backon(2.0), setup::backoff(2.0), setup::relentless());

    race.job("eight retries, future", Some(2.0), |job| {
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

    race.job("eight retries, blocking", Some(2.0), |job| {
        job.time("holdoff", || black_box(&retry).blocking(flaky()).run().unwrap());
        job.time("backon", || flaky().retry(*black_box(&backon)).sleep(skip).call().unwrap());
        job.time("relentless", || {
            let mut work = flaky();
            black_box(&relentless).retry(move |_| work()).clock(NoWait).call().unwrap()
        });
    });

    race.job("eight retries, async loop", Some(2.0), |job| {
        let (reliakit, tokio_retry) = (setup::reliakit(), setup::tokio_retry());
        let exponential = setup::exponential_backoff();
        job.time("holdoff", || {
            finish(async {
                let (mut attempts, mut work) = (black_box(&retry).attempts(), flaky());
                loop {
                    if let Some(value) = attempts.check(work()).await.unwrap() {
                        break value;
                    }
                }
            })
        });
        job.time("backon", || finish(hand_written(black_box(&backon).build())));
        job.time("reliakit-backoff", || {
            finish(hand_written(setup::reliakit_delays(black_box(&reliakit))))
        });
        job.time("tokio-retry", || {
            finish(hand_written(setup::tokio_retry_delays(black_box(&tokio_retry))))
        });
        job.time("exponential-backoff", || {
            finish(hand_written(black_box(&exponential).iter().flatten()))
        });
    });
}

/// With tokio's time paused, so that each wait goes through its timer and takes no time.
pub fn enter_on_tokio(race: &mut Race) {
    fn time<F: Future>(mut start: impl FnMut() -> F) -> impl FnMut(&mut Bencher) {
        move |bencher| {
            bencher.iter_custom(|runs| {
                let mut runtime = tokio::runtime::Builder::new_current_thread();
                runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
                    let began = std::time::Instant::now();
                    for _ in 0..runs {
                        black_box(start().await);
                    }
                    began.elapsed()
                })
            });
        }
    }
    let flaky = || {
        let mut work = flaky();
        move || ready(work())
    };
    race.job("eight retries, on tokio's timer", Some(1.0), |job| {
        let (retry, backon) = (Retry::new(setup::holdoff(2.0), TokioClock), setup::backon(2.0));
        let strategy = setup::tokio_retry();
        job.time_with("holdoff", time(|| black_box(&retry).run(flaky())));
        job.time_with("backon", time(|| flaky().retry(*black_box(&backon))));
        let delays = || setup::tokio_retry_delays(black_box(&strategy));
        job.time_with("tokio-retry", time(|| tokio_retry::Retry::start(delays(), flaky())));
    });
}

/// The peers have no loop form, so their users write this around an iterator of delays.
async fn hand_written(mut delays: impl Iterator<Item = Duration>) -> u32 {
    let mut work = flaky();
    loop {
        match work() {
            Ok(value) => break value,
            Err(_) => skip_async(delays.next().unwrap()).await,
        }
    }
}
