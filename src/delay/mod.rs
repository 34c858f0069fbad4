//! From an attempt number to a delay. Everything here is pure.

pub(crate) mod backoff;
mod growth;
pub(crate) mod jitter;
pub(crate) mod schedule;
pub(crate) mod series;
pub(crate) mod spread;
