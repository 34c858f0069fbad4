//! A policy joined to a clock, and the forms of retrying that start from it.

#[macro_use]
mod methods;

pub(crate) mod as_retry;
pub(crate) mod attempts;
pub(crate) mod blocking;
mod budget_ref;
pub(crate) mod cancel;
#[cfg(feature = "std")]
pub(crate) mod cancel_handle;
mod check;
pub(crate) mod error;
mod events;
pub(crate) mod hedge;
pub(crate) mod hooks;
#[cfg(feature = "std")]
pub(crate) mod observe;
pub(crate) mod outcome;
pub(crate) mod plain;
#[cfg(feature = "stream")]
pub(crate) mod reconnect;
pub(crate) mod run;
pub(crate) mod session;
pub(crate) mod timeout;
pub(crate) mod timer;

use self::attempts::Attempts;
use self::blocking::Blocking;
use self::budget_ref::BudgetRef;
use self::run::Run;
use crate::clock::{BlockingClock, Clock, TimeSource};
#[cfg(target_has_atomic = "32")]
use crate::controller::budget::Budget;
use crate::policy::Policy;

/// A [`Policy`] and a clock: build it once, and start any number of runs from it.
///
/// | form | for |
/// |---|---|
/// | [`run`](Self::run) | an async operation |
/// | [`blocking`](Self::blocking) | a blocking operation |
/// | [`attempts`](Self::attempts) | your own loop, with `&mut` state or work between attempts |
/// | [`hedge`](Self::hedge) | an async operation that is sometimes slow |
///
/// Runs share nothing but the budget and the observer, and so do clones.
///
/// ```
/// use holdoff::{Budget, Policy, Retry, StdClock};
///
/// static BUDGET: Budget = Budget::standard();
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
    budget: BudgetRef,
    #[cfg(feature = "std")]
    observer: Option<observe::Observer>,
}

impl<C> Retry<C> {
    /// Retries by `policy`, waiting on `clock`, with no budget.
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

    /// Gives every run the same delays, in place of a seed from the clock.
    ///
    /// This is for tests, for [replay](crate::RetryError::rand_seed), and for a fleet whose members
    /// each hold one connection and pass their index. Leave it out of a shared client, whose
    /// callers it would put in step.
    pub const fn rand_seed(mut self, seed: u64) -> Self {
        self.rand_seed = Some(seed);
        self
    }

    /// Makes each retry take a token from `budget`, and each success pay into it. A run that finds
    /// no token stops at once, unless it [waits for the budget](Run::wait_for_budget).
    #[cfg(target_has_atomic = "32")]
    pub const fn budget(mut self, budget: &'static Budget) -> Self {
        self.budget.borrowed = Some(budget);
        self
    }

    /// Like [`budget`](Self::budget), for one made at run time.
    #[cfg(feature = "std")]
    pub fn shared_budget(self, budget: std::sync::Arc<Budget>) -> Self {
        Self { budget: BudgetRef { borrowed: None, shared: Some(budget) }, ..self }
    }

    /// The policy that runs follow.
    pub const fn policy(&self) -> Policy {
        self.policy
    }

    /// The clock that runs wait on.
    pub const fn clock(&self) -> &C {
        &self.clock
    }

    /// Calls `operation` and awaits it, again and again, until it succeeds or the run gives up.
    ///
    /// Nothing has to be `Send` or `'static`, and the future is `Send` when its parts are. The
    /// operation's futures cannot borrow mutably; use [`attempts`](Self::attempts) for that.
    /// [`Run`] has an example and the options.
    pub fn run<F, Fut, T, E>(&self, operation: F) -> Run<&Self, F, Fut>
    where
        C: Clock,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Run::new(self, operation)
    }

    /// Like [`run`](Self::run), but the future owns the `Retry`, so it can be returned or spawned.
    pub fn into_run<F, Fut, T, E>(self, operation: F) -> Run<Self, F, Fut>
    where
        C: Clock,
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Run::new(self, operation)
    }

    /// Prepares to retry a blocking `operation`. Finish with [`Blocking::run`].
    pub fn blocking<F, T, E>(&self, operation: F) -> Blocking<'_, C, F>
    where
        C: BlockingClock,
        F: FnMut() -> Result<T, E>,
    {
        Blocking::new(self, operation)
    }

    /// Starts a run whose loop you write, async or blocking. Its time limit counts from now.
    pub fn attempts(&self) -> Attempts<&Self>
    where
        C: TimeSource,
    {
        Attempts::started(self)
    }

    /// Like [`attempts`](Self::attempts), but it owns the `Retry`, so it fits a field, a map or a
    /// `'static` stream.
    pub fn into_attempts(self) -> Attempts<Self>
    where
        C: TimeSource,
    {
        Attempts::started(self)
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
