//! What a budget gives a retry, and what it is told afterwards.

/// Leave to make one retry. It goes back to the budget exactly once.
#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub(super) ground: Ground,
    /// It counts among the retries in flight of runs that were once refused.
    pub(super) has_place: bool,
}

/// Numbered from 1, so that no pass is all zeros, like the rest of a new controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ground {
    Token = 1,
    Probe,
}

/// What became of the retry.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Unsent,
    Succeeded,
    Failed,
}
