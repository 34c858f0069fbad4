//! How a `Retry` points to its budget, which may be static, shared or absent.

use core::fmt;

use crate::controller::ledger::Ledger;

/// Two fields and not an enum, because a `const fn` cannot overwrite an `Arc`.
#[derive(Clone)]
pub(super) struct BudgetRef {
    pub(super) borrowed: Option<&'static dyn Ledger>,
    #[cfg(feature = "std")]
    pub(super) shared: Option<std::sync::Arc<crate::Budget>>,
}

impl BudgetRef {
    pub(super) const NONE: Self = Self {
        borrowed: None,
        #[cfg(feature = "std")]
        shared: None,
    };

    #[inline]
    pub(super) fn get(&self) -> Option<&dyn Ledger> {
        #[cfg(feature = "std")]
        if let Self { borrowed: None, shared: Some(budget) } = self {
            return Some(&**budget);
        }
        // On a target with no budget this is always `None`, so the compiler removes the code that would
        // use one.
        self.borrowed.filter(|_| cfg!(target_has_atomic = "32"))
    }
}

impl fmt::Debug for BudgetRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.get().is_some() { "Some(..)" } else { "None" })
    }
}
