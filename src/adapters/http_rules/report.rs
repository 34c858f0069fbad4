//! What an adapter tells the caller about a response.

use crate::controller::verdict::StopReason;

/// What became of a call: an extension on each response from the reqwest middleware and the HTTP
/// layer.
///
/// An error has no extensions. So when the middleware gives up, it also puts the report in the
/// request's extensions, where an outer middleware can read it.
///
/// ```
/// use holdoff::http::RetryReport;
///
/// fn log<B>(response: &http::Response<B>) {
///     if let Some(RetryReport { attempts, gave_up: Some(why), .. }) = response.extensions().get() {
///         eprintln!("{} after {attempts} attempts: {why}", response.status());
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RetryReport {
    /// How many attempts were sent, the first included.
    pub attempts: u32,
    /// Whether any attempt was hedged, which means that a second copy of it was sent.
    pub hedged: bool,
    /// Why the adapter did not try again, unless it accepted the response.
    pub gave_up: Option<StopReason>,
}
