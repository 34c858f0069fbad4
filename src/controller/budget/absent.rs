//! Stands in for the budget on a target with no compare-and-swap. No value of it exists.

use super::permit::{FailedAttempt, Permit, Refusal, Request, Timing};

#[derive(Debug)]
pub enum Budget {}

impl Budget {
    pub(crate) fn withdraw(&self) -> bool {
        match *self {}
    }

    pub(super) fn admit(&self, _: Request, _: impl Fn() -> u64) -> Result<Permit, Refusal> {
        match *self {}
    }

    pub(super) fn admit_last(&self, _: u64, _: u64) -> Result<Permit, Refusal> {
        match *self {}
    }

    pub(super) fn allows_retries(&self) -> bool {
        match *self {}
    }

    pub(crate) fn admit_hedge(&self, _: u64) -> bool {
        match *self {}
    }

    pub(super) fn on_retry_sent(&self, _: impl Fn() -> u64) {}

    pub(super) fn on_retry_unsent(&self, _: Permit) {}

    pub(super) fn on_accepted(&self, _: Option<Permit>, _: Option<Timing>) {}

    pub(super) fn on_success(&self, _: Option<Permit>, _: Option<Timing>) {}

    pub(super) fn on_failure(&self, _: &FailedAttempt, _: u64) {}

    pub(crate) fn on_hedgeable_attempt(&self) {}
}
