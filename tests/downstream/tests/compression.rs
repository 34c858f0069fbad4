//! A compressed body that is cut is retried, and one that cannot be decompressed is not.

#![allow(deprecated, reason = "ring, unlike rustls's default provider, needs no CMake")]

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../../support/socket_test.rs"]
mod socket_test;

use std::time::Duration;

use holdoff::Verdict;
use holdoff::reqwest::{classify_reqwest_error, fetch};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// Gives a URL whose response promises 20 bytes of gzip, and has `body`.
async fn serve(body: &'static [u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let head = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-encoding: gzip\r\ncontent-length: 20\r\n\r\n";
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(&[head, body].concat()).await;
        }
    });
    url
}

#[apply(socket_test!)]
async fn the_verdict_does_not_depend_on_the_clients_timeouts() {
    let _ = rustls::crypto::ring::default_provider().install_default();
    const MINUTE: Duration = Duration::from_secs(60);
    let gzip_header = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
    for (body, verdict) in
        [(&b"this is not any gzip"[..], Verdict::Stop), (gzip_header, Verdict::Retry)]
    {
        let (url, client) = (serve(body).await, || reqwest::Client::builder().no_proxy());
        for client in [client(), client().timeout(MINUTE), client().read_timeout(MINUTE)] {
            let client = client.build().unwrap();
            let error = client.get(&url).send().await.unwrap().bytes().await.unwrap_err();
            assert_eq!(classify_reqwest_error(&error), verdict, "{error:?}");
            assert_eq!(fetch(client.get(&url)).await.unwrap_err().verdict(), verdict);
        }
    }
}
