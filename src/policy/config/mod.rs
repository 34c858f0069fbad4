//! A policy as a flat map of keys, which fits files and environment variables alike.
//!
//! What this writes must open in every later release: add keys and values, and never change one.

mod read;
mod shape;
mod value;
mod write;

const BACKOFF: &str = "backoff";
const DELAY: &str = "delay";
const INITIAL: &str = "initial";
const STEP: &str = "step";
const FACTOR: &str = "factor";
const MAX: &str = "max";
const JITTER: &str = "jitter";
const MAX_ATTEMPTS: &str = "max_attempts";
const MAX_ELAPSED: &str = "max_elapsed";
const MAX_HINT: &str = "max_hint";
const RESET_AFTER: &str = "reset_after";

const KEYS: &[&str] = &[
    BACKOFF,
    DELAY,
    INITIAL,
    STEP,
    FACTOR,
    MAX,
    JITTER,
    MAX_ATTEMPTS,
    MAX_ELAPSED,
    MAX_HINT,
    RESET_AFTER,
];
