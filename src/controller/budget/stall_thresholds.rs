//! The numbers of the stall rule. The tests read this file too.

/// The server is stalled once this many first attempts in a row have timed out. Fewer can be chance.
/// Retries do not count, or a batch that meets a hang would hold itself back.
pub(super) const TIMEOUTS: u32 = 6;

/// To start a stall, those timeouts must span the timeout divided by this. A batch that times out all
/// at once has no later calls for its retries to harm.
pub(super) const SPAN_DIVISOR: u32 = 4;

/// A stall lasts this long after the last of those timeouts, because the calls that are waiting to
/// retry would fill the queue again. A row of timeouts is forgotten after this long too.
pub(super) const MEMORY_MS: u32 = 30_000;

/// A success in under the timeout divided by this has met no queue.
pub(super) const QUICK_DIVISOR: u32 = 10;

/// A success in under this percentage of the timeout shows that the queue has room. With more, the
/// queue overflows again.
pub(super) const ROOM_PERCENT: u32 = 40;

/// During a stall, a call that timed out needs a token to retry. There are at most this many, so that
/// retries cannot go in a burst.
pub(super) const MOST_TOKENS: u32 = 10;

/// With no token, one retry goes this often as a probe, in case no new call shows the recovery. Every
/// client sends its own probes, so any more would leave the queue of twenty clients no room to drain.
pub(super) const PROBE_MS: u32 = 3000;
