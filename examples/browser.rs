//! Retries in a browser. Build it for `wasm32-unknown-unknown` and load it with `wasm-bindgen`.
//! Needs `holdoff` with `wasm`, `wasm-bindgen-futures`, and `web-sys` with `console`.

use std::time::Duration;

use holdoff::{Policy, Retry, RetryError, WasmClock};

static RETRY: Retry<WasmClock> = Retry::new(Policy::DEFAULT, WasmClock);

/// Saves, however flaky the network.
pub async fn save_draft() -> Result<u32, RetryError<&'static str>> {
    // Your `fetch` goes here. Its futures need not be `Send`.
    let mut calls = 0;
    let save = || {
        calls += 1;
        std::future::ready(if calls < 3 { Err("offline") } else { Ok(calls) })
    };
    RETRY
        .run(save)
        .timeout(Duration::from_secs(10), || "timed out")
        .on_retry(|error, event| log(&format!("{error}; waiting {:.0?}", event.delay)))
        .await
}

#[cfg(target_arch = "wasm32")]
fn log(message: &str) {
    web_sys::console::log_1(&message.into());
}

#[cfg(target_arch = "wasm32")]
fn main() {
    wasm_bindgen_futures::spawn_local(async { log(&format!("saved: {:?}", save_draft().await)) });
}

#[cfg(not(target_arch = "wasm32"))]
fn log(message: &str) {
    eprintln!("{message}");
}

#[cfg(not(target_arch = "wasm32"))]
fn main() -> std::process::ExitCode {
    log("this example runs in a browser; build it with --target wasm32-unknown-unknown");
    std::process::ExitCode::from(2)
}
