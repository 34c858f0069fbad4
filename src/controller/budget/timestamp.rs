//! When something last happened, in one atomic.

use core::sync::atomic::Ordering::Relaxed;

use super::AtomicU32;

const NEVER: u32 = 0;

/// Methods take the time in nanoseconds, and ages in milliseconds. Many targets have no 64-bit
/// atomic, so this stores milliseconds, which wrap every 49 days.
#[derive(Debug)]
pub(super) struct Timestamp(AtomicU32);

impl Timestamp {
    pub(super) const fn never() -> Self {
        Self(AtomicU32::new(NEVER))
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.load(Relaxed) != NEVER
    }

    pub(super) fn age(&self, now: u64) -> Option<u32> {
        age(self.0.load(Relaxed), now)
    }

    pub(super) fn set(&self, now: u64) {
        self.0.store(stamp(now), Relaxed);
    }

    pub(super) fn set_if_unset(&self, now: u64) {
        let _ = self.0.compare_exchange(NEVER, stamp(now), Relaxed, Relaxed);
    }

    /// Sets it if it is unset or at least `millis` old. Of threads that race, one gets true.
    pub(super) fn renew_after(&self, millis: u32, now: u64) -> bool {
        let renew = |then| age(then, now).is_none_or(|age| age >= millis).then(|| stamp(now));
        self.0.fetch_update(Relaxed, Relaxed, renew).is_ok()
    }

    /// Unsets it if it is at least `millis` old. Of threads that race, one gets true.
    pub(super) fn expire_after(&self, millis: u32, now: u64) -> bool {
        let expire = |then| (age(then, now)? >= millis).then_some(NEVER);
        self.0.fetch_update(Relaxed, Relaxed, expire).is_ok()
    }

    pub(super) fn clear(&self) {
        // It is read first, so that healthy threads do not fight over its cache line.
        if self.is_set() {
            self.0.store(NEVER, Relaxed);
        }
    }
}

fn stamp(nanos: u64) -> u32 {
    ((nanos / 1_000_000) as u32).wrapping_add(1).max(1)
}

fn age(then: u32, now: u64) -> Option<u32> {
    // `then` can be the later of the two, if another thread read its clock after this one did.
    (then != NEVER).then(|| (stamp(now).wrapping_sub(then) as i32).unsigned_abs())
}
