//! Exports retry metrics with the `metrics` crate. They are set up once, on the `Retry`, and cover
//! every run and adapter that is made from it.
//!
//! Needs `holdoff` with `tokio`, `metrics`, `metrics-exporter-prometheus`, and `tokio` with `full`.

use std::error::Error;

use holdoff::{Budget, Policy, Retry, RunEvent, TokioClock};
use metrics::counter;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::task::JoinSet;

static BUDGET: Budget = Budget::standard();

fn export(event: RunEvent) {
    let counter = match event {
        RunEvent::RetrySent { .. } => counter!("retries_sent"),
        RunEvent::HeldBack { stalled, .. } => {
            counter!("retries_held_back", "stalled" => stalled.to_string())
        }
        // The cap keeps the number of labels small when attempts are unlimited.
        RunEvent::Succeeded { attempts, .. } => {
            counter!("successes", "attempts" => attempts.min(10).to_string())
        }
        RunEvent::GaveUp { reason, .. } => counter!("give_ups", "reason" => format!("{reason:?}")),
        _ => return,
    };
    counter.increment(1);
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let prometheus = PrometheusBuilder::new().install_recorder()?;
    let retry = Retry::new(Policy::DEFAULT, TokioClock).budget(&BUDGET).observe(export);

    // These 500 calls fail from none to four times each.
    let mut calls = JoinSet::new();
    for mut failures in (0..5_u32).cycle().take(500) {
        let call = move || {
            let result = if failures == 0 { Ok(()) } else { Err("busy") };
            failures = failures.saturating_sub(1);
            std::future::ready(result)
        };
        calls.spawn(retry.clone().into_run(call).wait_for_budget());
    }
    calls.join_all().await;

    print!("{}", prometheus.render());
    Ok(())
}
