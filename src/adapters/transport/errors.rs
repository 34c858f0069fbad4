//! What a failure to reach a server means.
//!
//! The types of these errors are private to their libraries, or belong to ones that we do not
//! depend on, so they are known by their `Debug` text. That text counts only if the error itself is a
//! library's, and not if it wraps or quotes one. `tests/downstream` checks the real ones.

use core::fmt::{self, Debug, Write};
use std::string::String;

const LIBRARIES: &[&str] = &[
    "hyper_util::client::legacy::Error",
    "tonic::transport::Error",
    "hyper::Error",
    "reqwest::Error",
];

/// No more of an error's text is read than this, which leaves room for a long URL before the cause.
const LONGEST_TEXT: usize = 16 * 1024;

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
    " InvalidMessage(InvalidContentType",
    "reason: \"certificate verify failed\"",
    "reason: \"wrong version number\"",
    // hyper-util's proxies and its connector.
    " ProxyAuthRequired",
    "V5(Auth(",
    "\"invalid URL, ",
];

/// Whether the error will not pass by itself.
pub(crate) fn is_lasting(error: &impl Debug) -> bool {
    let text = library_text(error);
    is_one_of(UNUSABLE_REQUEST, &text)
        || is_one_of(NEVER_CONNECTED, &text)
            && LASTING_CAUSES.iter().any(|cause| text.contains(cause))
}

/// Whether the request never left the client. `is_body_unread` is true if it has a body, and the
/// client has taken none of that.
pub(crate) fn was_unsent(error: &impl Debug, is_body_unread: bool) -> bool {
    let text = library_text(error);
    is_one_of(NEVER_CONNECTED, &text)
        || text.starts_with(GIVEN_BACK)
        || is_body_unread && is_one_of(CANCELED, &text)
}

/// Whether hyper or hyper-util gave the error, as they do when a connection fails.
#[cfg(feature = "reqwest")]
pub(crate) fn is_from_hyper(error: impl Debug) -> bool {
    library_text(&error).starts_with("hyper")
}

/// The start of a library's error as one line of text, or nothing for any other error. For reqwest's
/// failure to send a request, it is the text of the cause.
fn library_text(error: &dyn Debug) -> String {
    let mut start = Start(String::new());
    // With `#`, `anyhow` shows the error that it holds, and not its message and a backtrace.
    let _ = write!(start, "{error:#?}");
    let text = match start.0.strip_prefix("reqwest::Error {\n    kind: Request,") {
        Some(fields) => fields.split_once("\n    source: ").map_or("", |(_, cause)| cause),
        None => &start.0,
    };
    text.replace(",\n", ", \n").replace("{\n", "{ \n").lines().map(str::trim_start).collect()
}

/// Takes the pieces of a `Debug` text, and fails as soon as the rest is of no use.
struct Start(String);

impl Write for Start {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        // A type writes its name as a piece of its own, which a text that quotes it does not.
        let is_foreign = self.0.is_empty() && !LIBRARIES.contains(&piece);
        if is_foreign || self.0.len() + piece.len() > LONGEST_TEXT {
            return Err(fmt::Error);
        }
        self.0.write_str(piece)
    }
}

fn is_one_of(starts: &[&str], error: &str) -> bool {
    starts.iter().any(|start| error.starts_with(start))
}
