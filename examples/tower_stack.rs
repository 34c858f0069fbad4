//! Retries in a `tower` stack that is not HTTP. For HTTP and gRPC, see `hyper_client.rs` and
//! `tonic_client.rs`.
//! Needs `holdoff` with `tokio` and `tower`, `tokio` with `full`, and `tower` with `limit` and `util`.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use holdoff::tower::RetryLayer;
use holdoff::{Policy, Retry, TokioClock};
use tower::{ServiceBuilder, ServiceExt};

#[derive(Clone, Debug)]
enum Command {
    Get(&'static str),
    Increment(&'static str),
}

#[tokio::main]
async fn main() {
    let retry = RetryLayer::new(Retry::new(Policy::default(), TokioClock))
        .copy_request(|command: &Command| {
            matches!(command, Command::Get(_)).then(|| command.clone())
        })
        .timeout(Duration::from_millis(200), || io::Error::from(ErrorKind::TimedOut))
        .when(|error: &io::Error| error.kind() == ErrorKind::TimedOut);

    // Layers below the retry apply to each attempt, so a call that waits holds no permit.
    let store = ServiceBuilder::new().layer(retry).concurrency_limit(8).service_fn(store);

    for command in [Command::Get("visits"), Command::Increment("visits")] {
        println!("{command:?}: {:?}", store.clone().oneshot(command.clone()).await);
    }
}

/// Hangs on every other call.
async fn store(command: Command) -> io::Result<String> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let (Command::Get(key) | Command::Increment(key)) = command;
    match CALLS.fetch_add(1, Relaxed) % 2 {
        0 => std::future::pending().await,
        _ => Ok(format!("{key} = 17")),
    }
}
