//! One request's way through its attempts.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use std::sync::Arc;

use tower_service::Service;

use super::rules::{CopyRule, ResponseRule, Rules};
use crate::retry::hooks::ErrorHook;
use crate::retry::session::Session;
use crate::{Clock, Retry};

pin_project_lite::pin_project! {
    /// The future of a [`RetryService`](super::RetryService).
    #[must_use = "futures do nothing unless awaited"]
    pub struct ResponseFuture<S, Request, C, E = (), R = (), Q = ()>
    where
        S: Service<Request>,
        C: Clock,
    {
        #[pin]
        state: State<S::Future, C::Delay>,
        // The request for the next attempt, if it could be copied.
        spare: Option<Request>,
        service: S,
        session: Session<Arc<Retry<C>>, ()>,
        rules: Rules<E, R, Q>,
    }
}

pin_project_lite::pin_project! {
    #[project = StateProjection]
    enum State<F, D> {
        Called { #[pin] response: F },
        Waiting { #[pin] delay: D },
        Readying,
    }
}

impl<S, Request, C, E, R, Q> ResponseFuture<S, Request, C, E, R, Q>
where
    S: Service<Request> + Clone,
    C: Clock,
    Q: CopyRule<Request>,
{
    /// The first attempt goes to `ready`, which holds whatever its `poll_ready` reserved.
    #[inline]
    pub(super) fn start(
        ready: &mut S,
        request: Request,
        retry: Arc<Retry<C>>,
        rules: Rules<E, R, Q>,
    ) -> Self {
        let started = retry.now_if_timed();
        let spare = rules.requests.copy(&request);
        let state = State::Called { response: ready.call(request) };
        let service = ready.clone();
        Self { state, spare, service, session: Session::new(retry, (), started), rules }
    }
}

impl<S, Request, C, E, R, Q> Future for ResponseFuture<S, Request, C, E, R, Q>
where
    S: Service<Request>,
    C: Clock,
    E: ErrorHook<S::Error>,
    R: ResponseRule<S::Response>,
    Q: CopyRule<Request>,
{
    type Output = Result<S::Response, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        loop {
            match this.state.as_mut().project() {
                StateProjection::Called { response } => {
                    let outcome = ready!(response.poll(cx));
                    let verdict = match &outcome {
                        Ok(response) => this.rules.responses.verdict(response),
                        Err(error) => this.rules.errors.verdict(error),
                    };
                    let can_resend = this.spare.is_some();
                    let Some(wait) = this.session.wait_after(outcome.is_ok(), verdict, can_resend)
                    else {
                        return Poll::Ready(outcome);
                    };
                    // This drops the attempt's future, and with it any permit that it holds.
                    let delay = this.session.clock().delay(wait);
                    this.state.set(State::Waiting { delay });
                }
                StateProjection::Waiting { delay } => {
                    ready!(delay.poll(cx));
                    this.state.set(State::Readying);
                }
                StateProjection::Readying => {
                    ready!(this.service.poll_ready(cx))?;
                    let request =
                        this.spare.take().expect("a wait begins only with a spare request");
                    *this.spare = this.rules.requests.copy(&request);
                    this.session.resume();
                    this.state.set(State::Called { response: this.service.call(request) });
                }
            }
        }
    }
}

impl<S: Service<Request>, Request, C: Clock, E, R, Q> fmt::Debug
    for ResponseFuture<S, Request, C, E, R, Q>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
