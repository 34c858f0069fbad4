//! A call that succeeds at once, on tokio's clock: the time, and the size of the future.

use std::future::ready;
use std::hint::black_box;

use backon::Retryable;
use holdoff::{Retry, TokioClock};

use crate::race::{Floor, Race};
use crate::setup::{self, INITIAL, MAX, RETRIES, finish};

pub fn enter(race: &mut Race) {
    let value = black_box(7_u32);
    let work = move || ready(Ok::<u32, u32>(value));

    let retry = Retry::new(setup::holdoff(2.0), TokioClock);
    let holdoff = || black_box(&retry).run(work);

    let builder = setup::backon(2.0);
    let backon = || work.retry(*black_box(&builder));

    let strategy = setup::tokio_retry();
    let tokio_retry =
        || tokio_retry::Retry::start(setup::tokio_retry_delays(black_box(&strategy)), work);

    let config =
        tryhard::RetryFutureConfig::new(RETRIES).exponential_backoff(INITIAL).max_delay(MAX);
    let tryhard = || tryhard::retry_fn(work).with_config(*black_box(&config));

    let (policy, clock) = (setup::relentless(), relentless::clock::TokioClock::new());
    let relentless = || black_box(&policy).retry_async(move |_| work()).clock(&clock).call();

    let schedule = setup::backoff(2.0);
    let backoff = || {
        let work = move || ready(Ok::<u32, backoff::Error<u32>>(value));
        backoff::future::retry(black_box(&schedule).clone(), work)
    };

    race.job("first-try success", Floor::WorseByAtMost(3.0), |job| {
        job.time("holdoff", || finish(holdoff()).ok());
        job.time("backon", || finish(backon()).ok());
        job.time("tokio-retry", || finish(tokio_retry()).ok());
        job.time("tryhard", || finish(tryhard()).ok());
        job.time("relentless", || finish(relentless()).ok());
        job.time("backoff", || finish(backoff()).ok());
        job.reference("a bare future", || finish(work()).ok());
    });
    race.job("size of that future", Floor::TimesBetter(1.0), |job| {
        job.size("holdoff", holdoff());
        job.size("backon", backon());
        job.size("tokio-retry", tokio_retry());
        job.size("tryhard", tryhard());
        job.size("relentless", relentless());
        job.size("backoff", backoff());
    });
}
