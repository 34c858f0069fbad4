//! The outages, and the load that meets each.

use crate::server::Trouble::{self, Flaky, Limited, Queue, Refusing};

#[derive(Clone)]
pub struct Scene {
    pub name: String,
    pub trouble: Trouble,
    pub calls: usize,
    /// Calls a second; infinite for all at once.
    pub pace: f64,
    /// In seconds.
    pub reply_in: f64,
    /// Every other call goes to a dead host, and is not counted if it is lost.
    pub has_dead_host: bool,
}

fn scene(name: &str, trouble: Trouble, pace: f64, seconds: f64) -> Scene {
    let calls = (pace * seconds) as usize;
    Scene { name: name.into(), trouble, calls, pace, reply_in: 0.01, has_dead_host: false }
}

pub fn down(pace: f64, down_for: f64, seconds: f64) -> Scene {
    let trouble = Limited { rate: 2.0 * pace, depth: (pace / 10.0).max(5.0), down_for };
    scene(&format!("down for {down_for} s of {seconds}"), trouble, pace, seconds)
}

pub fn batch(calls: usize, rate: f64) -> Scene {
    let name = format!("{calls} calls at once; admits {rate} a second");
    let trouble = Limited { rate, depth: 50.0, down_for: 0.0 };
    Scene { calls, ..scene(&name, trouble, f64::INFINITY, 0.0) }
}

pub fn queue(pace: f64, stalls_for: f64) -> Scene {
    let name = format!("a queue stalls for {stalls_for} s of 60");
    scene(&name, Queue { rate: 1.5 * pace, stalls_for }, pace, 60.0)
}

/// Servers are sized to the load, so `pace` scales a whole scene.
pub fn standard(pace: f64) -> Vec<Scene> {
    let dead_host = scene("one host of two is dead; 10% fail at the other", Flaky(0.1), pace, 20.0);
    vec![
        scene("30% of requests fail", Flaky(0.3), pace, 20.0),
        down(pace, 2.0, 20.0),
        down(pace, 10.0, 40.0),
        batch((4.0 * pace) as usize, 0.4 * pace),
        queue(pace, 5.0),
        scene("dead", Flaky(1.0), pace, 20.0),
        scene("every request gets a 429", Refusing, pace, 20.0),
        Scene { has_dead_host: true, ..dead_host },
    ]
}
