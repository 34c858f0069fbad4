//! An adapter's closures. Many calls share them at once, so they are `Fn`.

use core::time::Duration;

use crate::controller::verdict::Verdict;
use crate::retry::hooks::{Classify, OnRetry, RetryEvent, Timeout, When, shorter};
use crate::sealed::Sealed;

/// The closure given to `classify_response`.
#[derive(Clone, Debug)]
pub struct ClassifyResponse<P>(pub(super) P);

/// The closure given to `classify_exchange`.
#[derive(Clone, Debug)]
pub struct ClassifyExchange<P>(pub(super) P);

impl<P> Sealed for ClassifyResponse<P> {}
impl<P> Sealed for ClassifyExchange<P> {}

/// The closures of an adapter for these types: none, one, or a pair of such.
pub trait CallHook<Request, Response, Error>: Sealed {
    #[doc(hidden)]
    fn verdict(&self, _: &Request, _: Result<&Response, &Error>) -> Option<Verdict> {
        None
    }

    #[doc(hidden)]
    fn notify(&self, _: Result<&Response, &Error>, _: RetryEvent) {}

    #[doc(hidden)]
    fn timeout(&self) -> Option<(Duration, &dyn Fn() -> Error)> {
        None
    }
}

impl<Q, R, E> CallHook<Q, R, E> for () {}

impl<Q, R, E, P: Fn(&E) -> bool> CallHook<Q, R, E> for When<P> {
    fn verdict(&self, _: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        outcome.err().map(&self.0).map(Verdict::retry_if)
    }
}

impl<Q, R, E, P: Fn(&E) -> Verdict> CallHook<Q, R, E> for Classify<P> {
    fn verdict(&self, _: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        outcome.err().map(&self.0)
    }
}

impl<Q, R, E, P: Fn(&R) -> Verdict> CallHook<Q, R, E> for ClassifyResponse<P> {
    fn verdict(&self, _: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        outcome.ok().map(&self.0)
    }
}

impl<Q, R, E, P: Fn(&Q, &R) -> Verdict> CallHook<Q, R, E> for ClassifyExchange<P> {
    fn verdict(&self, request: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        outcome.ok().map(|response| (self.0)(request, response))
    }
}

impl<Q, R, E, P: Fn(Result<&R, &E>, RetryEvent)> CallHook<Q, R, E> for OnRetry<P> {
    fn notify(&self, outcome: Result<&R, &E>, event: RetryEvent) {
        (self.0)(outcome, event);
    }
}

impl<Q, R, E, M: Fn() -> E> CallHook<Q, R, E> for Timeout<M> {
    fn timeout(&self) -> Option<(Duration, &dyn Fn() -> E)> {
        Some((self.0, &self.1))
    }
}

impl<Q, R, E, A: CallHook<Q, R, E>, B: CallHook<Q, R, E>> CallHook<Q, R, E> for (A, B) {
    fn verdict(&self, request: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        Verdict::stricter(self.0.verdict(request, outcome), || self.1.verdict(request, outcome))
    }

    fn notify(&self, outcome: Result<&R, &E>, event: RetryEvent) {
        self.0.notify(outcome, event);
        self.1.notify(outcome, event);
    }

    fn timeout(&self) -> Option<(Duration, &dyn Fn() -> E)> {
        shorter(self.0.timeout(), self.1.timeout())
    }
}
