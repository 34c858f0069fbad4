//! Jitter that does not depend on chance, on tokio's time.

#![allow(dead_code, reason = "each set of features uses its own part")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use holdoff::clock::TokioDelay;
use holdoff::{Clock, Policy, Retry, TokioClock};

/// Tokio's clock, with seeds that are the same in every run of the tests.
#[derive(Clone, Default)]
pub struct Seeded(Arc<AtomicU64>);

impl Seeded {
    pub fn starting_at(seed: u64) -> Self {
        Self(Arc::new(seed.into()))
    }
}

impl Clock for Seeded {
    type Delay = TokioDelay;

    fn now_nanos(&self) -> u64 {
        TokioClock.now_nanos()
    }

    fn delay(&self, duration: Duration) -> TokioDelay {
        TokioClock.delay(duration)
    }

    fn entropy(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }
}

pub fn seeded(policy: Policy) -> Retry<Seeded> {
    Retry::new(policy, Seeded::default())
}
