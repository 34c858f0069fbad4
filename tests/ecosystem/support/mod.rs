//! What the tests of more than one integration use.

#![allow(dead_code, reason = "each set of features uses its own part")]

#[cfg(all(feature = "reqwest", feature = "tokio", feature = "tower"))]
pub mod both_adapters;
#[cfg(feature = "tower")]
pub mod layer;
#[cfg(feature = "reqwest")]
pub mod middleware;
#[cfg(feature = "tokio")]
pub mod seeded;
pub mod servers;

use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy};

pub const WAIT: Duration = Duration::from_millis(100);
pub const POLICY: Policy = Policy::new(Backoff::Constant(WAIT), Jitter::None);
