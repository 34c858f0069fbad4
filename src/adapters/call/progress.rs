//! The timeout of an attempt, which allows for its upload.

#![cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP bodies report progress"))]

use core::future::poll_fn;
use core::mem;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::before::before;
use crate::clock::Clock;
use crate::controller::verdict::Cause;
use crate::retry::Retry;
use crate::retry::session::Session;

/// The slowest upload, in bytes a second, that is not taken to have stalled.
const SLOWEST_UPLOAD: usize = 128 * 1024;

/// About the most that the sockets' buffers at both ends hold on Linux. That much of what the client
/// has taken may have yet to reach the server.
const MOST_BUFFERED: usize = 10 * 1024 * 1024;

/// What can be known of an upload.
pub(crate) enum Sending {
    /// The client takes this many bytes at once.
    AtOnce(usize),
    Watched(Progress),
}

/// How a request's body tells its call that the client has taken more of it.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    new_bytes: usize,
    call: Option<Waker>,
}

/// Ends when an attempt's time is up. That time starts again whenever its upload advances, and is
/// longer by what the bytes that may still be on their way need.
pub(super) async fn time_out<C: Clock>(
    session: &Session<Retry<&C>>,
    timeout: Duration,
    sending: Sending,
) -> Cause {
    let allowing_for = |bytes: usize| {
        session
            .timeout(timeout.saturating_add(Duration::from_secs((bytes / SLOWEST_UPLOAD) as u64)))
    };
    let progress = match sending {
        Sending::AtOnce(bytes) => return allowing_for(bytes).await,
        Sending::Watched(progress) => progress,
    };
    let mut buffered = 0_usize;
    loop {
        match before(poll_fn(|cx| progress.poll_advanced(cx)), allowing_for(buffered)).await {
            Ok(limit) => return limit,
            Err(bytes) => buffered = buffered.saturating_add(bytes).min(MOST_BUFFERED),
        }
        // A busy upload could otherwise restart the timer before it ever fired.
        if session.time_left() == Some(Duration::ZERO) {
            return Cause::Deadline;
        }
    }
}

impl Progress {
    pub(crate) fn advance(&self, bytes: usize) {
        let mut state = self.lock();
        state.new_bytes = state.new_bytes.saturating_add(bytes);
        let call = state.call.take();
        drop(state);
        call.into_iter().for_each(Waker::wake);
    }

    /// Ready with the bytes that the client has taken since this was last ready.
    fn poll_advanced(&self, cx: &mut Context<'_>) -> Poll<usize> {
        let waiting = State { new_bytes: 0, call: Some(cx.waker().clone()) };
        let old = mem::replace(&mut *self.lock(), waiting);
        if old.new_bytes > 0 { Poll::Ready(old.new_bytes) } else { Poll::Pending }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
