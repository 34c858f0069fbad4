//! The `Retry` type, and the methods that start a run.

use super::attempts::Attempts;
use super::blocking::Blocking;
use super::budget_ref::BudgetRef;
use super::run::Run;
use crate::clock::{BlockingClock, Clock, TimeSource};
#[cfg(target_has_atomic = "32")]
use crate::controller::budget::Budget;
use crate::policy::Policy;

/// A [`Policy`] and a clock. Build it once, and use it for any number of operations.
///
/// One operation's attempts, from the first until it succeeds or gives up, are called a run. There
/// are three ways to make one:
///
/// | method | for |
/// |---|---|
/// | [`run`](Self::run) | an async operation |
/// | [`blocking`](Self::blocking) | a blocking operation |
/// | [`attempts`](Self::attempts) | your own loop, with `&mut` state or work between attempts |
///
/// A run retries every error unless you say otherwise. Runs share nothing but the
/// [budget](Self::budget) and the observer, if there are any, and so do clones.
///
/// ```
/// use holdoff::{Budget, Policy, Retry, StdClock};
///
/// static BUDGET: Budget = Budget::standard();
/// static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock).budget(&BUDGET);
///
/// let folder = RETRY.blocking(std::env::current_dir).run()?;
/// assert!(folder.is_absolute());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a `Retry` does nothing until a run is started from it"]
pub struct Retry<C> {
    pub(super) policy: Policy,
    pub(super) clock: C,
    pub(super) rand_seed: Option<u64>,
    pub(super) budget: BudgetRef,
    #[cfg(feature = "std")]
    pub(super) observer: Option<super::observe::Observer>,
}

impl<C> Retry<C> {
    /// Retries by `policy`, waiting on `clock`, with no budget.
    ///
    /// ```
    /// # use holdoff::{Policy, Retry, StdClock};
    /// static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock);
    /// ```
    pub const fn new(policy: Policy, clock: C) -> Self {
        Self {
            policy,
            clock,
            rand_seed: None,
            budget: BudgetRef::NONE,
            #[cfg(feature = "std")]
            observer: None,
        }
    }

    /// Gives every run the same jitter, in place of a fresh seed from the clock.
    ///
    /// Use it in tests, or to [replay](crate::RetryError::rand_seed) a run. Do not use it in a shared
    /// client, because all of its callers would then retry at the same moments.
    ///
    /// The delays of consecutive seeds are spread almost evenly. The real clocks hand such seeds out from
    /// one counter in each process, which starts at random. So if each of many processes holds one
    /// connection, pass each one's index here. Unrelated groups of calls that fail at once share the
    /// counter, and their spread is then no better and no worse than random.
    ///
    /// ```
    /// # use holdoff::{Policy, Retry, StdClock};
    /// let retry = Retry::new(Policy::DEFAULT, StdClock).rand_seed(42);
    /// let error = retry.blocking(|| Err::<(), _>("no")).when(|_| false).run().unwrap_err();
    /// assert_eq!(error.rand_seed(), 42);
    /// ```
    pub const fn rand_seed(mut self, seed: u64) -> Self {
        self.rand_seed = Some(seed);
        self
    }

    /// Limits the retries of all runs together by a [`Budget`]. A run that finds it empty gives up at
    /// once, unless it [waits for the budget](Run::wait_for_budget).
    ///
    /// ```
    /// # use holdoff::{Budget, Policy, Retry, StdClock};
    /// static BUDGET: Budget = Budget::standard();
    /// static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock).budget(&BUDGET);
    /// ```
    #[cfg(target_has_atomic = "32")]
    pub const fn budget(mut self, budget: &'static Budget) -> Self {
        self.budget.borrowed = Some(budget);
        self
    }

    /// Like [`budget`](Self::budget), for one made at run time.
    ///
    /// ```
    /// # use holdoff::{Budget, Policy, Retry, StdClock};
    /// let budget = std::sync::Arc::new(Budget::standard());
    /// let retry = Retry::new(Policy::DEFAULT, StdClock).shared_budget(budget);
    /// ```
    #[cfg(feature = "std")]
    pub fn shared_budget(self, budget: std::sync::Arc<Budget>) -> Self {
        Self { budget: BudgetRef { borrowed: None, shared: Some(budget) }, ..self }
    }

    /// A copy that follows another policy. It has the same clock and seed, and shares the budget and the
    /// observer.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// let patient = retry.with_policy(Policy::DEFAULT.max_attempts(10));
    /// assert_eq!(patient.blocking(|| Err::<(), _>("down")).run().unwrap_err().attempts(), 10);
    /// assert_eq!(retry.clock().schedule().len(), 9);
    /// ```
    pub fn with_policy(&self, policy: Policy) -> Self
    where
        C: Clone,
    {
        Self { policy, ..self.clone() }
    }

    /// The policy that runs follow.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// assert_eq!(retry.policy().attempt_limit(), Some(4));
    /// ```
    pub const fn policy(&self) -> Policy {
        self.policy
    }

    /// The clock that runs wait on.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// assert!(retry.clock().schedule().is_empty());
    /// ```
    pub const fn clock(&self) -> &C {
        &self.clock
    }

    /// Calls `operation` and awaits it, again and again, until it succeeds or the run gives up.
    /// [`Run`] has the options.
    ///
    /// Nothing has to be `Send` or `'static`, and the future is `Send` when its parts are. The
    /// operation's futures cannot borrow mutably; use [`attempts`](Self::attempts) for that.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # async fn fetch(path: &str) -> std::io::Result<String> { Ok(path.into()) }
    /// # pollster::block_on(async {
    /// let body = retry.run(|| fetch("/status")).await?;
    /// assert_eq!(body, "/status");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn run<F, Fut, T, E>(&self, operation: F) -> Run<&Self, F, Fut>
    where
        C: Clock,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Run::new(self, operation)
    }

    /// Like [`run`](Self::run), but the future owns the `Retry`, so it can be returned or spawned.
    ///
    /// ```
    /// # use holdoff::{Retry, RetryError, ManualClock};
    /// # async fn fetch(path: &str) -> std::io::Result<String> { Ok(path.into()) }
    /// fn status(retry: &Retry<ManualClock>) -> impl Future<Output = Result<String, RetryError<std::io::Error>>> + use<> {
    ///     retry.clone().into_run(|| fetch("/status"))
    /// }
    /// ```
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
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// let manifest = retry.blocking(|| std::fs::read("Cargo.toml")).run()?;
    /// assert!(!manifest.is_empty());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn blocking<F, T, E>(&self, operation: F) -> Blocking<'_, C, F>
    where
        C: BlockingClock,
        F: FnMut() -> Result<T, E>,
    {
        Blocking::new(self, operation)
    }

    /// Starts a run whose loop you write, async or blocking. Its time limit counts from now.
    ///
    /// Call this once, before the loop. Inside it, every attempt would be the first of a new run, and
    /// the loop would never give up.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # async fn fetch(path: &str) -> std::io::Result<String> { Ok(path.into()) }
    /// # pollster::block_on(async {
    /// let mut attempts = retry.attempts();
    /// let body = loop {
    ///     if let Some(body) = attempts.check(fetch("/status").await).await? {
    ///         break body;
    ///     }
    /// };
    /// assert_eq!(body, "/status");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn attempts(&self) -> Attempts<&Self>
    where
        C: TimeSource,
    {
        let mut attempts = Attempts::new(self);
        attempts.session.begin_attempt();
        attempts
    }

    /// Like [`attempts`](Self::attempts), but it owns the `Retry`, so it fits a field, a map or a
    /// `'static` stream. It may be stored long before it is used, so its time limit counts from its first
    /// failure, or from its first call to `wait` if that comes sooner.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// struct Peer {
    ///     reconnects: holdoff::Attempts<Retry<ManualClock>>,
    /// }
    /// let peer = Peer { reconnects: retry.clone().into_attempts() };
    /// ```
    pub fn into_attempts(self) -> Attempts<Self>
    where
        C: TimeSource,
    {
        Attempts::new(self)
    }
}

/// What an adapter needs in order to give each call a policy and a budget of its own.
#[cfg(any(feature = "tower", feature = "reqwest"))]
impl<C> Retry<C> {
    /// A copy that follows `policy`, and borrows the clock. A request that took long to fail was
    /// not healthy, so `reset_after` does not apply.
    pub(crate) fn for_call(&self, mut policy: Policy) -> Retry<&C> {
        policy.reset_after = None;
        Retry {
            policy,
            clock: &self.clock,
            rand_seed: self.rand_seed,
            budget: self.budget.clone(),
            observer: self.observer.clone(),
        }
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.budget.get().is_some()
    }

    pub(crate) fn remove_budget(&mut self) {
        self.budget = BudgetRef::NONE;
    }
}
