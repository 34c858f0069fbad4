//! The server of a scene, on tokio's paused time.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep};

use crate::scene::{BROKEN, Limit, ONSET, Scene};

/// The longest that a nearby server takes to refuse a request, in seconds.
const QUICK: f64 = 0.1;

/// How long the reply to a quick call takes, in seconds.
const AT_ONCE: f64 = 0.002;

tokio::task_local! {
    /// The call that the task is making.
    pub static CALL: Call;
}

/// Each call has its own random numbers, so it meets the same luck with a budget and without.
pub struct Call {
    pub luck: RefCell<Rng>,
    pub requests: Cell<u32>,
    /// How many of its retries were held back for a stall.
    pub stalled: Cell<u32>,
    pub is_quick: bool,
}

pub struct Server {
    scene: Scene,
    start: Instant,
    /// When the work that it has taken on is done, in seconds.
    busy_until: Mutex<f64>,
    /// When each open request ends.
    open: Mutex<BinaryHeap<Reverse<Duration>>>,
}

impl Server {
    pub fn new(scene: Scene) -> Self {
        Self { scene, start: Instant::now(), busy_until: Mutex::default(), open: Mutex::default() }
    }

    /// Gives the status of one request.
    pub async fn answer(&self) -> u16 {
        let (status, takes) = self.admit();
        let (status, takes) = match self.scene.gateway {
            _ if takes <= self.scene.timeout => (status, takes),
            Some(timed_out) => (timed_out, self.scene.timeout),
            None => std::future::pending().await,
        };
        sleep(Duration::from_secs_f64(takes)).await;
        status
    }

    /// The same as a response, or `None` if the connection breaks.
    pub async fn respond(&self) -> Option<http::Response<String>> {
        let status = self.answer().await;
        let hint = if status == 429 && self.scene.has_hints { "1" } else { "" };
        let head = http::Response::builder().status(status).header("retry-after", hint);
        (status != BROKEN).then(|| head.body(String::new()).unwrap())
    }

    fn admit(&self) -> (u16, f64) {
        let (scene, now) = (&self.scene, self.start.elapsed().as_secs_f64());
        let (speed, chance) = CALL.with(|call| {
            call.requests.set(call.requests.get() + 1);
            let mut luck = call.luck.borrow_mut();
            (luck.f64(), luck.f64())
        });
        if CALL.with(|call| call.is_quick) {
            return (200, AT_ONCE);
        }
        let share = if scene.is_distant { 1.0 } else { 0.5 + speed };
        let reply = scene.reply * share * if now < ONSET { 1.0 } else { scene.step };
        let at_once = if scene.is_distant { reply } else { reply.min(QUICK) };
        let outage_at = |time| {
            scene
                .outage
                .filter(|outage| (outage.start..outage.start + outage.length).contains(&time))
        };
        match (outage_at(now), scene.limit) {
            (Some(outage), _) if !outage.hangs => return (scene.failure, at_once),
            // A queue goes on taking requests while it is stalled.
            (None, _) | (_, Limit::Queue) => {}
            (Some(_), _) => return (503, f64::INFINITY),
        }

        let (status, takes) = match (chance < scene.flakiness, scene.fails_slowly) {
            (false, _) => (200, reply),
            (true, true) => (scene.failure, reply),
            (true, false) => (scene.failure, at_once),
        };
        let (refused, interval) = ((scene.refusal, at_once), 1.0 / scene.capacity);
        let mut busy_until = self.busy_until.lock().unwrap();
        let begins = busy_until.max(now);
        match scene.limit {
            Limit::None => {}
            Limit::Rate { burst } if begins - now > (burst - 1.0) * interval => return refused,
            Limit::Rate { .. } => *busy_until = begins + interval,
            Limit::OpenRequests => {
                let mut open = self.open.lock().unwrap();
                while open.peek().is_some_and(|end| end.0.as_secs_f64() <= now) {
                    open.pop();
                }
                if open.len() as f64 >= scene.capacity * scene.reply {
                    return refused;
                }
                open.push(Reverse(Duration::from_secs_f64(now + takes)));
            }
            Limit::Queue => {
                let begins =
                    outage_at(begins).map_or(begins, |outage| outage.start + outage.length);
                *busy_until = begins + interval;
                return (status, begins - now + takes);
            }
        }
        (status, takes)
    }
}
