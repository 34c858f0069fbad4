//! What the wrappers of request and response bodies share.

use core::error::Error;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::boxed::Box;

use bytes::{Buf, Bytes};
use http::{HeaderMap, HeaderValue};
use http_body::{Body, Frame, SizeHint};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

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

/// Frees what `headers` do not need. A map has room to spare, which its clone has not. hyper's
/// header values point into its read buffer, and keep all of that alive.
pub(crate) fn shrink(headers: &mut HeaderMap) {
    *headers = headers.clone();
    for value in headers.values_mut() {
        if let Ok(mut copy) = HeaderValue::from_bytes(value.as_bytes()) {
            copy.set_sensitive(value.is_sensitive());
            *value = copy;
        }
    }
}
