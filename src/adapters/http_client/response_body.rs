//! A response's body, of which the start may have been read already.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use std::boxed::Box;

use bytes::{Buf, Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};

/// The most of a failed response that a waiting call keeps.
pub(crate) const LONGEST_KEPT: usize = 64 * 1024;

pin_project_lite::pin_project! {
    /// The body of a response from an `HttpRetryLayer`. It yields all that the service's own body
    /// does, including what the layer read of it to free its connection.
    pub struct ResponseBody<B>
    where
        B: Body,
    {
        #[pin]
        untouched: Option<B>,
        ahead: Option<Box<Ahead<B>>>,
    }
}

/// In the order in which they are yielded.
struct Ahead<B: Body> {
    data: BytesMut,
    /// What stopped the reading: trailers, an error, or data past the limit.
    next: Option<Result<Frame<Bytes>, B::Error>>,
    rest: Option<Pin<Box<B>>>,
}

impl<B: Body> ResponseBody<B> {
    pub(crate) fn new(body: B) -> Self {
        Self { untouched: Some(body), ahead: None }
    }

    /// Reads on until the body ends, which gives true, or its data pass `limit` bytes.
    pub(crate) fn poll_read_ahead(&mut self, limit: usize, cx: &mut Context<'_>) -> Poll<bool> {
        let rest = self.untouched.take().map(Box::pin);
        let ahead = self
            .ahead
            .get_or_insert_with(|| Box::new(Ahead { data: BytesMut::new(), next: None, rest }));
        while let Some(rest) = &mut ahead.rest {
            let room = limit.saturating_sub(ahead.data.len());
            if ahead.next.is_some() || rest.size_hint().lower() > room as u64 {
                return Poll::Ready(false);
            }
            match ready!(poll_bytes(rest.as_mut(), cx)) {
                Some(Ok(frame)) if frame.is_data() => match frame.data_ref() {
                    Some(data) if data.len() <= room => ahead.data.extend_from_slice(data),
                    _ => ahead.next = Some(Ok(frame)),
                },
                end => (ahead.next, ahead.rest) = (end, None),
            }
        }
        Poll::Ready(true)
    }

    /// The trailers, if they are all that there is.
    #[cfg(feature = "tower")]
    pub(crate) fn only_trailers(&self) -> Option<&http::HeaderMap> {
        let ahead = self.ahead.as_ref().filter(|ahead| ahead.data.is_empty())?;
        ahead.next.as_ref()?.as_ref().ok()?.trailers_ref()
    }

    /// Whether the body failed before it had any data.
    #[cfg(feature = "tower")]
    pub(crate) fn failed_at_once(&self) -> bool {
        let failed = |ahead: &Ahead<B>| ahead.data.is_empty() && matches!(ahead.next, Some(Err(_)));
        self.ahead.as_deref().is_some_and(failed)
    }

    fn unread(&self) -> Option<&B> {
        self.untouched.as_ref().or_else(|| self.ahead.as_ref()?.rest.as_deref())
    }
}

impl<B: Body> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.project();
        let unread = match this.ahead {
            None => this.untouched.as_pin_mut(),
            Some(ahead) if !ahead.data.is_empty() => {
                return Poll::Ready(Some(Ok(Frame::data(ahead.data.split().freeze()))));
            }
            Some(ahead) if ahead.next.is_some() => return Poll::Ready(ahead.next.take()),
            Some(ahead) => ahead.rest.as_mut().map(Pin::as_mut),
        };
        unread.map_or(Poll::Ready(None), |body| poll_bytes(body, cx))
    }

    fn is_end_stream(&self) -> bool {
        self.ahead.as_ref().is_none_or(|ahead| ahead.data.is_empty() && ahead.next.is_none())
            && self.unread().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let unread = self.unread().map_or(SizeHint::with_exact(0), Body::size_hint);
        let Some(ahead) = &self.ahead else { return unread };
        match &ahead.next {
            // An exact size would let a reader stop short of the error.
            Some(Err(_)) => plus(&SizeHint::new(), ahead.data.len()),
            Some(Ok(frame)) => {
                plus(&unread, ahead.data.len() + frame.data_ref().map_or(0, Bytes::len))
            }
            None => plus(&unread, ahead.data.len()),
        }
    }
}

impl<B: Body> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

/// The next frame, with its data as `Bytes`. Data that are `Bytes` already are not copied.
pub(crate) fn poll_bytes<B: Body>(
    body: Pin<&mut B>,
    cx: &mut Context<'_>,
) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
    body.poll_frame(cx)
        .map_ok(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining())))
}

pub(crate) fn plus(hint: &SizeHint, bytes: usize) -> SizeHint {
    let mut sum = SizeHint::new();
    sum.set_lower(hint.lower().saturating_add(bytes as u64));
    if let Some(upper) = hint.upper() {
        sum.set_upper(upper.saturating_add(bytes as u64));
    }
    sum
}
