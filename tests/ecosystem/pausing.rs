//! `pause_on_hint`, in both adapters, on tokio's paused time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use holdoff::Policy;
use holdoff::tower::HttpRetryLayer;
use tokio::time::{Instant, sleep};
use tower::{ServiceBuilder, ServiceExt};

use crate::support::both_adapters::{
    ADAPTERS, Adapter, Handler, MODEL_URL, Options, handler, request, respond,
};
use crate::support::seeded::seeded;

const SECOND: Duration = Duration::from_secs(1);
const OTHER_URL: &str = "http://127.0.0.1:2/";

/// When each request to `MODEL_URL` arrived.
type Log = Arc<Mutex<Vec<Duration>>>;

/// That origin refuses everything for 30 seconds, and says so.
fn client(adapter: Adapter, policy: Policy, hedge: Option<Duration>) -> (Handler, Log) {
    let (start, log) = (Instant::now(), Log::default());
    let seen = log.clone();
    let model = handler(move |request| {
        let (is_limited, now) = (request.uri() == MODEL_URL, start.elapsed());
        seen.lock().unwrap().extend(is_limited.then_some(now));
        async move {
            sleep(SECOND / 100).await;
            let left = (SECOND * 30).checked_sub(now).filter(|_| is_limited);
            let refuse =
                |left: Duration| respond(429, &[("retry-after", &left.as_secs_f64().to_string())]);
            left.map_or(respond(200, &[]), refuse)
        }
    });
    let options = Options { pause_on_hint: true, hedge, ..Options::default() };
    (adapter.client(seeded(policy), options, Some(model)), log)
}

/// Makes a call after `delay`. Gives its status, and how long it took.
async fn call(client: &Handler, method: &str, url: &str, delay: Duration) -> (u16, Duration) {
    sleep(delay).await;
    let start = Instant::now();
    (client(request(method, url, "")).await.unwrap().status().as_u16(), start.elapsed())
}

#[tokio::test(start_paused = true)]
async fn one_request_is_sent_in_the_pause_no_call_is_lost_and_other_origins_go_on() {
    for adapter in ADAPTERS {
        let (client, log) = client(adapter, Policy::DEFAULT, None);
        let calls = |url| {
            join_all(
                (0..240).map(|nth| call(&client, "GET", url, SECOND * nth / 8)).collect::<Vec<_>>(),
            )
        };
        let (paused, others) = tokio::join!(calls(MODEL_URL), calls(OTHER_URL));
        assert!(paused.iter().all(|(status, _)| *status == 200));
        assert_eq!(others, [(200, SECOND / 100); 240]);

        let log = log.lock().unwrap();
        let arrivals_in = |second| log.iter().filter(|time| time.as_secs() == second).count();
        assert_eq!(((0..30).map(arrivals_in).sum(), log.len()), (1, 241));
        assert!((30..34).map(arrivals_in).all(|count| (25..=100).contains(&count)), "{log:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_wait_that_long_is_sent_at_once() {
    for adapter in ADAPTERS {
        for policy in
            [Policy::DEFAULT.max_elapsed(SECOND * 10), Policy::DEFAULT.max_hint(SECOND * 10)]
        {
            let (client, _) = client(adapter, policy, None);
            let calls = [0, 5, 21].map(|second| call(&client, "POST", MODEL_URL, SECOND * second));
            let [first, early, late] = join_all(calls).await.try_into().unwrap();
            assert_eq!([first, early], [(429, SECOND / 100); 2]);
            assert!(late.0 == 200 && (SECOND * 9..SECOND * 11).contains(&late.1), "{late:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_hedge_is_sent_in_a_pause() {
    let (client, log) =
        client(Adapter::Middleware, Policy::DEFAULT.max_hint(SECOND), Some(SECOND / 200));
    call(&client, "POST", MODEL_URL, Duration::ZERO).await;
    assert_eq!(call(&client, "GET", MODEL_URL, SECOND).await.0, 429);
    assert_eq!(log.lock().unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_paused_call_holds_no_permit_of_the_service_below() {
    let service = ServiceBuilder::new()
        .layer(HttpRetryLayer::new(seeded(Policy::DEFAULT)).pause_on_hint())
        .concurrency_limit(1)
        .service_fn(|request: http::Request<_>| {
            let status = if request.uri() == MODEL_URL { 429 } else { 200 };
            std::future::ready(respond(status, &[("retry-after", "30")]))
        });
    let client = handler(move |request| {
        let sent = service.clone().oneshot(request);
        futures_util::TryFutureExt::map_ok(sent, |response| response.map(reqwest::Body::wrap))
    });
    let calls = [(MODEL_URL, 0), (MODEL_URL, 1), (OTHER_URL, 2)];
    let outcomes =
        join_all(calls.map(|(url, second)| call(&client, "POST", url, SECOND * second))).await;
    assert!(outcomes[1].1 >= SECOND * 29 && outcomes[2] == (200, Duration::ZERO), "{outcomes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_queued_for_the_service_keeps_to_a_pause_that_began_meanwhile() {
    let (start, log) = (Instant::now(), Log::default());
    let seen = log.clone();
    let retry = seeded(Policy::DEFAULT.max_hint(SECOND * 600));
    let service = ServiceBuilder::new()
        .layer(HttpRetryLayer::new(retry).pause_on_hint())
        .concurrency_limit(1)
        .service_fn(move |_: http::Request<_>| {
            seen.lock().unwrap().push(start.elapsed());
            futures_util::FutureExt::map(sleep(SECOND), |()| respond(429, &[("retry-after", "10")]))
        });
    let calls = (0..8).map(|_| service.clone().oneshot(request("POST", MODEL_URL, "")));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    let log = log.lock().unwrap();
    assert!(
        log.len() == 8 && log.windows(2).all(|pair| pair[1] - pair[0] >= SECOND * 11),
        "{log:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn neither_a_shorter_hint_nor_one_too_long_to_wait_for_ends_a_pause() {
    for hints in [["50", "1"], ["50", "3600"], ["3600", "50"]] {
        let hints = Mutex::new(hints.into_iter());
        let model = handler(move |_| {
            let hint = hints.lock().unwrap().next().unwrap_or("");
            futures_util::FutureExt::map(sleep(SECOND), move |()| {
                respond(429, &[("retry-after", hint)])
            })
        });
        let options = Options { pause_on_hint: true, ..Options::default() };
        let client = Adapter::Layer.client(seeded(Policy::DEFAULT), options, Some(model));
        let outcomes =
            join_all([0, 0, 2].map(|second| call(&client, "POST", MODEL_URL, SECOND * second)))
                .await;
        assert!(outcomes[2].1 >= SECOND * 50, "{outcomes:?}");
    }
}

/// Answers each request with a 429 and the next of `hints`, and then with 200s.
fn hinting(adapter: Adapter, hints: &'static [&str]) -> (Handler, Log) {
    let (start, log) = (Instant::now(), Log::default());
    let seen = log.clone();
    let model = handler(move |_| {
        let mut seen = seen.lock().unwrap();
        let hint = hints.get(seen.len());
        seen.push(start.elapsed());
        std::future::ready(
            hint.map_or(respond(200, &[]), |hint| respond(429, &[("retry-after", hint)])),
        )
    });
    let options = Options { pause_on_hint: true, ..Options::default() };
    (adapter.client(seeded(Policy::DEFAULT), options, Some(model)), log)
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_long_pause_is_waited_for_no_longer_than_max_hint() {
    for adapter in ADAPTERS {
        for (left, longest) in [(1, 9), (59, 60)] {
            let (client, _) = hinting(adapter, &["86400"]);
            call(&client, "POST", MODEL_URL, Duration::ZERO).await;
            let calls = (0..50).map(|_| call(&client, "POST", MODEL_URL, SECOND * (86_400 - left)));
            for (_, took) in join_all(calls).await {
                assert!((SECOND * left..=SECOND * longest).contains(&took), "{took:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_call_is_sent_in_a_pause_that_follows_another() {
    for adapter in ADAPTERS {
        let (client, log) = hinting(adapter, &["40"; 3]);
        join_all((0..100).map(|nth| call(&client, "POST", MODEL_URL, SECOND * nth / 4))).await;
        let log = log.lock().unwrap();
        assert!(
            log.len() == 100 && log[..4].windows(2).all(|pair| pair[1] - pair[0] >= SECOND * 40),
            "{log:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_whose_permit_is_taken_during_a_pause_ends_by_the_deadline() {
    let retry = seeded(Policy::DEFAULT.max_elapsed(SECOND * 30));
    let layer =
        HttpRetryLayer::new(retry).pause_on_hint().timeout(SECOND * 10, || "timed out".into());
    let limited =
        ServiceBuilder::new().concurrency_limit(1).service_fn(|request: http::Request<_>| {
            let takes = if request.uri() == MODEL_URL { 0 } else { 600 };
            futures_util::FutureExt::map(sleep(SECOND * takes), |()| {
                respond(429, &[("retry-after", "10")])
            })
        });
    let service = ServiceBuilder::new().layer(layer).service(limited.clone());
    service.clone().oneshot(request("POST", MODEL_URL, "")).await.unwrap();

    let start = Instant::now();
    let paused = tokio::spawn(service.oneshot(request("POST", MODEL_URL, "")));
    sleep(SECOND).await;
    tokio::spawn(limited.oneshot(http::Request::get(OTHER_URL).body(Default::default()).unwrap()));
    let error = paused.await.unwrap().unwrap_err();
    assert_eq!((error.to_string().as_str(), start.elapsed()), ("timed out", SECOND * 30));
}

#[tokio::test(start_paused = true)]
async fn a_hint_counts_whichever_copy_of_a_hedge_got_it() {
    // The other copy fails later with no hint, or times out.
    for takes in [[50, 100], [200, 10], [50, 60_000], [60_000, 10]] {
        let (start, log) = (Instant::now(), Log::default());
        let seen = log.clone();
        let model = handler(move |_| {
            let mut seen = seen.lock().unwrap();
            let millis = takes.get(seen.len()).copied();
            seen.push(start.elapsed());
            async move {
                let Some(millis) = millis else { return respond(200, &[]) };
                sleep(Duration::from_millis(millis)).await;
                respond(503, &[("retry-after", if millis <= 50 { "30" } else { "" })])
            }
        });
        let options =
            Options { hedge: Some(SECOND / 50), timeout: Some(SECOND), ..Options::default() };
        let client = Adapter::Middleware.client(seeded(Policy::DEFAULT), options, Some(model));
        assert_eq!(call(&client, "GET", MODEL_URL, Duration::ZERO).await.0, 200);
        assert!(log.lock().unwrap()[2] >= SECOND * 30, "{log:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_however_many_other_origins_ask_for_one() {
    for adapter in ADAPTERS {
        let model = handler(|_| async { respond(429, &[("retry-after", "50")]) });
        let options = Options { pause_on_hint: true, ..Options::default() };
        let client = adapter.client(seeded(Policy::DEFAULT), options, Some(model));
        for port in 1..3000 {
            let url = format!("http://127.0.0.1:{port}/");
            assert_eq!(call(&client, "POST", &url, Duration::ZERO).await, (429, Duration::ZERO));
        }
        assert!(call(&client, "POST", MODEL_URL, SECOND * 3).await.1 >= SECOND * 47);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_is_waited_out_once_on_a_clock_that_stands_still_while_it_sleeps() {
    for adapter in ADAPTERS {
        let retry = holdoff::Retry::new(Policy::DEFAULT, holdoff::AnyClock::from_sleep(sleep));
        let model = handler(|_| async { respond(429, &[("retry-after", "50")]) });
        let options = Options { pause_on_hint: true, ..Options::default() };
        let client = adapter.client(retry, options, Some(model));
        call(&client, "POST", MODEL_URL, Duration::ZERO).await;
        assert!(call(&client, "POST", MODEL_URL, Duration::ZERO).await.1 < SECOND * 60);
    }
}
