//! Stands in for the budget on a target with no compare-and-swap. No value of it exists.

use super::permit::{Permit, RetryOutcome};

#[derive(Debug)]
pub enum Budget {}

impl Budget {
    pub(crate) fn withdraw(&self) -> bool {
        match *self {}
    }

    pub(super) fn deposit(&self) {}

    pub(super) fn admit(&self, _: bool, _: impl Fn() -> u64) -> Option<Permit> {
        match *self {}
    }

    pub(super) fn note_sent(&self, _: impl Fn() -> u64) {}

    pub(super) fn settle(&self, _: Permit, _: RetryOutcome) {}

    pub(super) fn leave(&self, _: bool) {}
}
