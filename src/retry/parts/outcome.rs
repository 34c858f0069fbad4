//! Which values end a run, and whether it keeps its last error while it waits.

use crate::controller::verdict::Verdict;
use crate::retry::error::PollError;
use crate::sealed::Sealed;

/// The closure given to `until`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<(), Until<_>>> = retry.attempts().until(|percent: &u8| *percent == 100);
/// ```
#[derive(Clone, Debug)]
pub struct Until<P>(pub(in crate::retry) P);

/// The closure given to `classify_value`.
///
/// ```
/// # use holdoff::{Attempts, ManualClock, Policy, Retry, parts::*};
/// # let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
/// let attempts: Attempts<_, Hooks<(), ClassifyValue<_>>> =
///     retry.attempts().classify_value(|_: &u16| holdoff::Verdict::Stop);
/// ```
#[derive(Clone, Debug)]
pub struct ClassifyValue<P>(pub(in crate::retry) P);

impl<P> Sealed for Until<P> {}
impl<P> Sealed for ClassifyValue<P> {}

/// Decides which `Ok` values end a run: `()` for all of them, an [`Until`] or a [`ClassifyValue`].
pub trait ValueHook<T, E>: Sealed {
    /// What the run's [`RetryError`](crate::RetryError) holds.
    type Error;

    /// A value that is refused comes with a verdict, unless it is only not ready.
    #[doc(hidden)]
    fn accept(&mut self, value: T) -> Result<T, (Self::Error, Option<Verdict>)>;

    #[doc(hidden)]
    fn wrap(&self, error: E) -> Self::Error;

    /// The reverse of `wrap`.
    #[doc(hidden)]
    fn unwrap(&self, error: Self::Error) -> Option<E>;

    /// Whether `last` may hold a connection or a permit that the next attempt needs.
    #[doc(hidden)]
    fn may_block_retry(&self, _last: &Self::Error) -> bool {
        false
    }
}

impl<T, E> ValueHook<T, E> for () {
    type Error = E;

    fn accept(&mut self, value: T) -> Result<T, (E, Option<Verdict>)> {
        Ok(value)
    }

    fn wrap(&self, error: E) -> E {
        error
    }

    fn unwrap(&self, error: E) -> Option<E> {
        Some(error)
    }
}

impl<T, E, P: FnMut(&T) -> bool> ValueHook<T, E> for Until<P> {
    type Error = PollError<T, E>;

    fn accept(&mut self, value: T) -> Result<T, (Self::Error, Option<Verdict>)> {
        if (self.0)(&value) { Ok(value) } else { Err((PollError::NotReady(value), None)) }
    }

    fn wrap(&self, error: E) -> Self::Error {
        PollError::Failed(error)
    }

    fn unwrap(&self, error: Self::Error) -> Option<E> {
        error.into_result().err()
    }
}

impl<T, E, P: FnMut(&T) -> Verdict> ValueHook<T, E> for ClassifyValue<P> {
    type Error = PollError<T, E>;

    fn accept(&mut self, value: T) -> Result<T, (Self::Error, Option<Verdict>)> {
        match (self.0)(&value) {
            Verdict::Stop => Ok(value),
            verdict => Err((PollError::NotReady(value), Some(verdict))),
        }
    }

    fn may_block_retry(&self, last: &Self::Error) -> bool {
        matches!(last, PollError::NotReady(_)) && core::mem::needs_drop::<T>()
    }

    fn wrap(&self, error: E) -> Self::Error {
        PollError::Failed(error)
    }

    fn unwrap(&self, error: Self::Error) -> Option<E> {
        error.into_result().err()
    }
}

/// Where a run puts its last error: `Option<X>` keeps it, and `()` drops it, so that the run is
/// `Send` even if the error is not. `cancel_on`, `timeout` and `wait_for_budget` choose the first.
pub trait ErrorSlot<X>: Sealed {
    /// Gives the error back if it has no room.
    #[doc(hidden)]
    fn keep(&mut self, error: X) -> Option<X> {
        Some(error)
    }

    #[doc(hidden)]
    fn take(&mut self) -> Option<X> {
        None
    }

    #[doc(hidden)]
    fn is_full(&self) -> bool {
        false
    }
}

impl<X> ErrorSlot<X> for () {}

impl<X> ErrorSlot<X> for Option<X> {
    fn keep(&mut self, error: X) -> Option<X> {
        *self = Some(error);
        None
    }

    fn take(&mut self) -> Option<X> {
        Option::take(self)
    }

    fn is_full(&self) -> bool {
        self.is_some()
    }
}

/// An [`ErrorSlot`] that `until` can widen to hold a value that is not ready.
pub trait Widen<T>: Sealed {
    /// The same kind of slot, for a [`PollError`].
    type Slot;

    #[doc(hidden)]
    fn widen(self) -> Self::Slot;
}

impl<T> Widen<T> for () {
    type Slot = ();

    fn widen(self) {}
}

impl<T, E> Widen<T> for Option<E> {
    type Slot = Option<PollError<T, E>>;

    fn widen(self) -> Self::Slot {
        self.map(PollError::Failed)
    }
}
