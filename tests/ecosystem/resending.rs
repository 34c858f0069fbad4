//! `resend_rejected`, in both adapters.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Backoff, ManualClock, Policy, Retry, StopReason, TokioClock};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use crate::support::POLICY;
use crate::support::both_adapters::{
    ADAPTERS, Adapter, MODEL_URL, Options, handler, request, respond,
};
use crate::support::layer::report;
use crate::support::middleware::stack;
use crate::support::servers::{STALL, Server, closed_port};

const BRISK: Policy = POLICY.with_backoff(Backoff::Constant(Duration::from_millis(1)));

#[apply(socket_test!)]
async fn a_post_is_resent_only_while_the_server_says_that_it_did_not_process_it() {
    let told = |status, word: &str| (status, vec![("x-should-retry", word.to_owned())]);
    let plain = |status| (status, vec![]);
    for adapter in ADAPTERS {
        for (resend_rejected, resets, replies, arrivals) in [
            (true, 0, vec![plain(429), told(500, "true"), plain(200)], 2),
            (true, 0, vec![told(503, "true"), plain(200)], 1),
            (true, 0, vec![(403, vec![("retry-after", "0.01".into())]), plain(200)], 2),
            (true, 0, vec![told(403, "true"), plain(200)], 1),
            (true, 0, vec![plain(429), plain(503), plain(200)], 2),
            (true, 0, vec![told(429, "false"), plain(200)], 1),
            (true, 0, vec![told(200, "true")], 1),
            (true, 1, vec![plain(200)], 1),
            (true, 0, vec![plain(529), plain(200)], 2),
            (true, 0, vec![(500, vec![("stripe-should-retry", "true".into())]), plain(200)], 1),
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

#[apply(socket_test!)]
async fn a_rejection_from_the_target_of_a_redirect_does_not_repeat_the_write() {
    let options = Options { resend_rejected: true, ..Options::default() };
    let client = Adapter::Middleware.client(Retry::new(BRISK, TokioClock), options, None);
    let rejections = [(429, vec![]), (429, vec![]), (200, vec![])];

    let moved = (303, vec![("location", "/jobs/17".into())]);
    let server = Server::start(0, [moved].into_iter().chain(rejections.clone()).collect()).await;
    let response = client(request("POST", &server.url, "job")).await.unwrap();
    assert_eq!(server.bodies(), ["job", ""]);
    assert_eq!(report(&response), (1, Some(StopReason::CannotResend)));

    // reqwest's URL for a response has no fragment, which is no redirect.
    let server = Server::start(0, rejections.into()).await;
    let retries = RetryMiddleware::new(Retry::new(BRISK, TokioClock)).resend_rejected();
    stack(retries).build().post(format!("{}jobs?a=b#c", server.url)).send().await.unwrap();
    assert_eq!(server.bodies().len(), 3);
}

#[apply(socket_test!)]
async fn a_failure_to_connect_after_the_body_was_sent_does_not_repeat_the_write() {
    let (_port, url) = closed_port();
    let hyper = Client::builder(TokioExecutor::new()).build_http::<String>();
    for (is_redirected, waits) in [(true, 0), (false, 3)] {
        let (hyper, url, clock) = (hyper.clone(), url.clone(), ManualClock::new());
        let model = handler(move |request| {
            let refused = hyper.get(url.parse().unwrap());
            async move {
                if is_redirected {
                    request.into_body().collect().await?;
                }
                Err(refused.await.unwrap_err().into())
            }
        });
        let options = Options { resend_rejected: true, ..Options::default() };
        let client = Adapter::Layer.client(Retry::new(BRISK, clock.clone()), options, Some(model));
        assert!(client(request("POST", MODEL_URL, "job")).await.is_err());
        assert_eq!(clock.schedule().len(), waits);
    }
}

#[apply(socket_test!)]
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

#[apply(socket_test!)]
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

#[tokio::test(start_paused = true)]
async fn a_rejection_is_not_returned_for_a_write_whose_next_attempt_the_deadline_cut() {
    for adapter in ADAPTERS {
        for (method, key, first, returned) in [
            ("POST", "", 429, None),
            ("POST", "8e03", 429, None),
            ("PUT", "", 529, None),
            ("PUT", "", 503, Some(503)),
            ("GET", "", 429, Some(429)),
        ] {
            let sent = AtomicU32::new(0);
            let model = handler(move |_| {
                let is_first = sent.fetch_add(1, Relaxed) == 0;
                async move { if is_first { respond(first, &[]) } else { std::future::pending().await } }
            });
            let timeout = Some(Duration::from_secs(60));
            let options = Options { resend_rejected: true, timeout, ..Options::default() };
            let retry = Retry::new(BRISK.max_elapsed(Duration::from_secs(30)), TokioClock);
            let mut request = request(method, MODEL_URL, "order");
            request.headers_mut().insert("idempotency-key", key.parse().unwrap());
            let outcome = adapter.client(retry, options, Some(model))(request).await;
            let status = outcome.ok().map(|response| response.status().as_u16());
            assert_eq!(status, returned, "{adapter:?} {method} {key}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_post_is_not_resent_though_it_needs_no_recording() {
    for adapter in ADAPTERS {
        for resend_rejected in [false, true] {
            let options = Options { resend_rejected, ..Options::default() };
            let model = handler(|_| async { respond(503, &[]) });
            let client = adapter.client(Retry::new(BRISK, TokioClock), options, Some(model));
            assert_eq!(report(&client(request("POST", MODEL_URL, "")).await.unwrap()).0, 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_put_is_resent_after_any_error_that_came_before_its_body_was_read() {
    let sent = AtomicU32::new(0);
    let model = handler(move |request| {
        let is_first = sent.fetch_add(1, Relaxed) == 0;
        async move {
            if is_first {
                return Err("connection refused".into());
            }
            let body = request.into_body().collect().await?;
            respond(if body.to_bytes().len() == 65 * 1024 { 200 } else { 400 }, &[])
        }
    });
    let client =
        Adapter::Layer.client(Retry::new(BRISK, TokioClock), Options::default(), Some(model));
    let response = client(request("PUT", MODEL_URL, vec![0; 65 * 1024])).await.unwrap();
    assert_eq!((response.status().as_u16(), report(&response).0), (200, 2));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_could_not_keep_its_response_sends_its_last_attempt() {
    for adapter in ADAPTERS {
        for policy in [Policy::DEFAULT, Policy::DEFAULT.max_elapsed(Duration::from_secs(30))] {
            let model =
                handler(|_| async { Ok(respond(503, &[])?.map(|_| vec![b'.'; 20_000].into())) });
            let policy = policy.with_backoff(Backoff::Constant(Duration::from_secs(4)));
            let client = adapter.client(
                crate::support::seeded::seeded(policy),
                Options::default(),
                Some(model),
            );
            let calls = (0..1000).map(|_| tokio::spawn(client(request("GET", MODEL_URL, ""))));
            let mut refused = 0;
            for outcome in futures_util::future::join_all(calls).await {
                let response = outcome.unwrap().unwrap();
                refused += u32::from(report(&response).1 == Some(StopReason::BudgetExhausted));
                assert_eq!(reqwest::Response::from(response).bytes().await.unwrap().len(), 20_000);
            }
            assert!(refused > 0, "the budget refused no call");
        }
    }
}
