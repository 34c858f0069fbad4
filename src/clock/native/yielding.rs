//! A timer that lets other tasks run even when it is already due.

use core::fmt;
use core::mem::{self, ManuallyDrop};
use core::pin::Pin;
use core::task::{Context, Poll};
use std::boxed::Box;

/// Boxed to keep every retrying future small. `None` never fires.
pub(super) struct Yielding<T>(ManuallyDrop<Option<Pin<Box<Staged<T>>>>>);

pin_project_lite::pin_project! {
    struct Staged<T> {
        #[pin]
        timer: T,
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
    pub(super) fn new(timer: Option<T>) -> Self {
        Self(ManuallyDrop::new(
            timer.map(|timer| Box::pin(Staged { timer, stage: Stage::Unpolled })),
        ))
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(staged) = self.0.as_mut() else { return Poll::Pending };
        let staged = staged.as_mut().project();
        if *staged.stage != Stage::Fired && staged.timer.poll(cx).is_pending() {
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

impl<T> Drop for Yielding<T> {
    // With the box in `ManuallyDrop`, this call is all that a run's own drop code holds of the
    // timer. That code is then small enough to inline, and vanishes from a first-try success.
    #[inline(never)]
    fn drop(&mut self) {
        *self.0 = None;
    }
}

impl<T> fmt::Debug for Yielding<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
