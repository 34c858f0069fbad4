//! What the layer may send again.

use super::layer::RetryLayer;
use crate::sealed::Sealed;

/// What [`RetryLayer::assume_idempotent`] sets.
#[derive(Clone, Copy, Debug)]
pub struct AssumeIdempotent;

/// The closure given to `copy_request`.
#[derive(Clone, Debug)]
pub struct CopyRequest<F>(pub(super) F);

impl Sealed for AssumeIdempotent {}
impl<F> Sealed for CopyRequest<F> {}

/// A [`RetryLayer`] that has been told which requests it may send twice.
#[diagnostic::on_unimplemented(
    message = "tell the retry layer what is safe to resend, with `.assume_idempotent()` or `.copy_request(f)`",
    note = "for HTTP and gRPC, use `HttpRetryLayer`"
)]
pub trait KnowsWhatToResend: Sealed {}

impl<C, H, Q> Sealed for RetryLayer<C, H, Q> {}
impl<C, H> KnowsWhatToResend for RetryLayer<C, H, AssumeIdempotent> {}
impl<C, H, F> KnowsWhatToResend for RetryLayer<C, H, CopyRequest<F>> {}

/// How a [`RetryLayer`] copies a `Request`.
#[diagnostic::on_unimplemented(
    message = "the retry layer cannot copy a `{Request}`",
    note = "make the request `Clone`, or use `.copy_request(f)`; for HTTP and gRPC, use `HttpRetryLayer`"
)]
pub trait CopyRule<Request>: Sealed {
    #[doc(hidden)]
    fn copy(&self, request: &Request) -> Option<Request>;
}

#[diagnostic::do_not_recommend]
impl<Request: Clone> CopyRule<Request> for AssumeIdempotent {
    fn copy(&self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

impl<Request, F: Fn(&Request) -> Option<Request>> CopyRule<Request> for CopyRequest<F> {
    fn copy(&self, request: &Request) -> Option<Request> {
        (self.0)(request)
    }
}
