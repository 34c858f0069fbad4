//! Real requests to an `axum` server on loopback. The waits are on a `ManualClock`.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::IntoResponse;
use holdoff::http::Idempotent;
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Backoff, Budget, Jitter, ManualClock, Policy, Retry, Verdict};
use http::{HeaderMap, StatusCode};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, RequestBuilder};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket};

const WAIT: Duration = Duration::from_millis(100);
const POLICY: Policy = Policy::new(Backoff::Constant(WAIT), Jitter::None);

type Reply = (u16, Vec<(&'static str, String)>);

/// A status that stands for never answering.
const STALL: u16 = 999;

struct Server {
    url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives `replies` in turn, repeating the last. The first `resets` connections are reset
    /// instead, once their request has begun to arrive.
    async fn start(resets: usize, replies: Vec<Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}/", listener.local_addr().unwrap()),
            bodies: Arc::default(),
        };
        let (bodies, seen) = (Arc::clone(&server.bodies), Arc::clone(&server.bodies));
        let answer = move |body: String| async move {
            let count = {
                let mut bodies = bodies.lock().unwrap();
                bodies.push(body);
                bodies.len()
            };
            let (status, headers) = &replies[count.min(replies.len()) - 1];
            if *status == STALL {
                std::future::pending::<()>().await;
            }
            let headers: HeaderMap = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            (StatusCode::from_u16(*status).unwrap(), headers, format!("reply {count}"))
                .into_response()
        };
        tokio::spawn(async move {
            for _ in 0..resets {
                let (mut stream, _) = listener.accept().await.unwrap();
                stream.read_u8().await.unwrap();
                seen.lock().unwrap().push("reset".into());
                stream.set_zero_linger().unwrap();
            }
            axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
        });
        server
    }

    async fn answering(statuses: &[u16]) -> Self {
        Self::start(0, statuses.iter().map(|&status| (status, vec![])).collect()).await
    }

    fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}

/// Holds a port that refuses connections.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    (socket, url)
}

fn stack(middleware: impl Middleware) -> ClientBuilder {
    ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap()).with(middleware)
}

fn client_with<M: Middleware>(
    configure: impl FnOnce(RetryMiddleware<ManualClock>) -> M,
) -> (ClientWithMiddleware, ManualClock) {
    let clock = ManualClock::new();
    (stack(configure(RetryMiddleware::new(Retry::new(POLICY, clock.clone())))).build(), clock)
}

fn client() -> (ClientWithMiddleware, ManualClock) {
    client_with(|middleware| middleware)
}

async fn reply(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn a_503_is_retried_with_the_same_body() {
    let (server, (client, clock)) = (Server::answering(&[503, 200]).await, client());
    assert_eq!(reply(client.put(&server.url).body("data")).await, (200, "reply 2".into()));
    assert_eq!((server.bodies(), clock.schedule()), (vec!["data".into(); 2], vec![WAIT]));
}

#[tokio::test]
async fn giving_up_returns_the_last_response_with_its_body() {
    let (server, (client, _)) = (Server::answering(&[503, 500]).await, client());
    assert_eq!(reply(client.get(&server.url)).await, (500, "reply 4".into()));
}

#[tokio::test]
async fn a_404_is_final() {
    let (server, (client, _)) = (Server::answering(&[404, 200]).await, client());
    assert_eq!(reply(client.get(&server.url)).await, (404, "reply 1".into()));
}

#[tokio::test]
async fn each_form_of_hint_sets_the_wait() {
    for (name, value, millis) in [
        ("retry-after", "7", 7000),
        ("retry-after", "0.503", 503),
        ("retry-after-ms", "1500", 1500),
        ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", 37_000),
        ("retry-after", "Sunday, 06-Nov-94 08:49:37 GMT", 37_000),
        ("retry-after", "Sun Nov  6 08:49:37 1994", 37_000),
        ("retry-after", "Sun, 06 Nov 1994 08:48:00 GMT", 100),
        ("retry-after", "abc", 100),
    ] {
        let headers = vec![(name, value.into()), ("date", "Sun, 06 Nov 1994 08:49:00 GMT".into())];
        let (server, (client, clock)) =
            (Server::start(0, vec![(429, headers), (200, vec![])]).await, client());
        assert_eq!(reply(client.get(&server.url)).await.0, 200);
        assert_eq!(clock.schedule(), [Duration::from_millis(millis)], "{value}");
    }
}

#[tokio::test]
async fn a_huge_hint_returns_the_response_at_once() {
    let server = Server::start(0, vec![(429, vec![("retry-after", "9999999999".into())])]).await;
    assert_eq!(reply(client().0.get(&server.url)).await, (429, "reply 1".into()));
}

#[tokio::test]
async fn a_refused_connection_is_retried_and_stays_a_connect_error() {
    let ((_port, url), (client, clock)) = (closed_port(), client());
    assert!(client.get(&url).send().await.unwrap_err().is_connect());
    assert_eq!(clock.schedule(), [WAIT; 3]);
}

#[tokio::test]
async fn a_reset_in_mid_request_is_retried_only_if_that_is_safe() {
    let (server, (client, _)) = (Server::start(2, vec![(200, vec![])]).await, client());
    assert!(client.post(&server.url).body("once").send().await.is_err());
    assert_eq!(reply(client.put(&server.url).body("again")).await.0, 200);
    assert_eq!(server.bodies(), ["reset", "reset", "again"]);
}

#[tokio::test]
async fn a_timeout_is_retried() {
    let (server, (client, clock)) = (Server::answering(&[STALL]).await, client());
    let error =
        client.get(&server.url).timeout(Duration::from_millis(20)).send().await.unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(clock.schedule(), [WAIT; 3]);
}

#[tokio::test]
async fn a_post_is_sent_again_only_with_a_key_or_an_opt_in() {
    type Prepare = fn(RequestBuilder) -> RequestBuilder;
    let (careful, trusting) = (client().0, client_with(RetryMiddleware::assume_idempotent).0);
    let cases: [(_, Prepare, _); 4] = [
        (&careful, |post| post, 503),
        (&careful, |post| post.header("Idempotency-Key", "8e03"), 200),
        (&careful, |post| post.with_extension(Idempotent), 200),
        (&trusting, |post| post, 200),
    ];
    for (client, prepare, status) in cases {
        let server = Server::answering(&[503, 200]).await;
        assert_eq!(reply(prepare(client.post(&server.url).body("order"))).await.0, status);
        assert_eq!(server.bodies().len(), if status == 200 { 2 } else { 1 });
    }
}

#[tokio::test]
async fn a_post_redirected_to_a_closed_port_is_sent_once() {
    let (_port, dead_end) = closed_port();
    let server = Server::start(0, vec![(303, vec![("location", dead_end)])]).await;
    assert!(client().0.post(&server.url).body("order").send().await.unwrap_err().is_connect());
    assert_eq!(server.bodies(), ["order"]);
}

#[tokio::test]
async fn a_streaming_body_is_sent_once_whole() {
    let server = Server::answering(&[503, 200]).await;
    let chunks = futures_util::stream::iter(["one, ", "two"].map(Ok::<_, std::io::Error>));
    assert_eq!(
        reply(client().0.put(&server.url).body(reqwest::Body::wrap_stream(chunks))).await,
        (503, "reply 1".into())
    );
    assert_eq!(server.bodies(), ["one, two"]);
}

#[tokio::test]
async fn a_redirect_loop_is_not_retried() {
    let (server, (client, clock)) =
        (Server::start(0, vec![(302, vec![("location", "/".into())])]).await, client());
    assert!(client.get(&server.url).send().await.unwrap_err().is_redirect());
    assert_eq!(clock.schedule(), []);
}

#[tokio::test]
async fn the_rule_for_responses_can_be_replaced() {
    let on_conflict = |response: &reqwest::Response| {
        if response.status() == 409 { Verdict::Retry } else { Verdict::Stop }
    };
    let (client, _) = client_with(|middleware| middleware.classify_response(on_conflict));
    let server = Server::answering(&[409, 503, 200]).await;
    assert_eq!(reply(client.get(&server.url)).await.0, 503);
}

/// How many retries 50 calls to a dead port make, shared between two clones of `middleware`.
async fn retries_in_an_outage(
    middleware: RetryMiddleware<ManualClock>,
    clock: &ManualClock,
) -> usize {
    let ((_port, url), before) = (closed_port(), clock.schedule().len());
    let clients = [stack(middleware.clone()).build(), stack(middleware).build()];
    for client in clients.iter().cycle().take(50) {
        assert!(client.get(&url).send().await.is_err());
    }
    clock.schedule().len() - before
}

#[tokio::test]
async fn the_budget_is_the_retrys_or_its_own_or_none() {
    let clock = ManualClock::new();
    let retry = Retry::new(POLICY, clock.clone());
    let own = RetryMiddleware::new(retry.clone());
    assert_eq!(retries_in_an_outage(own.clone(), &clock).await, 100);
    assert_eq!(retries_in_an_outage(own.clone().without_budget(), &clock).await, 150);
    assert_eq!(
        retries_in_an_outage(
            RetryMiddleware::new(retry.shared_budget(Arc::new(Budget::new(7, 0.1)))),
            &clock
        )
        .await,
        7
    );

    let (server, client) = (Server::answering(&[200]).await, stack(own.clone()).build());
    for _ in 0..10 {
        reply(client.post(&server.url)).await;
    }
    assert_eq!(retries_in_an_outage(own, &clock).await, 2);
}
