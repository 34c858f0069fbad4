//! The baseline, with no retries.

use core::future::ready;
use core::time::Duration;

use crate::{operation, poll, sleep};

pub fn call<E: From<u8>>() {
    drop(sleep(Duration::ZERO));
    poll(ready(operation::<E>()));
}
