//! The HTTP rules with any client that speaks the `http` crate's types; this one is scripted.
//! Needs `holdoff` with `http`, and `http`.

use std::io;

use holdoff::http::{classify, is_idempotent};
use holdoff::{BlockingClock, Policy, PollError, Retry, StdClock, Verdict};
use http::{Request, Response};

/// Returns the first response that is not worth a retry, or else the last response or error.
fn send_with_retries(
    retry: &Retry<impl BlockingClock>,
    request: &Request<()>,
    mut send: impl FnMut(&Request<()>) -> io::Result<Response<()>>,
) -> io::Result<Response<()>> {
    // Unlike `Stop`, `CannotResend` tells a budget that the service failed.
    let is_safe = is_idempotent(request.method(), request.headers());
    let if_safe =
        |verdict| if is_safe || verdict == Verdict::Stop { verdict } else { Verdict::CannotResend };
    retry
        .blocking(|| send(request))
        .classify(|_| if_safe(Verdict::Retry))
        .classify_value(|response| if_safe(classify(response.status(), response.headers())))
        .plain()
        .run()
        .or_else(PollError::into_result)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let retry = Retry::new(Policy::DEFAULT, StdClock);
    for request in [Request::get("/orders").body(())?, Request::post("/orders").body(())?] {
        let busy = Response::builder().status(429).header("retry-after", "0.25").body(())?;
        let mut server = [busy, Response::new(())].into_iter();
        let response = send_with_retries(&retry, &request, |_| {
            Ok(server.next().expect("two replies are enough"))
        })?;
        println!("{} ends with {}", request.method(), response.status());
    }
    Ok(())
}
