//! Playing one scene through one middleware, and counting what happens.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::Policy;
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next, Result};
use tokio::net::TcpSocket;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::entrants::{BEGAN, Entrant};
use crate::scenes::Scene;
use crate::server::Server;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// Tokio's paused time, with a last middleware as the server.
    Virtual,
    Loopback,
}

#[derive(Default)]
pub struct Tally {
    pub lost_share: f64,
    /// Retries that failed.
    pub wasted: u32,
    /// When the last request that failed was sent, in seconds.
    pub settled: f64,
    /// For each second, the requests sent in it and how many of them succeeded.
    pub seconds: Vec<(u32, u32)>,
}

pub fn play(scene: &Scene, entrant: Entrant, policy: Policy, network: Network, seed: u64) -> Tally {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().start_paused(network == Network::Virtual).build().unwrap();
    runtime.block_on(async {
        let server = Arc::new(Server::new(scene.trouble, scene.reply_in, seed));
        let counter = Arc::new(Counter { start: Instant::now(), tally: Mutex::default() });
        let client = ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap())
            .with_arc(entrant.middleware(policy, seed))
            .with_arc(counter.clone());
        let (client, url) = match network {
            Network::Virtual => (client.with(Model(server)).build(), "http://127.0.0.1/".into()),
            Network::Loopback => (client.build(), listen(server)),
        };

        let mut calls = JoinSet::new();
        for call in 0..scene.calls {
            sleep_until(counter.start + Duration::from_secs_f64(call as f64 / scene.pace)).await;
            let is_counted = !(scene.has_dead_host && call % 2 == 1);
            let request = client.get(if is_counted { &url } else { DEAD_HOST });
            let sent = request.with_extension(WasSent::default()).send();
            calls.spawn(BEGAN.scope(Instant::now(), async move {
                let is_lost = !sent.await.is_ok_and(|response| response.status().is_success());
                is_counted.then_some(is_lost)
            }));
        }
        let counted: Vec<_> = calls.join_all().await.into_iter().flatten().collect();
        let lost = counted.iter().filter(|&&is_lost| is_lost).count();
        let tally = std::mem::take(&mut *counter.tally.lock().unwrap());
        Tally { lost_share: lost as f64 / counted.len() as f64, ..tally }
    })
}

/// Only the model ever sees this.
const DEAD_HOST: &str = "http://127.0.0.2/";

fn listen(server: Arc<Server>) -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    let router = axum::Router::new().fallback(move || async move { server.answer(false).await });
    tokio::spawn(axum::serve(socket.listen(4096).unwrap(), router).into_future());
    url
}

struct Model(Arc<Server>);

#[async_trait::async_trait]
impl Middleware for Model {
    async fn handle(&self, request: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        let status = self.0.answer(request.url().as_str() == DEAD_HOST).await;
        Ok(http::Response::builder().status(status).body("").unwrap().into())
    }
}

#[derive(Clone, Default)]
struct WasSent(Arc<AtomicBool>);

/// Below the retries, so it sees each attempt.
struct Counter {
    start: Instant,
    tally: Mutex<Tally>,
}

#[async_trait::async_trait]
impl Middleware for Counter {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let is_retry = extensions.get::<WasSent>().unwrap().0.swap(true, Relaxed);
        let sent = self.start.elapsed().as_secs_f64();
        let outcome = next.run(request, extensions).await;
        let is_success = outcome.as_ref().is_ok_and(|response| response.status().is_success());

        let (mut tally, second) = (self.tally.lock().unwrap(), sent as usize);
        if tally.seconds.len() <= second {
            tally.seconds.resize(second + 1, (0, 0));
        }
        tally.seconds[second].0 += 1;
        tally.seconds[second].1 += u32::from(is_success);
        if !is_success {
            tally.wasted += u32::from(is_retry);
            tally.settled = tally.settled.max(sent);
        }
        outcome
    }
}
