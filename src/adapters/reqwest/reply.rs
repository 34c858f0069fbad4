//! A `reqwest::Response` that a waiting call can hold without its connection.

use core::mem;
use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use std::boxed::Box;
use std::io;

use bytes::Bytes;
use http_body::{Body as _, Frame};
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{Body, Response, ResponseBuilderExt};

use crate::adapters::http::RetryReport;
use crate::adapters::http_client::response_body::{LONGEST_KEPT, ResponseBody};

pub(super) struct Reply {
    pub(super) response: Response,
    /// Taken out of the response, once a call has begun to read it.
    body: Option<Box<ResponseBody<Body>>>,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        Self { response, body: None }
    }

    pub(super) fn poll_detach(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let take_out =
            || ResponseBody::new(replace_body(&mut self.response, Body::default())).into();
        self.body.get_or_insert_with(take_out).poll_read_ahead(LONGEST_KEPT, cx)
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

/// An error whose `is_timeout` is true. reqwest has no constructor for its errors, but it wraps
/// that of a body.
pub(super) fn timed_out() -> Error {
    struct TimedOut;

    impl http_body::Body for TimedOut {
        type Data = Bytes;
        type Error = io::Error;

        fn poll_frame(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
            Poll::Ready(Some(Err(io::Error::new(io::ErrorKind::TimedOut, "no response in time"))))
        }
    }

    match pin!(Body::wrap(TimedOut)).poll_frame(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Some(Err(error))) => error.into(),
        _ => unreachable!("the body fails at once"),
    }
}
