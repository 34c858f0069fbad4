//! A policy joined to a clock, and the ways to retry with it.

#[macro_use]
mod methods;

pub(crate) mod as_retry;
pub(crate) mod attempts;
pub(crate) mod blocking;
mod budget_ref;
pub(crate) mod cancel;
#[cfg(feature = "std")]
pub(crate) mod cancel_handle;
mod check;
mod definition;
pub(crate) mod error;
mod events;
pub(crate) mod hooks;
pub(crate) mod outcome;
pub(crate) mod run;
pub(crate) mod session;
pub(crate) mod timeout;
pub(crate) mod timer;

// rustdoc lists a type's methods in the order of their modules, so the less common ones come last.
pub(crate) mod hedge;
#[cfg(feature = "std")]
pub(crate) mod observe;
pub(crate) mod plain;
#[cfg(feature = "stream")]
pub(crate) mod reconnect;

pub use self::definition::Retry;
