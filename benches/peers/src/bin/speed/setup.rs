//! The same schedule in each crate's terms, and the stand-ins for work and waiting.
//!
//! Every entrant builds its configuration once, and gets it through `black_box` at each run.

use std::future::{Ready, ready};
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use holdoff::{Backoff, BlockingClock, Clock, Jitter, Policy, TokioClock};
use relentless::Wait;

pub const INITIAL: Duration = Duration::from_millis(100);
pub const MAX: Duration = Duration::from_secs(10);
pub const RETRIES: u32 = 8;

pub fn holdoff(factor: f64) -> Policy {
    Policy::new(Backoff::exponential(INITIAL, factor, MAX), Jitter::Full).max_attempts(RETRIES + 1)
}

pub fn backon(factor: f64) -> backon::ExponentialBuilder {
    backon::ExponentialBuilder::new()
        .with_min_delay(INITIAL)
        .with_factor(factor as f32)
        .with_max_delay(MAX)
        .with_max_times(RETRIES as usize)
        .with_jitter()
}

/// `backoff` reads the time at every step; this spares it that, as no other entrant needs it.
#[derive(Clone)]
pub struct Frozen(std::time::Instant);

impl backoff::Clock for Frozen {
    fn now(&self) -> std::time::Instant {
        self.0
    }
}

pub fn backoff(factor: f64) -> backoff::exponential::ExponentialBackoff<Frozen> {
    let now = std::time::Instant::now();
    backoff::exponential::ExponentialBackoff {
        current_interval: INITIAL,
        initial_interval: INITIAL,
        randomization_factor: 0.5,
        multiplier: factor,
        max_interval: MAX,
        start_time: now,
        max_elapsed_time: None,
        clock: Frozen(now),
    }
}

pub fn exponential_backoff() -> exponential_backoff::Backoff {
    exponential_backoff::Backoff::new(RETRIES + 1, INITIAL, MAX)
}

pub fn relentless_wait(factor: f64) -> impl Wait {
    relentless::wait::exponential(INITIAL).base(factor).cap(MAX).full_jitter()
}

pub fn relentless() -> relentless::RetryPolicy<impl relentless::Stop, impl Wait> {
    relentless::RetryPolicy::new()
        .stop(relentless::stop::attempts(RETRIES + 1))
        .wait(relentless_wait(2.0))
}

pub fn reliakit() -> reliakit_backoff::Backoff {
    reliakit_backoff::Backoff::exponential(INITIAL, 2).with_max_delay(MAX).with_max_retries(RETRIES)
}

/// `reliakit-backoff` leaves randomness to its caller, so it gets the quickest common source.
pub fn reliakit_delays(backoff: &reliakit_backoff::Backoff) -> impl Iterator<Item = Duration> {
    let mut rng = fastrand::Rng::new();
    backoff.delays().map(move |delay| reliakit_backoff::full_jitter(delay, rng.u32(..)))
}

pub fn tokio_retry() -> tokio_retry::strategy::ExponentialBackoff {
    tokio_retry::strategy::ExponentialBackoff::from_millis(2).factor(50).max_delay(MAX)
}

pub fn tokio_retry_delays(
    strategy: &tokio_retry::strategy::ExponentialBackoff,
) -> impl Iterator<Item = Duration> + use<> {
    strategy.clone().map(tokio_retry::strategy::jitter).take(RETRIES as usize)
}

/// An operation that fails `RETRIES` times and then succeeds.
pub fn flaky() -> impl FnMut() -> Result<u32, u32> {
    let mut calls = 0;
    move || {
        calls += 1;
        if black_box(calls) > RETRIES { Ok(calls) } else { Err(calls) }
    }
}

/// Polls a future that never waits, though a peer's may yield. It goes through `black_box` by
/// reference, so that a large one pays for no extra copy.
#[inline(always)]
pub fn finish<F: Future>(future: F) -> F::Output {
    let future = pin!(future);
    let mut future = black_box(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

/// A clock that takes each delay and makes no system call. Its seeds come from a shared counter.
#[derive(Clone, Copy)]
pub struct NoWait;

#[inline]
pub fn skip(delay: Duration) {
    black_box(delay);
}

#[inline]
pub fn skip_async(delay: Duration) -> Ready<()> {
    skip(delay);
    ready(())
}

impl Clock for NoWait {
    type Delay = Ready<()>;

    #[inline]
    fn now_nanos(&self) -> u64 {
        0
    }

    #[inline]
    fn delay(&self, delay: Duration) -> Ready<()> {
        skip_async(delay)
    }

    #[inline]
    fn entropy(&self) -> u64 {
        static DRAWN: AtomicU64 = AtomicU64::new(0);
        DRAWN.fetch_add(1, Relaxed)
    }
}

/// Like `NoWait`, with the seeds of the real clocks. They ask for the process id once in each run,
/// so that forked processes differ. No peer does that.
pub struct SystemEntropy;

impl Clock for SystemEntropy {
    type Delay = Ready<()>;

    fn now_nanos(&self) -> u64 {
        0
    }

    fn delay(&self, delay: Duration) -> Ready<()> {
        skip_async(delay)
    }

    fn entropy(&self) -> u64 {
        TokioClock.entropy()
    }
}

impl BlockingClock for SystemEntropy {
    #[inline]
    fn sleep(&self, delay: Duration) {
        skip(delay);
    }
}

impl relentless::clock::Clock for NoWait {
    #[inline]
    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl relentless::clock::SyncClock for NoWait {
    #[inline]
    fn wait(&self, delay: Duration) {
        skip(delay);
    }
}

impl relentless::clock::AsyncClock for NoWait {
    type Wait = Ready<()>;

    #[inline]
    fn wait_async(&self, delay: Duration) -> Ready<()> {
        skip_async(delay)
    }
}

impl backoff::future::Sleeper for NoWait {
    type Sleep = Ready<()>;

    #[inline]
    fn sleep(&self, delay: Duration) -> Ready<()> {
        skip_async(delay)
    }
}

/// With an extension, as hyper-util puts the peer's address on every response.
pub fn response<B>(body: B) -> http::Response<B> {
    let mut response = http::Response::new(body);
    response.extensions_mut().insert(std::net::SocketAddr::from(([127, 0, 0, 1], 80)));
    response
}
