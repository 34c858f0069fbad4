//! Tail latency and extra load with hedging, beside `tower::hedge`. The argument `loopback` uses
//! real sockets and real time in place of tokio's paused time.

mod server;

use std::sync::Arc;
use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Budget, Policy, Retry, TokioClock};
use server::{Latency, Server};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tower::{Service, ServiceExt, service_fn};

const CALLS_A_SECOND: u32 = 1000;

/// Not counted, so that `tower::hedge` has learnt the latencies.
const WARM_UP_CALLS: u32 = 3000;

#[derive(Clone, Copy)]
enum Entrant {
    NoHedge,
    Run,
    Middleware,
    /// At this percentile of the latencies that it has seen.
    Tower(f32),
}

fn main() {
    let is_loopback = std::env::args().nth(1).is_some_and(|argument| argument == "loopback");
    let calls = if is_loopback { 15_000 } else { 200_000 };
    println!("{calls} calls. Percentiles are in milliseconds.\n");
    println!(
        "| latencies | hedge | median | 99% | 99.9% | extra requests |\n|---|---|--:|--:|--:|--:|"
    );
    let scenes = [
        ("1% take 1 s, the rest 10 ms", Latency::Stragglers, 30),
        ("log-normal", Latency::LogNormal, 52),
        ("10 ms, then all 1 s", Latency::AllTurnSlow, 30),
    ];
    for (scene, latency, after) in scenes {
        for (name, entrant) in [
            ("none".into(), Entrant::NoHedge),
            (format!("`Retry::hedge` at {after} ms"), Entrant::Run),
            (format!("the middleware at {after} ms"), Entrant::Middleware),
            ("tower at 95%".into(), Entrant::Tower(0.95)),
            ("tower at 99%".into(), Entrant::Tower(0.99)),
        ] {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().start_paused(!is_loopback).build().unwrap();
            let after = Duration::from_millis(after);
            let figures = runtime.block_on(async {
                play(Server::start(latency, is_loopback), entrant, after, calls).await
            });
            println!("| {scene} | {name} | {figures} |");
        }
    }
}

async fn play(server: Arc<Server>, entrant: Entrant, after: Duration, calls: u32) -> String {
    // The middleware's own budget for an origin is the same.
    let retry = Retry::new(Policy::DEFAULT, TokioClock);
    let budgeted = retry.clone().shared_budget(Budget::standard().into());
    let plain = server.caller(|client| client);
    let hedging = server.caller(|client| client.with(RetryMiddleware::new(retry).hedge(after)));
    let percentile = if let Entrant::Tower(percentile) = entrant { percentile } else { 1.0 };
    let sender = plain.clone();
    let sender = service_fn(move |()| sender.clone().send());
    let mut tower =
        tower::hedge::Hedge::new(sender, Always, 100, percentile, Duration::from_secs(2));

    let (start, mut tasks, mut requests_before) = (Instant::now(), JoinSet::new(), 0);
    for call in 0..WARM_UP_CALLS + calls {
        sleep_until(start + Duration::from_secs(1) * call / CALLS_A_SECOND).await;
        if call == WARM_UP_CALLS {
            requests_before = server.warm_up_is_over();
        }
        let (retry, plain, hedging) = (budgeted.clone(), plain.clone(), hedging.clone());
        let send = move || plain.clone().send();
        let call_once: std::pin::Pin<Box<dyn Future<Output = bool> + Send>> = match entrant {
            Entrant::NoHedge => Box::pin(async move { send().await.is_ok() }),
            Entrant::Run => {
                Box::pin(async move { retry.run(|| retry.hedge(after, &send)).await.is_ok() })
            }
            Entrant::Middleware => Box::pin(async { hedging.send().await.is_ok() }),
            Entrant::Tower(_) => {
                let sent = tower.ready().await.unwrap().call(());
                Box::pin(async { sent.await.is_ok() })
            }
        };
        let began = Instant::now();
        tasks.spawn(async move {
            assert!(call_once.await);
            (call >= WARM_UP_CALLS).then(|| began.elapsed())
        });
    }

    let mut took: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();
    took.sort();
    let at = |share: f64| took[(share * took.len() as f64) as usize].as_millis();
    let extra = f64::from(server.requests() - requests_before) / f64::from(calls) - 1.0;
    format!("{} | {} | {} | {:.1}%", at(0.5), at(0.99), at(0.999), 100.0 * extra)
}

#[derive(Clone)]
struct Always;

impl tower::hedge::Policy<()> for Always {
    fn clone_request(&self, (): &()) -> Option<()> {
        Some(())
    }

    fn can_retry(&self, (): &()) -> bool {
        true
    }
}
