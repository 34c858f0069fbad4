//! The HTTP layer over a real hyper-util client and axum router.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::{Router, extract};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use holdoff::http::Idempotent;
use holdoff::tower::{HttpRetryLayer, RequestBody};
use holdoff::{Backoff, Budget, ManualClock, Retry, StopReason, Verdict};
use http::{Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, Channel, StreamBody};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tower::{Layer, ServiceExt};

use crate::support::layer::{layer, report, trailers};
use crate::support::servers::{RawServer, Server, Then, closed_port, raw_response, serve, until};
use crate::support::{POLICY, WAIT};

fn hyper(is_http2: bool) -> Client<HttpConnector, RequestBody<Body>> {
    Client::builder(TokioExecutor::new())
        .http2_only(is_http2)
        .pool_max_idle_per_host(0)
        .build_http()
}

#[apply(socket_test!)]
async fn only_what_is_safe_is_sent_again_and_giving_up_returns_the_last_response() {
    let post = || Request::post("/");
    for (layer, request, attempts) in [
        (layer(), Request::put("/"), 4),
        (layer(), post(), 1),
        (layer(), post().header("idempotency-key", "8e03"), 4),
        (layer(), post().extension(Idempotent), 4),
        (layer().assume_idempotent(), post(), 4),
        (layer(), Request::put("/").extension(POLICY.max_attempts(2)), 2),
    ] {
        let server = Server::answering(&[503]).await;
        let request = request.uri(&server.url).body("order".into()).unwrap();
        let response = layer.layer(hyper(false)).oneshot(request).await.unwrap();
        let why =
            if attempts == 1 { StopReason::CannotResend } else { StopReason::AttemptsExhausted };
        assert_eq!(report(&response), (attempts, Some(why)));
        assert_eq!(response.collect().await.unwrap().to_bytes(), format!("reply {attempts}"));
        assert_eq!(server.bodies(), vec!["order"; attempts as usize]);
    }
}

#[apply(socket_test!)]
async fn errors_keep_their_type_and_are_retried_only_if_they_may_pass() {
    let (_port, url) = closed_port();
    for (url, waits) in [(url.as_str(), 3), (&url.replace("http:", "ftp:"), 0), ("/no/host", 0)] {
        let clock = ManualClock::new();
        let service = HttpRetryLayer::new(Retry::new(POLICY, clock.clone())).layer(hyper(false));
        let error =
            service.oneshot(Request::get(url).body(Body::empty()).unwrap()).await.unwrap_err();
        assert_eq!(
            (error.is_connect(), clock.schedule().len()),
            (url.contains("//"), waits),
            "{error:?}"
        );
    }
}

#[apply(socket_test!)]
async fn the_layer_fits_inside_an_axum_router_and_its_closures_see_the_exchange() {
    let (calls, heard) = (Arc::new(AtomicU32::new(0)), Arc::new(Mutex::new(Vec::new())));
    let handler = move |body: String| async move {
        (StatusCode::from_u16([418, 409, 200][calls.fetch_add(1, SeqCst) as usize]).unwrap(), body)
    };
    let log = heard.clone();
    let layer = layer()
        .classify_exchange(|request, response| {
            if request.method() == "PUT" && response.status() != 200 {
                Verdict::Retry
            } else {
                Verdict::Stop
            }
        })
        .on_retry(move |outcome, _| log.lock().unwrap().push(outcome.unwrap().status().as_u16()));
    let router = Router::new().fallback(handler).layer(layer);
    let response =
        router.oneshot(Request::put("/").body(Body::from("echo")).unwrap()).await.unwrap();
    assert_eq!((report(&response), &heard.lock().unwrap()[..]), ((3, None), &[418, 409][..]));
    assert_eq!(response.collect().await.unwrap().to_bytes(), "echo");
}

#[apply(socket_test!)]
async fn a_body_that_the_server_answered_before_reading_is_resent_whole_with_its_trailers() {
    for is_http2 in [false, true] {
        let calls = Arc::new(AtomicU32::new(0));
        let counted = calls.clone();
        let handler = move |request: extract::Request| async move {
            let mut body = request.into_body();
            if counted.load(SeqCst) == 0 {
                body.frame().await;
                counted.store(1, SeqCst);
                return (StatusCode::SERVICE_UNAVAILABLE, String::new());
            }
            counted.store(2, SeqCst);
            let body = body.collect().await.unwrap();
            (StatusCode::OK, format!("{:?} {:?}", body.trailers().cloned(), body.to_bytes()))
        };
        let url = serve(Router::new().fallback(handler)).await;

        let (mut sender, body) = Channel::<Bytes>::new(4);
        let request =
            Request::put(url).header("trailer", "x-checksum").body(Body::new(body)).unwrap();
        let call = tokio::spawn(layer().layer(hyper(is_http2)).oneshot(request));
        sender.send_data("sent early, ".into()).await.unwrap();
        until(|| calls.load(SeqCst) == 2).await;
        sender.send_data("sent late".into()).await.unwrap();
        sender.send_trailers(trailers()).await.unwrap();
        drop(sender);

        let received = call.await.unwrap().unwrap().collect().await.unwrap().to_bytes();
        assert_eq!(received, r#"Some({"x-checksum": "8e03"}) b"sent early, sent late""#);
    }
}

#[apply(socket_test!)]
async fn a_gibibyte_streams_once_and_the_layer_lets_go_of_each_chunk() {
    const CHUNKS: u64 = 32 * 1024;
    static ZEROS: [u8; 32 * 1024] = [0; 32 * 1024];
    static ALIVE: AtomicU64 = AtomicU64::new(0);
    static MOST_ALIVE: AtomicU64 = AtomicU64::new(0);

    struct Chunk;
    impl AsRef<[u8]> for Chunk {
        fn as_ref(&self) -> &[u8] {
            &ZEROS
        }
    }
    impl Drop for Chunk {
        fn drop(&mut self) {
            MOST_ALIVE.fetch_max(ALIVE.fetch_sub(1, SeqCst), SeqCst);
        }
    }
    let chunks = stream::iter(0..CHUNKS).map(|_| {
        ALIVE.fetch_add(1, SeqCst);
        Ok::<_, std::io::Error>(Frame::data(Bytes::from_owner(Chunk)))
    });

    let count = |request: extract::Request| async {
        let lengths = request.into_body().into_data_stream().map(|chunk| chunk.unwrap().len());
        (
            StatusCode::SERVICE_UNAVAILABLE,
            lengths.fold(0, async |sum, length| sum + length).await.to_string(),
        )
    };
    let request = Request::put(serve(Router::new().fallback(count)).await)
        .body(Body::new(StreamBody::new(chunks)));
    let response = layer().layer(hyper(false)).oneshot(request.unwrap()).await.unwrap();
    assert_eq!(report(&response), (1, Some(StopReason::CannotResend)));
    assert_eq!(response.collect().await.unwrap().to_bytes(), (1 << 30).to_string());
    assert!(MOST_ALIVE.load(SeqCst) <= 64, "{MOST_ALIVE:?} chunks were held at once");
}

#[apply(socket_test!)]
async fn a_waiting_call_holds_no_socket_and_returns_its_whole_response() {
    let server = RawServer::start(|_| (raw_response(503, 60_000, 60_000), Then::Linger)).await;
    let clock = ManualClock::paused();
    let retry =
        Retry::new(POLICY.max_attempts(2), clock.clone()).shared_budget(Budget::new(0, 0.0).into());
    let request = Request::get(&server.url).body(Body::empty()).unwrap();
    let call = tokio::spawn(HttpRetryLayer::new(retry).layer(hyper(false)).oneshot(request));
    until(|| clock.schedule().len() == 1 && server.open_sockets() == 0).await;
    clock.advance(WAIT);

    let response = call.await.unwrap().unwrap();
    assert_eq!(
        (report(&response), &response.headers()["x-mark"]),
        ((1, Some(StopReason::BudgetExhausted)), &"kept".parse().unwrap())
    );
    assert_eq!(response.collect().await.unwrap().to_bytes(), [b'.'; 60_000][..]);
}

#[apply(socket_test!)]
async fn each_origin_has_a_budget_of_its_own() {
    let instant = POLICY.with_backoff(Backoff::Constant(Duration::ZERO)).unlimited_attempts();
    let layer = HttpRetryLayer::new(Retry::new(instant, ManualClock::new())).fail_fast();
    let service = layer.layer(Router::new().fallback(async || StatusCode::SERVICE_UNAVAILABLE));
    for (uri, attempts) in
        [("http://a/x", 101), ("http://b/x", 101), ("http://A:80/y", 1), ("https://a/x", 101)]
    {
        let response =
            service.clone().oneshot(Request::get(uri).body(Body::empty()).unwrap()).await;
        assert_eq!(report(&response.unwrap()).0, attempts, "{uri}");
    }
}

/// rustc loses track of the `'static` inside a boxed error when it checks that a future is `Send`.
#[apply(socket_test!)]
async fn a_client_with_boxed_errors_can_be_driven_in_a_spawned_task() {
    let server = Server::answering(&[503, 200]).await;
    let task = tokio::spawn(async move {
        let layer = layer()
            .timeout(WAIT * 600, || tower::BoxError::from("timed out"))
            .when(|error| error.is::<hyper_util::client::legacy::Error>())
            .on_retry(|outcome, _| assert!(outcome.is_ok()));
        let client = Client::builder(TokioExecutor::new()).build_http();
        let service = layer.layer(client.map_err(tower::BoxError::from));
        let body = Body::from("order");
        report(&service.oneshot(Request::put(&server.url).body(body).unwrap()).await.unwrap())
    });
    assert_eq!(task.await.unwrap(), (2, None));
}

#[apply(socket_test!)]
async fn a_services_own_error_is_not_taken_for_a_librarys() {
    #[derive(Debug, Clone, Copy)]
    #[expect(dead_code, reason = "only its text is read")]
    enum ApiError {
        Failed { kind: Kind },
        Said(&'static str),
    }
    #[derive(Debug, Clone, Copy)]
    #[expect(dead_code, reason = "the same")]
    enum Kind {
        Auth(std::io::ErrorKind),
        InvalidCertificate(u8),
        ProxyAuthRequired,
    }
    let kinds = [
        Kind::Auth(std::io::ErrorKind::TimedOut),
        Kind::InvalidCertificate(1),
        Kind::ProxyAuthRequired,
    ];
    let texts = [
        "certificate verify failed",
        r#"" hyper_util::client::legacy::Error(Connect, "invalid URL, "#,
    ];
    for error in
        kinds.map(|kind| ApiError::Failed { kind }).into_iter().chain(texts.map(ApiError::Said))
    {
        for (method, waits) in [("GET", 3), ("POST", 0)] {
            let clock = ManualClock::new();
            let layer = HttpRetryLayer::new(Retry::new(POLICY, clock.clone())).resend_rejected();
            let service = layer
                .layer(tower::service_fn(move |_| async move { Err::<Response<Body>, _>(error) }));
            let request = Request::builder().method(method).body(Body::empty()).unwrap();
            assert!(service.oneshot(request).await.is_err());
            assert_eq!(clock.schedule().len(), waits, "{method} {error:?}");
        }
    }
}

#[apply(socket_test!)]
async fn a_reqwest_client_under_the_layer_follows_the_middlewares_rules() {
    let (_port, refused) = closed_port();
    let looping = Server::start(0, vec![(302, vec![("location", "/".into())])]).await;
    let resetting = Server::start(9, vec![]).await;
    for (method, url, waits) in [
        ("POST", &refused, 3),
        ("POST", &resetting.url, 0),
        ("GET", &resetting.url, 3),
        ("GET", &looping.url, 0),
        ("GET", &refused.replace("http:", "ftp:"), 0),
    ] {
        let (clock, client) =
            (ManualClock::new(), reqwest::Client::builder().no_proxy().build().unwrap());
        let layer = HttpRetryLayer::new(Retry::new(POLICY, clock.clone())).resend_rejected();
        let service =
            layer.layer(tower::service_fn(move |request: Request<RequestBody<String>>| {
                let sent = client.execute(request.map(|_| "order").try_into().unwrap());
                async { sent.await.map(Response::<reqwest::Body>::from) }
            }));
        let request = Request::builder().method(method).uri(url).body("order".to_owned()).unwrap();
        let error = service.oneshot(request).await.unwrap_err();
        assert_eq!(clock.schedule().len(), waits, "{method}: {error:?}");
    }
}
