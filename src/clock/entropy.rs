//! The entropy of the real clocks: a random start per process, counting up.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::OnceLock;

pub(super) fn next(random_start: fn() -> u64) -> u64 {
    static START: OnceLock<u64> = OnceLock::new();
    static DRAWN: AtomicUsize = AtomicUsize::new(0);
    let start = *START.get_or_init(random_start);
    // A forked child inherits the start, so the process id goes in too.
    #[cfg(unix)]
    let start = start ^ crate::delay::spread::scramble(std::process::id().into());
    start.wrapping_add(DRAWN.fetch_add(1, Relaxed) as u64)
}
