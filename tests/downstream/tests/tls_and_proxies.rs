//! Which failures to connect are retried, with the real TLS and proxy code, on loopback.

#![allow(deprecated, reason = "ring, unlike rustls's default provider, needs no CMake")]

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../../support/socket_test.rs"]
mod socket_test;

use std::sync::Arc;

use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{ManualClock, Policy, Retry};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioExecutor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::{Layer, ServiceExt};

async fn serve<F: Future<Output = ()> + Send>(
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        loop {
            let socket = listener.accept().await.unwrap().0;
            handle(socket).await;
        }
    });
    address
}

/// Answers each message with the next of `replies`, and then hangs up.
async fn replying(replies: &'static [&'static [u8]]) -> String {
    serve(move |mut socket| async move {
        for reply in replies {
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(reply).await;
        }
    })
    .await
}

async fn self_signed() -> String {
    let key = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![key.cert.into()], key.signing_key.into()).unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    serve(move |socket| {
        let handshake = acceptor.accept(socket);
        async { drop(handshake.await) }
    })
    .await
}

async fn by_middleware(client: reqwest::ClientBuilder, url: &str) -> (usize, String) {
    let clock = ManualClock::new();
    let client = reqwest_middleware::ClientBuilder::new(client.build().unwrap())
        .with(RetryMiddleware::new(Retry::new(Policy::DEFAULT, clock.clone())));
    let error = client.build().get(url).send().await.unwrap_err();
    (clock.schedule().len() + 1, format!("{error:?}"))
}

async fn by_layer<C>(connector: C, url: &str) -> (usize, String)
where
    C: hyper_util::client::legacy::connect::Connect + Clone + Send + Sync + 'static,
{
    let clock = ManualClock::new();
    let layer = HttpRetryLayer::new(Retry::new(Policy::DEFAULT, clock.clone()));
    let client = layer.layer(Client::builder(TokioExecutor::new()).build(connector));
    let error =
        client.oneshot(http::Request::get(url).body(String::new()).unwrap()).await.unwrap_err();
    (clock.schedule().len() + 1, format!("{error:?}"))
}

fn reqwest() -> reqwest::ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy()
}

#[apply(socket_test!)]
async fn tls_is_retried_unless_it_cannot_succeed() {
    for (address, attempts) in [
        (self_signed().await, 1),
        (replying(&[b"HTTP/1.1 400 Bad Request\r\n\r\n"]).await, 1),
        (replying(&[b""]).await, 4),
        // The fatal alert `internal_error`.
        (replying(&[&[21, 3, 3, 0, 2, 2, 80]]).await, 4),
    ] {
        let url = format!("https://{address}/ ProxyAuthRequired?certificate verify failed");
        for (made, error) in [
            by_middleware(reqwest().tls_backend_rustls(), &url).await,
            by_middleware(reqwest().tls_backend_native(), &url).await,
            by_layer(hyper_tls::HttpsConnector::new(), &format!("https://{address}/")).await,
        ] {
            assert_eq!(made, attempts, "{error}");
        }
    }
}

#[apply(socket_test!)]
async fn a_proxy_is_retried_unless_it_refuses_the_password() {
    let cases: [(_, &[&[u8]], _); 5] = [
        ("http", &[b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n"], 1),
        ("http", &[b"HTTP/1.1 503 Service Unavailable\r\n\r\n"], 4),
        ("http", &[b""], 4),
        ("socks5", &[&[5, 2], &[1, 1]], 1),
        ("socks5", &[b""], 4),
    ];
    for (scheme, replies, attempts) in cases {
        let address = replying(replies).await;
        let (proxy, url) =
            (format!("{scheme}://user:wrong@{address}"), format!("https://{address}/"));
        let (made, error) =
            by_middleware(reqwest().proxy(reqwest::Proxy::all(&proxy).unwrap()), &url).await;
        assert_eq!(made, attempts, "{error}");
        if scheme == "http" {
            let tunnel =
                Tunnel::new(format!("http://{address}").parse().unwrap(), HttpConnector::new());
            let (made, error) = by_layer(tunnel, &url).await;
            assert_eq!(made, attempts, "{error}");
        }
    }
}
