//! One closure that hears about every run of a `Retry`.

use core::fmt;
use core::panic::AssertUnwindSafe;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use super::Retry;
use crate::controller::RetryController;
use crate::controller::verdict::StopReason;

/// Something that a run did, as the closure given to [`Retry::observe`](crate::Retry::observe)
/// hears of it.
///
/// A run that is dropped before it ends reports neither a success nor giving up.
///
/// ```
/// use holdoff::RunEvent;
///
/// fn log(event: RunEvent) {
///     if let RunEvent::GaveUp { attempts, reason, .. } = event {
///         eprintln!("gave up after {attempts} attempts: {reason}");
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RunEvent {
    /// A retry has begun. A loop that waits on its own timer reports this with the retry's result.
    #[non_exhaustive]
    RetrySent {
        /// Its number among the run's attempts, where the first attempt is 1.
        attempt: u32,
    },
    /// A retry was due, and the budget held it back. The run goes on waiting.
    #[non_exhaustive]
    HeldBack {
        /// How long the run waits before it asks the budget again.
        delay: Duration,
        /// True if it was held back because the server is [stalled](crate::Budget#stalls). False if
        /// it was because failed retries have used up the budget's tokens.
        stalled: bool,
    },
    /// The run succeeded. A stream or a connection reports this once each time that it opens and
    /// makes progress.
    #[non_exhaustive]
    Succeeded {
        /// How many attempts were made, the first included.
        attempts: u32,
        /// The sum of the waits between them.
        waited: Duration,
    },
    /// The run gave up.
    #[non_exhaustive]
    GaveUp {
        /// How many attempts were made, the first included.
        attempts: u32,
        /// The sum of the waits between them.
        waited: Duration,
        /// Why it made no more.
        reason: StopReason,
    },
}

/// `AssertUnwindSafe` keeps a `Retry` usable inside `catch_unwind`.
#[derive(Clone)]
pub(super) struct Observer(Arc<AssertUnwindSafe<Box<dyn Fn(RunEvent) + Send + Sync>>>);

impl<C> Retry<C> {
    /// Calls `observer` with the events of every run and adapter that is made from this `Retry` or
    /// its clones. Use it for metrics. If you call this twice, both observers hear each event.
    ///
    /// The observer runs inside the run, so it should be quick. It never sees the errors; use
    /// [`on_retry`](crate::Run::on_retry) for those.
    ///
    /// ```
    /// use holdoff::{ManualClock, Policy, Retry, RunEvent};
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    ///
    /// static RETRIES: AtomicU32 = AtomicU32::new(0);
    ///
    /// let retry = Retry::new(Policy::DEFAULT, ManualClock::new()).observe(|event| match event {
    ///     RunEvent::RetrySent { .. } => _ = RETRIES.fetch_add(1, Relaxed),
    ///     RunEvent::GaveUp { reason, .. } => eprintln!("gave up: {reason}"),
    ///     _ => (),
    /// });
    ///
    /// assert!(retry.blocking(|| Err::<(), _>("down")).run().is_err());
    /// assert_eq!(RETRIES.load(Relaxed), 3);
    /// ```
    pub fn observe(mut self, observer: impl Fn(RunEvent) + Send + Sync + 'static) -> Self {
        let earlier = self.observer.take();
        let both = move |event| {
            earlier.iter().for_each(|earlier| (earlier.0.0)(event));
            observer(event);
        };
        self.observer = Some(Observer(Arc::new(AssertUnwindSafe(Box::new(both)))));
        self
    }
}

impl Observer {
    /// Out of line, so that a run with no observer pays only for finding that out.
    #[cold]
    #[inline(never)]
    pub(super) fn notify_of(
        &self,
        run: &RetryController,
        event: impl FnOnce(&RetryController) -> Option<RunEvent>,
    ) {
        event(run).into_iter().for_each(&self.0.0);
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
