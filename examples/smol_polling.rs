//! Polling for a file on smol's timer. Needs `holdoff` with `smol`, `async-io` and `tempfile`;
//! `smol::block_on` is the same function as `async_io::block_on`.

use std::error::Error;
use std::time::Duration;
use std::{fs, thread};

use holdoff::{Policy, Retry, SmolClock};

static RETRY: Retry<SmolClock> =
    Retry::new(Policy::DEFAULT.max_elapsed(Duration::from_secs(30)), SmolClock);

fn main() -> Result<(), Box<dyn Error>> {
    let log = tempfile::NamedTempFile::new()?;
    let path = log.path().to_owned();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(200));
        fs::write(path, "ready\n")
    });

    let poll =
        RETRY.run(|| async { fs::read_to_string(log.path()) }).until(|text| text.ends_with('\n'));
    print!("the service is {}", async_io::block_on(poll)?);
    Ok(())
}
