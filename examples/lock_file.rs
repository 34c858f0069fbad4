//! Blocking code that waits its turn for a lock file. Needs `holdoff` and `tempfile`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::thread;
use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy, Retry, StdClock};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(20), Duration::from_secs(1));
const POLICY: Policy = Policy::new(BACKOFF, Jitter::Equal).max_elapsed(Duration::from_secs(30));

fn main() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let lock = folder.path().join("build.lock");

    File::create_new(&lock)?;
    let holder = thread::spawn({
        let lock = lock.clone();
        move || {
            thread::sleep(Duration::from_millis(200));
            fs::remove_file(lock)
        }
    });

    // Any other error, such as a missing folder, ends the run at once. `?` keeps the error's kind.
    Retry::new(POLICY, StdClock)
        .blocking(|| File::create_new(&lock))
        .when(|error| error.kind() == ErrorKind::AlreadyExists)
        .on_retry(|_, event| println!("the lock is taken; waiting {:.0?}", event.delay))
        .run()?;

    println!("got the lock");
    holder.join().expect("the holder does not panic")
}
