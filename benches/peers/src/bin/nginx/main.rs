//! The middleware beside `reqwest-retry`, against a real nginx, which must be on the `PATH`.
//!
//! The argument `restarts` plays POSTs across restarts. Any other keeps the scenes whose name has it.

mod restarts;
mod server;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Policy, Retry, TokioClock};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware};
use reqwest_retry::policies::ExponentialBackoff;
use reqwest_retry::{Jitter, RetryTransientMiddleware};
use server::Backend::{self, Status};
use server::Nginx;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

const LIMIT: Duration = Duration::from_secs(30);

/// Times are in seconds.
struct Scene {
    name: &'static str,
    location: &'static str,
    backends: &'static [Backend],
    down_for: u64,
    /// When each call begins.
    calls: Vec<f64>,
    timeout: u64,
}

fn scenes() -> [Scene; 5] {
    let scene = |name, location, calls| Scene {
        name,
        location,
        backends: &[Status(200)],
        down_for: 0,
        calls,
        timeout: 10,
    };
    let paced =
        |pace: u32, seconds| (0..pace * seconds).map(move |call| f64::from(call) / f64::from(pace));
    [
        scene(
            "50 a second with a burst of 20, answering 429; 500 calls at once",
            "limit_req zone=fifty burst=20 nodelay; limit_req_status 429;",
            vec![0.0; 500],
        ),
        scene(
            "50 a second with no burst, answering 503; 300 calls at once",
            "limit_req zone=fifty;",
            vec![0.0; 300],
        ),
        Scene {
            backends: &[Status(200), Status(200), Status(200), Status(502)],
            down_for: 4,
            ..scene(
                "down for 4 s, then one backend of four gives 502; 500 calls at once",
                "",
                vec![0.0; 500],
            )
        },
        Scene {
            backends: &[Status(200), Status(502), Status(502)],
            ..scene(
                "two backends of three give 502; 60 calls a second for 12 s",
                "",
                paced(60, 12).collect(),
            )
        },
        Scene {
            timeout: 1,
            ..scene(
                "a queue that serves 50 a second; 35 calls a second for 40 s, and a spike of 150; 1 s timeout",
                "limit_req zone=fifty burst=500;",
                paced(35, 40).chain([5.0; 150]).collect(),
            )
        },
    ]
}

/// holdoff and `reqwest-retry` with a 30 s limit, and then both with four attempts.
fn entrants() -> [Arc<dyn Middleware>; 4] {
    let ours = |policy| Arc::new(RetryMiddleware::new(Retry::new(policy, TokioClock)));
    let theirs = || {
        let delays = ExponentialBackoff::builder().jitter(Jitter::Full);
        delays.retry_bounds(Duration::from_millis(100), Duration::from_secs(10))
    };
    [
        ours(Policy::DEFAULT.max_elapsed(LIMIT)),
        Arc::new(RetryTransientMiddleware::new_with_policy(
            theirs().build_with_total_retry_duration(LIMIT),
        )),
        ours(Policy::DEFAULT),
        Arc::new(RetryTransientMiddleware::new_with_policy(theirs().build_with_max_retries(3))),
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let filter = std::env::args().nth(1).unwrap_or_default();
    if filter == "restarts" {
        return Ok(restarts::compare()?);
    }
    println!("Calls lost / requests that nginx saw.\n");
    println!(
        "| nginx | holdoff, 30 s | reqwest-retry, 30 s | holdoff, 4 attempts | reqwest-retry, 4 attempts |"
    );
    println!("|---|--:|--:|--:|--:|");
    for scene in scenes().iter().filter(|scene| scene.name.contains(&filter)) {
        // Each entrant has an nginx and a thread of its own. They start apart, so that their first
        // bursts do not compete for a core.
        let cells = thread::scope(|scope| {
            let plays = entrants().map(|entrant| {
                thread::sleep(Duration::from_millis(700));
                scope.spawn(|| play(scene, entrant))
            });
            plays.into_iter().map(|play| play.join().unwrap()).collect::<io::Result<Vec<_>>>()
        });
        println!("| {} | {} |", scene.name, cells?.join(" | "));
    }
    Ok(())
}

fn client(retries: Arc<dyn Middleware>, timeout: u64) -> ClientWithMiddleware {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(timeout));
    ClientBuilder::new(client.build().unwrap()).with_arc(retries).build()
}

#[tokio::main(flavor = "current_thread")]
async fn play(scene: &Scene, retries: Arc<dyn Middleware>) -> io::Result<String> {
    let mut nginx = Nginx::new(scene.location, scene.backends)?;
    if scene.down_for == 0 {
        nginx.start()?;
    }
    let (client, start, mut calls) =
        (client(retries, scene.timeout), Instant::now(), JoinSet::new());
    for &begins in &scene.calls {
        let request = client.get(nginx.url());
        calls.spawn(async move {
            sleep_until(start + Duration::from_secs_f64(begins)).await;
            request.send().await.is_ok_and(|response| response.status().is_success())
        });
    }
    if scene.down_for > 0 {
        sleep(Duration::from_secs(scene.down_for)).await;
        nginx.start()?;
    }
    let lost = calls.join_all().await.into_iter().filter(|succeeded| !succeeded).count();
    // nginx logs a request when it ends, which for an abandoned one is a moment later.
    sleep(Duration::from_millis(200)).await;
    let lost_percent = 100.0 * lost as f64 / scene.calls.len() as f64;
    Ok(format!("{lost_percent:.1}% / {}", nginx.requests()?.len()))
}
