//! The cap on what an adapter's waiting calls keep of their responses.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The most that is read of one failed response's body.
pub(crate) const MOST_PER_BODY: usize = 64 * 1024;

const MOST_IN_ALL: usize = 8 * 1024 * 1024;

/// One call's share of the cap, which is given back when this is dropped.
pub(super) struct Lease<'a> {
    /// The bytes that all calls have leased.
    used: &'a AtomicUsize,
    bytes: usize,
}

impl<'a> Lease<'a> {
    pub(super) fn new(used: &'a AtomicUsize) -> Self {
        Self { used, bytes: 0 }
    }

    /// Grows to `wanted` bytes, or as near as there is room for. Gives its new size.
    pub(super) fn grow_to(&mut self, wanted: usize) -> usize {
        let missing = wanted.min(MOST_PER_BODY).saturating_sub(self.bytes);
        let granted = |used: usize| missing.min(MOST_IN_ALL - used);
        let (Ok(used) | Err(used)) =
            self.used.fetch_update(Relaxed, Relaxed, |used| Some(used + granted(used)));
        self.bytes += granted(used);
        self.bytes
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}
