//! The events that the `tracing` feature sends, under a span that says what is being retried.
//! Needs `holdoff` with `tracing`, `tracing` and `tracing-subscriber`.

use holdoff::{Policy, Retry, StdClock};

fn main() {
    tracing_subscriber::fmt().without_time().init();

    let _span = tracing::info_span!("sync_inventory").entered();
    let retry = Retry::new(Policy::default().max_attempts(3), StdClock);
    // The events leave the error out, as it may hold a secret. Log it yourself where that is safe.
    if let Err(error) = retry.blocking(|| Err::<(), _>("warehouse offline")).run() {
        tracing::error!(%error);
    }
}
