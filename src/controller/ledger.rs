//! How a run reaches its budget.
//!
//! It does so only through a trait object, whose methods are each a whole step of the run. So a
//! program that has no budget links neither the budget nor the code that talks to one.

use core::panic::RefUnwindSafe;

use super::RetryController;
use super::inputs::Inputs;
use super::permit::Refusal;
use super::verdict::{Cause, StopReason};
use super::wait::Fallback;

/// `account.rs` implements this for `Budget`, and says what each step does.
pub(crate) trait Ledger: Sync + RefUnwindSafe {
    fn report(&self, run: &mut RetryController, inputs: &dyn Inputs, step: Step);

    /// Asks for a retry's permit before its wait. A refusal ends the run.
    fn admit_before_wait(
        &self,
        run: &mut RetryController,
        inputs: &dyn Inputs,
    ) -> Result<(), StopReason>;

    /// Asks for a retry's permit as its wait ends. A refusal comes with a further wait, while the
    /// limits allow one.
    fn admit_after_wait(
        &self,
        run: &mut RetryController,
        inputs: &dyn Inputs,
        fallback: Fallback,
    ) -> Result<Option<(Refusal, u64)>, StopReason>;

    /// The run is over.
    fn release(&self, run: &mut RetryController);

    fn earn_hedge(&self);

    fn may_hedge(&self, now: u64) -> bool;
}

/// What has become of an attempt.
pub(crate) enum Step {
    RetrySent,
    Connected,
    Succeeded,
    /// It was no success, but it showed that the service is well.
    Accepted,
    Failed(Cause),
}
