//! Stands in for `reply.rs` in a browser, where a response is held as it is.

use core::task::{Context, Poll};
use std::io;

use reqwest_middleware::Error;
use reqwest_middleware::reqwest::Response;

use crate::adapters::http::RetryReport;

pub(super) struct Reply {
    pub(super) response: Response,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        Self { response }
    }

    pub(super) fn poll_detach(&mut self, _: &mut Context<'_>) -> Poll<bool> {
        Poll::Ready(true)
    }

    pub(super) fn into_response(self, _: RetryReport) -> Response {
        self.response
    }
}

pub(super) fn timed_out() -> Error {
    Error::middleware(io::Error::new(io::ErrorKind::TimedOut, "no response in time"))
}
