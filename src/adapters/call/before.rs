//! Awaiting one future for no longer than another takes.

use core::pin::Pin;
use core::task::{Context, Poll};

/// Gives the output of `work`, or `Err` with that of `limit` if that ends first. `limit` is not
/// polled unless `work` has to wait, so it can put off making a timer until then.
pub(crate) fn before<L: Future, W: Future>(limit: L, work: W) -> Before<L, W> {
    Before { limit, work }
}

pin_project_lite::pin_project! {
    pub(crate) struct Before<L, W> {
        #[pin]
        limit: L,
        #[pin]
        work: W,
    }
}

impl<L: Future, W: Future> Future for Before<L, W> {
    type Output = Result<W::Output, L::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.work.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => this.limit.poll(cx).map(Err),
        }
    }
}
