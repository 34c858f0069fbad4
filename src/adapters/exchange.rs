//! What the attempt loop needs from each kind of client.

use core::time::Duration;

use crate::controller::verdict::Verdict;

/// One call's request, and the way to send it. It describes what happened, and decides nothing.
pub(super) trait Exchange {
    /// The request, as the caller's closures see it.
    type Request;
    /// The response, as the caller's closures see it.
    type Response;
    /// The response, with whatever the loop has read of its body.
    type Reply;
    type Error;

    fn request(&self) -> &Self::Request;

    fn response(reply: &Self::Reply) -> &Self::Response;

    /// Waits until the service can take another attempt.
    async fn ready(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Makes one attempt. `time_left` is what remains of the call's time limit.
    async fn send(&mut self, time_left: Option<Duration>) -> Result<Self::Reply, Self::Error>;

    /// Reads on until `reply` shows how the attempt went, if its head does not.
    async fn read_status(&mut self, _reply: &mut Self::Reply) {}

    /// The adapter's own rule, which applies where the caller has given none.
    fn verdict(&self, outcome: Result<&Self::Reply, &Self::Error>, is_resend: bool) -> Verdict;

    /// Whether the server says that it is in trouble. Such a response is never a success.
    fn is_server_fault(&self, _reply: &Self::Reply) -> bool {
        false
    }

    /// Whether the server says that the client is sending too much.
    fn is_throttled(&self, _reply: &Self::Reply) -> bool {
        false
    }

    /// Reads `reply` into memory, so that it holds no connection. Gives false if it is too large.
    async fn detach(_reply: &mut Self::Reply) -> bool {
        true
    }

    fn can_resend(&self) -> bool;

    /// Like `can_resend`, but the answer holds until the next `send`. To that end, it may break
    /// off an upload that is still going on.
    fn reserve_resend(&mut self) -> bool {
        self.can_resend()
    }
}
