//! Where a `Retry`'s tokens come from: a static budget, a shared one, or nowhere.

#[cfg(target_has_atomic = "32")]
pub(super) use metered::Funds;
#[cfg(not(target_has_atomic = "32"))]
pub(super) use unmetered::Funds;

#[cfg(target_has_atomic = "32")]
mod metered {
    use crate::Budget;

    /// Two fields and not an enum, because a `const fn` cannot overwrite an `Arc`.
    #[derive(Clone, Debug)]
    pub(crate) struct Funds {
        borrowed: Option<&'static Budget>,
        #[cfg(feature = "std")]
        shared: Option<std::sync::Arc<Budget>>,
    }

    impl Funds {
        pub(crate) const UNLIMITED: Self = Self {
            borrowed: None,
            #[cfg(feature = "std")]
            shared: None,
        };

        #[cfg(feature = "std")]
        pub(crate) fn shared(budget: std::sync::Arc<Budget>) -> Self {
            Self { borrowed: None, shared: Some(budget) }
        }

        pub(crate) const fn set_static(&mut self, budget: &'static Budget) {
            self.borrowed = Some(budget);
        }

        #[inline]
        pub(crate) fn budget(&self) -> Option<&Budget> {
            #[cfg(feature = "std")]
            if self.shared.is_some() && self.borrowed.is_none() {
                return self.shared.as_deref();
            }
            self.borrowed
        }

        #[inline]
        pub(crate) fn withdraw(&self) -> bool {
            self.budget().is_none_or(Budget::withdraw)
        }

        #[inline]
        pub(crate) fn deposit(&self) {
            if let Some(budget) = self.budget() {
                budget.deposit();
            }
        }

        pub(crate) fn refund(&self) {
            if let Some(budget) = self.budget() {
                budget.refund();
            }
        }
    }
}

/// A target with no compare-and-swap has no `Budget`.
#[cfg(not(target_has_atomic = "32"))]
mod unmetered {
    #[derive(Clone, Debug)]
    pub(crate) struct Funds;

    impl Funds {
        pub(crate) const UNLIMITED: Self = Self;

        pub(crate) fn withdraw(&self) -> bool {
            true
        }

        pub(crate) fn deposit(&self) {}

        pub(crate) fn refund(&self) {}
    }
}
