//! POSTs to an nginx that is restarted four times.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Policy, Retry, TokioClock};
use reqwest_middleware::Middleware;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::server::{Backend, Nginx};
use crate::{LIMIT, client, entrants};

const CALLS: u32 = 180;

pub fn compare() -> io::Result<()> {
    println!(
        "| {CALLS} POSTs | lost | of those, never connected | delivered twice |\n|---|--:|--:|--:|"
    );
    let ours = RetryMiddleware::new(Retry::new(Policy::DEFAULT.max_elapsed(LIMIT), TokioClock));
    let [_, theirs, ..] = entrants();
    play("holdoff", Arc::new(ours.clone()))?;
    play("holdoff with `resend_rejected`", Arc::new(ours.resend_rejected()))?;
    play("reqwest-retry", theirs)
}

/// The POSTs go 20 a second to a backend that takes 100 ms, so a restart breaks some that it has.
#[tokio::main(flavor = "current_thread")]
async fn play(name: &str, retries: Arc<dyn Middleware>) -> io::Result<()> {
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let backend = axum::Router::new().fallback(async move |order: String| {
        arrived.send(order).unwrap();
        sleep(Duration::from_millis(100)).await;
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let mut nginx = Nginx::new("", &[Backend::At(listener.local_addr()?)])?;
    tokio::spawn(axum::serve(listener, backend).into_future());
    nginx.start()?;

    let (client, mut calls) = (client(retries, 10), JoinSet::new());
    for order in 0..CALLS {
        let request = client.post(nginx.url()).body(order.to_string());
        calls.spawn(async move {
            sleep(Duration::from_millis(50) * order).await;
            request.send().await.err().map(|error| error.is_connect())
        });
    }
    for _ in 0..4 {
        sleep(Duration::from_millis(1570)).await;
        nginx.stop();
        sleep(Duration::from_millis(250)).await;
        nginx.start()?;
    }

    let lost: Vec<_> = calls.join_all().await.into_iter().flatten().collect();
    let never_connected = lost.iter().filter(|&&is_connect| is_connect).count();
    let mut seen = HashSet::new();
    let arrivals = std::iter::from_fn(|| arrivals.try_recv().ok());
    let twice = arrivals.filter(|order| !seen.insert(order.clone())).count();
    println!("| {name} | {} | {never_connected} | {twice} |", lost.len());
    Ok(())
}
