//! The builder methods that every adapter has.

/// Gives an adapter its methods for errors and for the budget, so that the three cannot drift apart.
///
/// The adapter has a `settings` field, and `Verdict` and `Retry` are in scope. The arguments are the
/// types that closures see, and for the examples, code that makes the adapter and that judges an `error`.
macro_rules! adapter_methods {
    ($response:ty, $error:ty, $new:literal, $is_transient:literal) => {
        /// Retries only the errors for which `is_transient` is true.
        ///
        /// This and [`classify`](Self::classify) replace the adapter's own rule for errors. With
        /// several, any can stop the call and the longest wait wins.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        #[doc = concat!("let adapter = adapter.when(|error| ", $is_transient, ");")]
        /// ```
        pub fn when(self, is_transient: impl Fn(&$error) -> bool + Send + Sync + 'static) -> Self {
            self.classify(move |error| Verdict::retry_if(is_transient(error)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        #[doc = concat!("let adapter = adapter.classify(|error| match ", $is_transient, " {")]
        ///     true => holdoff::Verdict::RetryAfter(std::time::Duration::from_secs(1)),
        ///     false => holdoff::Verdict::Stop,
        /// });
        /// ```
        pub fn classify(
            mut self,
            classify: impl Fn(&$error) -> Verdict + Send + Sync + 'static,
        ) -> Self {
            self.settings.add_error_rule(classify);
            self
        }

        /// Calls `notify` with each response or error for which a retry is planned, just before the
        /// wait. The budget may still hold that retry back. To count the retries that are sent, use
        /// [`Retry::observe`].
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.on_retry(|outcome, event| {
        ///     eprintln!("error: {:?}; retrying in {:?}", outcome.err(), event.delay);
        /// });
        /// ```
        pub fn on_retry(
            mut self,
            notify: impl Fn(Result<&$response, &$error>, crate::RetryEvent) + Send + Sync + 'static,
        ) -> Self {
            self.settings.add_listener(notify);
            self
        }

        /// Gives up at once when the budget is empty, as a request handler may want. Otherwise a call
        /// [waits for the budget](crate::Run::wait_for_budget), within its policy's limits.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.fail_fast();
        /// ```
        pub fn fail_fast(mut self) -> Self {
            self.settings.waits_for_budget = false;
            self
        }

        /// Retries with no budget at all.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.without_budget();
        /// ```
        pub fn without_budget(mut self) -> Self {
            self.settings.remove_budget();
            self
        }
    };
}

pub(crate) use adapter_methods;
