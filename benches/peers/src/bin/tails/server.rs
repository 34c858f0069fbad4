//! A server that always succeeds, sooner or later.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next, Result};
use tokio::net::TcpSocket;

#[derive(Clone, Copy)]
pub enum Latency {
    Stragglers,
    /// A median of 10 ms and a sigma of 1, so the 95th percentile is 52 ms.
    LogNormal,
    /// When the warm-up is over.
    AllTurnSlow,
}

pub struct Server {
    latency: Latency,
    /// With none, the server is the client's last middleware.
    url: Option<String>,
    rng: Mutex<fastrand::Rng>,
    is_warm: AtomicBool,
    requests: AtomicU32,
}

#[derive(Clone)]
pub struct Caller(Arc<(ClientWithMiddleware, String)>);

impl Server {
    pub fn start(latency: Latency, is_loopback: bool) -> Arc<Self> {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = is_loopback.then(|| format!("http://{}/", socket.local_addr().unwrap()));
        let rng = Mutex::new(fastrand::Rng::with_seed(1));
        let server =
            Arc::new(Self { latency, url, rng, is_warm: false.into(), requests: 0.into() });

        let shared = Arc::clone(&server);
        let router = axum::Router::new().fallback(move || async move { shared.answer().await });
        tokio::spawn(axum::serve(socket.listen(4096).unwrap(), router).into_future());
        server
    }

    pub fn caller(self: &Arc<Self>, add: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Caller {
        let client =
            add(ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap()));
        Caller(Arc::new(match &self.url {
            Some(url) => (client.build(), url.clone()),
            None => (client.with_arc(self.clone()).build(), "http://127.0.0.1/".into()),
        }))
    }

    /// Gives the requests so far.
    pub fn warm_up_is_over(&self) -> u32 {
        self.is_warm.store(true, Relaxed);
        self.requests()
    }

    pub fn requests(&self) -> u32 {
        self.requests.load(Relaxed)
    }

    async fn answer(&self) {
        self.requests.fetch_add(1, Relaxed);
        let [u, v] = [(); 2].map(|()| 1.0 - self.rng.lock().unwrap().f64());
        let seconds = match self.latency {
            Latency::Stragglers if u < 0.01 => 1.0,
            Latency::AllTurnSlow if self.is_warm.load(Relaxed) => 1.0,
            Latency::LogNormal => {
                0.01 * ((-2.0 * u.ln()).sqrt() * (std::f64::consts::TAU * v).cos()).exp()
            }
            _ => 0.01,
        };
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    }
}

#[async_trait::async_trait]
impl Middleware for Server {
    async fn handle(&self, _: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        self.answer().await;
        Ok(http::Response::new("").into())
    }
}

impl Caller {
    pub async fn send(self) -> Result<Response> {
        let (client, url) = &*self.0;
        client.get(url).send().await
    }
}
