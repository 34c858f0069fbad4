//! A client that connects to a server that comes up late.
//! Needs `holdoff` with `tokio`, and `tokio` with `full`.

use std::io::{self, ErrorKind};
use std::time::Duration;

use holdoff::{Policy, Retry, TokioClock};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

static RETRY: Retry<TokioClock> =
    Retry::new(Policy::DEFAULT.max_elapsed(Duration::from_secs(30)), TokioClock);

#[tokio::main]
async fn main() -> io::Result<()> {
    // Bound but not listening: the port is ours, and connections to it are refused.
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let address = socket.local_addr()?;
    let server = tokio::spawn(greet_late(socket));

    let mut stream = RETRY
        .run(|| TcpStream::connect(address))
        .timeout(Duration::from_secs(2), || ErrorKind::TimedOut.into())
        .when(|error| matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::TimedOut))
        .on_retry(|error, event| {
            println!("attempt {}: {error}; waiting {:.0?}", event.attempt, event.delay)
        })
        .await?;

    let mut greeting = String::new();
    stream.read_to_string(&mut greeting).await?;
    println!("the server says {greeting:?}");
    server.await?
}

async fn greet_late(socket: TcpSocket) -> io::Result<()> {
    tokio::time::sleep(Duration::from_millis(400)).await;
    let (mut stream, _) = socket.listen(1)?.accept().await?;
    stream.write_all(b"hello").await
}
