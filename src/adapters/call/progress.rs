//! How a request's body tells its call that the upload is going on, which restarts the timeout.

#![cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP bodies report progress"))]

use core::mem;
use core::task::{Context, Poll, Waker};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    has_advanced: bool,
    call: Option<Waker>,
}

impl Progress {
    pub(crate) fn advance(&self) {
        let old = mem::replace(&mut *self.lock(), State { has_advanced: true, call: None });
        old.call.into_iter().for_each(Waker::wake);
    }

    /// Ready if the upload has advanced since this was last ready.
    pub(crate) fn poll_advanced(&self, cx: &mut Context<'_>) -> Poll<()> {
        let waiting = State { has_advanced: false, call: Some(cx.waker().clone()) };
        let old = mem::replace(&mut *self.lock(), waiting);
        if old.has_advanced { Poll::Ready(()) } else { Poll::Pending }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
