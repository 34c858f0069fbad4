//! What an adapter tells the loop about its requests and responses.

use core::task::{Context, Poll};
use core::time::Duration;
use std::sync::Arc;

use crate::controller::budget::Budget;
use crate::controller::verdict::{StopReason, Verdict};

/// One call's request, and the way to send it. It makes no decision.
pub(super) trait Exchange {
    /// The adapter's own part of its settings.
    type Own;
    /// The request and the response, as the caller's closures see them.
    type Request;
    type Response;
    /// The response as the call holds it, and as the caller gets it.
    type Reply;
    type Output;
    type Error;
    type Attempt: Future;

    /// Ready when the service can take another attempt.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn can_resend(&self) -> bool;

    /// Like `can_resend`, but a yes holds until the next `resend`. It may break off an upload.
    fn reserve_resend(&mut self) -> bool {
        self.can_resend()
    }

    fn resend(&mut self, own: &Self::Own, time_left: Option<Duration>) -> Self::Attempt;

    fn receive(
        &mut self,
        answer: <Self::Attempt as Future>::Output,
    ) -> Result<Self::Reply, Self::Error>;

    /// Ready when `reply` shows how the attempt went, which its head may not.
    fn poll_status(&mut self, _reply: &mut Self::Reply, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn request(&self) -> &Self::Request;

    fn response(reply: &Self::Reply) -> &Self::Response;

    /// The rule for whatever the caller has given none for.
    fn verdict(&self, outcome: Result<&Self::Reply, &Self::Error>, is_resend: bool) -> Verdict;

    fn is_server_fault(&self, _reply: &Self::Reply) -> bool {
        false
    }

    /// The budget of the request's origin. A success needs none if that is whole.
    fn origin_budget(&self, _own: &Self::Own, _is_success: bool) -> Option<Arc<Budget>> {
        None
    }

    /// Reads `reply` into memory, so that it holds no connection. False if it is too large.
    fn poll_detach(&mut self, _reply: &mut Self::Reply, _: &mut Context<'_>) -> Poll<bool> {
        Poll::Ready(true)
    }

    fn conclude(reply: Self::Reply, attempts: u32, gave_up: Option<StopReason>) -> Self::Output;
}
