//! Where a `Retry`'s tokens come from: a static budget, a shared one, or nowhere.

use crate::controller::budget::Budget;

/// Two fields and not an enum, because a `const fn` cannot overwrite an `Arc`.
#[derive(Clone, Debug)]
pub(super) struct Funds {
    pub(super) borrowed: Option<&'static Budget>,
    #[cfg(feature = "std")]
    pub(super) shared: Option<std::sync::Arc<Budget>>,
}

impl Funds {
    pub(super) const UNLIMITED: Self = Self {
        borrowed: None,
        #[cfg(feature = "std")]
        shared: None,
    };

    pub(super) fn budget(&self) -> Option<&Budget> {
        #[cfg(feature = "std")]
        if let Self { borrowed: None, shared: Some(budget) } = self {
            return Some(budget);
        }
        self.borrowed
    }
}
