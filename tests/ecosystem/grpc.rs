//! The gRPC form of the HTTP layer, between a real tonic client and server.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use holdoff::tower::{HttpRetryLayer, HttpRetryService, RequestBody};
use holdoff::{Budget, Clock, ManualClock, Retry, TokioClock};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};

use crate::support::layer::report;
use crate::support::servers::{closed_port, listen};
use crate::support::{POLICY, WAIT};

type Messages = BoxStream<'static, Result<String, Status>>;

/// What the server received in each attempt: the messages, and the timeout.
type Log = Arc<Mutex<Vec<(Vec<String>, Option<String>)>>>;

/// `answer` gets the number of the attempt, from 1. On the wire, every kind of call is a stream.
async fn server(answer: fn(usize) -> Result<Messages, Status>) -> (String, Log) {
    let ((listener, url), log) = (listen().await, Log::default());
    let seen = log.clone();
    let method = service_fn(move |request: Request<Streaming<String>>| {
        let seen = seen.clone();
        async move {
            let timeout =
                request.metadata().get("grpc-timeout").map(|text| text.to_str().unwrap().into());
            let messages = request.into_inner().try_collect().await?;
            let mut seen = seen.lock().unwrap();
            seen.push((messages, timeout));
            answer(seen.len()).map(Response::new)
        }
    });
    let service = service_fn(move |request: http::Request<tonic::body::Body>| {
        let method = method.clone();
        async move {
            Ok::<_, Infallible>(
                tonic::server::Grpc::new(ProstCodec::default()).streaming(method, request).await,
            )
        }
    });
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
    (url, log)
}

async fn open<C>(
    retry: Retry<C>,
    url: &str,
    method: &str,
    timeout: Option<Duration>,
) -> Result<Streaming<String>, Status>
where
    C: Clock<Delay: Send> + Clone + Send + Sync + 'static,
{
    let channel = ServiceBuilder::new()
        .layer(HttpRetryLayer::grpc(retry, |method: &str| method.ends_with("/Get")))
        .map_request(|request: http::Request<_>| request.map(tonic::body::Body::new))
        .service(Channel::from_shared(url.to_owned()).unwrap().connect_lazy());
    let mut client = tonic::client::Grpc::new(channel);
    let mut request = Request::new(stream::iter(["one", "two"].map(String::from)));
    timeout.into_iter().for_each(|timeout| request.set_timeout(timeout));
    client.ready().await.unwrap();
    let path = format!("/shop.Orders/{method}").parse().unwrap();
    Ok(client.streaming(request, path, ProstCodec::default()).await?.into_inner())
}

/// The messages, the final code, and the waits.
async fn call(url: &str, method: &str) -> (Vec<String>, Code, Vec<Duration>) {
    let (clock, mut messages) = (ManualClock::new(), Vec::new());
    let ended = async {
        let mut stream = open(Retry::new(POLICY, clock.clone()), url, method, None).await?;
        while let Some(message) = stream.message().await? {
            messages.push(message);
        }
        Ok(())
    };
    let code = ended.await.map_or_else(|status: Status| status.code(), |()| Code::Ok);
    (messages, code, clock.schedule())
}

fn reply<const N: usize>(messages: [Result<&'static str, Code>; N]) -> Result<Messages, Status> {
    Ok(stream::iter(messages).map_ok(String::from).map_err(|code| Status::new(code, "")).boxed())
}

fn unavailable(pushback: &str) -> Result<Messages, Status> {
    let mut status = Status::unavailable("");
    status.metadata_mut().insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
    Err(status)
}

#[apply(socket_test!)]
async fn unavailable_before_any_message_is_retried_with_the_same_messages() {
    let (url, log) = server(|attempt| match attempt {
        1 => Err(Status::unavailable("in place of the headers")),
        2 => reply([Err(Code::Unavailable)]),
        _ => reply([Ok("order")]),
    })
    .await;
    assert_eq!(call(&url, "Get").await, (vec!["order".into()], Code::Ok, vec![WAIT; 2]));
    assert_eq!(*log.lock().unwrap(), vec![(vec!["one".into(), "two".into()], None); 3]);
}

#[apply(socket_test!)]
async fn an_unsafe_method_another_code_and_a_stream_that_has_delivered_are_not_retried() {
    type Answer = fn(usize) -> Result<Messages, Status>;
    let cases: [(_, Answer, &[&str], _); 4] = [
        ("Charge", |_| Err(Status::unavailable("")), &[], Code::Unavailable),
        ("Get", |_| Err(Status::resource_exhausted("")), &[], Code::ResourceExhausted),
        ("Get", |_| reply([Err(Code::Internal)]), &[], Code::Internal),
        ("Get", |_| reply([Ok("first"), Err(Code::Unavailable)]), &["first"], Code::Unavailable),
    ];
    for (method, answer, delivered, last) in cases {
        let (url, log) = server(answer).await;
        let (messages, code, _) = call(&url, method).await;
        assert_eq!(
            (messages, code, log.lock().unwrap().len()),
            (delivered.iter().map(|text| text.to_string()).collect(), last, 1)
        );
    }
}

#[apply(socket_test!)]
async fn pushback_is_a_hint_and_a_negative_or_unreadable_one_means_stop() {
    let (url, _) = server(|attempt| unavailable(["2500", "-1", "soon"][attempt - 1])).await;
    assert_eq!(
        call(&url, "Get").await,
        (vec![], Code::Unavailable, vec![Duration::from_millis(2500)])
    );
    assert_eq!(call(&url, "Get").await, (vec![], Code::Unavailable, vec![]));
}

#[apply(socket_test!)]
async fn a_call_that_never_connected_is_retried_for_any_method() {
    let (_port, url) = closed_port();
    for method in ["Get", "Charge"] {
        assert_eq!(call(&url, method).await, (vec![], Code::Unavailable, vec![WAIT; 3]));
    }
}

#[apply(socket_test!)]
async fn a_connection_that_broke_is_retried_for_a_safe_method_only() {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        loop {
            let mut connection =
                h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
            connection.accept().await;
        }
    });
    assert_eq!([call(&url, "Get").await.2.len(), call(&url, "Charge").await.2.len()], [3, 0]);
}

#[apply(socket_test!)]
async fn a_quiet_stream_opens() {
    let (url, log) = server(|_| Ok(stream::pending().boxed())).await;
    assert!(open(Retry::new(POLICY, TokioClock), &url, "Get", None).await.is_ok());
    assert_eq!(log.lock().unwrap().len(), 1);
}

#[apply(socket_test!)]
async fn a_timeout_covers_every_attempt_and_each_is_told_what_is_left() {
    for (policy, timeouts) in [
        (POLICY, &["100000m", "60000000u", "20000000u"][..]),
        (POLICY.max_elapsed(WAIT * 500), &["100000m", "60000000u"]),
    ] {
        let (url, log) = server(|_| unavailable("40000")).await;
        let retry = Retry::new(policy, ManualClock::new());
        assert!(open(retry, &url, "Get", Some(Duration::from_secs(100))).await.is_err());
        assert_eq!(
            log.lock()
                .unwrap()
                .iter()
                .map(|(_, timeout)| timeout.clone().unwrap())
                .collect::<Vec<_>>(),
            timeouts
        );
    }
}

#[apply(socket_test!)]
async fn a_proxys_status_counts_as_its_code_and_only_a_well_server_earns_budget() {
    for (status, code, attempts, tokens) in [
        (502, None, 4, 2),
        (500, None, 1, 5),
        (200, Some("14"), 4, 2),
        (200, Some("13"), 1, 5),
        (200, Some("2"), 1, 5),
        (200, Some("5"), 1, 6),
        (200, Some("0"), 1, 6),
    ] {
        let budget = Arc::new(Budget::new(6, 1.0));
        assert!(budget.withdraw());
        let answer = service_fn(move |_| async move {
            let response = code
                .into_iter()
                .fold(http::Response::builder(), |head, code| head.header("grpc-status", code));
            response.status(status).body(String::new())
        });
        let retry = Retry::new(POLICY, ManualClock::new()).shared_budget(budget.clone());
        let response = HttpRetryLayer::grpc(retry, |_| true)
            .layer(answer)
            .oneshot(http::Request::new(String::new()));
        assert_eq!(
            (report(&response.await.unwrap()).0, budget.available()),
            (attempts, tokens),
            "{status} {code:?}"
        );
    }
}

#[apply(socket_test!)]
async fn a_client_with_closures_fits_a_field() {
    use tonic::body::Body;
    type IntoTonic = fn(http::Request<RequestBody<Body>>) -> http::Request<Body>;
    type Inner = tower::util::MapRequest<Channel, IntoTonic>;
    struct Shop {
        client: tonic::client::Grpc<HttpRetryService<Inner, Body, Body, tonic::transport::Error>>,
    }

    let (url, log) = server(|_| Err(Status::unavailable(""))).await;
    let layer = HttpRetryLayer::grpc(Retry::new(POLICY, ManualClock::new()), |_| true)
        .when(|_| true)
        .on_retry(|outcome, _| assert!(outcome.is_ok()));
    let channel = Channel::from_shared(url).unwrap().connect_lazy();
    let inner: Inner = channel.map_request(|request| request.map(Body::new));
    let mut shop = Shop { client: tonic::client::Grpc::new(layer.layer(inner)) };

    let call = tokio::spawn(async move {
        shop.client.ready().await.unwrap();
        let (path, codec) =
            ("/shop.Orders/Get".parse().unwrap(), ProstCodec::<_, String>::default());
        shop.client.unary(Request::new(String::new()), path, codec).await.unwrap_err().code()
    });
    assert_eq!((call.await.unwrap(), log.lock().unwrap().len()), (Code::Unavailable, 4));
}

/// Calls a service that answers each attempt with the next of `codes`, in its headers or else in its
/// trailers. Gives how many attempts were made.
async fn attempts_made(
    layer: HttpRetryLayer<ManualClock, String, Infallible>,
    codes: &'static [(u32, &'static str)],
    is_in_trailers: bool,
) -> u32 {
    let codes = Arc::new(Mutex::new(codes.iter()));
    let service = layer.layer(service_fn(move |_| {
        let (&(code, pushback), mut status) =
            (codes.lock().unwrap().next().unwrap(), http::HeaderMap::new());
        status.insert("grpc-status", code.into());
        if !pushback.is_empty() {
            status.insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
        }
        let (headers, trailers) = if is_in_trailers {
            (Default::default(), status)
        } else {
            (status, Default::default())
        };
        let frame = Ok::<_, Infallible>(http_body::Frame::<bytes::Bytes>::trailers(trailers));
        let mut response =
            http::Response::new(http_body_util::StreamBody::new(stream::iter([frame])));
        *response.headers_mut() = headers;
        std::future::ready(Ok(response))
    }));
    let response = service.oneshot(http::Request::new(String::new())).await.unwrap();
    assert_eq!(response.headers().contains_key("grpc-status"), !is_in_trailers, "it is unchanged");
    report(&response).0
}

#[apply(socket_test!)]
async fn retry_codes_and_the_callers_rule_see_the_status_wherever_it_came() {
    let layer = || HttpRetryLayer::grpc(Retry::new(POLICY, ManualClock::new()), |_| true);
    let rule = |response: &http::Response<()>| match response.headers()["grpc-status"].as_bytes() {
        b"10" | b"14" => holdoff::Verdict::Retry,
        _ => holdoff::Verdict::Stop,
    };
    for is_in_trailers in [false, true] {
        for (layer, codes, attempts) in [
            (layer().classify_response(rule), &[(10, ""), (14, ""), (0, "")][..], 3),
            (layer().retry_codes([8, 14]), &[(8, ""), (14, ""), (10, "")], 3),
            (layer().retry_codes([Code::Ok, Code::Aborted]), &[(10, ""), (0, "")], 2),
            (layer().retry_codes([8]), &[(14, "")], 1),
            (layer().retry_codes([8]), &[(8, "5"), (8, "-1")], 2),
        ] {
            assert_eq!(attempts_made(layer, codes, is_in_trailers).await, attempts, "{codes:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_ends_a_call_whose_connection_hangs_and_no_slow_failure_restarts_it() {
    let policy = POLICY.reset_after(WAIT * 50);
    for (timeout, takes, attempts, ends_at) in [("1S", [1, 1270], 2, 10), ("20S", [60, 60], 4, 200)]
    {
        let (start, sent) = (tokio::time::Instant::now(), Arc::new(Mutex::new(0)));
        let layer = HttpRetryLayer::grpc(Retry::new(policy, TokioClock), |_| true);
        let service = layer.layer(service_fn(move |_| {
            let takes = takes[std::mem::replace(&mut *sent.lock().unwrap(), 1)];
            async move {
                tokio::time::sleep(WAIT * takes).await;
                Err::<http::Response<String>, _>("no connection")
            }
        }));
        let request = http::Request::post("/").header("grpc-timeout", timeout).body(String::new());
        let response = service.oneshot(request.unwrap()).await.unwrap();
        let code = Status::from_header_map(response.headers()).unwrap().code();
        assert_eq!(
            (code, report(&response).0, start.elapsed()),
            (Code::DeadlineExceeded, attempts, WAIT * ends_at)
        );
    }
}

#[apply(socket_test!)]
async fn a_timeout_that_runs_out_is_deadline_exceeded_whichever_timer_fires_first() {
    // One server never answers, and the other has tonic's own timer.
    let hang = |_| std::future::pending::<Result<http::Response<tonic::body::Body>, Infallible>>();
    let silent =
        crate::support::servers::serve(axum::Router::new().fallback(std::future::pending::<()>))
            .await;
    let (listener, timing) = listen().await;
    tokio::spawn(
        Server::builder().serve_with_incoming(service_fn(hang), TcpIncoming::from(listener)),
    );

    for url in [silent, timing] {
        let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
        for has_own_timeout in [false, true] {
            let layer = HttpRetryLayer::grpc(Retry::new(POLICY, TokioClock), |_| true);
            let layer = if has_own_timeout {
                layer.timeout(WAIT * 600, || "timed out".into())
            } else {
                layer
            };
            let inner = channel
                .clone()
                .map_request(|request: http::Request<_>| request.map(tonic::body::Body::new));
            let mut client =
                tonic::client::Grpc::new(layer.layer(inner.map_err(tower::BoxError::from)));
            for _ in 0..10 {
                let mut request = Request::new(String::new());
                request.set_timeout(WAIT / 10);
                client.ready().await.unwrap();
                let (path, codec) =
                    ("/shop.Orders/Get".parse().unwrap(), ProstCodec::<_, String>::default());
                let status = client.unary(request, path, codec).await.unwrap_err();
                assert_eq!(status.code(), Code::DeadlineExceeded, "{status:?}");
            }
        }
    }
}

/// Makes a call that is not safe to repeat, and gives its code and how many retries were planned.
async fn charge(channel: Channel) -> (Code, usize) {
    let clock = ManualClock::new();
    let inner =
        channel.map_request(|request: http::Request<_>| request.map(tonic::body::Body::new));
    let layer = HttpRetryLayer::grpc(Retry::new(POLICY, clock.clone()), |_| false);
    let mut client = tonic::client::Grpc::new(layer.layer(inner));
    client.ready().await.unwrap();
    let (path, codec) =
        ("/shop.Orders/Charge".parse().unwrap(), ProstCodec::<_, String>::default());
    let status = client.unary(Request::new(String::new()), path, codec).await.unwrap_err();
    (status.code(), clock.schedule().len())
}

#[tokio::test(start_paused = true)]
async fn a_custom_connectors_timeout_is_retried_for_any_method() {
    type Socket = hyper_util::rt::TokioIo<tokio::net::TcpStream>;
    let hang = service_fn(|_| std::future::pending::<std::io::Result<Socket>>());
    let endpoint = Channel::from_static("http://127.0.0.1:1").connect_timeout(WAIT);
    assert_eq!(charge(endpoint.connect_with_connector_lazy(hang)).await.1, 3);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_graceful_goaway_kept_from_being_sent_is_retried_for_any_method() {
    // The server keeps the first stream open, says GOAWAY, and answers on later connections.
    let (dialled, mut accepted) = tokio::sync::mpsc::unbounded_channel();
    let connect = service_fn(move |_| {
        let (ours, theirs) = tokio::io::duplex(4096);
        dialled.send(theirs).unwrap();
        std::future::ready(Ok::<_, Infallible>(hyper_util::rt::TokioIo::new(ours)))
    });
    tokio::spawn(async move {
        let mut first = h2::server::handshake(accepted.recv().await.unwrap()).await.unwrap();
        let open = first.accept().await;
        first.graceful_shutdown();
        tokio::spawn(async move { (first.accept().await.is_some(), open) });
        let mut second = h2::server::handshake(accepted.recv().await.unwrap()).await.unwrap();
        while let Some(Ok((_, mut respond))) = second.accept().await {
            respond.send_response(Status::not_found("").into_http::<()>(), true).unwrap();
        }
    });
    let channel = Channel::from_static("http://127.0.0.1:1").connect_with_connector_lazy(connect);
    tokio::spawn(charge(channel.clone()));
    tokio::time::sleep(WAIT).await;
    assert_eq!(charge(channel).await, (Code::NotFound, 1));
}

#[apply(socket_test!)]
async fn retry_codes_apply_on_a_layer_for_http_too_and_leave_its_other_responses_alone() {
    let layer = || HttpRetryLayer::new(Retry::new(POLICY, ManualClock::new()));
    let codes = &[(8, ""), (8, "5"), (14, "")];
    assert_eq!(attempts_made(layer().retry_codes([8]), codes, false).await, 3);
    assert_eq!(attempts_made(layer(), codes, false).await, 1);

    let down = service_fn(async |_| {
        Ok(http::Response::builder().status(503).body(String::new()).unwrap())
    });
    let response = layer().retry_codes([8]).layer(down).oneshot(http::Request::new(String::new()));
    assert_eq!(report(&response.await.unwrap()).0, 4);
}

#[apply(socket_test!)]
async fn a_rule_that_makes_one_exception_keeps_the_servers_pushback() {
    for is_in_trailers in [false, true] {
        let clock = ManualClock::new();
        let layer = HttpRetryLayer::grpc(Retry::new(POLICY, clock.clone()), |_| true)
            .classify_response(|response| {
                (response.headers()["grpc-status"] == "10").then_some(holdoff::Verdict::Retry)
            });
        let codes = &[(10, ""), (14, "2000"), (0, "")];
        assert_eq!(attempts_made(layer, codes, is_in_trailers).await, 3);
        assert_eq!(clock.schedule(), [WAIT, WAIT * 20]);
    }
}

#[apply(socket_test!)]
async fn the_largest_message_that_a_default_server_accepts_is_retried() {
    let (url, log) =
        server(|attempt| if attempt == 1 { unavailable("0") } else { reply([]) }).await;
    let channel = ServiceBuilder::new()
        .layer(HttpRetryLayer::grpc(Retry::new(POLICY, ManualClock::new()), |_| true))
        .map_request(|request: http::Request<_>| request.map(tonic::body::Body::new))
        .service(Channel::from_shared(url).unwrap().connect_lazy());
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    // Its field's number and length take five bytes.
    let message = "m".repeat(4 * 1024 * 1024 - 5);
    let (path, codec) = ("/shop.Orders/Get".parse().unwrap(), ProstCodec::<_, String>::default());
    client.server_streaming(Request::new(message.clone()), path, codec).await.unwrap();
    assert!(*log.lock().unwrap() == vec![(vec![message], None); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_runs_out_in_a_retry_is_deadline_exceeded_even_if_that_code_is_retried() {
    let start = tokio::time::Instant::now();
    let layer = HttpRetryLayer::grpc(Retry::new(POLICY, TokioClock), |_| true)
        .retry_codes([4, 14])
        .timeout(WAIT * 600, || "timed out");
    let service = layer.layer(service_fn(move |_| async move {
        if !start.elapsed().is_zero() {
            std::future::pending::<()>().await;
        }
        Ok(Status::unavailable("").into_http::<String>())
    }));
    let request = http::Request::post("/").header("grpc-timeout", "1S").body(String::new());
    let response = service.oneshot(request.unwrap()).await.unwrap();
    assert_eq!((&response.headers()["grpc-status"], report(&response).0), (&4.into(), 2));
}
