//! A loopback server of one file, which misbehaves as it is told to.

use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// What the server does with one request.
#[derive(Clone, Copy)]
pub struct Plan {
    /// Another status comes with `Retry-After: 7` and no body, and `SILENT` with nothing at all.
    pub status: u16,
    pub version: u8,
    pub size: usize,
    /// `{}` stands for the version.
    pub etag: &'static str,
    pub honours_range: bool,
    pub honours_if_range: bool,
    /// A range begins this much earlier than it was asked to.
    pub rewinds: usize,
    /// How much of the body is sent.
    pub sends: usize,
    /// It then keeps the socket open.
    pub goes_silent: bool,
}

pub const SILENT: u16 = 0;

pub const WELL: Plan = Plan {
    status: 200,
    version: 1,
    size: 310_000,
    etag: "\"{}\"",
    honours_range: true,
    honours_if_range: true,
    rewinds: 0,
    sends: usize::MAX,
    goes_silent: false,
};

/// A prime, so that bytes in the wrong place show.
const PERIOD: usize = 65_521;

fn pattern(version: u8) -> Vec<u8> {
    (0..PERIOD).map(|at| (at % 251) as u8 ^ version).collect()
}

pub fn content(plan: Plan) -> Vec<u8> {
    pattern(plan.version).into_iter().cycle().take(plan.size).collect()
}

/// The byte that each request asked to start at.
pub type Log = Arc<Mutex<Vec<usize>>>;

/// `plan` gets the number of the request, from 0.
pub async fn serve(plan: impl Fn(usize) -> Plan + Send + Sync + 'static) -> (String, Log) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Log::default());
    let (url, seen) = (format!("http://{}/", listener.local_addr().unwrap()), log.clone());
    tokio::spawn(async move {
        for nth in 0.. {
            tokio::spawn(answer(listener.accept().await.unwrap().0, plan(nth), seen.clone()));
        }
    });
    (url, log)
}

async fn answer(socket: TcpStream, plan: Plan, log: Log) -> io::Result<()> {
    let (mut lines, mut asked, mut if_range) = (BufReader::new(socket).lines(), None, None);
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        match line.split_once(": ") {
            Some(("range", range)) => {
                asked = range.trim_matches(|c: char| !c.is_numeric()).parse().ok()
            }
            Some(("if-range", etag)) => if_range = Some(etag.to_owned()),
            _ => {}
        }
    }
    log.lock().unwrap().push(asked.unwrap_or(0));

    let (socket, size) = (lines.get_mut(), plan.size);
    let etag = plan.etag.replace("{}", &plan.version.to_string());
    let is_same = !plan.honours_if_range || if_range.as_ref() == Some(&etag);
    let start: Option<usize> = asked.filter(|_| plan.honours_range && is_same);
    let start = start.map(|start| start - plan.rewinds);
    let (status, header, body) = match (plan.status, start) {
        (SILENT, _) => std::future::pending().await,
        (200, None) => (200, "accept-ranges: bytes".into(), 0..size),
        (200, Some(start)) if start >= size => {
            (416, format!("content-range: bytes */{size}"), 0..0)
        }
        (200, Some(start)) => {
            (206, format!("content-range: bytes {start}-{}/{size}", size - 1), start..size)
        }
        (status, _) => (status, "retry-after: 7".into(), 0..0),
    };
    let etag = if etag.is_empty() { etag } else { format!("etag: {etag}\r\n") };
    let headers = format!("connection: close\r\n{etag}{header}\r\ncontent-length: {}", body.len());
    socket.write_all(format!("HTTP/1.1 {status} X\r\n{headers}\r\n\r\n").as_bytes()).await?;

    let (pattern, mut at) = (pattern(plan.version), body.start);
    let end = body.start + body.len().min(plan.sends);
    while at < end {
        at += socket.write(&pattern[at % PERIOD..PERIOD.min(at % PERIOD + end - at)]).await?;
    }
    if plan.goes_silent {
        std::future::pending::<()>().await;
    }
    Ok(())
}
