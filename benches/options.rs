//! What each option costs a run, on a first-try success and over eight retries.

mod support;

use std::future::{pending, ready};
use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use futures_util::{StreamExt, stream};
use holdoff::{Backoff, Budget, CancelHandle, Jitter, Policy, Retry, Verdict};
use support::{NoWait, finish, flaky, flaky_async};

const POLICY: Policy = Policy::DEFAULT.unlimited_attempts();
const HOUR: Duration = Duration::from_secs(3600);

fn main() {
    // One success pays for eight retries, so the budget never runs out.
    static BUDGET: Budget = Budget::new(100, 8.0);
    let mut criterion = Criterion::default().configure_from_args();
    let plain = Retry::new(POLICY, NoWait);
    let handle = CancelHandle::new();
    let unusual = Policy::new(Backoff::fibonacci(HOUR / 777, HOUR), Jitter::Proportional(0.3));

    for failures in [0, 8] {
        let mut group = criterion.benchmark_group(format!("options, {failures} retries"));
        for (name, retry) in [
            ("none", plain.clone()),
            ("budget", plain.clone().budget(&BUDGET)),
            ("max_elapsed", Retry::new(POLICY.max_elapsed(HOUR), NoWait)),
            ("fibonacci, proportional", Retry::new(unusual.unlimited_attempts(), NoWait)),
        ] {
            group.bench_function(name, |b| {
                b.iter(|| finish(black_box(&retry).run(flaky_async(failures))).unwrap())
            });
        }

        let run = || black_box(&plain).run(flaky_async(failures));
        group.bench_function("hint", |b| {
            b.iter(|| {
                finish(run().classify(|_| Verdict::RetryAfter(black_box(HOUR / 3600)))).unwrap()
            })
        });
        group.bench_function("wait_for_budget", |b| {
            let retry = plain.clone().budget(&BUDGET);
            b.iter(|| {
                finish(black_box(&retry).run(flaky_async(failures)).wait_for_budget()).unwrap()
            });
        });
        group.bench_function("hedge", |b| {
            b.iter(|| {
                let (retry, mut work) = (black_box(&plain), flaky(failures));
                let hedged = || {
                    let result = work();
                    retry.hedge(HOUR, move || ready(result))
                };
                finish(retry.run(hedged)).unwrap()
            });
        });
        group.bench_function("timeout", |b| b.iter(|| finish(run().timeout(HOUR, || 0)).unwrap()));
        group.bench_function("cancel_on a future", |b| {
            b.iter(|| finish(run().cancel_on(pending::<()>())).unwrap())
        });
        group.bench_function("cancel_on a handle", |b| {
            b.iter(|| {
                black_box(&plain).blocking(flaky(failures)).cancel_on(&handle).run().unwrap()
            });
        });
        group.bench_function("until", |b| {
            b.iter(|| {
                finish(black_box(&plain).run(flaky_async(0)).until(|calls| *calls > failures))
                    .unwrap()
            });
        });
    }

    for (connections, items) in [(1, 1000), (1000, 1)] {
        let open = || {
            ready(Ok(stream::iter(
                (0..=items).map(|item| if item < items { Ok(item) } else { Err(()) }),
            )))
        };
        criterion.bench_function(
            &format!("stream, {connections} connections of {items} items"),
            |b| {
                b.iter(|| {
                    let stream =
                        black_box(&plain).run(open).reconnecting().take(connections * items);
                    assert!(finish(stream.all(|item| ready(black_box(item).is_ok()))));
                });
            },
        );
    }
}
