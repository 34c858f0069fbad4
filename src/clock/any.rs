//! Clocks whose type does not say which clock they are.

use core::fmt;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use super::{BlockingClock, Clock, TimeSource};
use crate::send::{BoxFuture, SendUnlessWasm};

/// Any async [`Clock`], behind one type.
///
/// With this, a struct can hold a [`Retry`](crate::Retry) and have no type parameter, and its tests
/// can still give it a [`ManualClock`](super::ManualClock). Each timer costs one allocation. Runs on
/// this clock are `Send`, except on wasm32. For blocking code there is [`AnyBlockingClock`].
///
/// ```
/// use holdoff::{AnyClock, ManualClock, Policy, Retry};
///
/// struct Client {
///     retry: Retry<AnyClock>,
/// }
///
/// // The program would pass `TokioClock` here.
/// let clock = ManualClock::new();
/// let client = Client { retry: Retry::new(Policy::DEFAULT, AnyClock::new(clock.clone())) };
///
/// let run = client.retry.run(|| async { Err::<(), _>("down") });
/// assert!(pollster::block_on(run).is_err());
/// assert_eq!(clock.schedule().len(), 3);
/// ```
#[derive(Clone)]
pub struct AnyClock(Arc<dyn Clock<Delay = BoxFuture<'static, ()>> + Send + Sync>);

impl AnyClock {
    /// Wraps `clock`.
    ///
    /// ```
    /// let clock = holdoff::AnyClock::new(holdoff::ManualClock::new());
    /// ```
    pub fn new(clock: impl Clock<Delay: SendUnlessWasm + 'static> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Boxing(clock)))
    }

    /// A clock that waits with `sleep`, for a library whose users bring their own timer. The time
    /// and the seeds for jitter come from the operating system.
    ///
    /// ```
    /// use holdoff::{AnyClock, Policy, Retry};
    ///
    /// let retry = Retry::new(Policy::DEFAULT, AnyClock::from_sleep(tokio::time::sleep));
    /// ```
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    pub fn from_sleep<D: Future + SendUnlessWasm + 'static>(
        sleep: impl Fn(Duration) -> D + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(super::native::FromSleep(sleep)))
    }
}

impl Clock for AnyClock {
    type Delay = BoxFuture<'static, ()>;

    fn now_nanos(&self) -> u64 {
        Clock::now_nanos(&*self.0)
    }

    fn delay(&self, duration: Duration) -> Self::Delay {
        self.0.delay(duration)
    }

    fn entropy(&self) -> u64 {
        Clock::entropy(&*self.0)
    }

    fn timeout(&self, duration: Duration) -> Self::Delay {
        self.0.timeout(duration)
    }
}

inherent_methods!(AnyClock);

struct Boxing<C>(C);

impl<C: Clock<Delay: SendUnlessWasm + 'static>> Clock for Boxing<C> {
    type Delay = BoxFuture<'static, ()>;

    fn now_nanos(&self) -> u64 {
        self.0.now_nanos()
    }

    fn delay(&self, duration: Duration) -> Self::Delay {
        Box::pin(self.0.delay(duration))
    }

    fn entropy(&self) -> u64 {
        self.0.entropy()
    }

    fn timeout(&self, duration: Duration) -> Self::Delay {
        Box::pin(self.0.timeout(duration))
    }
}

/// Any [`BlockingClock`], behind one type. This is [`AnyClock`] for blocking code.
///
/// ```
/// use holdoff::{AnyBlockingClock, Policy, Retry, StdClock};
///
/// struct Store {
///     retry: Retry<AnyBlockingClock>,
/// }
///
/// // A test would pass a `ManualClock` here.
/// let store = Store { retry: Retry::new(Policy::DEFAULT, AnyBlockingClock::new(StdClock)) };
/// let folder = store.retry.blocking(std::env::current_dir).run()?;
/// assert!(folder.is_absolute());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyBlockingClock(Arc<dyn BlockingClock + Send + Sync>);

impl AnyBlockingClock {
    /// Wraps `clock`.
    ///
    /// ```
    /// let clock = holdoff::AnyBlockingClock::new(holdoff::StdClock);
    /// ```
    pub fn new(clock: impl BlockingClock + Send + Sync + 'static) -> Self {
        Self(Arc::new(clock))
    }
}

impl TimeSource for AnyBlockingClock {
    fn now_nanos(&self) -> u64 {
        self.0.now_nanos()
    }

    fn entropy(&self) -> u64 {
        self.0.entropy()
    }
}

impl BlockingClock for AnyBlockingClock {
    fn sleep(&self, duration: Duration) {
        self.0.sleep(duration);
    }

    fn sleep_unless(&self, duration: Duration, interrupted: &dyn Fn() -> bool) {
        self.0.sleep_unless(duration, interrupted);
    }
}

impl fmt::Debug for AnyClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AnyClock")
    }
}

impl fmt::Debug for AnyBlockingClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AnyBlockingClock")
    }
}
