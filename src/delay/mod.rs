//! From an attempt number to a delay. Everything here is pure and `const`.

pub(crate) mod backoff;
mod growth;
pub(crate) mod jitter;
pub(crate) mod series;
pub(crate) mod spread;
