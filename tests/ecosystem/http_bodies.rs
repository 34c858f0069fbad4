//! The HTTP layer's bodies, frame by frame, with the test as the inner service.

use std::collections::VecDeque;
use std::future::ready;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use holdoff::tower::{HttpRetryLayer, RequestBody};
use holdoff::{Budget, ManualClock, Retry, StopReason};
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Full};
use proptest::prelude::*;
use tower::{Layer, ServiceExt, service_fn};

use crate::support::layer::{layer, report, trailers};
use crate::support::{POLICY, WAIT};

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Data(Vec<u8>),
    Stall,
    Trailers(HeaderMap),
    Fail,
    Panic,
}
use Step::{Data, Fail, Panic, Stall, Trailers};

/// Yields its steps, and panics if it is polled past its end.
#[derive(Clone, Debug, Default)]
struct Script {
    steps: VecDeque<Step>,
    knows_size: bool,
    has_ended: bool,
}

fn script<const N: usize>(steps: [Step; N]) -> Script {
    Script { steps: steps.into(), ..Script::default() }
}

fn data_of<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<u8> {
    let chunks = steps.into_iter().map(|step| if let Data(data) = step { &data[..] } else { &[] });
    chunks.collect::<Vec<_>>().concat()
}

impl Body for Script {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        assert!(!self.has_ended, "polled past its end");
        let step = self.steps.pop_front();
        self.has_ended = !matches!(step, Some(Data(_) | Stall | Panic));
        Poll::Ready(match step {
            Some(Data(data)) => Some(Ok(Frame::data(data.into()))),
            Some(Trailers(trailers)) => Some(Ok(Frame::trailers(trailers))),
            Some(Fail) => Some(Err("broken")),
            Some(Panic) => std::panic::resume_unwind(Box::new("a row is lost")),
            Some(Stall) => {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            None => None,
        })
    }

    fn is_end_stream(&self) -> bool {
        self.knows_size && self.steps.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        if self.knows_size {
            SizeHint::with_exact(data_of(&self.steps).len() as u64)
        } else {
            SizeHint::new()
        }
    }
}

/// Reads as hyper does, for at most `polls`, and checks what the body says of itself. Gives the data
/// as one step, and then how the body ended, if it did.
fn read(body: &mut (impl Body<Data = Bytes> + Unpin), polls: usize) -> Vec<Step> {
    let (mut data, mut end, mut hints) = (Vec::new(), None, Vec::new());
    for _ in 0..polls {
        hints.push((data.len(), body.size_hint()));
        if body.is_end_stream() {
            break;
        }
        match Pin::new(&mut *body).poll_frame(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => {}
            Poll::Ready(None) => break,
            Poll::Ready(Some(Err(_))) => return vec![Data(data), Fail],
            Poll::Ready(Some(Ok(frame))) => match frame.into_data() {
                Ok(chunk) => data.extend_from_slice(&chunk),
                Err(frame) => {
                    end = frame.into_trailers().ok().map(Trailers);
                    break;
                }
            },
        }
    }
    if polls == ALL {
        for (read, hint) in hints {
            let left = (data.len() - read) as u64;
            assert!(
                (hint.lower()..=hint.upper().unwrap_or(left)).contains(&left),
                "{hint:?}, {left}"
            );
        }
    }
    [Data(data)].into_iter().chain(end).collect()
}

const ALL: usize = 1000;

fn status(code: u16, body: Script) -> Result<Response<Script>, ()> {
    Ok(Response::builder().status(code).body(body).unwrap())
}

fn put(body: Script) -> Request<Script> {
    Request::put("/").body(body).unwrap()
}

fn any_script(longest_chunk: usize) -> impl Strategy<Value = Script> {
    let data = (0..longest_chunk, any::<u8>()).prop_map(|(length, byte)| Data(vec![byte; length]));
    let steps = prop::collection::vec(prop_oneof![4 => data, 1 => Just(Stall)], 0..6);
    let end = prop::option::of(prop_oneof![3 => Just(Trailers(trailers())), 1 => Just(Fail)]);
    (steps, end, any::<bool>()).prop_map(|(steps, end, knows_size)| Script {
        steps: steps.into_iter().chain(end).collect(),
        knows_size,
        has_ended: false,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_attempt_gets_the_whole_body_or_none_is_made(
        body in any_script(8), limit in 0..24_usize, polls in [0..8_usize, 0..8_usize, 0..8_usize],
    ) {
        let whole = read(&mut body.clone(), ALL);
        let size = body.size_hint().exact();
        let attempts = Arc::new(Mutex::new(Vec::new()));
        let (seen, data) = (attempts.clone(), data_of(&whole));
        let inner = service_fn(move |request: Request<RequestBody<Script>>| {
            let (attempt, mut body) = (seen.lock().unwrap().len(), request.into_body());
            assert!(size.is_none() || body.size_hint().exact() == size);
            let start = read(&mut body, polls.get(attempt).copied().unwrap_or(0));
            assert!(data.starts_with(&data_of(&start)));
            seen.lock().unwrap().push((start, body));
            ready(status(503, script([])))
        });
        let response = pollster::block_on(layer().replay_limit(limit).layer(inner).oneshot(put(body.clone())));

        let made = attempts.lock().unwrap().len() as u32;
        let (start, mut rest) = attempts.lock().unwrap().pop().unwrap();
        let rest = if start.len() == 1 { read(&mut rest, ALL) } else { vec![Data(vec![]), start[1].clone()] };
        prop_assert_eq!((data_of(start.iter().chain(&rest)), &rest[1..]), (data_of(&whole), &whole[1..]));

        let (fits, is_too_large) = (data_of(&whole).len() <= limit, body.size_hint().lower() > limit as u64);
        let is_not_replayable = data_of(&start).len() > limit || start.contains(&Fail) || is_too_large;
        let why = if is_not_replayable { StopReason::CannotResend } else { StopReason::AttemptsExhausted };
        prop_assert_eq!(report(&response.unwrap()), (made, Some(why)));
        prop_assert!(!(fits && is_not_replayable) || whole.contains(&Fail));
    }

    #[test]
    fn a_response_that_was_read_ahead_is_returned_as_it_came_or_ends_in_an_error(body in any_script(40_000)) {
        let (clock, whole) = (ManualClock::new(), read(&mut body.clone(), ALL));
        let retry = Retry::new(POLICY.max_attempts(9), clock.clone()).shared_budget(Budget::new(0, 0.0).into());
        let answer = body.clone();
        let service = HttpRetryLayer::new(retry).layer(service_fn(move |_| ready(status(503, answer.clone()))));
        let mut returned = pollster::block_on(service.oneshot(put(script([])))).unwrap().into_body();

        prop_assert_eq!(clock.schedule().len(), 8, "the body never decides whether the call waits");
        let data = data_of(&whole);
        if data.len() > 64 * 1024 {
            prop_assert_eq!(returned.size_hint().exact(), None);
            prop_assert_eq!(read(&mut returned, ALL), [Data(data[..64 * 1024].into()), Fail]);
        } else {
            prop_assert_eq!(returned.size_hint().exact(), (!whole.contains(&Fail)).then_some(data.len() as u64));
            prop_assert_eq!(read(&mut returned, ALL), whole);
        }
    }
}

/// Starts a call whose first attempt gets a 503 at once. Gives the call in its first wait, and the
/// bodies of its attempts.
fn waiting_call(
    clock: &ManualClock,
    body: Script,
    limit: usize,
) -> (Pin<Box<impl Future<Output = (u32, Option<StopReason>)>>>, Arc<Mutex<Vec<RequestBody<Script>>>>)
{
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&bodies);
    let inner = service_fn(move |request: Request<RequestBody<Script>>| {
        seen.lock().unwrap().push(request.into_body());
        // The 503's own body is not over, so the upload is left to go on.
        ready(status(
            if seen.lock().unwrap().len() == 1 { 503 } else { 200 },
            script([Stall, Stall, Stall]),
        ))
    });
    let service =
        HttpRetryLayer::new(Retry::new(POLICY, clock.clone())).replay_limit(limit).layer(inner);
    let mut call = Box::pin(async { report(&service.oneshot(put(body)).await.unwrap()) });
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    (call, bodies)
}

#[test]
fn an_upload_that_passes_the_limit_during_the_wait_ends_the_call() {
    let clock = ManualClock::paused();
    let (call, bodies) = waiting_call(&clock, script([Data(vec![1; 4]), Data(vec![2; 4])]), 7);
    assert_eq!(read(&mut bodies.lock().unwrap()[0], ALL), [Data(vec![1, 1, 1, 1, 2, 2, 2, 2])]);
    clock.advance(WAIT);
    assert_eq!(pollster::block_on(call), (1, Some(StopReason::CannotResend)));
}

#[test]
fn an_earlier_upload_is_woken_and_fails_rather_than_seem_complete() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }
    let (clock, flag) = (ManualClock::paused(), Arc::new(Flag(AtomicBool::new(false))));
    let body = Script { knows_size: true, ..script([Data(vec![1]), Stall, Data(vec![2])]) };
    let (call, bodies) = waiting_call(&clock, body, 7);
    let mut first = bodies.lock().unwrap().remove(0);
    read(&mut first, 1);
    assert!(
        pin!(&mut first).poll_frame(&mut Context::from_waker(&flag.clone().into())).is_pending()
    );
    flag.0.store(false, SeqCst);
    bodies.lock().unwrap().push(first);

    clock.advance(WAIT);
    assert_eq!((pollster::block_on(call), flag.0.load(SeqCst)), ((2, None), true));
    let [mut first, mut second] = std::mem::take(&mut *bodies.lock().unwrap()).try_into().unwrap();
    assert_eq!((first.size_hint().exact(), second.size_hint().exact()), (None, Some(2)));
    assert_eq!(read(&mut first, ALL), [Data(vec![]), Fail]);
    assert_eq!(read(&mut second, ALL), [Data(vec![1, 2])]);
}

#[test]
fn the_default_limit_is_64_kib() {
    for (length, attempts) in [(64 * 1024, 4), (64 * 1024 + 1, 1)] {
        let body = Script { knows_size: true, ..script([Data(vec![0; length])]) };
        let service = layer().layer(service_fn(|_| ready(status(503, script([])))));
        assert_eq!(report(&pollster::block_on(service.oneshot(put(body))).unwrap()).0, attempts);
    }
}

/// HTTP/2 ends a stream with its last frame only if the body says so in time.
#[test]
fn bodies_say_when_they_have_ended() {
    let sized = || Script { knows_size: true, ..script([Data(vec![1])]) };
    fn ends(mut body: impl Body<Data = Bytes> + Unpin) -> [bool; 2] {
        let before = body.is_end_stream();
        read(&mut body, 1);
        [before, body.is_end_stream()]
    }
    let service = layer().layer(service_fn(move |request: Request<RequestBody<Script>>| {
        assert_eq!(ends(request.into_body()), [false, true]);
        ready(status(503, sized()))
    }));
    let response = pollster::block_on(service.oneshot(put(sized()))).unwrap();
    assert_eq!((report(&response).0, ends(response.into_body())), (4, [false, true]));
}

#[test]
fn the_client_and_the_caller_get_the_bytes_that_were_given_and_no_copy() {
    let (sent, answered) = (Bytes::from(vec![1; 64 * 1024]), Bytes::from(vec![2; 64 * 1024]));
    let (address, answer) = (sent.as_ptr() as usize, answered.clone());
    let service = layer().layer(service_fn(move |request: Request<RequestBody<Full<Bytes>>>| {
        assert_eq!(first_chunk(request.into_body()).as_ptr() as usize, address);
        ready(Ok::<_, ()>(Response::new(Full::new(answer.clone()))))
    }));
    fn first_chunk(mut body: impl Body<Data = Bytes> + Unpin) -> Bytes {
        pollster::block_on(body.frame()).unwrap().ok().unwrap().into_data().unwrap()
    }
    let response = pollster::block_on(service.oneshot(Request::new(Full::new(sent)))).unwrap();
    assert_eq!(first_chunk(response.into_body()).as_ptr(), answered.as_ptr());
}

#[test]
fn no_more_of_a_large_body_is_copied_than_the_replay_limit() {
    let whole = Bytes::from(vec![1; 8 << 20]);
    for size in [whole.len(), 16 * 1024] {
        let (whole, starts) = (whole.clone(), (0..whole.len()).step_by(size));
        let piece = move |start| Ok::<_, &str>(Frame::data(whole.slice(start..start + size)));
        let body = http_body_util::StreamBody::new(futures_util::stream::iter(starts.map(piece)));
        let service = layer().layer(service_fn(|request: Request<RequestBody<_>>| {
            let mut body = request.into_body();
            while pollster::block_on(body.frame()).is_some() {}
            ready(status(200, script([])))
        }));
        let call = service.oneshot(Request::put("/").body(body).unwrap());
        let heap = allocation_counter::measure(|| assert!(pollster::block_on(call).is_ok()));
        assert!(heap.bytes_total < 4 * 64 * 1024, "{heap:?}");
    }
}

#[test]
fn a_grpc_stream_that_breaks_before_its_first_message_is_retried_once_the_request_is_whole() {
    for (reads_request, response, attempts) in [
        (true, script([Stall, Fail]), 4),
        (true, script([Data(vec![0]), Fail]), 1),
        (false, script([Stall, Fail]), 1),
    ] {
        let layer = HttpRetryLayer::grpc(Retry::new(POLICY, ManualClock::new()), |_| true);
        let answer = response.clone();
        let service = layer.layer(service_fn(move |request: Request<RequestBody<Script>>| {
            read(&mut request.into_body(), if reads_request { ALL } else { 0 });
            ready(status(200, answer.clone()))
        }));
        let returned = pollster::block_on(service.oneshot(put(script([Data(vec![1])])))).unwrap();
        assert_eq!(report(&returned).0, attempts);
        assert_eq!(read(&mut returned.into_body(), ALL), read(&mut response.clone(), ALL));
    }
}

#[test]
fn a_deadline_on_readiness_ends_the_call_however_large_its_last_response() {
    /// Takes one request, and is never ready again.
    #[derive(Clone)]
    struct Once(bool);
    impl<Request> tower::Service<Request> for Once {
        type Response = Response<Script>;
        type Error = &'static str;
        type Future = std::future::Ready<Result<Self::Response, Self::Error>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
            if self.0 { Poll::Pending } else { Poll::Ready(Ok(())) }
        }

        fn call(&mut self, _: Request) -> Self::Future {
            self.0 = true;
            ready(status(503, script([Data(vec![0; 70_000])])).or(Err("")))
        }
    }
    let clock = ManualClock::paused();
    let layer = HttpRetryLayer::new(Retry::new(POLICY.max_elapsed(WAIT * 5), clock.clone()));
    let mut call = pin!(layer.layer(Once(false)).oneshot(put(script([]))));
    for step in [WAIT, WAIT * 4] {
        assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        clock.advance(step);
    }
    assert_eq!(report(&pollster::block_on(call).unwrap()), (1, Some(StopReason::Deadline)));
}

#[test]
fn a_body_whose_source_panicked_is_not_sent_again_without_the_row() {
    let clock = ManualClock::paused();
    let (call, bodies) = waiting_call(&clock, script([Data(vec![1]), Panic, Data(vec![3])]), 7);
    let mut first = bodies.lock().unwrap().remove(0);
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&mut first, ALL))).is_err()
    );
    clock.advance(WAIT);
    assert_eq!(pollster::block_on(call), (1, Some(StopReason::CannotResend)));
}

#[test]
fn a_stream_that_has_been_answered_is_no_longer_recorded() {
    let (sender, bodies) = std::sync::mpsc::channel();
    let layer = HttpRetryLayer::grpc(Retry::new(POLICY, ManualClock::new()), |_| true);
    let service = layer.layer(service_fn(move |request: Request<RequestBody<Script>>| {
        let mut body = request.into_body();
        read(&mut body, 100);
        sender.send(body).unwrap();
        ready(status(200, script([Stall])))
    }));
    let messages = Script { steps: vec![Data(vec![0; 5]); 900].into(), ..Script::default() };
    drop(pollster::block_on(service.oneshot(put(messages))));

    let mut body = bodies.recv().unwrap();
    let counted = allocation_counter::measure(|| drop(read(&mut body, 799)));
    assert!(counted.bytes_current <= -799 * 5, "{counted:?}");
    assert_eq!(read(&mut body, ALL), [Data(vec![0; 5])]);
}

#[test]
fn a_recording_keeps_alive_none_of_the_buffers_that_its_pieces_came_from() {
    for pieces in [1, 1000] {
        let piece = |_| Ok::<_, &str>(Frame::data(Bytes::from(vec![7; 400_000]).slice(..60)));
        let body =
            http_body_util::StreamBody::new(futures_util::stream::iter((0..pieces).map(piece)));
        let layer = HttpRetryLayer::new(Retry::new(POLICY, ManualClock::paused()));
        let service = layer.layer(service_fn(move |request: Request<RequestBody<_>>| {
            assert_eq!(read(&mut request.into_body(), 2000), [Data(vec![7; 60 * pieces])]);
            ready(status(503, script([])))
        }));
        let mut call = pin!(service.oneshot(Request::put("/").body(body).unwrap()));
        let heap = allocation_counter::measure(|| {
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        });
        assert!(heap.bytes_current < 2 * 64 * 1024 && heap.bytes_max < 1_000_000, "{heap:?}");
    }
}

#[test]
fn a_bodys_error_reports_its_cause_once() {
    let service = layer().layer(service_fn(|_| ready(status(200, script([Fail])))));
    let response = pollster::block_on(service.oneshot(put(script([])))).unwrap();
    let error = anyhow::Error::from(pollster::block_on(response.collect()).unwrap_err());
    assert_eq!(format!("{error:#}"), "the response's body could not be read: broken");
}
