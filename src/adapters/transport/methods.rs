//! The builder methods that both HTTP adapters have.

/// Like `adapter_methods`, for HTTP. The arguments are the types that closures see, the field that holds
/// the `HttpOptions`, code that makes the adapter for the examples, and where it can read bodies.
macro_rules! http_methods {
    ($request:ty, $response:ty, $($options:ident).+, $new:literal $(, #[$has_bodies:meta])?) => {
        /// Replaces the adapter's own rule for responses. [`Verdict::Stop`] accepts a response as it
        /// is. With several rules, any can accept it and the longest wait wins.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.classify_response(|response| match response.status().as_u16() {
        ///     404 => holdoff::Verdict::Retry,
        ///     _ => holdoff::http::classify(response.status(), response.headers()),
        /// });
        /// ```
        pub fn classify_response(
            mut self,
            classify: impl Fn(&$response) -> Verdict + Send + Sync + 'static,
        ) -> Self {
            self.settings.add_response_rule(move |_, response| classify(response));
            self
        }

        /// Like [`classify_response`](Self::classify_response), for a rule that needs the request too.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.classify_exchange(|request, response| match request.method().as_str() {
        ///     "DELETE" => holdoff::Verdict::Stop,
        ///     _ => holdoff::http::classify(response.status(), response.headers()),
        /// });
        /// ```
        pub fn classify_exchange(
            mut self,
            classify: impl Fn(&$request, &$response) -> Verdict + Send + Sync + 'static,
        ) -> Self {
            self.settings.add_response_rule(classify);
            self
        }

        /// Lets a response's body change its verdict, for an API that says only there whether a retry can
        /// help, or how long to wait. `None` keeps the verdict. With several rules, any can stop the call
        /// and the longest wait wins.
        ///
        /// `classify` sees only a response that would otherwise be retried, within the policy's limits.
        /// No other is read or delayed. It gets the first 64 KiB of the body, or what arrives within a
        /// second, or what fits in the 8 MiB that all waiting calls share. If it ends the call, you can
        /// still read the whole body.
        ///
        /// The reqwest middleware lacks this in a browser, where reqwest cannot put back a body that it
        /// has read.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.classify_body(|_, body| (body == b"no credit").then_some(holdoff::Verdict::Stop));
        /// ```
        $(#[$has_bodies])?
        pub fn classify_body(
            mut self,
            classify: impl Fn(&$response, &[u8]) -> Option<Verdict> + Send + Sync + 'static,
        ) -> Self {
            self.settings.body_rules.push(std::sync::Arc::new(classify));
            self
        }

        /// Also resends a request that is not idempotent, such as a POST, if the server did not process
        /// it. That is after a 429, a 529 or `x-should-retry: true`, and when the request never left
        /// the client. It is never after a timeout or any other 5xx.
        ///
        /// Do not use this with a client that follows redirects, if the server redirects a POST that it
        /// has handled. A failure of the redirected request would look like a rejection of the POST.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.resend_rejected();
        /// ```
        pub fn resend_rejected(mut self) -> Self {
            self.$($options).+.resend_rejected = true;
            self
        }

        /// Makes every call to an origin wait out a hint that any call to it has received. First
        /// attempts wait too, and other origins are not affected. Use this for a server that bans
        /// clients that go on sending.
        ///
        /// The calls resume spread over an eighth of the hint. Waiting uses up no attempt. A call that
        /// could not wait that long, by its `max_elapsed` or [`max_hint`](crate::Policy::max_hint), is
        /// sent at once. One pause can follow another, and only `max_elapsed` limits their sum.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.pause_on_hint();
        /// ```
        pub fn pause_on_hint(mut self) -> Self {
            self.$($options).+.pause_on_hint = true;
            self
        }

        /// Treats every request as safe to send twice, POST and PATCH included.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter = adapter.assume_idempotent();
        /// ```
        pub fn assume_idempotent(mut self) -> Self {
            self.$($options).+.assume_idempotent = true;
            self
        }
    };
}

pub(crate) use http_methods;
