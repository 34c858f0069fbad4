//! The entropy of the real clocks: a random start per process, counting up.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::OnceLock;

pub(super) fn next(random_start: fn() -> u64) -> u64 {
    static START: OnceLock<u64> = OnceLock::new();
    static DRAWN: AtomicUsize = AtomicUsize::new(0);
    let start = *START.get_or_init(random_start);
    #[cfg(unix)]
    let start = start ^ process_key();
    start.wrapping_add(DRAWN.fetch_add(1, Relaxed) as u64)
}

/// A forked child inherits the start, and the keys that it was made from, so the process id goes
/// in too. Asking for that is a system call, which costs more than eight retries, so each thread
/// asks again only after a fork.
#[cfg(unix)]
fn process_key() -> u64 {
    use core::cell::RefCell;

    fn key() -> u64 {
        crate::delay::spread::scramble(std::process::id().into())
    }
    std::thread_local! {
        static KNOWN: RefCell<(forkguard::Guard, u64)> = RefCell::new((forkguard::new(), key()));
    }
    KNOWN.with_borrow_mut(|(guard, known)| {
        if guard.detected_fork() {
            *known = key();
        }
        *known
    })
}
