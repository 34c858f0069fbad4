//! What an adapter was told, and how one call sees it.

use core::fmt;
use core::ops::Deref;
use std::boxed::Box;
use std::sync::Arc;

use crate::controller::budget::Budget;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::retry::as_retry::AsRetry;
use crate::sealed::Sealed;

/// For a service, or an origin, whose `Retry` has no budget.
pub(super) const fn default_budget() -> Budget {
    Budget::new(100, 0.2)
}

/// `H` is the caller's closures, and `X` what only this adapter has.
#[derive(Clone)]
pub(super) struct Settings<C, H, X> {
    pub(super) retry: Retry<C>,
    pub(super) hooks: H,
    pub(super) own: X,
    pub(super) has_budget: bool,
    pub(super) waits_for_budget: bool,
}

impl<C, X> Settings<C, (), X> {
    pub(super) fn new(retry: Retry<C>, own: X) -> Self {
        Self { retry, hooks: (), own, has_budget: true, waits_for_budget: true }
    }
}

impl<C, H, X> Settings<C, H, X> {
    pub(super) fn map<N, Y>(self, change: impl FnOnce(H, X) -> (N, Y)) -> Settings<C, N, Y> {
        let Self { retry, hooks, own, has_budget, waits_for_budget } = self;
        let (hooks, own) = change(hooks, own);
        Settings { retry, hooks, own, has_budget, waits_for_budget }
    }

    pub(super) fn and<N>(self, hook: N) -> Settings<C, (H, N), X> {
        self.map(|hooks, own| ((hooks, hook), own))
    }

    /// Whether calls should use the budget of their origin.
    pub(super) fn budgets_by_origin(&self) -> bool {
        self.has_budget && self.retry.budget_in_force().is_none()
    }
}

impl<C: fmt::Debug, H, X> fmt::Debug for Settings<C, H, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("retry", &self.retry)
            .field("has_budget", &self.has_budget)
            .field("waits_for_budget", &self.waits_for_budget)
            .finish_non_exhaustive()
    }
}

impl<C, H, X> Sealed for Settings<C, H, X> {}

impl<C, H, X> AsRetry for Settings<C, H, X> {
    type Clock = C;

    fn as_retry(&self) -> &Retry<C> {
        &self.retry
    }

    fn budget_in_force(&self) -> Option<&Budget> {
        self.retry.budget_in_force().filter(|_| self.has_budget)
    }
}

/// The [`Settings`] behind `S`, with what one call has in their place.
pub(super) struct CallTerms<S> {
    pub(super) settings: S,
    pub(super) policy: Option<Box<Policy>>,
    pub(super) origin_budget: Option<Arc<Budget>>,
}

impl<S> Sealed for CallTerms<S> {}

impl<S: Deref<Target: AsRetry>> AsRetry for CallTerms<S> {
    type Clock = <S::Target as AsRetry>::Clock;

    fn as_retry(&self) -> &Retry<Self::Clock> {
        self.settings.as_retry()
    }

    fn policy_in_force(&self) -> &Policy {
        self.policy.as_deref().unwrap_or_else(|| self.settings.policy_in_force())
    }

    fn budget_in_force(&self) -> Option<&Budget> {
        self.settings.budget_in_force().or(self.origin_budget.as_deref())
    }
}
