//! What a failure to reach a server means.
//!
//! The types of these errors are private to their libraries, or belong to ones that we do not
//! depend on, so they are known by their `Debug` text. `tests/downstream` checks the real ones.

use core::fmt::Debug;
use std::format;

/// Calling a passing error final loses a call, and the reverse costs only a few attempts. So this
/// lists only what is certain. None of these can be part of a URL that an error quotes.
const LASTING: &[&str] = &[
    // rustls, then OpenSSL: a certificate that is not trusted, and a port that does not speak TLS.
    " InvalidCertificate(",
    " InvalidMessage(InvalidContentType)",
    "certificate verify failed",
    "wrong version number",
    // hyper-util's proxies.
    " ProxyAuthRequired",
    " Auth(",
    " SocksConnect(V5(Auth(",
    // hyper-util, for a request that it cannot send anywhere.
    "invalid URL, ",
    "legacy::Error(UserAbsoluteUriRequired",
    "legacy::Error(UserUnsupported",
];

/// Whether the error will not pass by itself.
pub(crate) fn is_lasting(error: &impl Debug) -> bool {
    let text = format!("{error:?}");
    // What follows a GOAWAY is text of the server's choosing.
    let ours = text.split("GoAway(").next().unwrap_or("");
    LASTING.iter().any(|mark| ours.contains(mark))
}

/// Whether hyper-util or tonic failed to open a connection, so that nothing was sent.
#[cfg(feature = "tower")]
pub(crate) fn never_connected(error: &impl Debug) -> bool {
    let text = format!("{error:?}");
    // A mistake here would send a request twice, so text in quotes does not count.
    let types = text.split('"').next().unwrap_or("");
    types.contains("hyper_util::client::legacy::Error(Connect")
        || types.contains("tonic::transport::Error(Transport, ConnectError(")
}
