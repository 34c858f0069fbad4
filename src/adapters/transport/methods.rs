//! The builder methods that both HTTP adapters have.

/// Like `adapter_methods`, for HTTP. The arguments are the types that closures see, the field that holds
/// the `HttpOptions`, code that makes the adapter for the examples, and where it can read bodies.
macro_rules! http_methods {
    ($request:ty, $response:ty, $($options:ident).+, $new:literal $(, #[$has_bodies:meta])?) => {
        /// Asks `classify` what each response means. It returns a [`Verdict`], or an `Option` of one.
        ///
        /// `None` leaves that response to the adapter's own rule, so return it for every response that you
        /// have no opinion on. [`Verdict::Stop`] accepts a response as it is. With several rules, any can
        /// accept it and the longest wait wins.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter =
        ///     adapter.classify_response(|response| (response.status() == 404).then_some(holdoff::Verdict::Retry));
        /// ```
        pub fn classify_response<V: Into<Option<Verdict>>>(
            self,
            classify: impl Fn(&$response) -> V + Send + Sync + 'static,
        ) -> Self {
            self.classify_exchange(move |_, response| classify(response))
        }

        /// Like [`classify_response`](Self::classify_response), for a rule that needs the request too.
        ///
        /// ```
        /// # let retry = holdoff::Retry::new(holdoff::Policy::DEFAULT, holdoff::ManualClock::new());
        #[doc = concat!("# let adapter = ", $new, ";")]
        /// let adapter =
        ///     adapter.classify_exchange(|request, _| (request.method() == "DELETE").then_some(holdoff::Verdict::Stop));
        /// ```
        pub fn classify_exchange<V: Into<Option<Verdict>>>(
            mut self,
            classify: impl Fn(&$request, &$response) -> V + Send + Sync + 'static,
        ) -> Self {
            self.settings.add_response_rule(move |request, response| classify(request, response).into());
            self
        }

        /// Lets a response's body change its verdict, for an API that says only there whether a retry can
        /// help, or how long to wait. `None` keeps the verdict. With several rules, any can stop the call
        /// and the longest wait wins.
        ///
        /// `classify` sees only a response that would otherwise be retried, within the policy's limits.
        /// No other is read or delayed. It gets the first 64 KiB of the body, or what arrives within a
        /// second. If it ends the call, you can still read the whole body.
        ///
        /// So it cannot start a retry. For a status that is final unless its body says otherwise, such as
        /// S3's 400 or GitHub's 403, retry that status with [`classify_response`](Self::classify_response),
        /// and return `Stop` here for its other bodies.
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
        /// it. That is after a 429, a 529, or a 403 that names a time to come back, and when the request
        /// never left the client. It is never after a timeout or any other status, even with
        /// `x-should-retry: true`.
        ///
        /// A server may handle a POST and then redirect. So the middleware takes no response from another
        /// URL for a rejection. reqwest does not report a redirect back to the same URL, or one whose
        /// connection fails, so also give the client `redirect::Policy::none()`. In a tower stack, follow
        /// redirects above the retry layer.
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
