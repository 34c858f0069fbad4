//! Playing scenes with the budget and without, and counting what happens.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use holdoff::Policy;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::client::{Api, Client, client};
use crate::scene::{Load, Scene};
use crate::server::{CALL, Call, Server};

pub const POLICIES: [(&str, Policy); 2] = [
    ("30 s limit", Policy::DEFAULT.max_elapsed(Duration::from_secs(30))),
    ("four attempts", Policy::DEFAULT),
];

/// Means for each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub lost: f64,
    pub failed_retries: f64,
    pub seconds: f64,
    /// Retries that were held back for a stall.
    pub stalled: f64,
}

impl Tally {
    pub fn mean(tallies: impl ExactSizeIterator<Item = Self>) -> Self {
        let count = tallies.len() as f64;
        tallies.fold(Self::default(), |mean, tally| Self {
            lost: mean.lost + tally.lost / count,
            failed_retries: mean.failed_retries + tally.failed_retries / count,
            seconds: mean.seconds + tally.seconds / count,
            stalled: mean.stalled + tally.stalled / count,
        })
    }
}

/// One scene, played with the budget and with none.
#[derive(Debug)]
pub struct Pair {
    pub budget: Tally,
    pub none: Tally,
}

impl Pair {
    pub fn play(scene: &Scene, api: Api, policy: Policy) -> Self {
        let [budget, none] = [true, false].map(|has_budget| play(scene, api, policy, has_budget));
        Self { budget, none }
    }

    pub fn mean(pairs: &[Self]) -> Self {
        let budget = Tally::mean(pairs.iter().map(|pair| pair.budget));
        Self { budget, none: Tally::mean(pairs.iter().map(|pair| pair.none)) }
    }

    /// The share of calls that the budget loses, beyond those that are lost without it.
    pub fn harm(&self) -> f64 {
        self.budget.lost - self.none.lost
    }
}

pub fn play(scene: &Scene, api: Api, policy: Policy, has_budget: bool) -> Tally {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (server, mut rng) = (Arc::new(Server::new(scene.clone())), Rng::with_seed(scene.seed));
        let client = |_| client(api, policy, has_budget, scene, rng.u64(..), Arc::clone(&server));
        let clients: Vec<_> = (0..scene.clients).map(client).map(Arc::new).collect();

        for client in clients.iter().filter(|_| scene.logs_in) {
            call(client, scene.seed, true).await;
        }

        // A worker makes calls until none are left. Without a pool, each call has its own.
        let (start, mut workers) = (Instant::now(), JoinSet::new());
        let calls = |seconds: f64| (scene.pace * seconds).ceil() as u64;
        let (count, pool) = match scene.load {
            Load::Arrivals(seconds) | Load::Batch(seconds) => (calls(seconds), None),
            Load::Pool => (calls(scene.reply), Some(Arc::new(AtomicU64::new(calls(20.0))))),
        };
        let (mut arrives, quick_share) = (0.0, scene.quick_share);
        for (index, client) in (0..count).zip(clients.iter().cycle().cloned()) {
            arrives = match scene.load {
                Load::Arrivals(_) => arrives - (1.0 - rng.f64()).ln() / scene.pace,
                Load::Batch(_) => scene.spread * index as f64 / count as f64,
                Load::Pool => 0.0,
            };
            if arrives > 0.0 {
                sleep_until(start + Duration::from_secs_f64(arrives)).await;
            }
            let (left, seed) =
                (pool.clone().unwrap_or_else(|| Arc::new(1.into())), scene.seed ^ index << 32);
            workers.spawn(async move {
                let mut tallies = Vec::new();
                while let Ok(nth) = left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                {
                    let is_quick = Rng::with_seed(!(seed ^ nth)).fork().f64() < quick_share;
                    let tally = call(&client, seed ^ nth, is_quick).await;
                    tallies.extend((!is_quick).then_some(tally));
                }
                tallies
            });
        }
        Tally::mean(workers.join_all().await.concat().into_iter())
    })
}

async fn call(client: &Client, seed: u64, is_quick: bool) -> Tally {
    let luck = Rng::with_seed(seed).fork().into();
    let call = Call { luck, requests: 0.into(), stalled: 0.into(), is_quick };
    let tally = async {
        let (start, is_success) = (Instant::now(), client().await);
        let retries = CALL.with(|call| call.requests.get()) - 1;
        Tally {
            lost: u8::from(!is_success).into(),
            failed_retries: retries.saturating_sub(is_success.into()).into(),
            seconds: start.elapsed().as_secs_f64(),
            stalled: CALL.with(|call| call.stalled.get()).into(),
        }
    };
    CALL.scope(call, tally).await
}
