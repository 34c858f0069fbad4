//! From an attempt number to a delay. Everything here is pure and `const`.

pub(crate) mod backoff;
mod growth;
pub(crate) mod jitter;
pub(crate) mod series;
pub(crate) mod spread;

/// Marks a branch as unlikely, so that the default shape and jitter each skip a jump table.
#[cold]
const fn less_common() {}
