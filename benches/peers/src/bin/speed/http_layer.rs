//! What a retry layer adds to an HTTP request that succeeds. tower's needs a body that is `Clone`,
//! so it gets one that is buffered already.

use std::future::{Ready, ready};
use std::hint::black_box;
use std::task::{Context, Waker};

use bytes::Bytes;
use holdoff::tower::HttpRetryLayer;
use holdoff::{Retry, TokioClock};
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use tower::{Layer, Service, service_fn};

use crate::race::{Floor, Race};
use crate::setup::{self, finish};
use crate::tower_layer::TowerPolicy;

pub fn enter(race: &mut Race) {
    for (name, size) in [("HTTP layer, empty body", 0), ("HTTP layer, 1 KiB body", 1024)] {
        let request = Request::put("http://localhost/orders/1234").header("accept", "*/*");
        let request = request.body(Full::new(Bytes::from(vec![0; size]))).unwrap();
        race.job(name, Floor::AtMost(500.0), |job| {
            job.baseline(|| call(&mut service_fn(answer), &request));

            let layer = HttpRetryLayer::new(Retry::new(setup::holdoff(2.0), TokioClock));
            let mut ours = layer.layer(service_fn(answer));
            job.time("holdoff", || call(&mut ours, &request));

            let mut theirs = tower::retry::Retry::new(TowerPolicy::new(), service_fn(answer));
            job.time("tower", || call(&mut theirs, &request));
        });
    }
}

/// Reads the body, as a client would.
fn answer(request: Request<impl Body + Unpin>) -> Ready<Result<Response<Full<Bytes>>, u32>> {
    let mut body = black_box(request).into_body();
    while !body.is_end_stream() {
        drop(black_box(finish(body.frame())));
    }
    ready(Ok(setup::response(Full::default())))
}

fn call<S, B>(service: &mut S, request: &Request<Full<Bytes>>) -> http::StatusCode
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Error = u32>,
{
    let service = black_box(service);
    assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
    black_box(finish(service.call(request.clone())).unwrap()).status()
}
