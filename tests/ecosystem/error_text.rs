//! The HTTP layer knows a library's errors by their `Debug` text, and must not be misled by another's.

use std::fmt::{self, Debug};
use std::future::ready;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use holdoff::tower::HttpRetryLayer;
use holdoff::{ManualClock, Policy, Retry};
use http::{Request, Response};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::TokioExecutor;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::support::servers::closed_port;

/// How many times a request is sent, with `resend_rejected`, to a service that always gives `error()`.
fn sent<E: Debug + Send + 'static>(
    method: &str,
    error: impl Fn() -> E + Clone + Send + 'static,
) -> usize {
    let clock = ManualClock::new();
    let layer = HttpRetryLayer::new(Retry::new(Policy::DEFAULT, clock.clone())).resend_rejected();
    let service = layer.layer(service_fn(move |_| ready(Err::<Response<String>, _>(error()))));
    let request = Request::builder().method(method).body(String::from("order")).unwrap();
    assert!(pollster::block_on(service.oneshot(request)).is_err());
    clock.schedule().len() + 1
}

/// Gives hyper-util's real error for a refused connection, up to four times.
async fn refusals() -> impl Fn() -> legacy::Error + Clone + Send {
    let ((_port, url), mut errors) = (closed_port(), Vec::new());
    let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    for _ in 0..4 {
        errors.push(client.get(url.parse().unwrap()).await.unwrap_err());
    }
    let errors = std::sync::Arc::new(std::sync::Mutex::new(errors));
    move || errors.lock().unwrap().pop().unwrap()
}

#[apply(socket_test!)]
async fn a_librarys_error_counts_when_it_is_boxed_but_not_as_the_cause_of_another() {
    let refused = refusals().await;
    assert_eq!(sent("POST", move || BoxError::from(refused())), 4);
    let refused = refusals().await;
    assert_eq!(sent("POST", move || anyhow::Error::from(refused())), 4);

    // The write may have been processed, and this may be the failure of a later request.
    let refused = refusals().await;
    assert_eq!(sent("POST", move || anyhow::Error::from(refused()).context("fetching the job")), 1);
    let refused = refusals().await;
    assert_eq!(sent("POST", move || std::io::Error::other(refused())), 1);
}

#[apply(socket_test!)]
async fn an_error_that_quotes_a_librarys_is_not_taken_for_it() {
    let real = (refusals().await)();
    let unusable = "hyper_util::client::legacy::Error(UserAbsoluteUriRequired)";
    for text in [format!("{real:?}"), format!("{real:#?}"), unusable.into()] {
        let text: &str = text.leak();
        let errors: [fn(&'static str) -> anyhow::Error; 3] = [
            |text| anyhow::anyhow!("the server said: {text}"),
            |text| anyhow::anyhow!("{text}"),
            |text| anyhow::Context::context(None::<()>, text).unwrap_err(),
        ];
        for error in errors {
            assert_eq!(["POST", "GET"].map(|method| sent(method, move || error(text))), [1, 4]);
        }
    }
}

#[test]
fn no_more_is_read_of_another_error_than_its_first_word() {
    static PIECES: AtomicU32 = AtomicU32::new(0);

    /// Writes as a derived `Debug` or a backtrace does, until the formatter has had enough.
    struct Large;

    impl Debug for Large {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (0..100_000)
                .try_for_each(|_| f.write_str("frame").map(|()| _ = PIECES.fetch_add(1, Relaxed)))
        }
    }
    assert_eq!(sent("GET", || Large), 4);
    assert_eq!(sent("GET", || anyhow::Error::msg(" ".repeat(65_536))), 4);
    assert_eq!(PIECES.load(Relaxed), 0);

    let traced = || anyhow::Error::msg("down");
    let heap = allocation_counter::measure(|| assert_eq!(sent("GET", traced), 4));
    assert!(heap.bytes_max < 64 * 1024, "a backtrace was resolved: {heap:?}");
}
