//! A pointer to a clock is a clock, so that one clock can serve many owners.

use core::time::Duration;

use super::{BlockingClock, Clock, TimeSource};

macro_rules! forward_clock {
    ($pointer:ty $(, $lifetime:lifetime)?) => {
        #[diagnostic::do_not_recommend]
        impl<$($lifetime,)? C: Clock> Clock for $pointer {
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
        impl<$($lifetime,)? C: BlockingClock> BlockingClock for $pointer
        where
            $pointer: TimeSource,
        {
            fn sleep(&self, duration: Duration) {
                C::sleep(self, duration);
            }

            fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
                C::sleep_unless(self, duration, interrupted);
            }
        }
    };
}

forward_clock!(&'a C, 'a);
#[cfg(feature = "std")]
forward_clock!(std::rc::Rc<C>);
#[cfg(feature = "std")]
forward_clock!(std::sync::Arc<C>);
