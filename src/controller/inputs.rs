//! What the controller reads to make a decision.

use super::ledger::Ledger;
use crate::policy::Policy;

/// The time and the entropy are methods, so that they are read only when a decision needs them.
/// Reading the clock costs several times more than the rest of a decision.
pub(crate) trait Inputs {
    fn policy(&self) -> &Policy;
    fn budget(&self) -> Option<&dyn Ledger>;
    fn now(&self) -> u64;
    fn entropy(&self) -> u64;
}

/// The arguments of `RetryController::on_failure`.
pub(super) struct Given<'a> {
    pub(super) policy: &'a Policy,
    pub(super) budget: Option<&'a dyn Ledger>,
    pub(super) now_nanos: u64,
    pub(super) entropy: u64,
}

impl Inputs for Given<'_> {
    fn policy(&self) -> &Policy {
        self.policy
    }

    fn budget(&self) -> Option<&dyn Ledger> {
        self.budget
    }

    fn now(&self) -> u64 {
        self.now_nanos
    }

    fn entropy(&self) -> u64 {
        self.entropy
    }
}
