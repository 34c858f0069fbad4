//! A policy joined to a clock, and the ways to retry with it.

#[macro_use]
pub(crate) mod parts;

pub(crate) mod attempts;
pub(crate) mod blocking;
mod budget_ref;
#[cfg(feature = "std")]
pub(crate) mod cancel_handle;
mod check;
mod definition;
pub(crate) mod error;
pub(crate) mod run;
pub(crate) mod session;

// rustdoc lists a type's methods in the order of their modules, so the less common ones come last.
pub(crate) mod hedge;
#[cfg(feature = "std")]
pub(crate) mod observe;
pub(crate) mod plain;
#[cfg(feature = "stream")]
pub(crate) mod reconnect;

pub use self::definition::Retry;
