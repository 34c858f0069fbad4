//! The retry middlewares, on the same delays and limits.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Policy, Retry};
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Middleware, Next, Result};
use reqwest_retry::policies::ExponentialBackoff;
use reqwest_retry::{Jitter, RetryDecision, RetryPolicy, RetryTransientMiddleware};
use tokio::time::Instant;
use tower::retry::budget::{Budget, TpsBudget};

use crate::seeded::Seeded;

pub const PATIENCE: Duration = Duration::from_secs(30);

tokio::task_local! {
    /// When the task's call began.
    pub static BEGAN: Instant;
}

#[derive(Clone, Copy)]
pub enum Entrant {
    Holdoff,
    FailFast,
    NoBudget,
    ReqwestRetry,
    TowerBudget,
}

impl Entrant {
    /// `reqwest-retry` takes only the policy of 30 seconds.
    pub fn middleware(self, policy: Policy, seed: u64) -> Arc<dyn Middleware> {
        let retry = Retry::new(policy, Seeded::starting_at(seed << 32));
        match self {
            Self::Holdoff => Arc::new(RetryMiddleware::new(retry)),
            Self::FailFast => Arc::new(RetryMiddleware::new(retry).fail_fast()),
            Self::NoBudget => Arc::new(RetryMiddleware::new(retry).without_budget()),
            Self::ReqwestRetry => {
                let backoff = ExponentialBackoff::builder()
                    .retry_bounds(Duration::from_millis(100), Duration::from_secs(10))
                    .jitter(Jitter::Full)
                    .build_with_total_retry_duration(PATIENCE);
                Arc::new(RetryTransientMiddleware::new_with_policy(OnTokioTime(backoff)))
            }
            // A reserve of 100, like ours, and tower's default ratio.
            Self::TowerBudget => {
                Arc::new(TowerBudget(retry, TpsBudget::new(Duration::from_secs(10), 10, 0.2)))
            }
        }
    }
}

/// `reqwest-retry` reads the system's time, which does not follow tokio's when that is paused.
struct OnTokioTime<P>(P);

impl<P: RetryPolicy> RetryPolicy for OnTokioTime<P> {
    fn should_retry(&self, _: SystemTime, past_retries: u32) -> RetryDecision {
        self.0.should_retry(SystemTime::now() - BEGAN.get().elapsed(), past_retries)
    }
}

/// tower's budget, used as its documentation shows, with holdoff's delays.
struct TowerBudget(Retry<Seeded>, TpsBudget);

#[async_trait::async_trait]
impl Middleware for TowerBudget {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let Self(retry, budget) = self;
        let mut attempts = retry.attempts();
        loop {
            let response = next.clone().run(request.try_clone().unwrap(), extensions).await?;
            if response.status().is_success() {
                budget.deposit();
                return Ok(response);
            }
            if attempts.record(Err::<(), _>(())).is_err() || !budget.withdraw() {
                return Ok(response);
            }
            attempts.wait().await;
        }
    }
}
