//! Stands in for `native.rs` in a browser, where a response is held as it is.

use std::io;

use bytes::Bytes;
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{Body, Response};

use crate::adapters::call::progress::Progress;
use crate::adapters::http_rules::RetryReport;
use crate::adapters::transport::memory::{MOST_PER_BODY, Memory};

pub(super) struct Reply {
    pub(super) response: Response,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        Self { response }
    }

    pub(super) async fn read_ahead(&mut self, _: &Memory) {}

    pub(super) fn truncate(&mut self) -> bool {
        false
    }

    pub(super) fn into_response(self, _: RetryReport) -> Response {
        self.response
    }
}

pub(super) fn watch(_: &mut Body) -> Option<Progress> {
    None
}

/// A browser gives a body whole or not at all, so one that says that it is large is left unread.
pub(super) async fn start_of_body(response: Response) -> Bytes {
    if response.content_length().is_some_and(|length| length > MOST_PER_BODY as u64) {
        return Bytes::new();
    }
    let body = response.bytes().await.unwrap_or_default();
    Bytes::copy_from_slice(&body[..body.len().min(MOST_PER_BODY)])
}

/// A browser does not say how far a request got.
pub(super) fn never_connected(_: &Error) -> bool {
    false
}

pub(super) fn timed_out() -> Error {
    Error::middleware(io::Error::new(io::ErrorKind::TimedOut, "no response in time"))
}
