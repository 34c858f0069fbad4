//! A request's body that reports its progress as the client sends it.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::body::{plus, poll_bytes};
use crate::adapters::call::progress::Progress;

/// A client takes the next frame when it has sent the last, so a large frame is handed over in
/// slices of this size. That copies nothing.
const SLICE: usize = 64 * 1024;

pin_project_lite::pin_project! {
    pub(crate) struct Upload<B> {
        #[pin]
        body: B,
        rest_of_frame: Bytes,
        // With `None`, frames pass through as they are.
        progress: Option<Progress>,
    }
}

/// Whether `body` could take long enough to send that its progress matters.
pub(crate) fn may_take_long(body: &impl Body) -> bool {
    body.size_hint().upper().is_none_or(|size| size > SLICE as u64)
}

impl<B> Upload<B> {
    pub(crate) fn new(body: B, progress: Option<Progress>) -> Self {
        Self { body, rest_of_frame: Bytes::new(), progress }
    }
}

impl<B: Body> Body for Upload<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.project();
        let Some(progress) = this.progress else { return poll_bytes(this.body, cx) };
        let rest = this.rest_of_frame;
        if rest.is_empty() {
            match ready!(poll_bytes(this.body, cx)?).map(Frame::into_data) {
                Some(Ok(data)) => *rest = data,
                end => return Poll::Ready(end.and_then(Result::err).map(Ok)),
            }
        }
        let slice = rest.split_to(rest.len().min(SLICE));
        progress.advance(slice.len());
        Poll::Ready(Some(Ok(Frame::data(slice))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest_of_frame.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        plus(&self.body.size_hint(), self.rest_of_frame.len())
    }
}
