//! One call site with backon. Its form for an operation that borrows mutably takes a context.

use core::future::ready;
use core::hint::black_box;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable, RetryableWithContext};

use crate::{operation, poll, sleep};

pub fn call<E: From<u8>>() {
    // Its settings are always data, so a policy that is chosen at run time costs it nothing more.
    let builder = black_box(ExponentialBuilder::new().with_jitter().with_jitter_seed(black_box(0)));
    if cfg!(feature = "blocking") {
        let _ = black_box(operation::<E>.retry(builder).sleep(|wait| drop(sleep(wait))).call());
    } else if cfg!(feature = "loop") {
        poll((|()| ready(((), operation::<E>()))).retry(builder).sleep(sleep).context(()));
    } else {
        poll((|| ready(operation::<E>())).retry(builder).sleep(sleep));
    }
}
