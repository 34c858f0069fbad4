//! Tests on sockets, which must fail and not hang when the code is wrong.

use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

/// Far longer than any of these tests takes, even on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Write `#[apply(socket_test!)]` in place of `#[tokio::test]`. A test that blocks, and so needs its
/// server on another thread, adds `#[flavor = "multi_thread"]`.
macro_rules! socket_test {
    (#[flavor = $flavor:literal] $(#[$attribute:meta])* async fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            #[tokio::main(flavor = $flavor)]
            async fn test() $body
            crate::socket_test::run(test);
        }
    };
    ($($test:tt)*) => {
        socket_test! { #[flavor = "current_thread"] $($test)* }
    };
}

/// The time is kept by another thread, so the test may block or pause tokio's clock.
pub fn run(test: fn()) {
    let (running, has_ended) = channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    assert_ne!(has_ended.recv_timeout(TIMEOUT), Err(RecvTimeoutError::Timeout), "the test hung");
    thread.join().unwrap_or_else(|panic| resume_unwind(panic));
}
