//! Copies the manual's snippets and the examples to where the tests can `include!` them.
//!
//! A snippet is named for the heading above it, as in `Plain reqwest.rs`.

use std::path::Path;
use std::{env, fs, io};

/// A real socket cannot be made to hang while it connects, or be used with paused time.
const SOCKET: &str = "use tokio::net::TcpStream;";
const FAKE_SOCKET: &str = "use crate::peer::TcpStream;";

fn main() -> io::Result<()> {
    let out = env::var_os("OUT_DIR").expect("Cargo sets this");
    let save =
        |name: &str, code: &str| fs::write(Path::new(&out).join(name).with_extension("rs"), code);
    let read = |path: String| {
        println!("cargo::rerun-if-changed={path}");
        fs::read_to_string(path)
    };
    // A snippet whose heading has changed must not live on from an earlier build.
    fs::remove_dir_all(&out).and_then(|()| fs::create_dir(&out))?;

    for page in ["http", "recipes"] {
        for section in read(format!("../../docs/{page}.md"))?.split("\n## ").skip(1) {
            if let (Some(heading), Some(code)) =
                (section.lines().next(), section.split("```").nth(1))
            {
                save(heading, &code.trim_start_matches("rust").replace(SOCKET, FAKE_SOCKET))?;
            }
        }
    }
    for example in ["download", "http_rules", "job_queue", "llm_client"] {
        // `include!` does not take a file's own doc comment.
        save(example, &read(format!("../../examples/{example}.rs"))?.replace("//!", "//"))?;
    }
    Ok(())
}
