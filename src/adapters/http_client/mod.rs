//! What the HTTP layer and the reqwest middleware share.

pub(super) mod errors;
pub(super) mod origins;
#[cfg(any(feature = "tower", not(all(target_family = "wasm", target_os = "unknown"))))]
pub(super) mod response_body;

use http::{HeaderMap, StatusCode};

use super::http::classify;
use crate::controller::verdict::Verdict;

/// [`classify`], and what only the request can tell: a conflict on a key that we have sent before
/// means that the server is still working on that attempt.
pub(super) fn classify_reply(
    repeats_key: impl FnOnce() -> bool,
    status: StatusCode,
    headers: &HeaderMap,
) -> Verdict {
    let is_in_progress = status == StatusCode::CONFLICT && repeats_key();
    classify(if is_in_progress { StatusCode::SERVICE_UNAVAILABLE } else { status }, headers)
}

/// Whether the server says that it is in trouble. Such a response earns no budget.
pub(super) fn is_server_fault(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500..=599)
}
