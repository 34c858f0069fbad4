//! Downloads a file, and resumes where it stopped if the connection breaks or goes silent. The server is
//! on loopback, and cuts every response short.
//! Needs `holdoff` with `reqwest` and `tokio`, `reqwest`, `tempfile`, `thiserror`, and `tokio` with `full`.

use std::io;
use std::path::Path;
use std::time::Duration;

use holdoff::reqwest::classify_reqwest_error;
use holdoff::{Clock, Policy, Retry, TokioClock, Verdict};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, RANGE};
use reqwest::{Client, Response, StatusCode};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::{error::Elapsed, timeout};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error("the server went silent")]
    Silent(#[from] Elapsed),
    #[error("the server answered {0}")]
    Status(StatusCode, Verdict),
    #[error("the server did not send the rest of the same file")]
    WrongPart,
    #[error(transparent)]
    Disk(#[from] io::Error),
}

fn verdict(error: &Error) -> Verdict {
    match error {
        Error::Network(error) => classify_reqwest_error(error),
        Error::Silent(_) | Error::WrongPart => Verdict::Retry,
        Error::Status(_, verdict) => *verdict,
        Error::Disk(_) => Verdict::Stop,
    }
}

/// An attempt that gains fewer bytes than this lets the delays grow, so that a server that gives a few
/// bytes for each request is not flooded.
const GOOD_GAIN: u64 = 8 * 1024;

/// An attempt fails if the server says nothing for `silence`. The policy's limits count from the last
/// attempt that got further than any before it. Leave `reset_after` unset, since it takes any long
/// attempt for a healthy one.
///
/// After an error, `path` holds only a part. So give a temporary name, and rename it on success.
/// If a response has neither a length nor chunks, HTTP cannot tell a cut from its end, and only a
/// checksum can.
async fn download(
    retry: &Retry<impl Clock>,
    client: &Client,
    url: &str,
    path: &Path,
    silence: Duration,
) -> Result<(), Error> {
    let mut file = File::create(path).await?;
    // How much the file holds, of which version, and the most that it has ever held.
    let (mut length, mut etag, mut furthest) = (0, None, 0);
    let patience = |time_left: Option<Duration>| time_left.unwrap_or(silence).min(silence);

    let mut attempts = retry.attempts().classify(verdict).plain();
    loop {
        // One attempt is the request and its whole body, because `check` takes any `Ok` for the end.
        let result = async {
            // A range counts the bytes as they are sent, so they must not be compressed.
            let mut request = client.get(url).header(ACCEPT_ENCODING, "identity");
            if let Some(etag) = &etag {
                request = request.header(RANGE, format!("bytes={length}-")).header(IF_RANGE, etag);
            }
            let mut limit = patience(attempts.time_left());
            let mut response = timeout(limit, request.send()).await??;
            match response.status().as_u16() {
                // The whole file: this is the first request, or the file has changed, or the server
                // ignores ranges.
                200 => {
                    file.flush().await?;
                    (file, length, etag) = (File::create(path).await?, 0, strong_etag(&response));
                }
                206 if etag.is_some()
                    && strong_etag(&response) == etag
                    && is_rest(&response, length) => {}
                206 | 416 => {
                    etag = None;
                    return Err(Error::WrongPart);
                }
                _ => {
                    let verdict = holdoff::http::classify(response.status(), response.headers());
                    return Err(Error::Status(response.status(), verdict));
                }
            }
            let enough = furthest + GOOD_GAIN;
            while let Some(chunk) = timeout(limit, response.chunk()).await?? {
                file.write_all(&chunk).await?;
                length += chunk.len() as u64;
                // Bytes that came before are no progress, or a server that always stops at the same
                // place would be retried for ever.
                if length > furthest {
                    if length >= enough {
                        attempts.reset()
                    } else {
                        attempts.progressed()
                    }
                    (furthest, limit) = (length, patience(attempts.time_left()));
                }
            }
            Ok(file.flush().await?)
        }
        .await;
        if attempts.check(result).await?.is_some() {
            return Ok(());
        }
    }
}

/// Only a strong `ETag` proves that two responses are of the same bytes. With none, we start again.
fn strong_etag(response: &Response) -> Option<HeaderValue> {
    response.headers().get(ETAG).filter(|etag| !etag.as_bytes().starts_with(b"W/")).cloned()
}

/// Whether `response` holds everything from byte `start` to the end of the file.
fn is_rest(response: &Response, start: u64) -> bool {
    let size = start.saturating_add(response.content_length().unwrap_or(0));
    let expected = format!("bytes {start}-{}/{size}", size.saturating_sub(1));
    response.headers().get(CONTENT_RANGE).is_some_and(|range| *range == expected)
}

const TEXT: &str =
    "Each response is cut after twenty bytes, and the file arrives whole all the same.";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(serve_in_pieces(listener));

    let retry = Retry::new(Policy::DEFAULT.max_elapsed(Duration::from_secs(120)), TokioClock);
    let (client, file) = (Client::builder().no_proxy().build()?, tempfile::NamedTempFile::new()?);
    download(&retry, &client, &url, file.path(), Duration::from_secs(20)).await?;
    println!("{}", std::fs::read_to_string(file)?);
    Ok(())
}

async fn serve_in_pieces(listener: TcpListener) -> io::Result<()> {
    let size = TEXT.len();
    for start in (0..size).step_by(20) {
        let (mut socket, _) = listener.accept().await?;
        let _request = socket.read(&mut [0; 4096]).await?;
        let status = if start == 0 { "200 OK" } else { "206 Partial Content" };
        let range = format!("bytes {start}-{}/{size}", size - 1);
        println!("the server answers {status} for {range}");
        let (length, piece) = (size - start, &TEXT[start..size.min(start + 20)]);
        let headers = format!("etag: \"1\"\r\ncontent-range: {range}\r\ncontent-length: {length}");
        socket
            .write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{piece}").as_bytes())
            .await?;
    }
    Ok(())
}
