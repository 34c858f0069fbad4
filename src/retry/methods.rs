//! The builder methods that every form has.

/// Gives a form its closure methods, so that the forms cannot drift apart.
///
/// The form has a `map_hooks` method, and its `impl` names the hooks `Hooks<L, U>`. The arguments
/// are its type parameters before and after the hooks, and the bound that ties `T` and `E` to its
/// operation, which lets closures go without type annotations.
macro_rules! hook_methods {
    (
        $form:ident<$($before:tt),*; hooks; $($after:tt),*>
        $(, $value:ident where $($operation:tt)*)?
    ) => {
        /// Retries only the errors for which `is_transient` is true. Any other ends the run at
        /// once, as [`Permanent`](crate::StopReason::Permanent).
        #[inline]
        pub fn when<P, E $(, $value)?>(
            self,
            is_transient: P,
        ) -> $form<$($before,)* Hooks<(L, $crate::parts::When<P>), U> $(, $after)*>
        where
            P: FnMut(&E) -> bool,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::When(is_transient)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint. With
        /// several `when` and `classify` closures, any can stop the run and the longest hint wins.
        #[inline]
        pub fn classify<P, E $(, $value)?>(
            self,
            classify: P,
        ) -> $form<$($before,)* Hooks<(L, $crate::parts::Classify<P>), U> $(, $after)*>
        where
            P: FnMut(&E) -> $crate::Verdict,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::Classify(classify)))
        }

        /// Calls `notify` with each error that will be retried, just before the wait.
        #[inline]
        pub fn on_retry<P, E $(, $value)?>(
            self,
            notify: P,
        ) -> $form<$($before,)* Hooks<(L, $crate::parts::OnRetry<P>), U> $(, $after)*>
        where
            P: FnMut(&E, $crate::RetryEvent),
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and($crate::parts::OnRetry(notify)))
        }
    };
}

/// Gives a form that does not poll yet its `until` method. The arguments are as for
/// `hook_methods`, and the `impl` names the hooks `Hooks<L>`.
macro_rules! until_method {
    (
        $form:ident<$($before:tt),*; hooks; $($after:tt),*>
        $(, $error:ident where $($operation:tt)*)?
    ) => {
        /// Polls: also retries each `Ok` value for which `is_ready` is false.
        ///
        /// A run that gives up returns the last value or error in a
        /// [`PollError`](crate::PollError). A value that is not ready counts as an attempt but
        /// costs no budget, and `when`, `classify` and `on_retry` see only errors.
        #[inline]
        pub fn until<P, T $(, $error)?>(
            self,
            is_ready: P,
        ) -> $form<$($before,)* Hooks<L, $crate::parts::Until<P>> $(, $after)*>
        where
            P: FnMut(&T) -> bool,
            $($($operation)*)?
        {
            let values = $crate::parts::Until(is_ready);
            self.map_hooks(|Hooks { errors, values: () }| Hooks { errors, values })
        }
    };
}
