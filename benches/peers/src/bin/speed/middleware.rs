//! What a retry middleware adds to a request that succeeds. A last middleware answers in place of
//! the network.

use std::hint::black_box;

use holdoff::reqwest::RetryMiddleware;
use holdoff::{Retry, TokioClock};
use http::Extensions;
use reqwest::{Client, Request, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next, Result};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;

use crate::race::{Job, Race};
use crate::setup::{self, INITIAL, MAX, RETRIES, finish};

const URL: &str = "http://localhost/orders/1234?expand=items";

pub fn enter(race: &mut Race) {
    let client = Client::new();
    race.job("reqwest middleware", Some(1.0), |job| {
        enter_with(job, &client, &client.get(URL).build().unwrap());
    });
    race.job("reqwest middleware, 12 headers and 64 KiB", Some(1.0), |job| {
        let put = client.put(URL).body(vec![0; 64 * 1024]);
        let put = (0..12).fold(put, |put, index| put.header(format!("x-field-{index}"), "a value"));
        enter_with(job, &client, &put.build().unwrap());
    });
}

fn enter_with(job: &mut Job, client: &Client, request: &Request) {
    let stack = || ClientBuilder::new(client.clone());
    let send = |client: &ClientWithMiddleware| {
        finish(black_box(client).execute(request.try_clone().unwrap())).unwrap().status()
    };

    let bare = stack().with(Answer).build();
    job.baseline(|| send(&bare));

    let ours = RetryMiddleware::new(Retry::new(setup::holdoff(2.0), TokioClock));
    let ours = stack().with(ours).with(Answer).build();
    job.time("holdoff", || send(&ours));

    let policy =
        ExponentialBackoff::builder().retry_bounds(INITIAL, MAX).build_with_max_retries(RETRIES);
    let theirs =
        stack().with(RetryTransientMiddleware::new_with_policy(policy)).with(Answer).build();
    job.time("reqwest-retry", || send(&theirs));

    let least = stack().with(KeepCopy).with(Answer).build();
    job.reference("only copy and report", || send(&least));
}

struct Answer;

#[async_trait::async_trait]
impl Middleware for Answer {
    async fn handle(&self, request: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        drop(black_box(request));
        Ok(setup::response("").into())
    }
}

/// The least that any middleware must do to be able to send a request again, and to say on the
/// response how often it did.
struct KeepCopy;

#[async_trait::async_trait]
impl Middleware for KeepCopy {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let spare = request.try_clone();
        let mut response = next.run(request, extensions).await?;
        response.extensions_mut().insert(black_box(&spare).is_some());
        Ok(response)
    }
}
