//! A policy joined to a clock, and the forms of retrying that start from it.

#[macro_use]
mod methods;

pub(crate) mod attempts;
pub(crate) mod blocking;
pub(crate) mod cancel;
#[cfg(feature = "std")]
pub(crate) mod cancel_handle;
mod funds;
pub(crate) mod hooks;
#[cfg(feature = "stream")]
pub(crate) mod reconnect;
pub(crate) mod run;
pub(crate) mod session;
pub(crate) mod timeout;
#[cfg(feature = "tracing")]
mod trace;

use crate::clock::TimeSource;
use crate::{Attempts, Blocking, BlockingClock, Clock, Policy, Run};
use funds::Funds;

/// A [`Policy`] and a clock: build it once, and start any number of runs from it.
///
/// | form | for |
/// |---|---|
/// | [`run`](Self::run) | an async operation |
/// | [`blocking`](Self::blocking) | a blocking operation |
/// | [`attempts`](Self::attempts) | your own loop, with `&mut` state or work between attempts |
///
/// Runs share nothing but the budget, and so do clones.
///
/// ```
/// use holdoff::{Budget, Policy, Retry, StdClock};
///
/// static BUDGET: Budget = Budget::new(100, 0.1);
/// static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock).budget(&BUDGET);
///
/// let folder = RETRY.blocking(std::env::current_dir).run()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a `Retry` does nothing until a run is started from it"]
pub struct Retry<C> {
    policy: Policy,
    clock: C,
    rand_seed: Option<u64>,
    funds: Funds,
}

impl<C> Retry<C> {
    /// Retries by `policy`, waiting on `clock`, with no budget.
    pub const fn new(policy: Policy, clock: C) -> Self {
        Self { policy, clock, rand_seed: None, funds: Funds::UNLIMITED }
    }

    /// Gives every run the same delays, in place of a seed from the clock.
    ///
    /// This is for tests, for [replay](crate::RetryError::rand_seed), and for a fleet whose members
    /// each hold one connection and pass their index. Leave it out of a shared client, whose
    /// callers it would put in step.
    pub const fn rand_seed(mut self, seed: u64) -> Self {
        self.rand_seed = Some(seed);
        self
    }

    /// Makes each retry take a token from `budget`, and each success pay into it.
    #[cfg(target_has_atomic = "32")]
    pub const fn budget(mut self, budget: &'static crate::Budget) -> Self {
        self.funds.set_static(budget);
        self
    }

    /// Like [`budget`](Self::budget), for one made at run time.
    #[cfg(feature = "std")]
    pub fn shared_budget(mut self, budget: std::sync::Arc<crate::Budget>) -> Self {
        self.funds = Funds::shared(budget);
        self
    }

    /// Adapters serve many callers, so they bring a budget if there is none.
    #[cfg(any(feature = "tower", feature = "reqwest"))]
    pub(crate) fn or_default_budget(self) -> Self {
        match self.funds.budget() {
            Some(_) => self,
            None => self.shared_budget(crate::Budget::new(100, 0.2).into()),
        }
    }

    #[cfg(any(feature = "tower", feature = "reqwest"))]
    pub(crate) fn without_budget(self) -> Self {
        Self { funds: Funds::UNLIMITED, ..self }
    }

    /// The time, if any decision depends on it.
    #[inline]
    pub(crate) fn now_if_timed(&self) -> Option<u64>
    where
        C: TimeSource,
    {
        self.policy.is_timed().then(|| self.now_nanos())
    }

    /// `cold`, because a jump is nothing beside reading a clock, and the other path runs straight.
    #[cold]
    fn now_nanos(&self) -> u64
    where
        C: TimeSource,
    {
        self.clock.now_nanos()
    }

    /// Calls `operation` and awaits it, again and again, until it succeeds or the run gives up.
    ///
    /// Nothing has to be `Send` or `'static`, and the future is `Send` when its parts are. The
    /// operation's futures cannot borrow mutably; use [`attempts`](Self::attempts) for that.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # use std::io::{self, ErrorKind};
    /// # async fn fetch(path: &str) -> io::Result<usize> { Ok(path.len()) }
    /// # let retry = Retry::new(Policy::default(), ManualClock::new());
    /// # pollster::block_on(async {
    /// let body = retry
    ///     .run(|| fetch("/status"))
    ///     .when(|error| error.kind() == ErrorKind::TimedOut)
    ///     .on_retry(|error, event| eprintln!("{error}; retrying in {:?}", event.delay))
    ///     .await?;
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn run<F, Fut, T, E>(&self, operation: F) -> Run<&Self, F, Fut>
    where
        C: Clock,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Run::new(self, operation)
    }

    /// Like [`run`](Self::run), but the future owns the `Retry`, so it can be returned or spawned.
    #[inline]
    pub fn into_run<F, Fut, T, E>(self, operation: F) -> Run<Self, F, Fut>
    where
        C: Clock,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Run::new(self, operation)
    }

    /// Prepares to retry a blocking `operation`. Finish with [`Blocking::run`].
    ///
    /// ```
    /// # use holdoff::{Policy, Retry, StdClock};
    /// # use std::{fs, io::ErrorKind};
    /// # let retry = Retry::new(Policy::default(), StdClock);
    /// let manifest = retry
    ///     .blocking(|| fs::read_to_string("Cargo.toml"))
    ///     .when(|error| error.kind() == ErrorKind::ResourceBusy)
    ///     .run()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[inline]
    pub fn blocking<F, T, E>(&self, operation: F) -> Blocking<'_, C, F>
    where
        C: BlockingClock,
        F: FnMut() -> Result<T, E>,
    {
        Blocking::new(self, operation)
    }

    /// Starts a run whose loop you write, async or blocking. Its time limit counts from now.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # use std::io;
    /// # async fn transfer(balance: &mut u32) -> io::Result<u32> { *balance -= 1; Ok(*balance) }
    /// # let retry = Retry::new(Policy::default(), ManualClock::new());
    /// # let mut connection = 5;
    /// # pollster::block_on(async {
    /// let mut attempts = retry.attempts();
    /// let receipt = loop {
    ///     let result = transfer(&mut connection).await;
    ///     if let Some(receipt) = attempts.check(result).await? {
    ///         break receipt;
    ///     }
    /// };
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn attempts(&self) -> Attempts<'_, C>
    where
        C: TimeSource,
    {
        Attempts::new(self)
    }
}

/// A [`Retry`] that a [`Run`] owns or borrows.
pub trait AsRetry {
    /// The clock's type.
    type Clock;

    /// The `Retry` itself.
    fn as_retry(&self) -> &Retry<Self::Clock>;
}

impl<C> AsRetry for Retry<C> {
    type Clock = C;

    #[inline]
    fn as_retry(&self) -> &Self {
        self
    }
}

impl<C> AsRetry for &Retry<C> {
    type Clock = C;

    #[inline]
    fn as_retry(&self) -> &Retry<C> {
        self
    }
}

#[cfg(feature = "tower")]
impl<C> AsRetry for std::sync::Arc<Retry<C>> {
    type Clock = C;

    #[inline]
    fn as_retry(&self) -> &Retry<C> {
        self
    }
}
