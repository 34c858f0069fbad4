//! The types that builder methods put in a run's type parameters, and the traits that bound them.

#[macro_use]
mod methods;

pub(crate) mod as_retry;
pub(crate) mod cancel;
pub(crate) mod hooks;
pub(crate) mod outcome;
