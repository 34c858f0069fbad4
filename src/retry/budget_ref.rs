//! How a `Retry` points to its budget, which may be static, shared or absent.

use crate::controller::budget::Budget;

/// Two fields and not an enum, because a `const fn` cannot overwrite an `Arc`.
#[derive(Clone, Debug)]
pub(super) struct BudgetRef {
    pub(super) borrowed: Option<&'static Budget>,
    #[cfg(feature = "std")]
    pub(super) shared: Option<std::sync::Arc<Budget>>,
}

impl BudgetRef {
    pub(super) const NONE: Self = Self {
        borrowed: None,
        #[cfg(feature = "std")]
        shared: None,
    };

    pub(super) fn get(&self) -> Option<&Budget> {
        #[cfg(feature = "std")]
        if let Self { borrowed: None, shared: Some(budget) } = self {
            return Some(budget);
        }
        self.borrowed
    }
}
