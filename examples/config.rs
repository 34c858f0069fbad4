//! A policy from a TOML file, with overrides from the environment:
//! `RETRY_MAX_ATTEMPTS=9 cargo run --example config --features serde -- examples/retry.toml`.
//! Needs `holdoff` with `serde`, and `figment` with `env` and `toml`.

use std::process::ExitCode;

use figment::Figment;
use figment::providers::{Env, Format, Toml};
use holdoff::Policy;

fn main() -> ExitCode {
    let file = std::env::args_os().nth(1).map_or_else(|| Toml::string(""), Toml::file_exact);
    match Figment::from(file).merge(Env::prefixed("RETRY_")).extract::<Policy>() {
        Ok(policy) => {
            println!("{policy:#?}\nworst-case wait: {:?}", policy.worst_case_wait());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("bad retry policy: {error}");
            ExitCode::FAILURE
        }
    }
}
