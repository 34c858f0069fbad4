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

use crate::race::{Floor, Job, Race};
use crate::setup::{self, INITIAL, MAX, RETRIES, finish};

const URL: &str = "http://localhost/orders/1234?expand=items";

pub fn enter(race: &mut Race) {
    let client = Client::new();
    race.job("reqwest middleware", Floor::AtMost(500.0), |job| {
        enter_with(job, &client, &client.get(URL).build().unwrap());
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
}

struct Answer;

#[async_trait::async_trait]
impl Middleware for Answer {
    async fn handle(&self, request: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        drop(black_box(request));
        Ok(setup::response("").into())
    }
}
