//! A timer that lets other tasks run even when it is already due.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;
use core::{fmt, mem};
use std::boxed::Box;

/// A longer wait gets no timer, and never ends. Tokio would end it early, and others would panic.
pub(super) const LONGEST_SLEEP: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// Boxed to keep every retrying future small.
pub(super) struct Yielding<T>(Pin<Box<Staged<T>>>);

pin_project_lite::pin_project! {
    struct Staged<T> {
        #[pin]
        timer: Option<T>,
        stage: Stage,
    }
}

#[derive(PartialEq)]
enum Stage {
    Unpolled,
    Waiting,
    Fired,
}

impl<T: Future> Yielding<T> {
    /// `None` never fires.
    pub(super) fn new(timer: Option<T>) -> Self {
        Self(Box::pin(Staged { timer, stage: Stage::Unpolled }))
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let staged = self.0.as_mut().project();
        let Some(timer) = staged.timer.as_pin_mut() else { return Poll::Pending };
        if *staged.stage != Stage::Fired && timer.poll(cx).is_pending() {
            *staged.stage = Stage::Waiting;
            return Poll::Pending;
        }
        if mem::replace(staged.stage, Stage::Fired) == Stage::Unpolled {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}

impl<T> fmt::Debug for Yielding<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
