//! A place for a timer that is not always running.

use core::pin::Pin;
use core::task::{Context, Poll};

pin_project_lite::pin_project! {
    pub(crate) struct Timer<D> {
        #[pin]
        delay: Option<D>,
    }
}

impl<D: Future<Output = ()>> Timer<D> {
    pub(crate) const STOPPED: Self = Self { delay: None };

    pub(crate) fn running(delay: D) -> Self {
        Self { delay: Some(delay) }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.delay.is_some()
    }

    pub(crate) fn stop(self: Pin<&mut Self>) {
        self.project().delay.set(None);
    }

    /// Stops when it fires, and is ready whenever it is stopped.
    pub(crate) fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let delay = self.as_mut().project().delay.as_pin_mut();
        delay.map_or(Poll::Ready(()), |delay| delay.poll(cx)).map(|()| self.stop())
    }

    /// Call this before polling the work that the timer limits. Work that uses up tokio's
    /// cooperative budget at every poll keeps a timer that is polled after it from ever firing.
    pub(crate) fn has_just_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        self.is_running() && self.poll(cx).is_ready()
    }

    pub(crate) fn poll_or_start(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        start: impl FnOnce() -> D,
    ) -> Poll<()> {
        if !self.is_running() {
            self.set(Self::running(start()));
        }
        self.poll(cx)
    }
}
