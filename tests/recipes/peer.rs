//! Stands in for tokio's `TcpStream`. The address is a script of what the peer does.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};

/// Peers that never deliver a message, and the error that each ends in.
pub const USELESS: [(&str, ErrorKind); 5] = [
    ("refuses", ErrorKind::ConnectionRefused),
    ("hangs", ErrorKind::TimedOut),
    ("…", ErrorKind::TimedOut),
    ("hello\n…", ErrorKind::TimedOut),
    ("hello\nbye\n", ErrorKind::UnexpectedEof),
];

#[derive(Debug)]
pub struct TcpStream {
    unread: Vec<u8>,
    goes_silent: bool,
}

impl TcpStream {
    /// `refuses` and `hangs` never connect. Any other address is the text that the peer sends. It then
    /// hangs up, or goes silent if the text ends in `…`.
    pub async fn connect(address: &str) -> io::Result<Self> {
        match address {
            "refuses" => Err(ErrorKind::ConnectionRefused.into()),
            "hangs" => pending().await,
            text => Ok(Self {
                unread: text.trim_end_matches('…').into(),
                goes_silent: text.ends_with('…'),
            }),
        }
    }
}

impl AsyncRead for TcpStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && self.goes_silent {
            return Poll::Pending;
        }
        buffer.put_slice(&std::mem::take(&mut self.unread));
        Poll::Ready(Ok(()))
    }
}
