//! `classify_response` and `classify_body`, in both adapters, on tokio's paused time.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use holdoff::{Policy, Retry, StopReason, TokioClock, Verdict};
use reqwest::Body;
use tokio::time::{Instant, sleep};

use crate::support::both_adapters::{
    ADAPTERS, Adapter, Handler, MODEL_URL, Options, handler, request, respond,
};
use crate::support::layer::report;
use crate::support::{POLICY, WAIT};

const SECOND: Duration = Duration::from_secs(1);

fn by_first_letter(body: &[u8]) -> Option<Verdict> {
    match body.first()? {
        b's' => Some(Verdict::Stop),
        b'b' => Some(Verdict::RetryAfter(SECOND * 2)),
        b'w' => Some(Verdict::RetryAfter(SECOND * 41)),
        _ => None,
    }
}

/// The first request gets `first`, and any other a 200. Gives the report, how long the call took, and
/// the length of its body.
async fn call(
    adapter: Adapter,
    policy: Policy,
    method: &str,
    first: (u16, Body),
) -> ((u32, Option<StopReason>), Duration, usize) {
    let first = Mutex::new(Some(first));
    let model = handler(move |_| {
        let (status, body) = first.lock().unwrap().take().unwrap_or((200, "".into()));
        std::future::ready(respond(status, &[]).map(|response| response.map(|_| body)))
    });
    let options = Options {
        classify_body: Some(by_first_letter),
        resend_rejected: true,
        ..Options::default()
    };
    let (client, start) =
        (adapter.client(Retry::new(policy, TokioClock), options, Some(model)), Instant::now());
    let response = client(request(method, MODEL_URL, "")).await.unwrap();
    let (report, took) = (report(&response), start.elapsed());
    (report, took, reqwest::Response::from(response).bytes().await.unwrap().len())
}

/// Four bytes at once, and four more after a minute.
fn slow() -> Body {
    let piece = async |seconds| {
        sleep(SECOND * seconds).await;
        std::io::Result::Ok("stop")
    };
    Body::wrap_stream(stream::iter([0, 60]).then(piece))
}

#[tokio::test(start_paused = true)]
async fn the_body_can_end_the_call_set_the_wait_or_leave_the_verdict() {
    for adapter in ADAPTERS {
        for (body, expected) in [
            ("stop", ((1, Some(StopReason::Permanent)), Duration::ZERO, 4)),
            ("wait", ((2, None), SECOND * 41, 0)),
            ("other", ((2, None), WAIT, 0)),
            ("", ((2, None), WAIT, 0)),
        ] {
            assert_eq!(call(adapter, POLICY, "POST", (429, body.into())).await, expected, "{body}");
        }
        let hurried =
            call(adapter, POLICY.max_elapsed(SECOND * 30), "POST", (429, "wait".into())).await;
        assert_eq!(hurried, ((1, Some(StopReason::HintTooLong)), Duration::ZERO, 4));
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_or_slow_body_is_judged_by_its_start_and_can_still_be_read_whole() {
    let stopped = (1, Some(StopReason::Permanent));
    for adapter in ADAPTERS {
        let large = call(adapter, POLICY, "GET", (503, vec![b's'; 1 << 20].into())).await;
        assert_eq!(large, (stopped, Duration::ZERO, 1 << 20));
        assert_eq!(call(adapter, POLICY, "GET", (503, slow())).await, (stopped, SECOND, 8));
        let (_, took, length) =
            call(adapter, POLICY.max_elapsed(SECOND / 2), "GET", (503, slow())).await;
        assert_eq!((took, length), (SECOND / 2, 8));
    }
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_not_going_to_be_retried_is_not_waited_for() {
    for adapter in ADAPTERS {
        for (policy, method, status, gave_up) in [
            (POLICY, "GET", 200, None),
            (POLICY, "GET", 404, None),
            (POLICY, "GET", 501, Some(StopReason::Permanent)),
            (POLICY, "POST", 503, Some(StopReason::CannotResend)),
            (POLICY.max_attempts(1), "GET", 503, Some(StopReason::AttemptsExhausted)),
            (POLICY.max_elapsed(WAIT / 2), "GET", 503, Some(StopReason::Deadline)),
        ] {
            assert_eq!(
                call(adapter, policy, method, (status, slow())).await,
                ((1, gave_up), Duration::ZERO, 8)
            );
        }
    }
}

/// Gives these replies in turn, each after its delay, and then 200s.
fn scripted(replies: Vec<(Duration, u16, &'static str, Body)>) -> Option<Handler> {
    let replies = Mutex::new(replies.into_iter());
    Some(handler(move |_| {
        let well = (Duration::ZERO, 200, "", Body::default());
        let (takes, status, hint, body) = replies.lock().unwrap().next().unwrap_or(well);
        async move {
            sleep(takes).await;
            Ok(respond(status, &[("retry-after", hint)])?.map(|_| body))
        }
    }))
}

#[tokio::test(start_paused = true)]
async fn the_bodys_wait_replaces_the_headers_whether_or_not_a_hedge_is_sent() {
    let brief = |takes| (takes, 429, "60", Body::from("brief"));
    let failed = |takes| (takes, 503, "", Body::default());
    let tenth = SECOND / 10;
    for pause_on_hint in [false, true] {
        for (replies, ends_at) in [
            (vec![brief(tenth)], 21),
            (vec![brief(3 * tenth), failed(2 * tenth)], 23),
            (vec![failed(4 * tenth), brief(tenth)], 23),
            (vec![failed(3 * tenth), brief(2 * tenth)], 24),
        ] {
            let options = Options {
                classify_body: Some(by_first_letter),
                hedge: Some(2 * tenth),
                pause_on_hint,
                ..Options::default()
            };
            let retry = Retry::new(POLICY, TokioClock);
            let client = Adapter::Middleware.client(retry, options, scripted(replies));
            let start = Instant::now();
            assert_eq!(client(request("GET", MODEL_URL, "")).await.unwrap().status(), 200);
            assert_eq!(start.elapsed(), tenth * ends_at);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_final_answer_to_the_first_copy_ends_a_hedged_call() {
    for (status, body) in [(429, "stop"), (501, "")] {
        let replies = vec![(SECOND, status, "", body.into()), (60 * SECOND, 503, "", "".into())];
        let classify_body = Some(by_first_letter as _);
        let options = Options { classify_body, hedge: Some(WAIT), ..Options::default() };
        let retry = Retry::new(POLICY, TokioClock);
        let client = Adapter::Middleware.client(retry, options, scripted(replies));
        let response = client(request("GET", MODEL_URL, "")).await.unwrap();
        assert_eq!((response.status().as_u16(), report(&response).0), (status, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_is_seen_when_the_waiting_calls_have_used_up_their_memory() {
    for adapter in ADAPTERS {
        let page = |_| (Duration::ZERO, 503, "30", vec![b'.'; 64 * 1024].into());
        let last = (Duration::ZERO, 429, "", "stop: no credit".into());
        let options = Options { classify_body: Some(by_first_letter), ..Options::default() };
        let model = scripted((0..130).map(page).chain([last]).collect());
        let client = adapter.client(Retry::new(POLICY, TokioClock), options, model);
        (0..130).for_each(|_| drop(tokio::spawn(client(request("GET", MODEL_URL, "")))));
        sleep(SECOND).await;

        let response = client(request("GET", MODEL_URL, "")).await.unwrap();
        assert_eq!(report(&response), (1, Some(StopReason::Permanent)));
        assert_eq!(reqwest::Response::from(response).text().await.unwrap(), "stop: no credit");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_gives_none_leaves_a_response_to_the_adapters_own() {
    fn adding_404(status: u16) -> Option<Verdict> {
        (status == 404).then_some(Verdict::Retry)
    }
    for adapter in ADAPTERS {
        let replies = [(404, ""), (409, ""), (429, "7")];
        let replies = replies.map(|(status, hint)| (Duration::ZERO, status, hint, Body::default()));
        let classify_status = Some(adding_404 as _);
        let options = Options { classify_status, ..Options::default() };
        let client =
            adapter.client(Retry::new(POLICY, TokioClock), options, scripted(replies.into()));
        let (start, mut keyed) = (Instant::now(), request("POST", MODEL_URL, "order"));
        keyed.headers_mut().insert("idempotency-key", "8e03".parse().unwrap());
        let response = client(keyed).await.unwrap();
        assert_eq!((report(&response), start.elapsed()), ((4, None), 2 * WAIT + 7 * SECOND));
    }
}
