//! Awaiting one future for no longer than another takes.

use core::pin::Pin;
use core::task::{Context, Poll};

/// Gives the output of `work`, or `Err` with that of `limit` if that ends first. `limit` is not
/// polled unless `work` has to wait, so it can put off making a timer until then.
pub(crate) fn before<L: Future, W: Future>(limit: L, work: W) -> Before<L, W> {
    Before { limit, work, has_waited: false }
}

pin_project_lite::pin_project! {
    pub(crate) struct Before<L, W> {
        #[pin]
        limit: L,
        #[pin]
        work: W,
        has_waited: bool,
    }
}

impl<L: Future, W: Future> Future for Before<L, W> {
    type Output = Result<W::Output, L::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        // The limit goes first once it has begun, for the reason that `Timer::has_just_fired` gives.
        let limit = this.has_waited.then(|| this.limit.as_mut().poll(cx));
        if let Poll::Ready(output) = this.work.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        *this.has_waited = true;
        limit.unwrap_or_else(|| this.limit.poll(cx)).map(Err)
    }
}
