//! A borrowed clock is a clock, so that a test can lend its `ManualClock` and then read it.

use core::time::Duration;

use super::{BlockingClock, Clock, TimeSource};

#[diagnostic::do_not_recommend]
impl<C: Clock> Clock for &C {
    type Delay = C::Delay;

    fn now_nanos(&self) -> u64 {
        C::now_nanos(self)
    }

    fn delay(&self, duration: Duration) -> C::Delay {
        C::delay(self, duration)
    }

    fn entropy(&self) -> u64 {
        C::entropy(self)
    }

    fn timeout(&self, duration: Duration) -> C::Delay {
        C::timeout(self, duration)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, C: BlockingClock> BlockingClock for &'a C
where
    &'a C: TimeSource,
{
    fn sleep(&self, duration: Duration) {
        C::sleep(self, duration);
    }

    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        C::sleep_unless(self, duration, interrupted);
    }
}
