//! The cap on what an adapter's waiting calls keep of their responses.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;

use http::{HeaderMap, HeaderValue};

/// The most that is kept of one failed response's body.
pub(crate) const MOST_PER_BODY: usize = 64 * 1024;

const MOST_IN_ALL: usize = 8 * 1024 * 1024;

/// The bytes in use. Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<AtomicUsize>);

/// One response's share, which is given back when this is dropped.
pub(crate) struct Lease {
    memory: Memory,
    bytes: usize,
}

impl Memory {
    pub(crate) fn lease(&self) -> Lease {
        Lease { memory: self.clone(), bytes: 0 }
    }
}

impl Lease {
    /// Takes up to `wanted` more bytes, and says how many.
    pub(crate) fn grow(&mut self, wanted: usize) -> usize {
        let wanted = wanted.min(MOST_PER_BODY - self.bytes);
        let granted = |used: usize| wanted.min(MOST_IN_ALL - used);
        let (Ok(used) | Err(used)) =
            self.memory.0.fetch_update(Relaxed, Relaxed, |used| Some(used + granted(used)));
        self.bytes += granted(used);
        granted(used)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.memory.0.fetch_sub(self.bytes, Relaxed);
    }
}

/// Frees what `headers` do not need. A map has room to spare, which its clone has not. hyper's
/// header values point into its read buffer, and keep all of that alive.
pub(crate) fn shrink(headers: &mut HeaderMap) {
    *headers = headers.clone();
    for value in headers.values_mut() {
        if let Ok(mut copy) = HeaderValue::from_bytes(value.as_bytes()) {
            copy.set_sensitive(value.is_sensitive());
            *value = copy;
        }
    }
}
