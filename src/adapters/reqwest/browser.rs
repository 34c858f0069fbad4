//! Stands in for `native.rs` in a browser, where a response is held as it is.

use core::error::Error as _;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::{format, io};

use bytes::Bytes;
use reqwest_middleware::Error;
use reqwest_middleware::reqwest::{self, Body, Client, Request, RequestBuilder, Response, Url};

use crate::adapters::call::memory::MOST_PER_BODY;
use crate::adapters::call::progress::Progress;
use crate::adapters::http_rules::{RetryReport, is_error};

pub(super) struct Reply {
    pub(super) response: Response,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        Self { response }
    }

    pub(super) async fn read_ahead(&mut self, _: impl FnMut(usize) -> usize) {}

    pub(super) fn detach(&mut self) {}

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
pub(super) fn was_unsent(_: &reqwest::Error) -> bool {
    false
}

/// reqwest passes on the browser's exception as text. Its other errors of decoding are serde's.
pub(super) fn is_cut_body(error: &reqwest::Error) -> bool {
    error.is_decode()
        && error.source().is_some_and(|cause| format!("{cause}").starts_with("JsValue("))
}

/// The browser's cache would answer a retry with the failure that it has stored, and would hold a
/// hedge back until the first copy is answered.
pub(super) fn past_cache(request: Request) -> Request {
    let builder = RequestBuilder::from_parts(Client::new(), request);
    builder.fetch_cache_no_store().build().expect("the request was built already")
}

/// `fetch` cannot know which requests are retries, so this goes past the cache for a URL whose last
/// answer was an error.
pub(super) async fn execute(client: &Client, request: Request) -> reqwest::Result<Response> {
    const MOST_URLS: usize = 256;
    static FAILED: Mutex<BTreeSet<Url>> = Mutex::new(BTreeSet::new());
    let failed = || FAILED.lock().unwrap_or_else(PoisonError::into_inner);

    let url = request.url().clone();
    let has_failed = failed().contains(&url);
    let response = client.execute(if has_failed { past_cache(request) } else { request }).await?;
    let mut failed = failed();
    if !is_error(response.status()) {
        failed.remove(&url);
    } else if failed.insert(url.clone()) && failed.len() > MOST_URLS {
        *failed = BTreeSet::from([url]);
    }
    Ok(response)
}

/// A browser gives no way to make an error whose `is_timeout` is true.
pub(super) fn timed_out() -> Error {
    Error::middleware(io::Error::new(io::ErrorKind::TimedOut, "the request timed out"))
}
