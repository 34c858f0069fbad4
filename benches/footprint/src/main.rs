//! One jittered, exponential, async retry on a bare chip. It is linked and weighed, never run.

#![no_std]
#![no_main]

use core::future::{Ready, ready};
use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Waker};
use core::time::Duration;

fn operation() -> Ready<Result<u32, u32>> {
    ready(black_box(Err(1)))
}

fn sleep(duration: Duration) -> Ready<()> {
    black_box(duration);
    ready(())
}

#[cfg(feature = "holdoff")]
fn retried() -> impl Future {
    use holdoff::{Clock, Policy, Retry};

    struct Board;
    impl Clock for Board {
        type Delay = Ready<()>;
        fn now_nanos(&self) -> u64 {
            black_box(0)
        }
        fn delay(&self, duration: Duration) -> Ready<()> {
            sleep(duration)
        }
        fn entropy(&self) -> u64 {
            black_box(0)
        }
    }
    static RETRY: Retry<Board> = Retry::new(Policy::DEFAULT, Board);
    black_box(&RETRY).run(operation)
}

#[cfg(feature = "backon")]
fn retried() -> impl Future {
    use backon::{ExponentialBuilder, Retryable};

    let builder = ExponentialBuilder::new().with_jitter().with_jitter_seed(black_box(0));
    operation.retry(black_box(builder)).sleep(sleep)
}

#[cfg(not(any(feature = "holdoff", feature = "backon")))]
fn retried() -> impl Future {
    drop(sleep(Duration::ZERO));
    operation()
}

#[inline(never)]
extern "C" fn entry() {
    let _ = black_box(black_box(pin!(retried())).poll(&mut Context::from_waker(Waker::noop())));
}

/// Named in `keep.ld`.
#[used]
static ENTRY: extern "C" fn() = entry;

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
