//! A clock made of a sleep function and the operating system's time.

use core::future::poll_fn;
use core::time::Duration;
use std::boxed::Box;

use super::thread::StdClock;
use super::yielding::{LONGEST_SLEEP, Yielding};
use crate::clock::{Clock, TimeSource};
use crate::send::{BoxFuture, SendUnlessWasm};

pub(crate) struct FromSleep<F>(pub(crate) F);

impl<F: Fn(Duration) -> D, D: Future + SendUnlessWasm + 'static> Clock for FromSleep<F> {
    type Delay = BoxFuture<'static, ()>;

    fn now_nanos(&self) -> u64 {
        StdClock.now_nanos()
    }

    fn delay(&self, duration: Duration) -> Self::Delay {
        let mut timer = Yielding::new((duration <= LONGEST_SLEEP).then(|| (self.0)(duration)));
        Box::pin(poll_fn(move |cx| timer.poll(cx)))
    }

    fn entropy(&self) -> u64 {
        StdClock.entropy()
    }
}
