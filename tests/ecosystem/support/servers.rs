//! Loopback servers for the HTTP tests.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

type Reply = (u16, Vec<(&'static str, String)>);

/// A status that stands for never answering.
pub const STALL: u16 = 999;

pub struct Server {
    pub url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives `replies` in turn, repeating the last. The first `resets` connections are reset
    /// instead, once their request has begun to arrive.
    pub async fn start(resets: usize, replies: Vec<Reply>) -> Self {
        let (listener, url) = listen().await;
        let server = Self { url, bodies: Arc::default() };
        let (bodies, seen) = (Arc::clone(&server.bodies), Arc::clone(&server.bodies));
        let answer = move |body: String| async move {
            let count = {
                let mut bodies = bodies.lock().unwrap();
                bodies.push(body);
                bodies.len()
            };
            let (status, headers) = &replies[count.min(replies.len()) - 1];
            if *status == STALL {
                std::future::pending::<()>().await;
            }
            let headers: HeaderMap = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            (StatusCode::from_u16(*status).unwrap(), headers, format!("reply {count}"))
                .into_response()
        };
        tokio::spawn(async move {
            for _ in 0..resets {
                let (mut stream, _) = listener.accept().await.unwrap();
                stream.read_u8().await.unwrap();
                seen.lock().unwrap().push("reset".into());
                stream.set_zero_linger().unwrap();
            }
            axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
        });
        server
    }

    pub async fn answering(statuses: &[u16]) -> Self {
        Self::start(0, statuses.iter().map(|&status| (status, vec![])).collect()).await
    }

    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}

/// Holds a port that refuses connections.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    (socket, url)
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    (listener, url)
}

pub async fn serve(router: axum::Router) -> String {
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// Answers requests that have no body with whatever bytes it is told to, and counts.
#[derive(Default)]
pub struct RawServer {
    pub url: String,
    requests: AtomicUsize,
    open_sockets: AtomicUsize,
}

/// What a `RawServer` does once it has written its bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Close,
    /// Keeps the socket for as long as the client does.
    Linger,
}

impl RawServer {
    /// `answer` gets the number of the request, from 1.
    pub async fn start(answer: fn(usize) -> (Vec<u8>, Then)) -> Arc<Self> {
        let (listener, url) = listen().await;
        let server = Arc::new(Self { url, ..Self::default() });
        let shared = Arc::clone(&server);
        tokio::spawn(async move {
            loop {
                let (socket, server) = (listener.accept().await.unwrap().0, Arc::clone(&shared));
                server.open_sockets.fetch_add(1, SeqCst);
                tokio::spawn(async move {
                    let mut lines = BufReader::new(socket).lines();
                    while let Ok(Some(line)) = lines.next_line().await {
                        if line.is_empty() {
                            let (bytes, then) = answer(server.requests.fetch_add(1, SeqCst) + 1);
                            if lines.get_mut().write_all(&bytes).await.is_err()
                                || then == Then::Close
                            {
                                break;
                            }
                        }
                    }
                    server.open_sockets.fetch_sub(1, SeqCst);
                });
            }
        });
        server
    }

    pub fn requests(&self) -> usize {
        self.requests.load(SeqCst)
    }

    pub fn open_sockets(&self) -> usize {
        self.open_sockets.load(SeqCst)
    }
}

/// A response that promises `length` bytes and has `sent` of them.
pub fn raw_response(status: u16, length: usize, sent: usize) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\nx-mark: kept\r\ncontent-length: {length}\r\n\r\n");
    [head.into_bytes(), vec![b'.'; sent]].concat()
}

/// Lets real I/O go on until `is_done`.
pub async fn until(is_done: impl Fn() -> bool) {
    let poll = async {
        while !is_done() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("it never happened");
}
