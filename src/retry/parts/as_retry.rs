//! How a run reaches its `Retry`, whether it owns or borrows it.

use crate::clock::TimeSource;
use crate::controller::inputs::Inputs;
use crate::controller::ledger::Ledger;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::sealed::Sealed;

/// A [`Retry`] that a run owns or borrows.
pub trait AsRetry: Sealed {
    /// The clock's type.
    type Clock;

    /// The `Retry` itself.
    fn as_retry(&self) -> &Retry<Self::Clock>;
}

impl<C> Sealed for Retry<C> {}
impl<C> Sealed for &Retry<C> {}

impl<C> AsRetry for Retry<C> {
    type Clock = C;

    fn as_retry(&self) -> &Self {
        self
    }
}

impl<C> AsRetry for &Retry<C> {
    type Clock = C;

    fn as_retry(&self) -> &Retry<C> {
        self
    }
}

impl<R: AsRetry<Clock: TimeSource>> Inputs for R {
    fn policy(&self) -> &Policy {
        &self.as_retry().policy
    }

    fn budget(&self) -> Option<&dyn Ledger> {
        self.as_retry().budget.get()
    }

    fn now(&self) -> u64 {
        self.as_retry().clock.now_nanos()
    }

    fn entropy(&self) -> u64 {
        let retry = self.as_retry();
        retry.rand_seed.unwrap_or_else(|| retry.clock.entropy())
    }
}
