//! What a call holds while it waits, and what its caller gets in the end. The sockets are real.

use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Budget, ManualClock, Retry, StopReason};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};

use crate::support::POLICY;
use crate::support::middleware::report;
use crate::support::servers::{RawServer, Then, raw_response, until};

const KEPT: usize = 64 * 1024;

/// With no idle connections, so that every open socket is one that a call holds.
fn client(clock: &ManualClock, tokens: u32) -> ClientWithMiddleware {
    let retry = Retry::new(POLICY, clock.clone()).shared_budget(Budget::new(tokens, 0.0).into());
    let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
    ClientBuilder::new(client).with(RetryMiddleware::new(retry)).build()
}

#[apply(socket_test!)]
async fn thousands_of_waiting_calls_hold_no_socket_and_each_gets_its_whole_response() {
    const LENGTH: usize = 2000;
    let server = RawServer::start(|_| (raw_response(503, LENGTH, LENGTH), Then::Linger)).await;
    let (clock, mut calls) = (ManualClock::paused(), Vec::new());
    let client = client(&clock, 0);
    // In batches, to stay under any limit on open files. Held sockets would pile up past it.
    for batch in 1..=30 {
        let urls = (calls.len()..batch * 100).map(|call| format!("{}{call}", server.url));
        calls.extend(urls.map(|url| (tokio::spawn(client.get(&url).send()), url)));
        until(|| clock.schedule().len() == calls.len() && server.open_sockets() == 0).await;
    }
    assert!(calls.iter().all(|(call, _)| !call.is_finished()));

    until(|| {
        clock.advance(Duration::from_millis(100));
        calls.iter().all(|(call, _)| call.is_finished())
    })
    .await;
    for (call, url) in calls {
        let response = call.await.unwrap().unwrap();
        assert_eq!((response.status().as_u16(), response.url().as_str()), (503, url.as_str()));
        assert_eq!(
            (&response.headers()["x-mark"], response.content_length()),
            (&"kept".parse().unwrap(), Some(LENGTH as u64))
        );
        assert!(response.remote_addr().is_some());
        assert_eq!(report(&response), (1, Some(StopReason::BudgetExhausted)));
        assert_eq!(response.bytes().await.unwrap(), [b'.'; LENGTH][..]);
    }
    assert_eq!(server.requests(), 3000);
}

#[apply(socket_test!)]
async fn a_response_too_large_to_keep_frees_its_socket_and_ends_in_an_error() {
    let server = RawServer::start(|_| (raw_response(503, KEPT + 1, KEPT + 1), Then::Linger)).await;
    let clock = ManualClock::paused();
    let request = client(&clock, 0).get(&server.url).with_extension(POLICY.max_attempts(2));
    let call = tokio::spawn(request.send());
    until(|| clock.schedule().len() == 1 && server.open_sockets() == 0).await;
    assert!(!call.is_finished());
    clock.advance(Duration::from_millis(100));

    let mut response = call.await.unwrap().unwrap();
    assert_eq!(report(&response), (1, Some(StopReason::BudgetExhausted)));
    assert_eq!(response.chunk().await.unwrap().unwrap().len(), KEPT);
    assert!(response.chunk().await.is_err());

    let request = client(&clock, 0).get(&server.url).with_extension(POLICY.max_attempts(1));
    let whole = request.send().await.unwrap().bytes().await.unwrap();
    assert_eq!(whole.len(), KEPT + 1, "a call that does not wait leaves its response alone");
}

#[apply(socket_test!)]
async fn a_body_that_stalls_holds_neither_the_call_nor_the_retry() {
    let server = RawServer::start(|_| (raw_response(503, 10, 4), Then::Linger)).await;
    let response = client(&ManualClock::new(), 9).get(&server.url).send().await.unwrap();
    assert_eq!(report(&response), (4, Some(StopReason::AttemptsExhausted)));

    let policy = POLICY.max_elapsed(Duration::from_secs(5));
    let request = client(&ManualClock::new(), 0).get(&server.url).with_extension(policy);
    let response = request.send().await.unwrap();
    assert_eq!(report(&response), (1, Some(StopReason::BudgetExhausted)));
    assert!(response.bytes().await.is_err());
}

#[apply(socket_test!)]
async fn a_kept_body_that_was_cut_is_still_an_error() {
    let server = RawServer::start(|_| (raw_response(503, 10, 4), Then::Close)).await;
    let clock = ManualClock::paused();
    let call = tokio::spawn(
        client(&clock, 0).get(&server.url).with_extension(POLICY.max_attempts(2)).send(),
    );
    until(|| clock.schedule().len() == 1 && server.open_sockets() == 0).await;
    clock.advance(Duration::from_millis(100));
    assert!(call.await.unwrap().unwrap().bytes().await.is_err());
}

#[apply(socket_test!)]
async fn the_middlewares_timeout_does_not_cut_a_download() {
    let (sender, chunks) = http_body_util::Channel::<bytes::Bytes>::new(1);
    let (body, mut sender) = (std::sync::Arc::new(std::sync::Mutex::new(Some(chunks))), sender);
    let download =
        move || async move { axum::body::Body::new(body.lock().unwrap().take().unwrap()) };
    let url = crate::support::servers::serve(axum::Router::new().fallback(download)).await;

    let (clock, second) = (ManualClock::paused(), Duration::from_secs(1));
    let middleware = RetryMiddleware::new(Retry::new(POLICY.max_elapsed(second), clock.clone()));
    let client = crate::support::middleware::stack(middleware.timeout(second)).build();
    let response = client.get(url).send().await.unwrap();
    clock.advance(second * 3600);
    sender.send_data("an hour later".into()).await.unwrap();
    drop(sender);
    assert_eq!(response.text().await.unwrap(), "an hour later");
}
