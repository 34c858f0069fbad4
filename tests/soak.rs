//! 100,000 calls through each HTTP adapter to a loopback server that fails, stalls and resets at
//! random. Run it with `cargo test --release --all-features --test soak -- --ignored --nocapture`.

#![cfg(all(feature = "reqwest", feature = "tokio", feature = "tower", target_os = "linux"))]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Backoff, Jitter, Policy, Retry, TokioClock};
use http::{Method, Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tower::{BoxError, ServiceBuilder, ServiceExt};

const CALLS: usize = 100_000;
const BATCH: usize = 10_000;
const BODY: &[u8] = &[7; 500];
const TIMEOUT: Duration = Duration::from_millis(200);

/// How often each call has reached the server. Even calls are PUTs and odd ones POSTs.
static ARRIVALS: [AtomicU32; CALLS] = [const { AtomicU32::new(0) }; CALLS];

static WRONG_BODIES: AtomicU32 = AtomicU32::new(0);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a soak test, too slow for a debug build"]
async fn every_call_ends_no_post_arrives_twice_and_memory_stays_flat() {
    let backoff = Backoff::doubling(Duration::from_millis(1), Duration::from_millis(20));
    let retry = Retry::new(Policy::new(backoff, Jitter::Full), TokioClock);

    println!("the reqwest middleware");
    let client = reqwest_middleware::ClientBuilder::new(
        reqwest::Client::builder().no_proxy().build().unwrap(),
    )
    .with(RetryMiddleware::new(retry.clone()).timeout(TIMEOUT))
    .build();
    soak(async |method, url| Ok(client.request(method, url).body(BODY).send().await?.status()))
        .await;

    println!("the HTTP layer");
    let client = ServiceBuilder::new()
        .layer(HttpRetryLayer::new(retry).timeout(TIMEOUT, || BoxError::from("timed out")))
        .map_err(BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build_http());
    soak(async |method, url| {
        let request =
            Request::builder().method(method).uri(url).body(axum::body::Body::from(BODY))?;
        Ok(client.clone().oneshot(request).await?.status())
    })
    .await;
}

async fn soak(send: impl AsyncFn(Method, String) -> Result<StatusCode, BoxError>) {
    ARRIVALS.iter().for_each(|count| count.store(0, Relaxed));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let mut rng = fastrand::Rng::with_seed(1);
        loop {
            tokio::spawn(misbehave(listener.accept().await.unwrap().0, rng.fork()));
        }
    });
    let send = async |call: usize| {
        let method = [Method::PUT, Method::POST][call % 2].clone();
        let sent = send(method.clone(), format!("http://{address}/{call}"));
        let outcome =
            tokio::time::timeout(Duration::from_secs(30), sent).await.expect("the call ends");
        format!("{method} {}", outcome.map_or("error".into(), |status| status.to_string()))
    };

    let (mut outcomes, mut resident) = (BTreeMap::<String, usize>::new(), Vec::new());
    for first in (0..CALLS).step_by(BATCH) {
        let mut calls = stream::iter(first..first + BATCH).map(&send).buffer_unordered(64);
        while let Some(outcome) = calls.next().await {
            *outcomes.entry(outcome).or_default() += 1;
        }
        resident.push(resident_kib());
    }

    let arrivals =
        |parity| ARRIVALS.iter().skip(parity).step_by(2).map(|count| count.load(Relaxed));
    println!(
        "{outcomes:#?}\nPUTs arrived {} times and POSTs {}",
        arrivals(0).sum::<u32>(),
        arrivals(1).sum::<u32>()
    );
    println!("resident KiB after each {BATCH} calls: {resident:?}");
    assert_eq!(outcomes.values().sum::<usize>(), CALLS);
    assert_eq!((arrivals(0).max(), arrivals(1).max()), (Some(4), Some(1)));
    assert_eq!(WRONG_BODIES.load(Relaxed), 0);
    assert!(resident[resident.len() - 1] <= resident[1] + 2048);
}

async fn misbehave(connection: TcpStream, mut rng: fastrand::Rng) -> std::io::Result<()> {
    let mut connection = BufReader::new(connection);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if connection.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let call: usize = head.split([' ', '/']).nth(2).unwrap().parse().unwrap();
        ARRIVALS[call].fetch_add(1, Relaxed);
        let mut body = [0; BODY.len()];
        connection.read_exact(&mut body).await?;
        WRONG_BODIES.fetch_add(u32::from(body != BODY), Relaxed);
        let status = match rng.u32(..100) {
            0 => return connection.read_u8().await.map(drop),
            1..4 => return connection.get_ref().set_zero_linger(),
            4..6 => return Ok(()),
            6..9 => "429 Too Many Requests\r\nretry-after-ms: 5",
            9..18 => "503 Service Unavailable",
            _ => "200 OK",
        };
        connection
            .write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes())
            .await?;
    }
}

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
