//! Models of a server in trouble.

use std::sync::Mutex;
use std::time::Duration;

use http::StatusCode;
use tokio::time::{Instant, sleep};

/// When every outage begins, in seconds.
pub const ONSET: f64 = 5.0;

/// How long a client waits for the queue, in seconds. The request stays in it.
const TIMEOUT: f64 = 1.0;

#[derive(Clone, Copy)]
pub enum Trouble {
    /// This share of requests fails.
    Flaky(f64),
    /// Every request gets a 429.
    Refusing,
    /// Admits `rate` requests a second and `depth` at once, except while it is down.
    Limited { rate: f64, depth: f64, down_for: f64 },
    /// Serves `rate` requests a second in order, except while it stalls.
    Queue { rate: f64, stalls_for: f64 },
}

pub struct Server {
    trouble: Trouble,
    reply_in: f64,
    start: Instant,
    state: Mutex<State>,
}

struct State {
    rng: fastrand::Rng,
    /// When the work that it has taken on is done, in seconds.
    busy_until: f64,
}

impl Server {
    pub fn new(trouble: Trouble, reply_in: f64, seed: u64) -> Self {
        let state = Mutex::new(State { rng: fastrand::Rng::with_seed(seed), busy_until: 0.0 });
        Self { trouble, reply_in, start: Instant::now(), state }
    }

    /// A timeout is a 504, which every entrant retries.
    pub async fn answer(&self, is_dead: bool) -> StatusCode {
        let (status, takes) = self.admit(is_dead);
        sleep(Duration::from_secs_f64(takes)).await;
        status
    }

    fn admit(&self, is_dead: bool) -> (StatusCode, f64) {
        let (now, mut state) = (self.start.elapsed().as_secs_f64(), self.state.lock().unwrap());
        let is_out = |time, length| (ONSET..ONSET + length).contains(&time);
        let status = match self.trouble {
            Trouble::Refusing => StatusCode::TOO_MANY_REQUESTS,
            _ if is_dead => StatusCode::SERVICE_UNAVAILABLE,
            Trouble::Flaky(share) if state.rng.f64() < share => StatusCode::SERVICE_UNAVAILABLE,
            Trouble::Limited { down_for, .. } if is_out(now, down_for) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Trouble::Flaky(_) => StatusCode::OK,
            Trouble::Limited { rate, depth, .. } => {
                let done = state.busy_until.max(now) + 1.0 / rate;
                if done > now + (depth + 0.5) / rate {
                    return (StatusCode::TOO_MANY_REQUESTS, self.reply_in);
                }
                state.busy_until = done;
                StatusCode::OK
            }
            Trouble::Queue { rate, stalls_for } => {
                let begins = state.busy_until.max(now);
                let begins = if is_out(begins, stalls_for) { ONSET + stalls_for } else { begins };
                state.busy_until = begins + 1.0 / rate;
                return match state.busy_until + self.reply_in - now {
                    takes @ ..=TIMEOUT => (StatusCode::OK, takes),
                    _ => (StatusCode::GATEWAY_TIMEOUT, TIMEOUT),
                };
            }
        };
        (status, self.reply_in)
    }
}
