//! Building a reqwest client, and reading what it returns.

use holdoff::StopReason;
use holdoff::http::RetryReport;
use reqwest::Response;
use reqwest_middleware::{ClientBuilder, Middleware};

pub fn stack(middleware: impl Middleware) -> ClientBuilder {
    ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap()).with(middleware)
}

pub fn report(response: &Response) -> (u32, Option<StopReason>) {
    let report = response.extensions().get::<RetryReport>().unwrap();
    (report.attempts, report.gave_up)
}
