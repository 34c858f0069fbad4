use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use holdoff::parts::Hooks;
use holdoff::{
    Attempts, Backoff, Budget, Jitter, ManualClock, Policy, Retry, RetryError, StopReason, Verdict,
};

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits of 1, 2, 4, 8, 8, … seconds.
pub const DOUBLING: Policy = Policy::new(Backoff::doubling(secs(1), secs(8)), Jitter::None);

/// Waits of one second.
pub const STEADY: Policy = Policy::new(Backoff::Constant(secs(1)), Jitter::None);

pub const JITTERS: [Jitter; 5] =
    [Jitter::None, Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::Proportional(0.5)];

pub fn manual(policy: Policy) -> (Retry<ManualClock>, ManualClock) {
    let clock = ManualClock::new();
    (Retry::new(policy, clock.clone()), clock)
}

pub fn paused(policy: Policy) -> (Retry<ManualClock>, ManualClock) {
    let clock = ManualClock::paused();
    (Retry::new(policy, clock.clone()), clock)
}

/// Runs an operation that always fails, with the number of the attempt.
pub fn fail_always(retry: &Retry<ManualClock>, verdict: Verdict) -> RetryError<u32> {
    let mut calls = 0;
    let operation = || {
        calls += 1;
        assert!(calls < 10_000, "the run does not end");
        Err::<(), _>(calls)
    };
    retry.blocking(operation).classify(|_| verdict).run().unwrap_err()
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Polls `future` to its end, moving a paused clock to each sleeper's deadline.
pub fn drive<F: Future>(clock: &ManualClock, future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    for _ in 0..1000 {
        if let Poll::Ready(output) = poll_once(future.as_mut()) {
            return output;
        }
        clock.advance(clock.next_wake().expect("the future waits on no timer"));
    }
    panic!("the future does not end");
}

pub async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|cx| {
        cx.waker().wake_by_ref();
        if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[derive(Default)]
pub struct WakeCount(AtomicU32);

impl WakeCount {
    pub fn new() -> (Arc<Self>, Waker) {
        let count = Arc::new(Self::default());
        (count.clone(), count.into())
    }

    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

impl Wake for WakeCount {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// How many of `delays` fall in each of `N` equal parts of `low..=high`. None may fall outside.
pub fn histogram<const N: usize>(
    delays: impl Iterator<Item = Duration>,
    low: Duration,
    high: Duration,
) -> [u32; N] {
    let mut counts = [0; N];
    for delay in delays {
        assert!((low..=high).contains(&delay), "{delay:?} is outside {low:?}..={high:?}");
        counts[((delay - low).as_nanos() * N as u128 / ((high - low).as_nanos() + 1)) as usize] +=
            1;
    }
    counts
}

/// Each tenth of the window holds a tenth of 4,000 delays, within about five standard deviations.
#[track_caller]
pub fn assert_uniform(low: Duration, high: Duration, mut draw: impl FnMut(u64) -> Duration) {
    let mut rng = fastrand::Rng::with_seed(1);
    let counts = histogram::<10>((0..4000).map(|_| draw(rng.u64(..))), low, high);
    assert!(counts.iter().all(|count| (305..=495).contains(count)), "{counts:?}");
}

pub fn drain(budget: &Budget) -> u32 {
    (0..=Budget::MAX_BURST).take_while(|_| budget.withdraw()).count() as u32
}

pub fn with_budget(
    retry: Retry<ManualClock>,
    burst: u32,
    ratio: f64,
) -> (Retry<ManualClock>, Arc<Budget>) {
    let budget = Arc::new(Budget::new(burst, ratio));
    (retry.shared_budget(budget.clone()), budget)
}

/// Fails once after each of `lifetimes`, then succeeds. Gives the waits and the failure, if any.
pub fn crash_after(
    policy: Policy,
    lifetimes: &[u64],
) -> (Vec<Duration>, Option<(StopReason, u32)>) {
    let (retry, clock) = manual(policy);
    let mut lifetimes = lifetimes.iter();
    let crash =
        || lifetimes.next().map(|&seconds| clock.advance(secs(seconds))).map_or(Ok(()), Err);
    let failure = retry.blocking(crash).run().err();
    (clock.schedule(), failure.map(|error| (error.reason(), error.attempts())))
}

/// Waits of a millisecond.
pub const BRISK: Policy = STEADY.with_backoff(Backoff::Constant(ms(1)));

pub type Waiter = Attempts<Retry<ManualClock>, Hooks<(), (), Option<()>>>;

/// A run that has failed once, and whose wait is over.
pub fn due(retry: &Retry<ManualClock>, takes: Duration) -> Waiter {
    let mut waiter = retry.clone().into_attempts().wait_for_budget();
    assert!(poll_once(pin!(waiter.wait())).is_ready());
    retry.clock().advance(takes);
    assert_eq!(waiter.record(Err::<(), _>(())), Ok(None));
    retry.clock().advance(waiter.remaining_wait());
    waiter
}

pub fn is_sent(waiter: &mut Waiter) -> bool {
    poll_once(pin!(waiter.wait())) == Poll::Ready(Ok(()))
}
