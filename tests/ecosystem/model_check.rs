//! Random calls through every adapter to a server that misbehaves at random, on tokio's paused time.
//! No unsafe request is processed twice, or processed and then reported as rejected. No body is
//! altered, no limit is passed, and every call ends, even if each reply holds one of a few connections.
//! An option that has nothing to do changes nothing.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use fastrand::Rng;
use futures_util::{FutureExt, StreamExt, stream};
use holdoff::tower::{HttpRetryLayer, RequestBody, RetryLayer};
use holdoff::{Budget, Policy, Retry, TokioClock, Verdict};
use http::{Request, Response};
use http_body_util::BodyExt;
use reqwest::Body;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::both_adapters::{
    Adapter, Handler, MODEL_URL, Options, Outcome, handler, request, respond,
};

const SEEDS: u64 = 400;
const CALLS: u8 = 25;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Http(Adapter),
    Grpc,
    Generic,
}

/// One request, as the server saw it.
#[derive(Debug)]
struct Arrival {
    at: Instant,
    /// The body, if the server read it to its end with no error.
    body: Option<Vec<u8>>,
    is_rejected: bool,
    /// The end of the hint that it was answered with.
    not_before: Option<Instant>,
}

type Log = Arc<Mutex<HashMap<u8, Vec<Arrival>>>>;

/// Row `nth` of call `id`'s body, or of the response to it. No two rows are alike.
fn rows(id: u8, count: u8, length: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |nth| [id, nth].repeat(length / 2))
}

/// Yields the rows with pauses, and perhaps fails or panics in place of one.
fn stream_of(
    rows: impl Iterator<Item = Vec<u8>> + Send + 'static,
    mut rng: Rng,
    may_panic: bool,
) -> Body {
    let paced = stream::iter(rows).then(move |row| {
        let (fate, pause) = (rng.u8(..20), ms([0, 0, 10, 700][rng.usize(..4)]));
        sleep(pause).map(move |()| (fate, row))
    });
    // A panic here loses its row and leaves the stream able to go on, which is how a hole arises.
    Body::wrap_stream(paced.map(move |(fate, row)| match fate {
        0 => Err(io::Error::other("the source failed")),
        1 if may_panic => resume_unwind(Box::new("the source panicked")),
        _ => Ok(row),
    }))
}

/// hyper-util's error for a connection that never opened, which has no constructor.
#[derive(thiserror::Error)]
#[error("refused")]
struct Refused;

impl fmt::Debug for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("hyper_util::client::legacy::Error").field(&format_args!("Connect")).finish()
    }
}

async fn misbehave(request: Request<Body>, mut rng: Rng, log: Log) -> Outcome {
    if rng.u8(..8) == 0 {
        return Err(Refused.into());
    }
    let id: u8 = request.uri().path()[1..].parse()?;
    let arrival = Arrival { at: Instant::now(), body: None, is_rejected: false, not_before: None };
    let nth = {
        let mut log = log.lock().unwrap();
        log.entry(id).or_default().push(arrival);
        log[&id].len() - 1
    };
    // As in hyper, another task sends the body, and it may go on after the answer.
    let seen = log.clone();
    let upload = tokio::spawn(async move {
        let read = AssertUnwindSafe(request.into_body().collect()).catch_unwind().await;
        let body = read.ok().and_then(Result::ok).map(|body| body.to_bytes().to_vec());
        seen.lock().unwrap().get_mut(&id).unwrap()[nth].body = body;
    });
    if rng.bool() {
        upload.await?;
    }
    sleep(ms([0, 5, 50, 400, 3000][rng.usize(..5)])).await;

    let (status, code) = match rng.u8(..20) {
        0 => resume_unwind(Box::new("the client panicked")),
        1..4 => return Err("the connection broke".into()),
        4..8 => (429, "14"),
        8..13 => (503, "14"),
        _ => (200, "0"),
    };
    let hint = (status != 200 && rng.bool()).then(|| rng.u64(..3000));
    let mut log = log.lock().unwrap();
    let arrival = &mut log.get_mut(&id).unwrap()[nth];
    (arrival.is_rejected, arrival.not_before) =
        (status == 429, hint.map(|hint| Instant::now() + ms(hint)));
    let hint = hint.map_or(String::new(), |hint| hint.to_string());
    let page = stream_of(rows(id, 3, page_row(id)), rng, false);
    Ok(respond(status, &[("grpc-status", code), ("retry-after-ms", &hint)])?.map(|_| page))
}

/// Lets `model` have only a few requests open. A reply holds its permit until it is dropped.
fn pooled(model: Handler, connections: usize) -> Handler {
    let pool = Arc::new(Semaphore::new(connections));
    handler(move |request| {
        let (model, pool) = (model.clone(), pool.clone());
        async move {
            let permit = Arc::new(pool.acquire_owned().await?);
            let mut response = model(request).await?;
            response.extensions_mut().insert(permit);
            Ok(response)
        }
    })
}

fn page_row(id: u8) -> usize {
    if id % 4 == 0 { 30_000 } else { 10 }
}

fn client(kind: Kind, retry: Retry<TokioClock>, options: Options, model: Handler) -> Handler {
    match kind {
        Kind::Http(adapter) => adapter.client(retry, options, Some(model)),
        Kind::Grpc => {
            let is_safe = |path: &str| path[1..].parse::<u8>().is_ok_and(|id| id % 3 != 0);
            let inner = service_fn(move |request: Request<RequestBody<Body>>| {
                model(request.map(Body::wrap))
            });
            let bound = |layer: HttpRetryLayer<_, _, _>, timeout| {
                layer.timeout(timeout, || "timed out".into())
            };
            let layer =
                options.timeout.into_iter().fold(HttpRetryLayer::grpc(retry, is_safe), bound);
            let service = layer.layer(inner);
            handler(move |request| {
                service.clone().oneshot(request).map(|answer| Ok(answer?.map(Body::wrap)))
            })
        }
        Kind::Generic => {
            let copy = |old: &Request<Body>| {
                let body = old.body().as_bytes().filter(|_| old.method() != "POST")?;
                Some(request(old.method().as_str(), &old.uri().to_string(), body.to_vec()))
            };
            let layer = RetryLayer::new(retry).copy_request(copy).classify_response(
                |response: &Response<Body>| {
                    holdoff::http::classify(response.status(), response.headers())
                },
            );
            let service = layer.layer(service_fn(move |request| model(request)));
            handler(move |request| service.clone().oneshot(request))
        }
    }
}

/// For one call: how many requests were resent, whether it succeeded, and how long it took.
type Record = (usize, bool, Duration);

/// `change` gets the options that were drawn, and may alter them.
async fn check(seed: u64, change: fn(&mut Options)) -> Vec<Record> {
    let mut rng = Rng::with_seed(seed);
    let kinds =
        [Kind::Http(Adapter::Middleware), Kind::Http(Adapter::Layer), Kind::Grpc, Kind::Generic];
    let kind = kinds[seed as usize % kinds.len()];
    let is_http = matches!(kind, Kind::Http(_));
    let mut options = Options {
        resend_rejected: is_http && rng.bool(),
        pause_on_hint: is_http && rng.bool(),
        fail_fast: rng.bool(),
        without_budget: false,
        classify_status: None,
        timeout: (kind != Kind::Generic && rng.bool()).then_some(ms(1000)),
        classify_body: (is_http && rng.bool()).then_some(|body| match body.first()? % 4 {
            0 => Some(Verdict::Stop),
            1 => Some(Verdict::RetryAfter(ms(20))),
            _ => None,
        }),
        hedge: (kind == kinds[0] && rng.bool()).then_some(ms(30)),
    };
    change(&mut options);
    let (most_attempts, limit) = (rng.u32(1..7), rng.bool().then(|| ms(rng.u64(500..8000))));
    let policy = Policy::DEFAULT.max_attempts(most_attempts).reset_after(ms(1000));
    let policy = limit.map_or(policy, |limit| policy.max_elapsed(limit));
    let budget = Budget::new(rng.u32(..20), 1.0);
    let retry = Retry::new(policy, TokioClock).shared_budget(budget.into()).rand_seed(seed);

    let (log, luck) = (Log::default(), Mutex::new(rng.fork()));
    let seen = log.clone();
    let model =
        handler(move |request| misbehave(request, luck.lock().unwrap().fork(), seen.clone()));
    let is_pooled = rng.u8(..3) == 0;
    let model = if is_pooled { pooled(model, rng.usize(1..4)) } else { model };
    let client = client(kind, retry, options, model);

    let calls = (0..CALLS).map(|id| {
        let (client, mut rng, log) = (client.clone(), rng.fork(), log.clone());
        async move {
            let context = format!("seed {seed}, call {id}: {kind:?} {options:?} {policy:?}");
            let method = ["POST", "PUT", "GET"][usize::from(id % 3)];
            let rows = || {
                rows(id, if method == "GET" { 0 } else { 4 }, if id % 5 == 0 { 20_000 } else { 8 })
            };
            let whole = rows().collect::<Vec<_>>().concat();
            let body =
                if rng.bool() { stream_of(rows(), rng.fork(), true) } else { whole.clone().into() };
            sleep(ms(rng.u64(..2000))).await;

            let (start, is_dropped) = (Instant::now(), rng.u8(..8) == 0);
            let call = AssertUnwindSafe(client(request(method, &format!("{MODEL_URL}{id}"), body)));
            let patience = if is_dropped { ms(rng.u64(..1500)) } else { ms(3_600_000) };
            let ended = timeout(patience, call.catch_unwind()).await;
            let end = Instant::now();
            assert!(ended.is_ok() || is_dropped, "it never ended; {context}");
            // A timer rounds up to the next millisecond.
            let deadline = limit.map(|limit| start + limit + ms(2));
            let is_bounded = options.timeout.is_some();
            assert!(!is_bounded || deadline.is_none_or(|deadline| end <= deadline), "{context}");

            let says_rejected = match &ended {
                Ok(Ok(Ok(response))) => response.status() == 429,
                Ok(Ok(Err(error))) => error.is::<Refused>(),
                _ => false,
            };
            let mut is_success = false;
            if let Ok(Ok(Ok(response))) = ended {
                is_success = response.status() == 200;
                if let Ok(page) = response.into_body().collect().await {
                    let expected = self::rows(id, 3, page_row(id)).collect::<Vec<_>>().concat();
                    assert!(page.to_bytes() == expected, "the response was altered; {context}");
                }
            }

            sleep(ms(60_000)).await;
            let arrivals = log.lock().unwrap().remove(&id).unwrap_or_default();
            let was_processed =
                method == "POST" && arrivals.iter().any(|arrival| !arrival.is_rejected);
            assert!(
                !(was_processed && says_rejected),
                "processed, but reported as rejected; {context}"
            );
            let copies = if method == "GET" && options.hedge.is_some() { 2 } else { 1 };
            assert!(
                arrivals.len() as u32 <= most_attempts * copies,
                "too many attempts; {context}"
            );
            for arrival in &arrivals {
                assert!(
                    arrival.body.as_ref().is_none_or(|body| *body == whole),
                    "altered; {context}"
                );
                assert!(arrival.at <= end, "sent after the call ended; {context}");
            }
            for pair in arrivals.windows(2).filter(|_| copies == 1) {
                let may_resend = method != "POST" || options.resend_rejected && pair[0].is_rejected;
                assert!(may_resend, "an unsafe request was resent; {context}");
                let is_overruled = options.classify_body.is_some() && id % 4 == 1;
                let has_waited = pair[0].not_before <= Some(pair[1].at);
                assert!(has_waited || is_overruled, "a hint was ignored; {context}");
                assert!(
                    is_pooled || deadline.is_none_or(|deadline| pair[1].at <= deadline),
                    "too late; {context}"
                );
            }
            (arrivals.len().saturating_sub(1), is_success, end - start)
        }
    });
    futures_util::future::join_all(calls.collect::<Vec<_>>()).await
}

#[tokio::test(start_paused = true)]
async fn random_calls_are_safe_whole_within_their_limits_and_all_end() {
    let (mut resent, mut succeeded) = (0, 0);
    for seed in 0..SEEDS {
        for (resends, is_success, _) in check(seed, |_| ()).await {
            (resent, succeeded) = (resent + resends, succeeded + u32::from(is_success));
        }
    }
    assert!(resent > 2000 && succeeded > 2000, "{resent} were resent, and {succeeded} succeeded");
}

#[tokio::test(start_paused = true)]
async fn an_option_that_has_nothing_to_do_changes_nothing() {
    type Change = fn(&mut Options);
    const DAY: Option<Duration> = Some(ms(86_400_000));
    let pairs: [(&str, Change, Change); 2] = [
        (
            "a hedge that is never due",
            |options| options.hedge = None,
            |options| options.hedge = DAY,
        ),
        ("a rule with no opinion", |_| (), |options| options.classify_status = Some(|_| None)),
    ];
    for (name, without, with) in pairs {
        // The first two kinds are the HTTP adapters.
        for seed in (0..SEEDS / 2).filter(|seed| seed % 4 < 2) {
            assert_eq!(check(seed, without).await, check(seed, with).await, "{name}, seed {seed}");
        }
    }
}
