//! The middleware beside `reqwest-retry`, against a real nginx, which must be on the `PATH`.
//!
//! The argument `restarts` plays POSTs across restarts. Other arguments keep the scenes whose name has
//! any of them, as `queue` keeps the last three.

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
use tokio::time::{Instant, interval, sleep, sleep_until};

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
    /// The calls go to this many clients in turn, and each client has a budget of its own.
    clients: usize,
    /// Whether the first client also asks for `/health`, which nginx answers at once.
    has_health_checks: bool,
}

fn scenes() -> [Scene; 7] {
    let scene = |name, location, calls| Scene {
        name,
        location,
        backends: &[Status(200)],
        down_for: 0,
        calls,
        timeout: 10,
        clients: 1,
        has_health_checks: false,
    };
    let paced =
        |pace: u32, seconds| (0..pace * seconds).map(move |call| f64::from(call) / f64::from(pace));
    let queue = |name| Scene {
        timeout: 1,
        ..scene(name, "limit_req zone=fifty burst=500;", paced(35, 40).chain([5.0; 150]).collect())
    };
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
        queue(
            "a queue that serves 50 a second; 35 calls a second for 40 s, and a spike of 150; 1 s timeout",
        ),
        Scene {
            has_health_checks: true,
            ..queue("that queue, beside four health checks a second")
        },
        Scene { clients: 20, ..queue("that queue, with the calls spread over 20 clients") },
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
    let filters: Vec<_> = std::env::args().skip(1).collect();
    if filters == ["restarts"] {
        return Ok(restarts::compare()?);
    }
    println!("Calls lost / requests that nginx saw.\n");
    println!(
        "| nginx | holdoff, 30 s | reqwest-retry, 30 s | holdoff, 4 attempts | reqwest-retry, 4 attempts |"
    );
    println!("|---|--:|--:|--:|--:|");
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    for scene in scenes().iter().filter(|scene| is_wanted(scene.name)) {
        // Each entrant has an nginx and a thread of its own. They start apart, so that their first
        // bursts do not compete for a core.
        let cells = thread::scope(|scope| {
            let plays = [0, 1, 2, 3].map(|entrant| {
                thread::sleep(Duration::from_millis(700));
                scope.spawn(move || play(scene, entrant))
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

/// The checks count neither as calls nor as requests.
async fn check_health(client: ClientWithMiddleware, url: String) {
    let mut ticks = interval(Duration::from_millis(250));
    loop {
        ticks.tick().await;
        let _ = client.get(&url).send().await;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn play(scene: &Scene, entrant: usize) -> io::Result<String> {
    let mut nginx = Nginx::new(scene.location, scene.backends)?;
    if scene.down_for == 0 {
        nginx.start()?;
    }
    let new_client = |_| client(Arc::clone(&entrants()[entrant]), scene.timeout);
    let clients: Vec<_> = (0..scene.clients).map(new_client).collect();
    let (start, mut calls) = (Instant::now(), JoinSet::new());
    if scene.has_health_checks {
        tokio::spawn(check_health(clients[0].clone(), nginx.url() + "health"));
    }
    for (&begins, client) in scene.calls.iter().zip(clients.iter().cycle()) {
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
