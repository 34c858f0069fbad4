//! The layer's closures, and what stands in for those not given.

use crate::Verdict;

#[derive(Clone)]
pub(super) struct Rules<E, R, Q> {
    pub(super) errors: E,
    pub(super) responses: R,
    pub(super) requests: Q,
}

/// The closure given to `classify_response`, or `()` to accept every response.
pub trait ResponseRule<Response> {
    fn verdict(&self, response: &Response) -> Verdict;
}

impl<Response> ResponseRule<Response> for () {
    #[inline]
    fn verdict(&self, _: &Response) -> Verdict {
        Verdict::Stop
    }
}

impl<Response, F: Fn(&Response) -> Verdict> ResponseRule<Response> for F {
    #[inline]
    fn verdict(&self, response: &Response) -> Verdict {
        self(response)
    }
}

/// The closure given to `copy_request`, or `()` to clone.
#[diagnostic::on_unimplemented(
    message = "the retry layer cannot copy a `{Request}`",
    note = "make the request `Clone`, or give the layer a `copy_request` function"
)]
pub trait CopyRule<Request> {
    fn copy(&self, request: &Request) -> Option<Request>;
}

#[diagnostic::do_not_recommend]
impl<Request: Clone> CopyRule<Request> for () {
    #[inline]
    fn copy(&self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<Request, F: Fn(&Request) -> Option<Request>> CopyRule<Request> for F {
    #[inline]
    fn copy(&self, request: &Request) -> Option<Request> {
        self(request)
    }
}
