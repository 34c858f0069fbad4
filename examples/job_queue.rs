//! A job queue on SQLite that survives being killed: `cargo run --example job_queue -- jobs.db`.
//! Kill it and start it again, and it goes on where it was. With no file, it works in memory.
//! Needs `holdoff`, and `rusqlite` with `bundled`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use holdoff::{Decision, Policy, Verdict};
use rusqlite::{Connection, OptionalExtension, Result};

const POLICY: Policy = Policy::DEFAULT.max_attempts(6).max_elapsed(Duration::from_secs(3600));

/// Times are in milliseconds since 1970. `state` is `waiting`, `running`, `done`, or why it gave up.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS job (
    id INTEGER PRIMARY KEY, task TEXT UNIQUE, state TEXT DEFAULT 'waiting',
    failures INTEGER DEFAULT 0, started INTEGER, due INTEGER DEFAULT 0
)";

fn main() -> Result<()> {
    let db =
        std::env::args_os().nth(1).map_or_else(Connection::open_in_memory, Connection::open)?;
    db.execute(SCHEMA, [])?;
    for task in ["flaky upload", "dead webhook", "bad address"] {
        db.execute("INSERT OR IGNORE INTO job (task) VALUES (?1)", [task])?;
    }
    work(&db, &POLICY, |task, failures| match task {
        "flaky upload" if failures >= 2 => Ok(()),
        "bad address" => Err(Verdict::Stop),
        _ => Err(Verdict::Retry),
    })?;

    let mut lines =
        db.prepare("SELECT format('%s: %s, failures: %d', task, state, failures) FROM job")?;
    lines.query_map([], |row| row.get(0).map(|line: String| println!("{line}")))?.collect()
}

/// Runs jobs until none is waiting. There must be only one worker, and a job may run twice.
fn work(
    db: &Connection,
    policy: &Policy,
    mut run: impl FnMut(&str, u32) -> Result<(), Verdict>,
) -> Result<()> {
    // The last worker died in this job. That counts, or a job that kills its worker would never end.
    let running = "SELECT id FROM job WHERE state = 'running'";
    if let Some(id) = db.query_row(running, [], |row| row.get(0)).optional()? {
        fail(db, policy, id, Verdict::Retry)?;
    }

    let next =
        "SELECT id, task, failures, due FROM job WHERE state = 'waiting' ORDER BY due LIMIT 1";
    while let Some(job) = db.query_row(next, [], |row| row.try_into()).optional()? {
        let (id, task, failures, due): (i64, String, u32, i64) = job;
        std::thread::sleep(between(now(), due));
        let start =
            "UPDATE job SET state = 'running', started = coalesce(started, ?2) WHERE id = ?1";
        db.execute(start, (id, now()))?;
        match run(&task, failures) {
            Ok(()) => _ = db.execute("UPDATE job SET state = 'done' WHERE id = ?1", [id])?,
            Err(verdict) => fail(db, policy, id, verdict)?,
        }
    }
    Ok(())
}

fn fail(db: &Connection, policy: &Policy, id: i64, verdict: Verdict) -> Result<()> {
    let read = "SELECT failures + 1, started FROM job WHERE id = ?1";
    let (failures, started): (u32, i64) = db.query_row(read, [id], |row| row.try_into())?;

    // The id is the seed, so jobs that fail together do not retry together.
    let (state, due) =
        match policy.after_failure(failures, between(started, now()), verdict, id as u64) {
            Decision::Wait(delay) => ("waiting".to_owned(), now() + delay.as_millis() as i64),
            Decision::Stop(reason) => (reason.to_string(), 0),
        };
    let write = "UPDATE job SET state = ?2, failures = ?3, due = ?4 WHERE id = ?1";
    db.execute(write, (id, state, failures, due)).map(drop)
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

fn between(earlier: i64, later: i64) -> Duration {
    Duration::from_millis((later - earlier).try_into().unwrap_or(0))
}
