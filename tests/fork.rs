//! In a file of its own, because a process should have no other threads when it forks.

#![cfg(all(unix, feature = "std"))]

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};

use holdoff::{Policy, Retry, StdClock};

fn seed_of_a_run() -> u64 {
    let retry = Retry::new(Policy::DEFAULT.max_attempts(1), StdClock);
    retry.blocking(|| Err::<(), _>(())).run().unwrap_err().rand_seed()
}

fn seed_in_a_child() -> u64 {
    let (mut reader, mut writer) = std::os::unix::net::UnixStream::pair().unwrap();
    if let fork::Fork::Child = fork::fork().unwrap() {
        std::process::exit(writer.write_all(&seed_of_a_run().to_le_bytes()).is_err().into());
    }
    drop(writer);
    let mut seed = [0; 8];
    reader.read_exact(&mut seed).unwrap();
    u64::from_le_bytes(seed)
}

#[test]
fn forked_workers_draw_different_jitter() {
    // Seeds in one block of 512 would be one crowd, which the children are not.
    let blocks = || (0..8).map(|_| seed_in_a_child() >> 9).collect::<HashSet<_>>().len();

    std::hint::black_box(HashMap::<u8, u8>::new());
    assert_eq!(blocks(), 8, "after the parent has keyed a hasher");

    let first = seed_of_a_run();
    assert_eq!(blocks(), 8, "after the parent has retried");
    assert_eq!(std::thread::spawn(seed_of_a_run).join().unwrap(), first.wrapping_add(1));
}
