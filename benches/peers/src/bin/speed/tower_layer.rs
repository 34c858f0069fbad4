//! What a retry layer adds to a call that succeeds.

use std::future::ready;
use std::hint::black_box;
use std::sync::Arc;
use std::task::{Context, Waker};

use holdoff::tower::RetryLayer;
use holdoff::{Retry, TokioClock};
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::retry::budget::{Budget, TpsBudget};
use tower::util::rng::HasherRng;
use tower::{Layer, Service, service_fn};

use crate::budget::tower_budget;
use crate::race::{Floor, Job, Race};
use crate::setup::{self, INITIAL, MAX, RETRIES, finish};

pub fn enter(race: &mut Race) {
    race.job("tower layer", Floor::AtMost(500.0), enter_with);
}

fn enter_with(job: &mut Job) {
    let request = 7_u32;
    let mut bare = service_fn(|request: u32| {
        black_box(request);
        ready(Ok::<u32, u32>(7))
    });
    job.baseline(|| call(&mut bare, &request));

    let layer = RetryLayer::new(Retry::new(setup::holdoff(2.0), TokioClock)).assume_idempotent();
    let mut ours = layer.layer(bare);
    job.time("holdoff", || call(&mut ours, &request));

    let mut theirs = tower::retry::Retry::new(TowerPolicy::new(), bare);
    job.time("tower", || call(&mut theirs, &request));
}

#[inline(always)]
fn call<R: Clone>(service: &mut impl Service<R, Response = u32, Error = u32>, request: &R) -> u32 {
    let service = black_box(service);
    assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
    finish(service.call(request.clone())).unwrap()
}

/// tower ships the parts and leaves the policy to its user.
#[derive(Clone)]
pub struct TowerPolicy {
    retries_left: u32,
    backoff: ExponentialBackoff,
    budget: Arc<TpsBudget>,
}

impl TowerPolicy {
    pub fn new() -> Self {
        let mut maker = ExponentialBackoffMaker::new(INITIAL, MAX, 1.0, HasherRng::new()).unwrap();
        let budget = Arc::new(tower_budget());
        Self { retries_left: RETRIES, backoff: maker.make_backoff(), budget }
    }
}

impl<Request: Clone, T, E> tower::retry::Policy<Request, T, E> for TowerPolicy {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut Request, result: &mut Result<T, E>) -> Option<Self::Future> {
        if result.is_ok() {
            self.budget.deposit();
            return None;
        }
        self.retries_left = self.retries_left.checked_sub(1)?;
        self.budget.withdraw().then(|| self.backoff.next_backoff())
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}
