//! The three ways to call a scene's server, each with the standard budget or with none.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use holdoff::clock::TokioDelay;
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Budget, Clock, Policy, Retry, RunEvent, TokioClock};
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, Error, Middleware, Next};
use tokio::time::Instant;
use tower::{Layer, ServiceExt, service_fn};

use crate::scene::Scene;
use crate::server::{CALL, Server};

#[derive(Clone, Copy, Debug)]
pub enum Api {
    Middleware,
    HttpLayer,
    /// `Retry::run` with `wait_for_budget`, which cannot tell a 429 from another failure.
    Run,
}

/// Makes one call, and says whether it succeeded.
pub type Client = Box<dyn Fn() -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// No request leaves the process: the model answers in place of the network.
const URL: &str = "http://127.0.0.1:1/";

pub fn client(
    api: Api,
    policy: Policy,
    has_budget: bool,
    scene: &Scene,
    seed: u64,
    server: Arc<Server>,
) -> Client {
    let clock = Arc::new(Seeded(seed.into(), Instant::now()));
    let retry = Retry::new(policy, clock).observe(|event| {
        if let RunEvent::HeldBack { stalled: true, .. } = event {
            CALL.with(|call| call.stalled.set(call.stalled.get() + 1));
        }
    });
    let timeout = scene.gateway.is_none().then(|| Duration::from_secs_f64(scene.timeout));
    match api {
        Api::Middleware => {
            static UNUSED: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);
            // The model cannot make reqwest's own error for a broken connection.
            let retries = RetryMiddleware::new(retry).when(|_| true);
            let retries = timeout.into_iter().fold(retries, RetryMiddleware::timeout);
            let retries = if has_budget { retries } else { retries.without_budget() };
            let client =
                ClientBuilder::new(UNUSED.clone()).with(retries).with(Model(server)).build();
            Box::new(move || {
                let sent = client.get(URL).send();
                Box::pin(async { sent.await.is_ok_and(|response| response.status().is_success()) })
            })
        }
        Api::HttpLayer => {
            let bound = |layer: HttpRetryLayer<_, _, _>, timeout| layer.timeout(timeout, || ());
            let layer = timeout.into_iter().fold(HttpRetryLayer::new(retry), bound);
            let layer = if has_budget { layer } else { layer.without_budget() };
            let service = layer.layer(service_fn(move |_| {
                let server = Arc::clone(&server);
                async move { server.respond().await.ok_or(()) }
            }));
            Box::new(move || {
                let sent = service.clone().oneshot(http::Request::new(String::new()));
                Box::pin(async { sent.await.is_ok_and(|response| response.status().is_success()) })
            })
        }
        Api::Run => {
            let retry =
                if has_budget { retry.shared_budget(Budget::standard().into()) } else { retry };
            Box::new(move || {
                let (retry, server) = (retry.clone(), Arc::clone(&server));
                Box::pin(async move {
                    let attempt =
                        || async { (server.answer().await == 200).then_some(()).ok_or(()) };
                    let run = retry.run(attempt).wait_for_budget();
                    match timeout {
                        Some(timeout) => run.timeout(timeout, || ()).await.is_ok(),
                        None => run.await.is_ok(),
                    }
                })
            })
        }
    }
}

struct Model(Arc<Server>);

#[async_trait::async_trait]
impl Middleware for Model {
    async fn handle(
        &self,
        _: Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let broken = || Error::middleware(io::Error::from(io::ErrorKind::ConnectionReset));
        self.0.respond().await.map(Into::into).ok_or_else(broken)
    }
}

/// Tokio's clock, with times and seeds that are the same in every run of the program.
struct Seeded(AtomicU64, Instant);

impl Clock for Seeded {
    type Delay = TokioDelay;

    fn now_nanos(&self) -> u64 {
        self.1.elapsed().as_nanos() as u64
    }

    fn delay(&self, duration: Duration) -> TokioDelay {
        TokioClock.delay(duration)
    }

    fn entropy(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }
}
