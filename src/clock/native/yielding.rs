//! A timer that lets other tasks run even when it is already due.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::boxed::Box;

pub(super) struct Yielding<T> {
    /// Boxed to keep every retrying future small. `None` never fires.
    timer: Option<Pin<Box<T>>>,
    stage: Stage,
}

#[derive(Debug, PartialEq)]
enum Stage {
    Unpolled,
    Waiting,
    Fired,
}

impl<T: Future> Yielding<T> {
    pub(super) fn new(timer: Option<T>) -> Self {
        Self { timer: timer.map(Box::pin), stage: Stage::Unpolled }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.stage == Stage::Fired {
            return Poll::Ready(());
        }
        if self.timer.as_mut().is_none_or(|timer| timer.as_mut().poll(cx).is_pending()) {
            self.stage = Stage::Waiting;
            return Poll::Pending;
        }
        if core::mem::replace(&mut self.stage, Stage::Fired) == Stage::Unpolled {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}

impl<T> fmt::Debug for Yielding<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stage.fmt(f)
    }
}
