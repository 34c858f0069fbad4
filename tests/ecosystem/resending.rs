//! `resend_rejected`, in both adapters.

use std::time::Duration;

use holdoff::{Backoff, Policy, Retry, TokioClock};

use crate::both_adapters::{ADAPTERS, Options, request};
use crate::http_layer::{POLICY, report};
use crate::servers::{STALL, Server, closed_port};

const BRISK: Policy = POLICY.with_backoff(Backoff::Constant(Duration::from_millis(1)));

#[tokio::test]
async fn a_post_is_resent_only_while_the_server_says_that_it_did_not_process_it() {
    let told = |status, word: &str| (status, vec![("x-should-retry", word.to_owned())]);
    let plain = |status| (status, vec![]);
    for adapter in ADAPTERS {
        for (resend_rejected, resets, replies, arrivals) in [
            (true, 0, vec![plain(429), told(500, "true"), plain(200)], 3),
            (true, 0, vec![plain(429), plain(503), plain(200)], 2),
            (true, 0, vec![told(429, "false"), plain(200)], 1),
            (true, 0, vec![told(200, "true")], 1),
            (true, 1, vec![plain(200)], 1),
            (false, 0, vec![plain(429), plain(200)], 1),
        ] {
            let server = Server::start(resets, replies).await;
            let options = Options { resend_rejected, ..Options::default() };
            let client = adapter.client(Retry::new(BRISK, TokioClock), options, None);
            let outcome = client(request("POST", &server.url, "order")).await;
            let expected = vec![if resets == 0 { "order" } else { "reset" }; arrivals];
            assert_eq!(server.bodies(), expected, "{adapter:?}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_post_that_timed_out_is_not_resent() {
    for adapter in ADAPTERS {
        let server = Server::answering(&[STALL]).await;
        let timeout = Some(Duration::from_millis(200));
        let options = Options { resend_rejected: true, timeout, ..Options::default() };
        let client = adapter.client(Retry::new(BRISK, TokioClock), options, None);
        assert!(client(request("POST", &server.url, "order")).await.is_err());
        assert!(server.bodies().len() <= 1, "{adapter:?}");
    }
}

#[tokio::test]
async fn a_post_of_any_size_that_never_connected_arrives_once_the_server_is_back() {
    for adapter in ADAPTERS {
        let (port, url) = closed_port();
        let options = Options { resend_rejected: true, ..Options::default() };
        let client =
            adapter.client(Retry::new(BRISK.unlimited_attempts(), TokioClock), options, None);
        let restart = async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let router = axum::Router::new().fallback(async |body: String| body.len().to_string());
            tokio::spawn(axum::serve(port.listen(8).unwrap(), router).into_future());
        };
        let (response, ()) =
            tokio::join!(client(request("POST", &url, vec![b'.'; 100_000])), restart);
        let response = response.unwrap();
        assert_eq!(report(&response).1, None);
        assert_eq!(reqwest::Response::from(response).text().await.unwrap(), "100000");
    }
}
