//! Stand-ins for waiting and for work.

use std::future::{Ready, ready};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use holdoff::clock::TimeSource;
use holdoff::{BlockingClock, Clock, StdClock};

/// A clock that does not wait. Its time and entropy are real, and cost what they really do.
#[derive(Clone, Copy)]
pub struct NoWait;

impl Clock for NoWait {
    type Delay = Ready<()>;

    fn now_nanos(&self) -> u64 {
        TimeSource::now_nanos(&StdClock)
    }

    fn delay(&self, duration: Duration) -> Ready<()> {
        black_box(duration);
        ready(())
    }

    fn entropy(&self) -> u64 {
        TimeSource::entropy(&StdClock)
    }
}

impl BlockingClock for NoWait {
    fn sleep(&self, duration: Duration) {
        black_box(duration);
    }

    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        black_box((duration, interrupted()));
    }
}

/// An operation that fails `failures` times and then succeeds.
pub fn flaky(failures: u32) -> impl FnMut() -> Result<u32, u32> {
    let mut calls = 0;
    move || {
        calls += 1;
        if black_box(calls) > failures { Ok(calls) } else { Err(calls) }
    }
}

pub fn flaky_async(failures: u32) -> impl FnMut() -> Ready<Result<u32, u32>> {
    let mut work = flaky(failures);
    move || ready(work())
}

/// Polls a future that needs only one poll.
#[inline(always)]
pub fn finish<F: Future>(future: F) -> F::Output {
    match black_box(pin!(future)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("the future waited"),
    }
}
