//! A random load on a random server that has random trouble. Times are in seconds.

use fastrand::Rng;

/// When trouble begins, so that the clients have seen the server well.
pub const ONSET: f64 = 5.0;

/// A status that stands for a connection that breaks.
pub const BROKEN: u16 = 0;

#[derive(Clone, Debug)]
pub struct Scene {
    pub seed: u64,
    /// Calls a second.
    pub pace: f64,
    /// Each reply takes from half of this to one and a half times it.
    pub reply: f64,
    pub load: Load,
    pub limit: Limit,
    /// Requests a second that the limit allows.
    pub capacity: f64,
    /// The status of a request that the limit refuses.
    pub refusal: u16,
    /// Each 429 says `Retry-After: 1`.
    pub has_hints: bool,
    /// The share of requests that fail whatever the load.
    pub flakiness: f64,
    /// Those failures take as long as a success.
    pub fails_slowly: bool,
    /// The server is far away, so every reply takes just `reply`, even a refusal.
    pub is_distant: bool,
    /// The status of those failures, and of an outage that does not hang. It may be [`BROKEN`].
    pub failure: u16,
    pub outage: Option<Outage>,
    pub timeout: f64,
    /// The status with which a gateway reports a timeout, or `None` if the client times out itself.
    pub gateway: Option<u16>,
    /// Each client has a budget of its own.
    pub clients: usize,
    /// The share of calls that are answered at once whatever the trouble, as health checks are. They
    /// are not counted in the results.
    pub quick_share: f64,
    /// Each client begins with one such call.
    pub logs_in: bool,
    /// From [`ONSET`], replies take this many times as long.
    pub step: f64,
    /// A batch's calls start evenly over this many seconds.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Calls arrive at random for this many seconds.
    Arrivals(f64),
    /// This many seconds' worth of calls arrive at once, or over the scene's `spread`.
    Batch(f64),
    /// Workers that each make one call at a time share 20 seconds' worth.
    Pool,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    None,
    Rate {
        burst: f64,
    },
    OpenRequests,
    /// Serves requests in order, even those whose client has timed out.
    Queue,
}

#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub start: f64,
    pub length: f64,
    /// Requests get no answer, in place of a failure.
    pub hangs: bool,
}

impl Scene {
    /// An endless series of scenes, which is the same for the same `seed`.
    pub fn series(seed: u64) -> impl Iterator<Item = Self> {
        let mut rng = Rng::with_seed(seed);
        std::iter::repeat_with(move || Self::draw(&mut rng.fork()))
    }

    /// Draw any new part last, so that the other parts stay the same for a seed.
    fn draw(rng: &mut Rng) -> Self {
        let (pace, reply) = (log_uniform(rng, 10.0, 500.0), log_uniform(rng, 0.005, 3.0));
        let load = match rng.u8(..4) {
            0 => Load::Batch(log_uniform(rng, 1.0, 10.0)),
            1 => Load::Pool,
            _ => Load::Arrivals(30.0),
        };
        let capacity = pace * log_uniform(rng, 0.7, 6.0);
        let limit = match rng.u8(..5) {
            0 => Limit::Rate { burst: log_uniform(rng, 1.0, capacity) },
            1 => Limit::OpenRequests,
            2 => Limit::Queue,
            _ => Limit::None,
        };
        // An outage that began after a batch was over would not be met.
        let start = if matches!(load, Load::Batch(_)) { 0.0 } else { ONSET };
        let outage = Outage { start, length: log_uniform(rng, 0.05, 20.0), hangs: rng.f64() < 0.3 };
        Self {
            seed: rng.u64(..),
            pace,
            reply,
            load,
            limit,
            capacity,
            refusal: if rng.f64() < 0.6 { 429 } else { 503 },
            flakiness: if rng.bool() { 0.7 * rng.f64() } else { 0.0 },
            fails_slowly: rng.f64() < 0.3,
            outage: (rng.f64() < 0.7).then_some(outage),
            timeout: (reply * log_uniform(rng, 3.0, 30.0)).clamp(0.5, 10.0),
            gateway: [None, Some(504), Some(503)][rng.usize(..3)],
            clients: if rng.f64() < 0.7 { 1 } else { 10 },
            quick_share: if rng.f64() < 0.3 { log_uniform(rng, 0.02, 0.5) } else { 0.0 },
            logs_in: rng.f64() < 0.3,
            step: if rng.f64() < 0.2 { log_uniform(rng, 1.5, 6.0) } else { 1.0 },
            spread: if rng.bool() { log_uniform(rng, 1.0, 8.0) } else { 0.0 },
            is_distant: rng.f64() < 0.25,
            failure: 503,
            has_hints: false,
        }
    }
}

pub fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}
