//! Reading a sensor on embassy's timer. `read_temperature` uses only `core`, so it moves to a
//! device as it is; `main` runs it on embassy's host driver.
//! Needs `holdoff` with `embassy` and no default features. `main` also needs `pollster`,
//! `embassy-time` with `std` and `generic-queue-8`, and `critical-section` with `std`.

use core::time::Duration;

use holdoff::{Backoff, EmbassyClock, Jitter, Policy, Retry, RetryError};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(10), Duration::from_millis(200));
const POLICY: Policy = Policy::new(BACKOFF, Jitter::Equal).max_attempts(6);

#[derive(Debug)]
struct Nack;

struct Sensor {
    warm_up_reads: u8,
}

impl Sensor {
    async fn read(&mut self) -> Result<i16, Nack> {
        self.warm_up_reads = self.warm_up_reads.saturating_sub(1);
        if self.warm_up_reads > 0 { Err(Nack) } else { Ok(21) }
    }
}

/// A peripheral is borrowed mutably, so this writes the retry loop itself.
async fn read_temperature(
    retry: &Retry<EmbassyClock>,
    sensor: &mut Sensor,
) -> Result<i16, RetryError<Nack>> {
    let mut attempts = retry.attempts();
    loop {
        if let Some(degrees) = attempts.check(sensor.read().await).await? {
            return Ok(degrees);
        }
    }
}

fn main() -> Result<(), RetryError<Nack>> {
    // On a device: its serial number, or a hardware random number.
    let unique = u64::from(std::process::id());
    let retry = Retry::new(POLICY, EmbassyClock::new(unique));

    let degrees = pollster::block_on(read_temperature(&retry, &mut Sensor { warm_up_reads: 4 }))?;
    println!("{degrees} °C");
    Ok(())
}
