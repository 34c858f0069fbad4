//! Real requests to an `axum` server on loopback. The waits are on a `ManualClock`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::http::{Idempotent, RetryReport};
use holdoff::reqwest::RetryMiddleware;
use holdoff::{Backoff, Budget, ManualClock, Retry, StopReason, Verdict};
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{
    ClientBuilder, ClientWithMiddleware, Error, Middleware, Next, RequestBuilder,
};

use crate::support::middleware::{report, stack};
use crate::support::servers::{STALL, Server, closed_port, listen};
use crate::support::{POLICY, WAIT};

fn client_with<M: Middleware>(
    configure: impl FnOnce(RetryMiddleware<ManualClock>) -> M,
) -> (ClientWithMiddleware, ManualClock) {
    let clock = ManualClock::new();
    (stack(configure(RetryMiddleware::new(Retry::new(POLICY, clock.clone())))).build(), clock)
}

fn client() -> (ClientWithMiddleware, ManualClock) {
    client_with(|middleware| middleware)
}

async fn reply(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[apply(socket_test!)]
async fn a_503_is_retried_with_the_same_body() {
    let (server, (client, clock)) = (Server::answering(&[503, 200]).await, client());
    assert_eq!(reply(client.put(&server.url).body("data")).await, (200, "reply 2".into()));
    assert_eq!((server.bodies(), clock.schedule()), (vec!["data".into(); 2], vec![WAIT]));
}

#[apply(socket_test!)]
async fn giving_up_returns_the_last_response_with_its_body() {
    let (server, (client, _)) = (Server::answering(&[503, 500]).await, client());
    assert_eq!(reply(client.get(&server.url)).await, (500, "reply 4".into()));
}

#[apply(socket_test!)]
async fn a_404_is_final() {
    let (server, (client, _)) = (Server::answering(&[404, 200]).await, client());
    assert_eq!(reply(client.get(&server.url)).await, (404, "reply 1".into()));
}

#[apply(socket_test!)]
async fn each_form_of_hint_sets_the_wait() {
    for (name, value, millis) in [
        ("retry-after", "7", 7000),
        ("retry-after", "0.503", 503),
        ("retry-after-ms", "1500", 1500),
        ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", 37_000),
        ("retry-after", "Sunday, 06-Nov-94 08:49:37 GMT", 37_000),
        ("retry-after", "Sun Nov  6 08:49:37 1994", 37_000),
        ("retry-after", "Sun, 06 Nov 1994 08:48:00 GMT", 100),
        ("retry-after", "abc", 100),
    ] {
        let headers = vec![(name, value.into()), ("date", "Sun, 06 Nov 1994 08:49:00 GMT".into())];
        let (server, (client, clock)) =
            (Server::start(0, vec![(429, headers), (200, vec![])]).await, client());
        assert_eq!(reply(client.get(&server.url)).await.0, 200);
        assert_eq!(clock.schedule(), [Duration::from_millis(millis)], "{value}");
    }
}

#[apply(socket_test!)]
async fn a_huge_hint_returns_the_response_at_once() {
    let server = Server::start(0, vec![(429, vec![("retry-after", "9999999999".into())])]).await;
    assert_eq!(reply(client().0.get(&server.url)).await, (429, "reply 1".into()));
}

#[apply(socket_test!)]
async fn a_refused_connection_is_retried_and_stays_a_connect_error() {
    let ((_port, url), (client, clock)) = (closed_port(), client());
    assert!(client.get(&url).send().await.unwrap_err().is_connect());
    assert_eq!(clock.schedule(), [WAIT; 3]);
}

#[apply(socket_test!)]
async fn a_reset_in_mid_request_is_retried_only_if_that_is_safe() {
    let (server, (client, _)) = (Server::start(2, vec![(200, vec![])]).await, client());
    assert!(client.post(&server.url).body("once").send().await.is_err());
    assert_eq!(reply(client.put(&server.url).body("again")).await.0, 200);
    assert_eq!(server.bodies(), ["reset", "reset", "again"]);
}

#[apply(socket_test!)]
async fn a_timeout_is_retried() {
    let (server, (client, clock)) = (Server::answering(&[STALL]).await, client());
    let error =
        client.get(&server.url).timeout(Duration::from_millis(20)).send().await.unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(clock.schedule(), [WAIT; 3]);
}

#[apply(socket_test!)]
async fn a_post_is_sent_again_only_with_a_key_or_an_opt_in() {
    type Prepare = fn(RequestBuilder) -> RequestBuilder;
    let (careful, trusting) = (client().0, client_with(RetryMiddleware::assume_idempotent).0);
    let cases: [(_, Prepare, _); 4] = [
        (&careful, |post| post, 503),
        (&careful, |post| post.header("Idempotency-Key", "8e03"), 200),
        (&careful, |post| post.with_extension(Idempotent), 200),
        (&trusting, |post| post, 200),
    ];
    for (client, prepare, status) in cases {
        let server = Server::answering(&[503, 200]).await;
        assert_eq!(reply(prepare(client.post(&server.url).body("order"))).await.0, status);
        assert_eq!(server.bodies().len(), if status == 200 { 2 } else { 1 });
    }
}

#[apply(socket_test!)]
async fn a_post_redirected_to_a_closed_port_is_sent_once() {
    let (_port, dead_end) = closed_port();
    let server = Server::start(0, vec![(303, vec![("location", dead_end)])]).await;
    assert!(client().0.post(&server.url).body("order").send().await.unwrap_err().is_connect());
    assert_eq!(server.bodies(), ["order"]);
}

#[apply(socket_test!)]
async fn a_streaming_body_is_sent_once_whole() {
    let server = Server::answering(&[503, 200]).await;
    let chunks = futures_util::stream::iter(["one, ", "two"].map(Ok::<_, std::io::Error>));
    assert_eq!(
        reply(client().0.put(&server.url).body(reqwest::Body::wrap_stream(chunks))).await,
        (503, "reply 1".into())
    );
    assert_eq!(server.bodies(), ["one, two"]);
}

#[apply(socket_test!)]
async fn a_redirect_loop_is_not_retried() {
    let (server, (client, clock)) =
        (Server::start(0, vec![(302, vec![("location", "/".into())])]).await, client());
    assert!(client.get(&server.url).send().await.unwrap_err().is_redirect());
    assert_eq!(clock.schedule(), []);
}

#[apply(socket_test!)]
async fn the_rule_for_responses_can_be_replaced() {
    let on_conflict = |response: &reqwest::Response| {
        if response.status() == 409 { Verdict::Retry } else { Verdict::Stop }
    };
    let (client, _) = client_with(|middleware| middleware.classify_response(on_conflict));
    let server = Server::answering(&[409, 503, 200]).await;
    assert_eq!(reply(client.get(&server.url)).await.0, 503);
}

#[apply(socket_test!)]
async fn each_response_says_how_many_attempts_it_took_and_why_there_were_no_more() {
    for (method, statuses, expected) in [
        ("GET", &[200][..], (1, None)),
        ("GET", &[503, 404], (2, None)),
        ("GET", &[503], (4, Some(StopReason::AttemptsExhausted))),
        ("GET", &[501], (1, Some(StopReason::Permanent))),
        ("POST", &[503], (1, Some(StopReason::CannotResend))),
    ] {
        let server = Server::answering(statuses).await;
        let response = client().0.request(method.parse().unwrap(), &server.url).send().await;
        assert_eq!(report(&response.unwrap()), expected, "{method} {statuses:?}");
    }
}

#[apply(socket_test!)]
async fn closures_chain_and_hear_of_each_retry() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    let (client, clock) = client_with(|middleware| {
        middleware
            .classify_response(|response| {
                if response.status() == 200 { Verdict::Stop } else { Verdict::Retry }
            })
            .classify_exchange(|request, _| match request.headers().get("x-urgent") {
                Some(_) => Verdict::Stop,
                None => Verdict::RetryAfter(WAIT * 3),
            })
            .when(|error| error.is_request())
            .classify(|_| Verdict::RetryIn(WAIT * 2))
            .on_retry(move |outcome, event| {
                log.lock()
                    .unwrap()
                    .push((outcome.ok().map(|response| response.status().as_u16()), event.attempt));
            })
    });
    let server = Server::start(1, [418, 418, 200, 418].map(|status| (status, vec![])).into()).await;
    assert_eq!(reply(client.get(&server.url)).await.0, 200);
    assert_eq!(
        reply(client.get(&server.url).header("x-urgent", "yes")).await,
        (418, "reply 4".into())
    );
    assert_eq!(*heard.lock().unwrap(), [(None, 1), (Some(418), 2)]);
    assert_eq!(clock.schedule(), [WAIT * 2, WAIT * 3]);
}

#[apply(socket_test!)]
async fn a_request_can_carry_a_policy_of_its_own() {
    for attempts in [1, 7] {
        let server = Server::answering(&[503]).await;
        reply(client().0.get(&server.url).with_extension(POLICY.max_attempts(attempts))).await;
        assert_eq!(server.bodies().len() as u32, attempts);
    }
}

#[apply(socket_test!)]
async fn a_conflict_on_our_own_resend_of_a_key_is_retried() {
    for (statuses, has_key, last) in
        [([503, 409, 201], true, 201), ([409, 409, 201], true, 409), ([503, 409, 201], false, 409)]
    {
        let server = Server::answering(&statuses).await;
        let put = client().0.put(&server.url);
        let put = if has_key { put.header("idempotency-key", "8e03") } else { put };
        assert_eq!(reply(put).await.0, last);
    }
}

#[apply(socket_test!)]
async fn idempotent_is_lost_by_build_and_by_conversion_as_its_documentation_says() {
    let (server, (client, _)) = (Server::answering(&[503]).await, client());
    let built = client.post(&server.url).with_extension(Idempotent).build().unwrap();
    let converted = http::Request::post(&server.url).extension(Idempotent).body("").unwrap();
    for request in [built.try_clone().unwrap(), converted.try_into().unwrap()] {
        assert_eq!(report(&client.execute(request).await.unwrap()).0, 1);
    }
    let mut extensions = Extensions::new();
    extensions.insert(Idempotent);
    assert_eq!(report(&client.execute_with_extensions(built, &mut extensions).await.unwrap()).0, 4);
}

/// Fails with what it is given, and counts its calls in the extensions.
struct Failing<F>(F);

#[async_trait::async_trait]
impl<F: Fn(Error) -> Error + Send + Sync + 'static> Middleware for Failing<F> {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        *extensions.get_or_insert_default::<u32>() += 1;
        next.run(request, extensions).await.map_err(&self.0)
    }
}

#[apply(socket_test!)]
async fn a_timeout_inside_another_middlewares_error_is_retried() {
    let server = Server::answering(&[STALL]).await;
    let wrappers: [(fn(Error) -> Error, u32); 5] = [
        (|error| anyhow::Error::from(error).context("signing").into(), 4),
        (
            |error| match error {
                Error::Reqwest(error) => Error::middleware(error),
                other => other,
            },
            4,
        ),
        (|_| Error::middleware(std::io::Error::from(std::io::ErrorKind::TimedOut)), 4),
        (|_| Error::middleware(std::io::Error::from(std::io::ErrorKind::NotFound)), 1),
        (|_| anyhow::anyhow!("no credentials").into(), 1),
    ];
    for (wrap, calls) in wrappers {
        let client = stack(RetryMiddleware::new(Retry::new(POLICY, ManualClock::new())))
            .with(Failing(wrap))
            .build();
        let request = client.get(&server.url).timeout(Duration::from_millis(5)).build().unwrap();
        let mut extensions = Extensions::new();
        assert!(client.execute_with_extensions(request, &mut extensions).await.is_err());
        assert_eq!(extensions.get(), Some(&calls));
    }
}

#[apply(socket_test!)]
async fn so_is_a_refused_connection_or_a_status_whatever_wraps_it() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Transparent(reqwest::Error);

    let ((_port, refused), server) = (closed_port(), Server::answering(&[503, 404]).await);
    let plain = reqwest::Client::builder().no_proxy().build().unwrap();
    let fail = async |url: &str| {
        plain.get(url).send().await.and_then(Response::error_for_status).unwrap_err()
    };
    for (error, verdict) in [
        (Error::middleware(Transparent(fail(&refused).await)), Verdict::Retry),
        (Error::middleware(std::io::Error::other(fail(&refused).await)), Verdict::Retry),
        (fail(&server.url).await.into(), Verdict::Retry),
        (fail(&server.url).await.into(), Verdict::Stop),
    ] {
        assert_eq!(holdoff::reqwest::classify_error(&error), verdict, "{error:?}");
    }
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn tokios_own_timeout_inside_a_middleware_is_retried() {
    let elapsed = tokio::time::timeout(WAIT, std::future::pending::<()>()).await.unwrap_err();
    assert_eq!(holdoff::reqwest::classify_error(&Error::middleware(elapsed)), Verdict::Retry);
}

#[apply(socket_test!)]
async fn reqwest_itself_sends_a_refused_stream_three_times_unless_told_not_to() {
    let (listener, url) = listen().await;
    let (streams, mut seen) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let (socket, streams) = (listener.accept().await.unwrap().0, streams.clone());
            tokio::spawn(async move {
                let mut connection = h2::server::handshake(socket).await.unwrap();
                while let Some(Ok((_, mut respond))) = connection.accept().await {
                    streams.send(()).unwrap();
                    respond.send_reset(h2::Reason::REFUSED_STREAM);
                }
            });
        }
    });
    let plain = || reqwest::Client::builder().no_proxy().http2_prior_knowledge();
    for (builder, requests) in [(plain(), 12), (plain().retry(reqwest::retry::never()), 4)] {
        let middleware = RetryMiddleware::new(Retry::new(POLICY, ManualClock::new()));
        let client = ClientBuilder::new(builder.build().unwrap()).with(middleware).build();
        assert!(client.get(&url).send().await.is_err());
        assert_eq!(std::iter::from_fn(|| seen.try_recv().ok()).count(), requests);
    }
}

#[apply(socket_test!)]
async fn the_budget_is_the_retrys_or_the_origins_or_none() {
    // With waits of no length, no second passes, and there is no probe.
    let retry =
        Retry::new(POLICY.with_backoff(Backoff::Constant(Duration::ZERO)), ManualClock::new());
    let (a, b) = (Server::answering(&[503]).await, Server::answering(&[503]).await);
    let retries = async |middleware: &RetryMiddleware<ManualClock>, server: &Server| {
        let (clients, before) =
            ([(); 2].map(|()| stack(middleware.clone()).build()), server.bodies().len());
        for client in clients.iter().cycle().take(50) {
            reply(client.get(&server.url)).await;
        }
        server.bodies().len() - before - 50
    };

    let by_origin = RetryMiddleware::new(retry.clone()).fail_fast();
    assert_eq!([retries(&by_origin, &a).await, retries(&by_origin, &b).await], [100, 100]);
    assert_eq!(retries(&by_origin.without_budget(), &a).await, 150);

    let shared =
        RetryMiddleware::new(retry.shared_budget(Arc::new(Budget::new(7, 0.1)))).fail_fast();
    assert_eq!([retries(&shared, &a).await, retries(&shared, &b).await], [7, 0]);
    assert_eq!(retries(&shared.without_budget(), &a).await, 150);
}

#[apply(socket_test!)]
async fn a_call_that_gives_up_on_an_error_reports_in_the_requests_extensions() {
    let ((_port, dead), (client, _)) = (closed_port(), client());
    let (server, mut extensions) = (Server::answering(&[200]).await, Extensions::new());
    for (url, expected) in
        [(&dead, Some((4, Some(StopReason::AttemptsExhausted)))), (&server.url, None)]
    {
        let request = client.get(url).build().unwrap();
        let outcome = client.execute_with_extensions(request, &mut extensions).await;
        let report =
            extensions.get::<RetryReport>().map(|report| (report.attempts, report.gave_up));
        assert_eq!((outcome.is_err(), report), (expected.is_some(), expected));
    }
}

#[apply(socket_test!)]
async fn a_goaway_is_retried_whatever_its_text() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let text = b"reloading: certificate verify failed";
        // An empty SETTINGS frame, and a GOAWAY with INTERNAL_ERROR.
        let goaway = [0, 0, 8 + text.len() as u8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2];
        loop {
            let mut socket = listener.accept().await.unwrap().0;
            socket.write_all(&[0, 0, 0, 4, 0, 0, 0, 0, 0]).await.unwrap();
            // The preface, and then frames up to the request's HEADERS.
            socket.read_exact(&mut [0; 24]).await.unwrap();
            let mut frame = [0; 9];
            while frame[3] != 1 {
                socket.read_exact(&mut frame).await.unwrap();
                socket.read_exact(&mut vec![0; frame[2].into()]).await.unwrap();
            }
            socket.write_all(&[&goaway[..], text].concat()).await.unwrap();
            tokio::spawn(async move { socket.read_to_end(&mut Vec::new()).await });
        }
    });
    let (plain, clock) =
        (reqwest::Client::builder().no_proxy().http2_prior_knowledge(), ManualClock::new());
    let client = ClientBuilder::new(plain.build().unwrap())
        .with(RetryMiddleware::new(Retry::new(POLICY, clock.clone())));
    let error = client.build().get(&url).send().await.unwrap_err();
    assert_eq!(holdoff::reqwest::classify_error(&error), Verdict::Retry);
    assert_eq!(clock.schedule().len(), 3, "{error:?}");
}
