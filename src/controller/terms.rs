//! What the controller may consult.

use core::num::NonZeroU64;

use super::budget::Budget;
use crate::policy::Policy;

/// The time and the entropy are read on demand, so a decision pays only for what it uses, and
/// whatever it uses is real.
pub(crate) trait Terms {
    fn policy(&self) -> &Policy;
    fn budget(&self) -> Option<&Budget>;
    fn now(&self) -> u64;
    fn entropy(&self) -> u64;
}

/// For callers who pass everything themselves.
pub(super) struct Given<'a> {
    pub(super) policy: &'a Policy,
    pub(super) budget: Option<&'a Budget>,
    pub(super) now_nanos: u64,
    pub(super) entropy: u64,
}

impl Terms for Given<'_> {
    fn policy(&self) -> &Policy {
        self.policy
    }

    fn budget(&self) -> Option<&Budget> {
        self.budget
    }

    fn now(&self) -> u64 {
        self.now_nanos
    }

    fn entropy(&self) -> u64 {
        self.entropy
    }
}

/// A clock reading, stored so that an `Option` of one is no larger.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(NonZeroU64);

impl Moment {
    pub(super) const fn new(nanos: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(nanos))
    }

    pub(super) fn after(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    pub(super) fn until(self, now: u64) -> u64 {
        now.saturating_sub(self.0.get() - 1)
    }
}
