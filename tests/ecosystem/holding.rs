//! A call holds nothing that its own retry needs. Each service here has one connection, which its
//! reply holds.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use holdoff::tower::RetryLayer;
use holdoff::{Policy, Retry, TokioClock, Verdict};
use reqwest::Body;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::PollSemaphore;
use tower::{Layer, Service, ServiceExt};

use crate::support::both_adapters::{ADAPTERS, MODEL_URL, Options, handler, request, respond};
use crate::support::{POLICY, WAIT};

const HOUR: Duration = Duration::from_secs(3600);

/// Each policy, with a timeout and without.
fn limits() -> impl Iterator<Item = (Policy, Option<Duration>)> {
    let policies = [POLICY, POLICY.max_elapsed(WAIT * 300)].into_iter();
    policies.flat_map(|policy| [(policy, None), (policy, Some(WAIT * 100))])
}

/// The number of a request, from 1, and the connection that it used.
type Held = (u32, Option<OwnedSemaphorePermit>);

/// Takes its connection in `poll_ready`, or else in `call`.
#[derive(Clone)]
struct Pool {
    connections: PollSemaphore,
    reserves: bool,
    reserved: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
    requests: Arc<AtomicU32>,
}

impl Pool {
    fn new(reserves: bool) -> Self {
        let connections = PollSemaphore::new(Arc::new(Semaphore::new(1)));
        Self { connections, reserves, reserved: Arc::default(), requests: Arc::default() }
    }
}

impl Service<()> for Pool {
    type Response = Held;
    type Error = Held;
    type Future = BoxFuture<'static, Result<Held, Held>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Held>> {
        if self.reserves {
            let connection = std::task::ready!(self.connections.poll_acquire(cx));
            *self.reserved.lock().unwrap() = connection;
        }
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, (): ()) -> Self::Future {
        let (reserved, pool) = (self.reserved.lock().unwrap().take(), self.clone());
        let connection = async move {
            let connection = match reserved {
                None => pool.connections.clone_inner().acquire_owned().await.ok(),
                reserved => reserved,
            };
            Ok((pool.requests.fetch_add(1, Relaxed) + 1, connection))
        };
        connection.boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn the_layer_for_any_service_drops_a_reply_before_its_retry() {
    for reserves in [true, false] {
        for (policy, per_attempt) in limits() {
            let layer = RetryLayer::new(Retry::new(policy, TokioClock))
                .assume_idempotent()
                .classify_response(|(nth, _): &Held| (*nth < 3).then_some(Verdict::Retry));
            let layer = per_attempt
                .into_iter()
                .fold(layer, |layer, limit| layer.timeout(limit, || (0, None)));
            let (start, call) = (Instant::now(), layer.layer(Pool::new(reserves)).oneshot(()));
            let (nth, _) = timeout(HOUR, call).await.unwrap().unwrap();
            assert_eq!((nth, start.elapsed()), (3, 2 * WAIT), "{policy:?} {per_attempt:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_time_limit_it_drops_an_error_too() {
    let failing = Pool::new(true).map_result(|reply: Result<Held, Held>| Err::<(), _>(reply?));
    let layer = RetryLayer::new(Retry::new(POLICY, TokioClock)).assume_idempotent();
    let call = layer.layer(failing).oneshot(());
    assert_eq!(timeout(HOUR, call).await.unwrap().unwrap_err().0, 4);
}

#[tokio::test(start_paused = true)]
async fn an_http_adapter_drops_a_permit_in_a_body_or_in_the_extensions() {
    for (adapter, is_in_body) in ADAPTERS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        for ((policy, timeout), hedge) in limits().flat_map(|it| [(it, None), (it, Some(HOUR))]) {
            let pool = Pool::new(false);
            let model = handler(move |_| {
                pool.clone().oneshot(()).map(move |reply| {
                    let (nth, connection) = reply.unwrap();
                    let mut response = respond(if nth < 3 { 503 } else { 200 }, &[])?;
                    if is_in_body {
                        let endless = stream::pending().inspect(move |_| _ = &connection);
                        *response.body_mut() =
                            Body::wrap_stream(endless.map(std::io::Result::<&str>::Ok));
                    } else {
                        response.extensions_mut().insert(Arc::new(connection));
                    }
                    Ok(response)
                })
            });
            let options = Options { timeout, hedge, ..Options::default() };
            let client = adapter.client(Retry::new(policy, TokioClock), options, Some(model));
            let (start, call) = (Instant::now(), client(request("GET", MODEL_URL, "")));
            let status = tokio::time::timeout(HOUR / 2, call).await.unwrap().unwrap().status();
            let context = format!("{adapter:?} {options:?} {policy:?}");
            assert_eq!((status.as_u16(), start.elapsed()), (200, 2 * WAIT), "{context}");
        }
    }
}
