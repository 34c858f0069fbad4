//! The closures given to a run. Each adds to the run's type, so a run pays only for those it has.

use core::time::Duration;

use super::outcome::{ErrorSlot, ValueHook};
use crate::controller::verdict::Verdict;
use crate::retry::session::timeout::shorter;
use crate::sealed::Sealed;

/// A retry that is planned, as `on_retry` hears of it.
///
/// ```
/// # use holdoff::{ManualClock, Policy, Retry};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let run = retry.blocking(|| Err::<(), _>("down")).on_retry(|error, event| {
///     eprintln!("attempt {} failed: {error}; waiting {:?}", event.attempt, event.delay);
/// });
/// assert!(run.run().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RetryEvent {
    /// The attempt that just failed, counted from 1.
    pub attempt: u32,
    /// The wait that begins now.
    pub delay: Duration,
}

/// What a run's methods have added: `L` lists the closures that see errors, `U` judges values, and
/// `K` keeps the last error.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<(), (), Option<String>>> = retry.attempts().wait_for_budget();
/// ```
#[derive(Clone, Debug)]
pub struct Hooks<L = (), U = (), K = ()> {
    pub(in crate::retry) errors: L,
    pub(in crate::retry) values: U,
    pub(in crate::retry) slot: K,
}

impl Hooks {
    pub(in crate::retry) const NONE: Self = Self { errors: (), values: (), slot: () };
}

impl<L, U, K> Hooks<L, U, K> {
    pub(in crate::retry) fn and<N>(self, next: N) -> Hooks<(L, N), U, K> {
        Hooks { errors: (self.errors, next), values: self.values, slot: self.slot }
    }

    pub(in crate::retry) fn keeping_errors<X>(mut self) -> Hooks<L, U, Option<X>>
    where
        K: ErrorSlot<X>,
    {
        Hooks { slot: self.slot.take(), errors: self.errors, values: self.values }
    }
}

/// [`Hooks`] that fit an operation that returns `Result<T, E>`.
pub trait HookSet<T, E>: Sealed {
    /// What the run's [`RetryError`](crate::RetryError) holds.
    type Error;

    #[doc(hidden)]
    fn parts(
        &mut self,
    ) -> (
        &mut impl ErrorHook<E>,
        &mut impl ValueHook<T, E, Error = Self::Error>,
        &mut impl ErrorSlot<Self::Error>,
    );
}

impl<L, U, K> Sealed for Hooks<L, U, K> {}

impl<T, E, L, U, K> HookSet<T, E> for Hooks<L, U, K>
where
    L: ErrorHook<E>,
    U: ValueHook<T, E>,
    K: ErrorSlot<U::Error>,
{
    type Error = U::Error;

    fn parts(
        &mut self,
    ) -> (
        &mut impl ErrorHook<E>,
        &mut impl ValueHook<T, E, Error = U::Error>,
        &mut impl ErrorSlot<U::Error>,
    ) {
        (&mut self.errors, &mut self.values, &mut self.slot)
    }
}

/// The closure given to `when`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<((), When<fn(&u16) -> bool>)>>
///     = retry.attempts().when((|status| *status >= 500) as fn(&u16) -> bool);
/// ```
#[derive(Clone, Debug)]
pub struct When<P>(pub(in crate::retry) P);

/// The closure given to `classify`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<((), Classify<_>)>> = retry.attempts().classify(|_: &u16| holdoff::Verdict::Retry);
/// ```
#[derive(Clone, Debug)]
pub struct Classify<P>(pub(in crate::retry) P);

/// The closure given to `on_retry`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<((), OnRetry<_>)>> = retry.attempts().on_retry(|_: &u16, _| ());
/// ```
#[derive(Clone, Debug)]
pub struct OnRetry<P>(pub(in crate::retry) P);

/// The limit and the closure given to `timeout`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let run: holdoff::Run<_, _, _, Hooks<((), Timeout<_>), (), Option<&str>>> =
///     retry.run(|| async { Ok(()) }).timeout(std::time::Duration::from_secs(1), || "timed out");
/// ```
#[derive(Clone, Debug)]
pub struct Timeout<M>(pub(in crate::retry) Duration, pub(in crate::retry) M);

impl<P> Sealed for When<P> {}
impl<P> Sealed for Classify<P> {}
impl<P> Sealed for OnRetry<P> {}
impl<M> Sealed for Timeout<M> {}

/// Closures that see or make errors of type `E`: none, one, or a pair of such.
pub trait ErrorHook<E>: Sealed {
    #[doc(hidden)]
    fn verdict(&mut self, _error: &E) -> Option<Verdict> {
        None
    }

    #[doc(hidden)]
    fn notify(&mut self, _error: &E, _event: RetryEvent) {}

    #[doc(hidden)]
    fn timeout(&mut self) -> Option<(Duration, &mut dyn FnMut() -> E)> {
        None
    }
}

impl<E> ErrorHook<E> for () {}

impl<E, P: FnMut(&E) -> bool> ErrorHook<E> for When<P> {
    fn verdict(&mut self, error: &E) -> Option<Verdict> {
        Some(Verdict::retry_if((self.0)(error)))
    }
}

impl<E, P: FnMut(&E) -> Verdict> ErrorHook<E> for Classify<P> {
    fn verdict(&mut self, error: &E) -> Option<Verdict> {
        Some((self.0)(error))
    }
}

impl<E, P: FnMut(&E, RetryEvent)> ErrorHook<E> for OnRetry<P> {
    fn notify(&mut self, error: &E, event: RetryEvent) {
        (self.0)(error, event);
    }
}

impl<E, M: FnMut() -> E> ErrorHook<E> for Timeout<M> {
    fn timeout(&mut self) -> Option<(Duration, &mut dyn FnMut() -> E)> {
        Some((self.0, &mut self.1))
    }
}

impl<E, A: ErrorHook<E>, B: ErrorHook<E>> ErrorHook<E> for (A, B) {
    fn verdict(&mut self, error: &E) -> Option<Verdict> {
        match self.0.verdict(error) {
            Some(Verdict::Stop) => Some(Verdict::Stop),
            first => Verdict::stricter(first, self.1.verdict(error)),
        }
    }

    fn notify(&mut self, error: &E, event: RetryEvent) {
        self.0.notify(error, event);
        self.1.notify(error, event);
    }

    fn timeout(&mut self) -> Option<(Duration, &mut dyn FnMut() -> E)> {
        shorter(self.0.timeout(), self.1.timeout())
    }
}
