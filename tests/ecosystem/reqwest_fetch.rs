//! Plain reqwest inside a run.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use holdoff::reqwest::{FetchError, fetch};
use holdoff::{ManualClock, Retry, RetryError, Verdict};

use crate::reqwest_middleware::POLICY;
use crate::servers::{RawServer, Server, Then, closed_port, raw_response};

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn send(
    method: &str,
    url: &str,
) -> (Result<http::Response<Bytes>, RetryError<FetchError>>, Vec<Duration>) {
    let (retry, client) = (Retry::new(POLICY, ManualClock::new()), client());
    let run = retry
        .run(|| fetch(client.request(method.parse().unwrap(), url)))
        .classify(FetchError::verdict);
    (run.await, retry.clock().schedule())
}

#[tokio::test]
async fn a_body_that_is_cut_is_fetched_again_within_the_same_four_attempts() {
    let recovers =
        RawServer::start(|request| (raw_response(200, 10, (request + 6).min(10)), Then::Close))
            .await;
    let response = send("GET", &recovers.url).await.0.unwrap();
    assert_eq!(
        (response.body().len(), &response.headers()["x-mark"]),
        (10, &"kept".parse().unwrap())
    );
    assert_eq!(recovers.requests(), 4);

    for (method, requests) in [("GET", 4), ("POST", 1)] {
        let broken = RawServer::start(|_| (raw_response(200, 10, 4), Then::Close)).await;
        let error = send(method, &broken.url).await.0.unwrap_err().into_inner();
        assert!(
            error.transport().is_some() && error.source().is_some() && error.response().is_none()
        );
        assert_eq!(broken.requests(), requests);
    }
}

#[tokio::test]
async fn statuses_and_hints_follow_the_middlewares_rules() {
    let replies = vec![(429, vec![("retry-after", "7".into())]), (404, vec![]), (503, vec![])];
    let server = Server::start(0, replies).await;
    let (outcome, schedule) = send("GET", &server.url).await;
    let error = outcome.unwrap_err().into_inner();
    assert_eq!(
        (error.to_string().as_str(), schedule),
        ("the server answered 404 Not Found", vec![Duration::from_secs(7)])
    );
    assert_eq!(error.response().unwrap().body(), "reply 2");
    assert_eq!(send("POST", &server.url).await.0.unwrap_err().attempts(), 1);
}

#[tokio::test]
async fn errors_follow_the_middlewares_rules() {
    let (_port, url) = closed_port();
    for (method, url, attempts) in
        [("GET", url.as_str(), 4), ("POST", &url, 1), ("GET", "not a url", 1)]
    {
        assert_eq!(send(method, url).await.0.unwrap_err().attempts(), attempts);
    }
}

#[tokio::test]
async fn a_429s_body_can_decide() {
    let (server, client) = (Server::answering(&[429]).await, client());
    let is_out_of_credit =
        |error: &FetchError| error.response().is_some_and(|response| response.body() == "reply 2");
    let retry = Retry::new(POLICY, ManualClock::new());
    let run = retry.run(|| fetch(client.get(&server.url))).when(|error| !is_out_of_credit(error));
    let error = run.classify(FetchError::verdict).await.unwrap_err();
    assert_eq!((error.attempts(), error.inner().verdict()), (2, Verdict::Retry));
}
