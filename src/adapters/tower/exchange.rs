//! Sending a request of any type, by copying it.

use core::marker::PhantomData;
use core::task::{Context, Poll};
use core::time::Duration;

use tower_service::Service;

use super::copy::CopyRule;
use crate::adapters::exchange::Exchange;
use crate::controller::verdict::{StopReason, Verdict};

pub(super) struct CopyExchange<S, Request, Q> {
    service: S,
    /// The request for the next attempt, if it could be copied.
    spare: Option<Request>,
    rule: PhantomData<fn(&Q)>,
}

impl<S: Service<Request> + Clone, Request, Q: CopyRule<Request>> CopyExchange<S, Request, Q> {
    /// The first attempt goes to `ready`, which holds whatever its `poll_ready` reserved.
    pub(super) fn start(ready: &mut S, request: Request, rule: &Q) -> (Self, S::Future) {
        let spare = rule.copy(&request);
        let attempt = ready.call(request);
        (Self { service: ready.clone(), spare, rule: PhantomData }, attempt)
    }
}

impl<S: Service<Request>, Request, Q: CopyRule<Request>> Exchange for CopyExchange<S, Request, Q> {
    type Own = Q;
    type Request = ();
    type Response = S::Response;
    type Reply = S::Response;
    type Output = S::Response;
    type Error = S::Error;
    type Attempt = S::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(cx)
    }

    fn can_resend(&self) -> bool {
        self.spare.is_some()
    }

    fn resend(&mut self, rule: &Q, _: Option<Duration>) -> S::Future {
        let request = self.spare.take().expect("a resend is reserved first");
        self.spare = rule.copy(&request);
        self.service.call(request)
    }

    fn receive(&mut self, answer: Result<S::Response, S::Error>) -> Result<S::Response, S::Error> {
        answer
    }

    fn request(&self) -> &() {
        &()
    }

    fn response(reply: &S::Response) -> &S::Response {
        reply
    }

    fn verdict(&self, outcome: Result<&S::Response, &S::Error>, _: bool) -> Verdict {
        Verdict::retry_if(outcome.is_err())
    }

    fn conclude(reply: S::Response, _: u32, _: Option<StopReason>) -> S::Response {
        reply
    }
}
