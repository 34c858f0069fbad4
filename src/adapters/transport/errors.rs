//! What a failure to reach a server means.
//!
//! The types of these errors are private to their libraries, or belong to ones that we do not
//! depend on, so they are known by their `Debug` text. Each rule is anchored to the full name of a
//! library's error, so neither a service's own error nor a server's text can match it.
//! `tests/downstream` checks the real ones.

use core::fmt::Debug;
use std::format;

/// The outermost of these decides, since it may wrap the error of a body that came from elsewhere.
const LIBRARIES: &[&str] = &[
    "hyper_util::client::legacy::Error(",
    "tonic::transport::Error(",
    "hyper::Error(",
    "reqwest::Error { kind: Builder",
    "reqwest::Error { kind: Redirect",
];

const NEVER_CONNECTED: &[&str] = &[
    "hyper_util::client::legacy::Error(Connect",
    "tonic::transport::Error(Transport, ConnectError(",
    // The `connect_timeout` of a custom connector. Once connected, tonic gives hyper's errors.
    "tonic::transport::Error(Transport, Custom { kind: TimedOut",
];

/// hyper has given the request back to hyper-util, which says so with this.
const GIVEN_BACK: &str = "hyper_util::client::legacy::Error(Canceled";

/// hyper says this of a request that it never began, and of one whose HTTP/2 stream was waiting to
/// open. It has not read the body of either.
const CANCELED: &[&str] =
    &["tonic::transport::Error(Transport, hyper::Error(Canceled", "hyper::Error(Canceled"];

const UNUSABLE_REQUEST: &[&str] = &[
    "hyper_util::client::legacy::Error(UserAbsoluteUriRequired",
    "hyper_util::client::legacy::Error(UserUnsupported",
    "reqwest::Error { kind: Builder",
    "reqwest::Error { kind: Redirect",
];

/// Causes of a failure to connect. Calling a passing error final loses a call, and the reverse costs
/// only a few attempts. So this lists only what is certain.
const LASTING_CAUSES: &[&str] = &[
    // rustls, then OpenSSL: a certificate that is not trusted, and a port that does not speak TLS.
    " InvalidCertificate(",
    " InvalidMessage(InvalidContentType)",
    "reason: \"certificate verify failed\"",
    "reason: \"wrong version number\"",
    // hyper-util's proxies and its connector.
    " ProxyAuthRequired",
    "V5(Auth(",
    "\"invalid URL, ",
];

/// Whether the error will not pass by itself.
pub(crate) fn is_lasting(error: &impl Debug) -> bool {
    let text = format!("{error:?}");
    let error = library_error(&text);
    is_one_of(UNUSABLE_REQUEST, error)
        || is_one_of(NEVER_CONNECTED, error)
            && LASTING_CAUSES.iter().any(|cause| error.contains(cause))
}

/// Whether the request never left the client. `is_body_unread` is true if it has a body, and the
/// client has taken none of that.
pub(crate) fn was_unsent(error: &impl Debug, is_body_unread: bool) -> bool {
    let text = format!("{error:?}");
    let error = library_error(&text);
    is_one_of(NEVER_CONNECTED, error)
        || error.starts_with(GIVEN_BACK)
        || is_body_unread && is_one_of(CANCELED, error)
}

/// Whether hyper gave the error, as it does when a connection breaks.
#[cfg(all(feature = "reqwest", not(all(target_family = "wasm", target_os = "unknown"))))]
pub(crate) fn is_from_hyper(error: &impl Debug) -> bool {
    library_error(&format!("{error:?}")).starts_with("hyper::Error(")
}

/// `text` from the first library's error that is not inside a string, or else nothing.
fn library_error(text: &str) -> &str {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, character) in text.char_indices() {
        if !is_quoted && is_one_of(LIBRARIES, &text[at..]) {
            return &text[at..];
        }
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
    }
    ""
}

fn is_one_of(starts: &[&str], error: &str) -> bool {
    starts.iter().any(|start| error.starts_with(start))
}
