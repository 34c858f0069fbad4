//! Plain reqwest inside a run.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use holdoff::reqwest::{FetchError, fetch};
use holdoff::{ManualClock, Retry, RetryError, Verdict};

use crate::support::POLICY;
use crate::support::servers::{RawServer, STALL, Server, Then, closed_port, raw_response};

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

#[apply(socket_test!)]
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

#[apply(socket_test!)]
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

#[apply(socket_test!)]
async fn errors_follow_the_middlewares_rules() {
    let (_port, url) = closed_port();
    for (method, url, attempts) in
        [("GET", url.as_str(), 4), ("POST", &url, 1), ("GET", "not a url", 1)]
    {
        assert_eq!(send(method, url).await.0.unwrap_err().attempts(), attempts);
    }
}

#[apply(socket_test!)]
async fn a_429s_body_can_decide() {
    let (server, client) = (Server::answering(&[429]).await, client());
    let is_out_of_credit =
        |error: &FetchError| error.response().is_some_and(|response| response.body() == "reply 2");
    let retry = Retry::new(POLICY, ManualClock::new());
    let run = retry.run(|| fetch(client.get(&server.url))).when(|error| !is_out_of_credit(error));
    let error = run.classify(FetchError::verdict).await.unwrap_err();
    assert_eq!((error.attempts(), error.inner().verdict()), (2, Verdict::Retry));
}

#[apply(socket_test!)]
async fn an_error_shows_no_url_header_or_body() {
    let (_port, dead) = closed_port();
    let cookie = Server::start(0, vec![(503, vec![("set-cookie", "id=secret".into())])]).await;
    let redirect =
        Server::start(0, vec![(302, vec![("location", "ftp://host/secret".into())])]).await;
    for (url, cause) in [
        (&dead, "refused"),
        (&cookie.url, "503"),
        (&redirect.url, "error"),
        (&"ftp://host/".into(), "scheme"),
    ] {
        let error = send("GET", &format!("{url}secret?signature=secret")).await.0.unwrap_err();
        let text = format!("{error} {error:?} {error:#?}");
        assert!(
            text.contains(cause) && !text.contains("secret") && !text.contains("reply"),
            "{text}"
        );
    }
}

#[apply(socket_test!)]
async fn only_the_start_of_an_error_body_is_read_or_waited_for() {
    let huge = RawServer::start(|_| (raw_response(404, 64 << 20, 1 << 20), Then::Linger)).await;
    let stalls = RawServer::start(|_| (raw_response(404, 10, 4), Then::Linger)).await;
    for (server, length) in [(huge, 64 * 1024), (stalls, 4)] {
        let error = send("GET", &server.url).await.0.unwrap_err().into_inner();
        assert_eq!(error.response().unwrap().body().len(), length);
    }
}

#[cfg(feature = "tokio")]
#[apply(socket_test!)]
async fn a_runs_timeout_is_retried_only_for_a_request_that_is_safe() {
    let (server, client) = (Server::answering(&[STALL]).await, client());
    let retry = Retry::new(POLICY, holdoff::TokioClock);
    for (method, attempts) in [("GET", 4), ("POST", 1)] {
        let request = || client.request(method.parse().unwrap(), &server.url);
        let run = retry.run(|| fetch(request())).classify(FetchError::verdict);
        let run = run.timeout(Duration::from_millis(5), || FetchError::timed_out(request()));
        let error = run.await.unwrap_err();
        assert_eq!(
            (error.attempts(), &error.inner().to_string()[..]),
            (attempts, "the request timed out")
        );
    }
}

#[apply(socket_test!)]
async fn a_409_is_retried_if_the_request_has_a_key() {
    let (server, client) = (Server::answering(&[409]).await, client());
    let keyed = client.put(&server.url).header("idempotency-key", "8e03");
    for (request, verdict) in [(keyed, Verdict::Retry), (client.put(&server.url), Verdict::Stop)] {
        assert_eq!(fetch(request).await.unwrap_err().verdict(), verdict);
    }
}

#[apply(socket_test!)]
async fn a_post_that_fails_earns_no_budget_and_one_that_is_refused_does() {
    use holdoff::StopReason::{CannotResend, Permanent};

    for (status, reason, tokens) in [(503, CannotResend, 0), (404, Permanent, 1)] {
        let (server, budget) =
            (Server::answering(&[status]).await, std::sync::Arc::new(holdoff::Budget::new(1, 1.0)));
        assert!(budget.withdraw());
        let retry = Retry::new(POLICY, ManualClock::new()).shared_budget(budget.clone());
        let run = retry.run(|| fetch(client().post(&server.url))).classify(FetchError::verdict);
        assert_eq!((run.await.unwrap_err().reason(), budget.available()), (reason, tokens));
    }
}

#[apply(socket_test!)]
async fn the_rule_for_errors_retries_a_download_that_is_cut_and_judges_a_status() {
    use holdoff::reqwest::{classify_error, classify_reqwest_error};

    let cut = RawServer::start(|_| (raw_response(200, 10, 4), Then::Close)).await;
    let open = || client().get(&cut.url).send();
    let by_chunks = async {
        let mut response = open().await?;
        while response.chunk().await?.is_some() {}
        Ok(())
    };
    for error in [open().await.unwrap().bytes().await.unwrap_err(), by_chunks.await.unwrap_err()] {
        assert_eq!(classify_reqwest_error(&error), Verdict::Retry, "{error:?}");
        assert_eq!(classify_error(&error.into()), Verdict::Retry);
    }
    let server = Server::answering(&[503, 404, 200]).await;
    for verdict in [Verdict::Retry, Verdict::Stop, Verdict::Stop] {
        let parsed = async {
            client().get(&server.url).send().await?.error_for_status()?.json::<u8>().await
        };
        assert_eq!(classify_reqwest_error(&parsed.await.unwrap_err()), verdict);
    }
}
