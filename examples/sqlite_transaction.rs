//! Retries a whole transaction in a loop, while other connections compete for the lock.
//! Needs `holdoff`, `tempfile`, and `rusqlite` with `bundled`.

use std::error::Error;
use std::path::Path;
use std::thread;
use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy, Retry, RetryError, StdClock};
use rusqlite::{Connection, ErrorCode};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(5), Duration::from_millis(200));
static RETRY: Retry<StdClock> =
    Retry::new(Policy::new(BACKOFF, Jitter::Full).max_elapsed(Duration::from_secs(30)), StdClock);

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("bank.db");
    let mut bank = open(&path)?;
    bank.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE account (balance INTEGER CHECK (balance >= 0));
         INSERT INTO account VALUES (100);",
    )?;

    let connections = (0..4).map(|_| open(&path)).collect::<Result<Vec<_>, _>>()?;
    let spend = |mut connection| thread::spawn(move || withdraw(&mut connection, 20));
    let customers: Vec<_> = connections.into_iter().map(spend).collect();
    for customer in customers {
        println!("withdrew 20, leaving {}", customer.join().expect("no customer panics")?);
    }
    assert_eq!(withdraw(&mut bank, 0)?, 20, "each withdrawal happened exactly once");

    let overdraft = withdraw(&mut bank, 500).unwrap_err();
    assert_eq!(overdraft.attempts(), 1, "only busy errors are retried");
    println!("withdrawing 500: {overdraft}");
    Ok(())
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    // SQLite's own wait cannot rescue a transaction whose reads are stale; starting over can.
    connection.busy_timeout(Duration::ZERO)?;
    Ok(connection)
}

fn withdraw(connection: &mut Connection, amount: i64) -> Result<i64, RetryError<rusqlite::Error>> {
    let mut attempts = RETRY
        .attempts()
        .when(|error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
        .on_retry(|error: &rusqlite::Error, event| {
            println!("{error}; waiting {:.0?}", event.delay)
        });
    loop {
        let result = try_withdraw(connection, amount);
        assert!(
            connection.is_autocommit(),
            "no transaction, and so no lock, is held while waiting"
        );
        if let Some(balance) = attempts.check_blocking(result)? {
            return Ok(balance);
        }
    }
}

/// An early return drops the transaction, which rolls it back.
fn try_withdraw(connection: &mut Connection, amount: i64) -> rusqlite::Result<i64> {
    let transaction = connection.transaction()?;
    let balance: i64 =
        transaction.query_row("SELECT balance FROM account", [], |row| row.get(0))?;
    thread::sleep(Duration::from_millis(20)); // Work, during which another connection may write.
    transaction.execute("UPDATE account SET balance = ?1", [balance - amount])?;
    transaction.commit()?;
    Ok(balance - amount)
}
