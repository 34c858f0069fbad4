//! The builder methods that `Run`, `Blocking` and `Attempts` share.

/// Gives a type its closure methods, so that the three cannot drift apart.
///
/// The type has a `map_hooks` method, and its `impl` names the hooks `Hooks<L, U, K>`. The arguments
/// are the code that begins and ends each example, the type's parameters before the hooks, and the
/// bound that ties `T` and `E` to its operation, which lets closures go without type annotations.
macro_rules! hook_methods {
    ($begin:literal .. $end:literal, $form:ident<$($before:tt),*> $(, $value:ident where $($operation:tt)*)?) => {
        /// Retries only the errors for which `is_transient` is true. Any other ends the run at
        /// once, as [`Permanent`](crate::StopReason::Permanent).
        ///
        /// ```
        /// # use holdoff::{ManualClock, Policy, Retry, Verdict};
        /// # use std::io::{self, ErrorKind};
        /// # fn read() -> io::Result<u8> { Ok(100) }
        /// # async fn fetch() -> io::Result<u8> { Ok(100) }
        /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
        /// # pollster::block_on(async {
        #[doc = $begin]
        ///     .when(|error: &io::Error| error.kind() == ErrorKind::TimedOut)
        #[doc = $end]
        /// # });
        /// ```
        pub fn when<P, E $(, $value)?>(
            self,
            is_transient: P,
        ) -> $form<$($before,)* Hooks<(L, super::parts::hooks::When<P>), U, K>, S>
        where
            P: FnMut(&E) -> bool,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::parts::hooks::When(is_transient)))
        }

        /// Asks `classify` what each error means, which lets it pass on a server's hint. With
        /// several `when` and `classify` closures, any can stop the run and the longest wait wins.
        ///
        /// ```
        /// # use holdoff::{ManualClock, Policy, Retry, Verdict};
        /// # use std::io::{self, ErrorKind};
        /// # fn read() -> io::Result<u8> { Ok(100) }
        /// # async fn fetch() -> io::Result<u8> { Ok(100) }
        /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
        /// # pollster::block_on(async {
        #[doc = $begin]
        ///     .classify(|error: &io::Error| match error.kind() {
        ///         ErrorKind::QuotaExceeded => Verdict::RetryAfter(std::time::Duration::from_secs(5)),
        ///         ErrorKind::TimedOut => Verdict::Retry,
        ///         _ => Verdict::Stop,
        ///     })
        #[doc = $end]
        /// # });
        /// ```
        pub fn classify<P, E $(, $value)?>(
            self,
            classify: P,
        ) -> $form<$($before,)* Hooks<(L, super::parts::hooks::Classify<P>), U, K>, S>
        where
            P: FnMut(&E) -> crate::controller::verdict::Verdict,
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::parts::hooks::Classify(classify)))
        }

        /// Calls `notify` with each error for which a retry is planned, just before the wait.
        ///
        /// A retry that is planned may never be sent: the budget can hold it back, or the run can be
        /// cancelled. To count the retries that are sent, use `Retry::observe`.
        ///
        /// ```
        /// # use holdoff::{ManualClock, Policy, Retry, Verdict};
        /// # use std::io::{self, ErrorKind};
        /// # fn read() -> io::Result<u8> { Ok(100) }
        /// # async fn fetch() -> io::Result<u8> { Ok(100) }
        /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
        /// # pollster::block_on(async {
        #[doc = $begin]
        ///     .on_retry(|error: &io::Error, event| eprintln!("{error}; retrying in {:?}", event.delay))
        #[doc = $end]
        /// # });
        /// ```
        pub fn on_retry<P, E $(, $value)?>(
            self,
            notify: P,
        ) -> $form<$($before,)* Hooks<(L, super::parts::hooks::OnRetry<P>), U, K>, S>
        where
            P: FnMut(&E, super::parts::hooks::RetryEvent),
            $($($operation)*)?
        {
            self.map_hooks(|hooks| hooks.and(super::parts::hooks::OnRetry(notify)))
        }
    };
}

/// Gives a type that accepts every value the methods that judge values. The arguments are as for
/// `hook_methods`, and the `impl` names the hooks `Hooks<L, (), K>`.
macro_rules! value_methods {
    ($begin:literal .. $end:literal, $form:ident<$($before:tt),*> $(, $error:ident where $($operation:tt)*)?) => {
        /// Also retries each `Ok` value for which `is_ready` is false.
        ///
        /// A run that gives up returns the last value or error in a
        /// [`PollError`](crate::PollError). A value that is not ready counts as an attempt but
        /// costs no budget, and `when`, `classify` and `on_retry` see only errors.
        ///
        /// ```
        /// # use holdoff::{ManualClock, Policy, Retry, Verdict};
        /// # use std::io::{self, ErrorKind};
        /// # fn read() -> io::Result<u8> { Ok(100) }
        /// # async fn fetch() -> io::Result<u8> { Ok(100) }
        /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
        /// # pollster::block_on(async {
        #[doc = $begin]
        ///     .until(|percent: &u8| *percent == 100)
        #[doc = $end]
        /// # });
        /// ```
        pub fn until<P, T $(, $error)?>(
            self,
            is_ready: P,
        ) -> $form<$($before,)* Hooks<L, super::parts::outcome::Until<P>, K::Slot>, S>
        where
            P: FnMut(&T) -> bool,
            K: super::parts::outcome::Widen<T>,
            $($($operation)*)?
        {
            let values = super::parts::outcome::Until(is_ready);
            self.map_hooks(|Hooks { errors, slot, .. }| Hooks { errors, values, slot: slot.widen() })
        }

        /// Asks `classify` what each `Ok` value means, for a client that reports a failure such as a
        /// 503 as a value. [`Verdict::Stop`](crate::Verdict::Stop) accepts the value as a success.
        ///
        /// Unlike with `until`, a value that is retried is a failure, so it uses the budget. A run
        /// that gives up returns the last value or error in a [`PollError`](crate::PollError), and
        /// [`into_result`](crate::PollError::into_result) unwraps that. `when`, `classify` and
        /// `on_retry` see only errors.
        ///
        /// ```
        /// # use holdoff::{ManualClock, Policy, Retry, Verdict};
        /// # use std::io::{self, ErrorKind};
        /// # fn read() -> io::Result<u8> { Ok(100) }
        /// # async fn fetch() -> io::Result<u8> { Ok(100) }
        /// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
        /// # pollster::block_on(async {
        #[doc = $begin]
        ///     .classify_value(|reply: &u8| if *reply == 0 { Verdict::Retry } else { Verdict::Stop })
        #[doc = $end]
        /// # });
        /// ```
        pub fn classify_value<P, T $(, $error)?>(
            self,
            classify: P,
        ) -> $form<$($before,)* Hooks<L, super::parts::outcome::ClassifyValue<P>, K::Slot>, S>
        where
            P: FnMut(&T) -> crate::controller::verdict::Verdict,
            K: super::parts::outcome::Widen<T>,
            $($($operation)*)?
        {
            let values = super::parts::outcome::ClassifyValue(classify);
            self.map_hooks(|Hooks { errors, slot, .. }| Hooks { errors, values, slot: slot.widen() })
        }
    };
}
