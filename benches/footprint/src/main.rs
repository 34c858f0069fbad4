//! Jittered, exponential retries on a bare chip. This is linked and weighed, never run.
//!
//! With neither `holdoff` nor `backon`, it calls each operation once, which gives the baseline.

#![no_std]
#![no_main]

#[cfg_attr(feature = "holdoff", path = "with_holdoff.rs")]
#[cfg_attr(feature = "backon", path = "with_backon.rs")]
mod retrying;

use core::future::{Ready, ready};
use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Waker};
use core::time::Duration;

fn operation<E: From<u8>>() -> Result<u32, E> {
    black_box(Err(1.into()))
}

fn sleep(duration: Duration) -> Ready<()> {
    black_box(duration);
    ready(())
}

fn poll(future: impl Future) {
    let _ = black_box(black_box(pin!(future)).poll(&mut Context::from_waker(Waker::noop())));
}

#[inline(never)]
extern "C" fn entry() {
    retrying::call::<u32>();
    if cfg!(feature = "three") {
        retrying::call::<u8>();
        retrying::call::<u64>();
    }
}

/// Named in `keep.ld`.
#[used]
static ENTRY: extern "C" fn() = entry;

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
