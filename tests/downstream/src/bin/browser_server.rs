//! The loopback server of `tests/browser.rs`. It prints its URL, and runs until it is killed.
//!
//! A path is a list of answers, such as `/503-cached,200`, and each request for it gets the next.
//! The last one repeats. Each body is the number of its request.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;

fn main() -> io::Result<()> {
    let (listener, counts) = (TcpListener::bind("127.0.0.1:0")?, Mutex::default());
    println!("http://{}", listener.local_addr()?);
    thread::scope(|scope| {
        for socket in listener.incoming().flatten() {
            scope.spawn(|| answer(socket, &counts));
        }
    });
    Ok(())
}

fn answer(socket: TcpStream, counts: &Mutex<HashMap<String, usize>>) -> Option<()> {
    let mut lines = BufReader::new(&socket).lines().map_while(Result::ok);
    let target = lines.next()?.split(' ').nth(1)?.to_owned();
    lines.find(String::is_empty)?;

    let count =
        *counts.lock().ok()?.entry(target.clone()).and_modify(|count| *count += 1).or_insert(1);
    let answer = target.strip_prefix('/')?.split('?').next()?.split(',').take(count).last()?;
    let (status, manner) = answer.split_once('-').unwrap_or((answer, ""));
    let (headers, length) = match manner {
        "hang" => return lines.next().map(drop),
        "cached" => ("cache-control: max-age=600\r\n", 1),
        "hint" => ("retry-after: 7\r\n", 1),
        "exposed" => ("retry-after: 7\r\naccess-control-expose-headers: retry-after\r\n", 1),
        "cut" => ("", 9),
        _ => ("", 1),
    };
    let common = "access-control-allow-origin: *\r\nconnection: close";
    write!(
        &socket,
        "HTTP/1.1 {status} X\r\n{headers}{common}\r\ncontent-length: {length}\r\n\r\n{count}"
    )
    .ok()
}
