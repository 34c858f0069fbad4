//! Retrying a blocking operation.

use core::fmt;

use super::Retry;
use super::attempts::Attempts;
use super::error::RetryError;
use super::parts::cancel::BlockingSignal;
use super::parts::hooks::{HookSet, Hooks};
use super::parts::outcome::{ErrorSlot, ValueHook};
use super::plain::Plain;
#[cfg(feature = "std")]
use super::{cancel_handle::CancelHandle, parts::cancel::CancelOn};
use crate::clock::BlockingClock;

/// A blocking operation that is ready to be retried, from [`Retry::blocking`].
///
/// ```
/// # use holdoff::{Policy, Retry, StdClock};
/// # use std::{fs, io::ErrorKind};
/// let manifest = Retry::new(Policy::default(), StdClock)
///     .blocking(|| fs::read_to_string("Cargo.toml"))
///     .when(|error| error.kind() == ErrorKind::ResourceBusy)
///     .plain()
///     .run()?;
/// assert!(manifest.contains("[package]"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "nothing happens until `run` is called"]
pub struct Blocking<'a, C, F, H = Hooks, S = ()> {
    attempts: Attempts<&'a Retry<C>, H, S>,
    operation: F,
}

impl<C: BlockingClock, F, H, S: BlockingSignal> Blocking<'_, C, F, H, S> {
    /// Calls the operation until it succeeds.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let read = || std::fs::read("Cargo.toml");
    /// let bytes = retry.blocking(read).run()?;
    /// assert!(!bytes.is_empty());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    pub fn run<T, E>(mut self) -> Result<T, RetryError<H::Error>>
    where
        F: FnMut() -> Result<T, E>,
        H: HookSet<T, E>,
    {
        self.attempts.session.begin_attempt();
        loop {
            if let Some(value) = self.attempts.check_blocking((self.operation)())? {
                return Ok(value);
            }
        }
    }

    /// Gives up with the last error itself, and not a [`RetryError`] around it. Call this just
    /// before `run`.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let read = || std::fs::read("Cargo.toml");
    /// let result: std::io::Result<Vec<u8>> = retry.blocking(read).plain().run();
    /// assert!(result.is_ok());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn plain(self) -> Plain<Self> {
        Plain { run: self }
    }
}

impl<'a, C, F, L, U, K, S> Blocking<'a, C, F, Hooks<L, U, K>, S> {
    hook_methods!("let result = retry.blocking(read)" .. "    .run();", Blocking<'a, C, F>, T where F: FnMut() -> Result<T, E>);

    /// Waits when the budget is empty, instead of giving up, as
    /// [`Run::wait_for_budget`](crate::Run::wait_for_budget) does.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let read = || std::fs::read("Cargo.toml");
    /// static BUDGET: holdoff::Budget = holdoff::Budget::standard();
    /// let bytes = retry.budget(&BUDGET).blocking(read).wait_for_budget().run()?;
    /// assert!(!bytes.is_empty());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn wait_for_budget<T, E, X>(mut self) -> Blocking<'a, C, F, Hooks<L, U, Option<X>>, S>
    where
        F: FnMut() -> Result<T, E>,
        U: ValueHook<T, E, Error = X>,
        K: ErrorSlot<X>,
    {
        self.attempts.session.controller.wait_for_budget();
        self.map_hooks(Hooks::keeping_errors)
    }

    fn map_hooks<N>(self, change: impl FnOnce(Hooks<L, U, K>) -> N) -> Blocking<'a, C, F, N, S> {
        Blocking { attempts: self.attempts.map_hooks(change), operation: self.operation }
    }
}

impl<'a, C, F, L, K, S> Blocking<'a, C, F, Hooks<L, (), K>, S> {
    value_methods!("let result = retry.blocking(read)" .. "    .run();", Blocking<'a, C, F>, E where F: FnMut() -> Result<T, E>);
}

#[cfg(feature = "std")]
impl<'a, C, F, L, U, K> Blocking<'a, C, F, Hooks<L, U, K>> {
    /// Gives up as [`Cancelled`](crate::StopReason::Cancelled), with the last error, once `handle`
    /// is cancelled. That ends a wait at once, but never an attempt.
    ///
    /// ```
    /// # use holdoff::{ManualClock, Policy, Retry};
    /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
    /// # let read = || std::fs::read("Cargo.toml");
    /// let shutdown = holdoff::CancelHandle::new();
    /// let bytes = retry.blocking(read).cancel_on(&shutdown).run()?;
    /// assert!(!bytes.is_empty());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn cancel_on<T, E, X>(
        self,
        handle: &CancelHandle,
    ) -> Blocking<'a, C, F, Hooks<L, U, Option<X>>, CancelOn<&CancelHandle>>
    where
        F: FnMut() -> Result<T, E>,
        U: ValueHook<T, E, Error = X>,
        K: ErrorSlot<X>,
    {
        Blocking { attempts: self.attempts.cancel_on(handle), operation: self.operation }
    }
}

impl<'a, C, F> Blocking<'a, C, F> {
    pub(super) fn new(retry: &'a Retry<C>, operation: F) -> Self {
        Self { attempts: Attempts::new(retry), operation }
    }
}

impl<C: BlockingClock, F, H, S: BlockingSignal> Plain<Blocking<'_, C, F, H, S>> {
    /// Calls the operation until it succeeds.
    ///
    /// # Errors
    ///
    /// The last error, when the run gives up.
    pub fn run<T, E>(self) -> Result<T, H::Error>
    where
        F: FnMut() -> Result<T, E>,
        H: HookSet<T, E>,
    {
        self.run.run().map_err(RetryError::into_inner)
    }
}

impl<C, F, H, S> fmt::Debug for Blocking<'_, C, F, H, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocking").finish_non_exhaustive()
    }
}
