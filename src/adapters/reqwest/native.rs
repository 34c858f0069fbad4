//! reqwest's bodies and errors, outside a browser.

use core::error::Error as StdError;
use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use core::{iter, mem};
use std::io;
use std::vec::Vec;

use bytes::Bytes;
use http_body::{Body as _, Frame};
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{self, Body, Client, Request, Response, ResponseBuilderExt};

use crate::adapters::call::before::before;
use crate::adapters::call::kept::READ_AHEAD_TIMEOUT;
use crate::adapters::call::memory::MOST_PER_BODY;
use crate::adapters::call::progress::Progress;
use crate::adapters::http_rules::RetryReport;
use crate::adapters::transport::body::shrink;
use crate::adapters::transport::errors;
use crate::adapters::transport::response_body::ResponseBody;
use crate::adapters::transport::upload::{Upload, may_take_long};

/// A response that a waiting call can hold without its connection.
pub(super) struct Reply {
    pub(super) response: Response,
    /// Taken out of the response, once a call has begun to read it.
    body: Option<ResponseBody<Body>>,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        Self { response, body: None }
    }

    pub(super) async fn read_ahead(&mut self, room_for: impl FnMut(usize) -> usize) {
        let response = &mut self.response;
        let body = self.body.get_or_insert_with(|| {
            shrink(response.headers_mut());
            let body = ResponseBody::new(replace_body(response, Body::default()));
            if response.extensions().is_empty() {
                // This frees the table that carried the URL.
                *response.extensions_mut() = http::Extensions::new();
            }
            body
        });
        body.read_ahead(room_for).await;
    }

    pub(super) fn start_of_body(&self) -> &[u8] {
        self.body.as_ref().map_or(&[], ResponseBody::start)
    }

    pub(super) fn truncate(&mut self) -> bool {
        self.body.as_mut().is_some_and(ResponseBody::truncate)
    }

    /// A middleware below may have put a permit in the extensions.
    pub(super) fn detach(&mut self) {
        self.response.extensions_mut().clear();
    }

    pub(super) fn into_response(mut self, report: RetryReport) -> Response {
        if let Some(body) = self.body {
            replace_body(&mut self.response, Body::wrap(body));
        }
        self.response.extensions_mut().insert(report);
        self.response
    }
}

/// reqwest gives up a body only through `http::Response`, which takes the URL as an extension.
fn replace_body(response: &mut Response, body: Body) -> Body {
    let carrier = http::Response::builder().url(response.url().clone()).body(());
    let url = carrier.expect("only an extension was set").into_parts().0.extensions;
    let old = mem::replace(response, http::Response::new(Body::default()).into());
    let (mut head, old_body) = http::Response::from(old).into_parts();
    head.extensions.extend(url);
    *response = http::Response::from_parts(head, body).into();
    old_body
}

/// Makes a streaming body report its progress.
pub(super) fn watch(stream: &mut Body) -> Option<Progress> {
    let progress = may_take_long(stream).then(Progress::default)?;
    *stream = Body::wrap(Upload::new(mem::take(stream), Some(progress.clone())));
    Some(progress)
}

/// As much of a failed response's body as is worth keeping and waiting for.
pub(super) async fn start_of_body(mut response: Response) -> Bytes {
    let mut start = Vec::new();
    let read = async {
        while let (room @ 1.., Ok(Some(chunk))) =
            (MOST_PER_BODY - start.len(), response.chunk().await)
        {
            start.extend_from_slice(&chunk[..chunk.len().min(room)]);
        }
    };
    // reqwest runs on tokio, so that timer is there whatever clock the run has.
    let _ = before(async { tokio::time::sleep(READ_AHEAD_TIMEOUT).await }, read).await;
    start.into()
}

pub(super) fn was_unsent(error: &reqwest::Error) -> bool {
    // `is_connect` is also true if the request's body came from a call that failed to connect.
    errors::was_unsent(error, false)
}

/// Whether reading a body failed on its way, and not in decoding what had arrived.
pub(super) fn is_cut_body(error: &reqwest::Error) -> bool {
    let causes = || iter::successors(Some(error as &dyn StdError), |&cause| cause.source());
    // With a timeout, reqwest calls the `io::Error` of a decompressor an error of the body too.
    let is_body = causes().filter_map(|cause| cause.downcast_ref()).any(reqwest::Error::is_body);
    causes().any(errors::is_from_hyper) || is_body && !causes().any(|cause| cause.is::<io::Error>())
}

/// reqwest has no cache of its own.
pub(super) fn past_cache(request: Request) -> Request {
    request
}

pub(super) async fn execute(client: &Client, request: Request) -> reqwest::Result<Response> {
    client.execute(request).await
}

/// An error whose `is_timeout` is true. reqwest has no constructor for its errors, but it wraps
/// that of a body. It words the message itself, so only the source can name the timeout.
pub(super) fn timed_out() -> Error {
    struct TimedOut;

    impl http_body::Body for TimedOut {
        type Data = Bytes;
        type Error = io::Error;

        fn poll_frame(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
            Poll::Ready(Some(Err(io::Error::new(io::ErrorKind::TimedOut, "the request timed out"))))
        }
    }

    match pin!(Body::wrap(TimedOut)).poll_frame(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Some(Err(error))) => error.into(),
        _ => unreachable!("the body fails at once"),
    }
}
