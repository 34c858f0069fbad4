//! The HTTP rules with any client that speaks the `http` crate's types; this one is scripted.
//! Needs `holdoff` with `http`, and `http`.

use holdoff::http::{classify, is_idempotent};
use holdoff::{Policy, Retry, RetryError, StdClock, Verdict};
use http::{Request, Response};

static RETRY: Retry<StdClock> = Retry::new(Policy::DEFAULT, StdClock);

/// Returns the first success, or else the last response.
fn send_with_retries(
    request: &Request<()>,
    mut send: impl FnMut(&Request<()>) -> Response<()>,
) -> Response<()> {
    let mut attempts = RETRY
        .attempts()
        .when(|_: &Response<()>| is_idempotent(request.method(), request.headers()))
        .classify(|response: &Response<()>| classify(response.status(), response.headers()))
        .on_retry(|response: &Response<()>, event| {
            println!("{}; waiting {:.0?}", response.status(), event.delay)
        });
    loop {
        let response = send(request);
        let is_final = classify(response.status(), response.headers()) == Verdict::Stop;
        let checked = attempts.check_blocking(if is_final { Ok(response) } else { Err(response) });
        if let Some(last) = checked.transpose() {
            return last.unwrap_or_else(RetryError::into_inner);
        }
    }
}

fn main() -> http::Result<()> {
    for request in [Request::get("/orders").body(())?, Request::post("/orders").body(())?] {
        let busy = Response::builder().status(429).header("retry-after", "0.25").body(())?;
        let mut server = [busy, Response::new(())].into_iter();
        let response =
            send_with_retries(&request, |_| server.next().expect("two replies are enough"));
        println!("{} ends with {}", request.method(), response.status());
    }
    Ok(())
}
