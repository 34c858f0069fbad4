//! The builder methods that every adapter has.

/// Gives an adapter its common methods, so that the adapters cannot drift apart.
///
/// The adapter is a tuple struct around its `Settings`, and its `impl` names the clock `C` and the
/// closures `H`. The arguments are its further type parameters, and the types that its closures see,
/// each after the parameter that a method needs if the type is not known yet.
macro_rules! adapter_methods {
    (
        $adapter:ident<C, H $(, $more:ident)?>,
        response: $(for<$any_response:ident>)? ($response:ty),
        error: $(for<$any_error:ident>)? ($error:ty) $(,)?
    ) => {
        /// Retries only the errors for which `is_transient` is true.
        ///
        /// This and [`classify`](Self::classify) replace the adapter's own rule for errors. With
        /// several, any can stop the call and the longest wait wins.
        pub fn when<P: Fn(&$error) -> bool $(, $any_error)?>(
            self,
            is_transient: P,
        ) -> $adapter<C, (H, crate::retry::hooks::When<P>) $(, $more)?> {
            $adapter(self.0.and(crate::retry::hooks::When(is_transient)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint.
        pub fn classify<P: Fn(&$error) -> Verdict $(, $any_error)?>(
            self,
            classify: P,
        ) -> $adapter<C, (H, crate::retry::hooks::Classify<P>) $(, $more)?> {
            $adapter(self.0.and(crate::retry::hooks::Classify(classify)))
        }

        /// Replaces the adapter's own rule for responses. [`Verdict::Stop`] accepts a response as
        /// it is. With several rules, any can accept it and the longest wait wins.
        pub fn classify_response<P: Fn(&$response) -> Verdict $(, $any_response)?>(
            self,
            classify: P,
        ) -> $adapter<C, (H, crate::adapters::hooks::ClassifyResponse<P>) $(, $more)?> {
            $adapter(self.0.and(crate::adapters::hooks::ClassifyResponse(classify)))
        }

        /// Calls `notify` with each response or error that will be retried, just before the wait.
        pub fn on_retry<P $(, $any_response)? $(, $any_error)?>(
            self,
            notify: P,
        ) -> $adapter<C, (H, crate::retry::hooks::OnRetry<P>) $(, $more)?>
        where
            P: Fn(core::result::Result<&$response, &$error>, crate::retry::hooks::RetryEvent),
        {
            $adapter(self.0.and(crate::retry::hooks::OnRetry(notify)))
        }

        /// Gives up at once when the budget is empty, as a request handler may want. Otherwise a
        /// call [holds off](crate::Run::wait_for_budget), within its policy's limits.
        pub fn fail_fast(mut self) -> Self {
            self.0.waits_for_budget = false;
            self
        }

        /// Retries with no budget at all.
        pub fn without_budget(mut self) -> Self {
            self.0.has_budget = false;
            self
        }
    };
}
