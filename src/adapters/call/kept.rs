//! What a call keeps of its last attempt, in case it has to give up before the next one ends.

use core::sync::atomic::AtomicUsize;
use core::time::Duration;
use std::boxed::Box;

use super::before::before;
use super::exchange::{Exchange, Outcome};
use super::memory::Lease;
use crate::clock::Clock;
use crate::controller::wait::Fallback;

/// How long a call reads a failed response, and so holds its connection.
pub(crate) const READ_AHEAD_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Kept<'a, X: Exchange> {
    pub(super) outcome: Outcome<X>,
    /// How much longer the response's body may be read. `None` once the reading is over.
    time_to_read: Option<Duration>,
    /// The body was too large or too slow to keep, so it ends in an error.
    pub(super) is_cut: bool,
    lease: Lease<'a>,
}

impl<'a, X: Exchange> Kept<'a, X> {
    pub(super) fn new(outcome: Outcome<X>, memory: &'a AtomicUsize) -> Self {
        let time_to_read = Some(READ_AHEAD_TIMEOUT);
        Self { outcome, time_to_read, is_cut: false, lease: Lease::new(memory) }
    }

    pub(super) fn fallback(&self) -> Fallback {
        if self.is_cut { Fallback::Partial } else { Fallback::Whole }
    }

    /// Reads a response's body into memory, which frees its connection. The caller drops this future
    /// when `wait` is over, and may go on with the reading in its next wait.
    pub(super) async fn read_during(&mut self, wait: Duration, clock: &impl Clock) {
        if let (Ok(reply), Some(allowed)) = (&mut self.outcome, self.time_to_read) {
            self.time_to_read = Some(allowed.saturating_sub(wait));
            let reading = X::read_ahead(reply, |wanted| self.lease.grow_to(wanted));
            let _ = before(async { clock.timeout(allowed).await }, reading).await;
        }
        self.stop_reading();
    }

    fn stop_reading(&mut self) {
        self.is_cut = self.outcome.as_mut().is_ok_and(X::truncate);
        self.time_to_read = None;
    }

    /// Lets go of any connection or permit that a response holds. Gives `None` if it cannot.
    pub(super) fn detach(mut self: Box<Self>) -> Option<Box<Self>> {
        self.stop_reading();
        self.outcome.as_mut().map_or(true, X::detach).then_some(self)
    }
}
