//! Failures to reach a server that will not pass by themselves.

use core::fmt::Debug;
use std::format;

/// The types behind these are private to the libraries, or belong to ones that we do not depend on,
/// so they are known by their `Debug` text. Each is chosen not to be found in a URL that an error
/// quotes.
const LASTING: &[&str] = &[
    // Every rustls error, and a body that cannot be decompressed.
    "kind: InvalidData",
    // native-tls on each platform.
    "certificate ",
    // OpenSSL, to a port that does not speak TLS.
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

pub(crate) fn is_lasting(error: &impl Debug) -> bool {
    let text = format!("{error:?}");
    LASTING.iter().any(|mark| text.contains(mark))
}
