//! Eight jittered delays from a fresh seed.

use std::hint::black_box;
use std::time::Duration;

use backoff::backoff::Backoff as _;
use backon::BackoffBuilder;
use holdoff::Clock;
use relentless::{RetryState, Wait};

use crate::race::{Floor, Job, Race};
use crate::setup::{self, RETRIES};

pub fn enter(race: &mut Race) {
    race.job("eight delays, factor 2", Floor::TimesBetter(2.0), |job| {
        enter_any_factor(job, 2.0);
        let (reliakit, tokio_retry) = (setup::reliakit(), setup::tokio_retry());
        let exponential = setup::exponential_backoff();
        job.time("reliakit-backoff", || drain(setup::reliakit_delays(black_box(&reliakit))));
        job.time("tokio-retry", || drain(setup::tokio_retry_delays(black_box(&tokio_retry))));
        job.time("exponential-backoff", || drain(black_box(&exponential).iter().flatten()));
    });
    race.job("eight delays, factor 1.6", Floor::TimesBetter(2.0), |job| enter_any_factor(job, 1.6));
}

fn enter_any_factor(job: &mut Job, factor: f64) {
    let policy = setup::holdoff(factor);
    let ours = (policy.backoff(), policy.jitter());
    job.time("holdoff", || {
        let (backoff, jitter) = black_box(&ours);
        drain(backoff.delays(*jitter, setup::NoWait.entropy()));
    });

    let builder = setup::backon(factor);
    job.time("backon", || drain(black_box(&builder).build()));

    let schedule = setup::backoff(factor);
    job.time("backoff", || {
        let mut schedule = black_box(&schedule).clone();
        drain(std::iter::from_fn(|| schedule.next_backoff()));
    });

    let wait = setup::relentless_wait(factor);
    job.time("relentless", || {
        let wait = black_box(&wait);
        drain((1..).map(|attempt| wait.next_wait(&RetryState::for_attempt(attempt))));
    });
}

#[inline(always)]
fn drain(mut delays: impl Iterator<Item = Duration>) {
    for _ in 0..black_box(RETRIES) {
        black_box(delays.next().unwrap());
    }
}
