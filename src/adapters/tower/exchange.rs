//! Sending a request of any type, by copying it.

use core::future::poll_fn;

use tower_service::Service;

use crate::adapters::call::exchange::Exchange;
use crate::controller::verdict::Verdict;

/// Gives `None` for a request that must not be sent twice.
pub(super) type CopyRequest<Request> = dyn Fn(&Request) -> Option<Request> + Send + Sync;

pub(super) struct CopyExchange<'a, S, Request> {
    pub(super) service: S,
    /// The request for the next attempt, if the last one could be copied.
    pub(super) next: Option<Request>,
    pub(super) copy: &'a CopyRequest<Request>,
}

impl<S: Service<Request>, Request> Exchange for CopyExchange<'_, S, Request> {
    type Request = ();
    type Response = S::Response;
    type Reply = S::Response;
    type Error = S::Error;

    fn request(&self) -> &() {
        &()
    }

    fn response(reply: &S::Response) -> &S::Response {
        reply
    }

    async fn ready(&mut self) -> Result<(), S::Error> {
        poll_fn(|cx| self.service.poll_ready(cx)).await
    }

    async fn send(&mut self, _: bool) -> Result<S::Response, S::Error> {
        let request = self.next.take().expect("a request that was not copied is not retried");
        self.next = (self.copy)(&request);
        self.service.call(request).await
    }

    fn verdict(&self, outcome: Result<&S::Response, &S::Error>, _: bool) -> Verdict {
        Verdict::retry_if(outcome.is_err())
    }

    fn can_resend(&self, _: Option<Result<&S::Response, &S::Error>>) -> bool {
        self.next.is_some()
    }
}
