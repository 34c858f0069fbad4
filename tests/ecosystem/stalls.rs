//! Which of an adapter's failures the budget takes for timeouts, on tokio's paused time.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, TryFutureExt};
use holdoff::reqwest::RetryMiddleware;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Policy, Retry, RunEvent};
use reqwest_middleware::{Error, Middleware, Next};
use tokio::time::{Instant, sleep, sleep_until};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::both_adapters::{
    ADAPTERS, Adapter, Handler, MODEL_URL, Options, handler, request, respond,
};
use crate::support::middleware::stack;
use crate::support::seeded::{Seeded, seeded};
use crate::support::servers::listen;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const PATIENT: Policy = Policy::DEFAULT.max_elapsed(ms(30_000));

/// Makes `calls` calls, `gap` apart. Gives when each ended, counted from the start, if it succeeded.
async fn play(client: &Handler, calls: u32, gap: Duration) -> Vec<Option<Duration>> {
    let start = Instant::now();
    let call = |nth| {
        let sent = client(request("GET", MODEL_URL, ""));
        tokio::spawn(async move {
            sleep(gap * nth).await;
            sent.await.is_ok_and(|response| response.status() == 200).then(|| start.elapsed())
        })
    };
    join_all((0..calls).map(call)).await.into_iter().map(Result::unwrap).collect()
}

/// Whether calls through `client`, which always fail, are held back for a stall.
async fn stalls(client: impl FnOnce(Retry<Seeded>) -> Handler) -> bool {
    let held_back = Arc::new(AtomicU32::new(0));
    let count = held_back.clone();
    let retry = seeded(Policy::DEFAULT).observe(move |event| {
        count.fetch_add(matches!(event, RunEvent::HeldBack { stalled: true, .. }).into(), Relaxed);
    });
    play(&client(retry), 20, ms(300)).await;
    held_back.load(Relaxed) > 0
}

#[tokio::test(start_paused = true)]
async fn a_504_or_524_is_a_timeout_unless_it_comes_quickly() {
    for (status, takes, is_timeout) in
        [(504, 900, true), (524, 900, true), (504, 899, false), (503, 9000, false)]
    {
        let answer = move || sleep(ms(takes)).map(move |()| respond(status, &[]));
        for adapter in ADAPTERS {
            let model = Some(handler(move |_| answer()));
            let client = |retry| adapter.client(retry, Options::default(), model);
            assert_eq!(stalls(client).await, is_timeout, "{adapter:?}: {status} in {takes} ms");
        }
        let grpc = |retry| {
            let service =
                HttpRetryLayer::grpc(retry, |_| true).layer(service_fn(move |_| answer()));
            handler(move |request| {
                service
                    .clone()
                    .oneshot(request)
                    .map_ok(|response| response.map(reqwest::Body::wrap))
            })
        };
        // gRPC does not retry a 524.
        assert_eq!(stalls(grpc).await, is_timeout && status == 504, "gRPC: {status} in {takes} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_quick_504_is_no_timeout_however_long_its_body_takes_to_read() {
    for adapter in ADAPTERS {
        let model = handler(|_| async {
            let page = sleep(ms(950)).map(|()| io::Result::Ok("page")).into_stream();
            Ok(respond(504, &[])?.map(|_| reqwest::Body::wrap_stream(page)))
        });
        let options = Options { classify_body: Some(|_| None), ..Options::default() };
        assert!(!stalls(|retry| adapter.client(retry, options, Some(model))).await);
    }
}

type Failure = Arc<dyn Fn() -> BoxFuture<'static, Error> + Send + Sync>;

struct Failing(Failure);

#[async_trait::async_trait]
impl Middleware for Failing {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Err(self.0().await)
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_below_the_middleware_counts_if_the_request_may_have_been_sent() {
    // Nothing accepts, so a connection gets no answer.
    let (_listener, url) = listen().await;
    let sending = |client: reqwest::ClientBuilder, wrap: fn(reqwest::Error) -> Error| -> Failure {
        let (client, url) = (client.no_proxy().build().unwrap(), url.clone());
        Arc::new(move || client.get(&url).send().map(move |sent| wrap(sent.unwrap_err())).boxed())
    };
    let timing_out = || reqwest::Client::builder().timeout(ms(100));
    let never_connecting = reqwest::Client::builder()
        .connect_timeout(ms(100))
        .connector_layer(tower::layer::layer_fn(|_| service_fn(|_| std::future::pending())));
    let after_a_while = |kind: ErrorKind| -> Failure {
        Arc::new(move || {
            sleep(ms(100)).map(move |()| Error::middleware(io::Error::from(kind))).boxed()
        })
    };
    let elapsed: Failure = Arc::new(|| {
        let timeout = tokio::time::timeout(ms(100), std::future::pending::<()>());
        timeout.map(|ended| Error::middleware(ended.unwrap_err())).boxed()
    });
    let cases = [
        (sending(timing_out(), Error::from), true),
        (sending(timing_out(), |error| anyhow::Error::from(error).context("signing").into()), true),
        (sending(never_connecting, Error::from), false),
        (after_a_while(ErrorKind::TimedOut), true),
        (after_a_while(ErrorKind::ConnectionReset), false),
        (elapsed, true),
    ];
    for (nth, (failure, is_timeout)) in cases.into_iter().enumerate() {
        // A rule of the caller's own changes the verdict, and not what the failure was.
        let client = |retry| {
            let retries = RetryMiddleware::new(retry).when(|_| true);
            let client = stack(retries).with(Failing(failure)).build();
            handler(move |_| client.get(MODEL_URL).send().map(|sent| Ok(sent?.into())))
        };
        assert_eq!(stalls(client).await, is_timeout, "case {nth}");
    }
}

/// The model's errors are timeouts to the middleware.
#[tokio::test(start_paused = true)]
async fn a_queue_behind_a_short_timeout_of_the_clients_own_recovers() {
    let start = Instant::now();
    let busy_until = std::sync::Mutex::new(start + ms(500));
    let model = handler(move |_| {
        let mut busy_until = busy_until.lock().unwrap();
        *busy_until = Instant::now().max(*busy_until) + ms(20);
        let served = sleep_until(*busy_until + ms(10));
        tokio::time::timeout(ms(100), served).map(|served| served.map(|()| respond(200, &[]))?)
    });
    let client = Adapter::Middleware.client(seeded(PATIENT), Options::default(), Some(model));
    let lost = play(&client, 1000, ms(30)).await.iter().filter(|end| end.is_none()).count();
    assert!(lost < 20, "{lost} were lost");
}

#[tokio::test(start_paused = true)]
async fn calls_end_soon_after_a_dead_connection_fails_all_of_them_as_timed_out() {
    const RECOVERY: Duration = ms(15_000);
    let recovery = Instant::now() + RECOVERY;
    let model = handler(move |_| async move {
        if Instant::now() >= recovery {
            sleep(ms(200)).await;
            return respond(200, &[]);
        }
        sleep_until(recovery).await;
        Err("the connection timed out".into())
    });
    let options = Options { timeout: Some(ms(10_000)), ..Options::default() };
    let client = Adapter::Middleware.client(seeded(PATIENT), options, Some(model));
    let ends = play(&client, 1000, ms(19)).await;
    let late = ends.iter().filter(|end| end.is_none_or(|end| end > RECOVERY + ms(5000))).count();
    // A few calls began a long wait just before the recovery.
    assert!(late < 20, "{late} ended late");
}

#[tokio::test(start_paused = true)]
async fn a_gateways_timeouts_among_slower_successes_lose_no_call() {
    for adapter in ADAPTERS {
        let luck = std::sync::Mutex::new(fastrand::Rng::with_seed(1));
        let model = handler(move |_| {
            let is_lost = luck.lock().unwrap().u8(..10) == 0;
            let (status, takes) = if is_lost { (504, 10_000) } else { (200, 15_000) };
            sleep(ms(takes)).map(move |()| respond(status, &[]))
        });
        let policy = Policy::DEFAULT.max_attempts(6);
        let client = adapter.client(seeded(policy), Options::default(), Some(model));
        assert!(play(&client, 1000, ms(50)).await.iter().all(Option::is_some), "{adapter:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_distant_servers_rate_limit_loses_no_more_calls_than_with_no_budget() {
    let lost = async |without_budget| {
        let (start, admitted) = (Instant::now(), std::sync::Mutex::new([0; 60]));
        let model = handler(move |_| {
            let this_second = &mut admitted.lock().unwrap()[start.elapsed().as_secs() as usize];
            *this_second += 1;
            let status = if *this_second <= 30 { 200 } else { 429 };
            sleep(ms(300)).map(move |()| respond(status, &[("retry-after", "1")]))
        });
        let options = Options { without_budget, ..Options::default() };
        let client = Adapter::Middleware.client(seeded(Policy::DEFAULT), options, Some(model));
        play(&client, 250, ms(20)).await.iter().filter(|end| end.is_none()).count()
    };
    assert_eq!(lost(false).await, lost(true).await);
}
