//! A first-try success, eight retries and a thousand, in each form.

mod support;

use std::hint::black_box;

use criterion::Criterion;
use holdoff::{Policy, Retry};
use support::{NoWait, finish, flaky, flaky_async};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let retry = Retry::new(Policy::default().unlimited_attempts(), NoWait);
    for failures in [0, 8, 1000] {
        let mut group = criterion.benchmark_group(format!("{failures} retries"));
        group.bench_function("run", |b| {
            b.iter(|| finish(black_box(&retry).run(flaky_async(failures))).unwrap())
        });
        group.bench_function("into_run", |b| {
            b.iter(|| finish(black_box(&retry).clone().into_run(flaky_async(failures))).unwrap());
        });
        group.bench_function("blocking", |b| {
            b.iter(|| black_box(&retry).blocking(flaky(failures)).run().unwrap())
        });
        group.bench_function("async loop", |b| {
            b.iter(|| {
                let (mut attempts, mut work) = (black_box(&retry).attempts(), flaky(failures));
                finish(async { while attempts.check(work()).await.unwrap().is_none() {} });
            });
        });
        group.bench_function("blocking loop", |b| {
            b.iter(|| {
                let (mut attempts, mut work) = (black_box(&retry).attempts(), flaky(failures));
                while attempts.check_blocking(work()).unwrap().is_none() {}
            });
        });
    }
}
