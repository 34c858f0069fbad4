//! The builder methods that every form has.

/// Gives a form its closure methods, so that the forms cannot drift apart.
///
/// The form has a `map_hooks` method, and its `impl` names the hooks `Hooks<L, U, K>`. The
/// arguments are its type parameters before the hooks, and the bound that ties `T` and
/// `E` to its operation, which lets closures go without type annotations.
macro_rules! hook_methods {
    ($form:ident<$($before:tt),*> $(, $value:ident where $($operation:tt)*)?) => {
        /// Retries only the errors for which `is_transient` is true. Any other ends the run at
        /// once, as [`Permanent`](crate::StopReason::Permanent).
        pub fn when<P, E $(, $value)?>(
            self,
            is_transient: P,
        ) -> $form<$($before,)* Hooks<(L, super::hooks::When<P>), U, K>, S>
        where
            P: FnMut(&E) -> bool,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::hooks::When(is_transient)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint. With
        /// several `when` and `classify` closures, any can stop the run and the longest wait wins.
        pub fn classify<P, E $(, $value)?>(
            self,
            classify: P,
        ) -> $form<$($before,)* Hooks<(L, super::hooks::Classify<P>), U, K>, S>
        where
            P: FnMut(&E) -> crate::controller::verdict::Verdict,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::hooks::Classify(classify)))
        }

        /// Calls `notify` with each error for which a retry is planned, just before the wait.
        ///
        /// A retry that is planned may never be sent: the budget can hold it back, or the run can be
        /// cancelled. To count the retries that are sent, use `Retry::observe`.
        pub fn on_retry<P, E $(, $value)?>(
            self,
            notify: P,
        ) -> $form<$($before,)* Hooks<(L, super::hooks::OnRetry<P>), U, K>, S>
        where
            P: FnMut(&E, super::hooks::RetryEvent),
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::hooks::OnRetry(notify)))
        }
    };
}

/// Gives a form that does not poll yet its `until` method. The arguments are as for
/// `hook_methods`, and the `impl` names the hooks `Hooks<L, (), K>`.
macro_rules! until_method {
    ($form:ident<$($before:tt),*> $(, $error:ident where $($operation:tt)*)?) => {
        /// Polls: also retries each `Ok` value for which `is_ready` is false.
        ///
        /// A run that gives up returns the last value or error in a
        /// [`PollError`](crate::PollError). A value that is not ready counts as an attempt but
        /// costs no budget, and `when`, `classify` and `on_retry` see only errors.
        pub fn until<P, T $(, $error)?>(
            self,
            is_ready: P,
        ) -> $form<$($before,)* Hooks<L, super::outcome::Until<P>, K::Slot>, S>
        where
            P: FnMut(&T) -> bool,
            K: super::outcome::Widen<T>,
            $($($operation)*)?
        {
            let values = super::outcome::Until(is_ready);
            self.map_hooks(|Hooks { errors, slot, .. }| Hooks { errors, values, slot: slot.widen() })
        }
    };
}
