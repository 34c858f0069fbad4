//! What an adapter tells the caller about a response.

use crate::controller::verdict::StopReason;

/// An extension on each response from the reqwest middleware and the HTTP layer.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetryReport {
    /// How many attempts were sent, the first included.
    pub attempts: u32,
    /// Why the adapter did not try again, unless it accepted the response.
    pub gave_up: Option<StopReason>,
}
