//! One delay, for every shape and jitter, early and late, alone and as a stored job's decision.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use holdoff::{Backoff, Jitter, Policy, Verdict};

const INITIAL: Duration = Duration::from_micros(37_300);
const MAX: Duration = Duration::from_secs(451);

const SHAPES: [(&str, Backoff); 6] = [
    ("constant", Backoff::Constant(INITIAL)),
    ("linear", Backoff::linear(INITIAL, INITIAL, MAX)),
    ("doubling", Backoff::doubling(INITIAL, MAX)),
    ("factor 1.13", Backoff::exponential(INITIAL, 1.13, MAX)),
    ("fibonacci", Backoff::fibonacci(INITIAL, MAX)),
    ("table", Backoff::Table(&[INITIAL, INITIAL, MAX])),
];
const JITTERS: [Jitter; 5] =
    [Jitter::None, Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::Proportional(0.3)];

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300))
        .nresamples(2000)
        .configure_from_args();
    for (shape, backoff) in SHAPES {
        for jitter in JITTERS {
            for attempt in [0, 60, u32::MAX] {
                criterion.bench_function(&format!("{shape}/{jitter:?}/{attempt}"), |bencher| {
                    let arguments = (backoff, attempt, jitter, INITIAL, 12_345);
                    bencher.iter(|| {
                        let (backoff, attempt, jitter, prev, rand) = black_box(&arguments);
                        backoff.delay(*attempt, *jitter, *prev, *rand)
                    });
                });
                criterion.bench_function(
                    &format!("after_failure/{shape}/{jitter:?}/{attempt}"),
                    |bencher| {
                        let policy = Policy::new(backoff, jitter).max_elapsed(MAX * 1000);
                        bencher.iter(|| {
                            let (policy, failures, seed) = black_box((&policy, attempt, 12_345));
                            policy.after_failure(failures, MAX, Verdict::Retry, seed)
                        });
                    },
                );
            }
        }
    }
}
