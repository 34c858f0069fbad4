//! The gRPC layer under a client as `tonic-build` generates it, with an interceptor, in a struct.

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../../support/socket_test.rs"]
mod socket_test;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::tower::{HttpRetryLayer, HttpRetryService, RequestBody};
use holdoff::{Policy, Retry, TokioClock};
use shop::orders_client::OrdersClient;
use shop::orders_server::{Orders, OrdersServer};
use tokio::net::TcpSocket;
use tonic::body::Body;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status};
use tower::util::MapRequest;
use tower::{Layer, ServiceExt};

mod shop {
    include!(concat!(env!("OUT_DIR"), "/shop.Orders.rs"));
}

type Inner = MapRequest<Channel, fn(http::Request<RequestBody<Body>>) -> http::Request<Body>>;
type Retrying = HttpRetryService<Inner, Body, Body, tonic::transport::Error>;
type Sign = fn(Request<()>) -> Result<Request<()>, Status>;

#[derive(Clone)]
struct Shop {
    orders: OrdersClient<InterceptedService<Retrying, Sign>>,
}

impl Shop {
    fn new(url: String, retries: Arc<AtomicU32>) -> Self {
        let retry = Retry::new(Policy::DEFAULT.max_elapsed(Duration::from_secs(60)), TokioClock);
        let layer = HttpRetryLayer::grpc(retry, |method| method.ends_with("/Get"))
            .retry_codes([Code::Aborted, Code::Unavailable])
            .on_retry(move |_, _| _ = retries.fetch_add(1, Relaxed));
        let channel = Channel::from_shared(url).unwrap().connect_lazy();
        let inner: Inner = channel.map_request(|request| request.map(Body::new));
        let sign: Sign = |mut request| {
            request.metadata_mut().insert("authorization", "token".parse().unwrap());
            Ok(request)
        };
        Self { orders: OrdersClient::with_interceptor(layer.layer(inner), sign) }
    }
}

/// Aborts the first call of each order, and logs them all.
#[derive(Default)]
struct Backend(Mutex<Vec<String>>);

impl Backend {
    fn answer(&self, request: Request<String>) -> Result<Response<String>, Status> {
        assert_eq!(request.metadata().get("authorization").unwrap(), "token");
        let (order, mut log) = (request.into_inner(), self.0.lock().unwrap());
        let is_first = !log.contains(&order);
        log.push(order.clone());
        if is_first { Err(Status::aborted("")) } else { Ok(Response::new(order)) }
    }
}

#[tonic::async_trait]
impl Orders for Backend {
    async fn get(&self, request: Request<String>) -> Result<Response<String>, Status> {
        self.answer(request)
    }

    async fn charge(&self, request: Request<String>) -> Result<Response<String>, Status> {
        self.answer(request)
    }
}

#[apply(socket_test!)]
async fn any_method_outlasts_a_restart_and_only_a_safe_one_is_retried_after_it_arrived() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let retries = Arc::new(AtomicU32::new(0));
    let mut shop = Shop::new(format!("http://{}", socket.local_addr().unwrap()), retries.clone());

    let mut cashier = shop.clone();
    let charge = tokio::spawn(async move { cashier.orders.charge("charge".to_owned()).await });
    while retries.load(Relaxed) < 2 && !charge.is_finished() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let backend = Arc::new(Backend::default());
    let incoming = TcpIncoming::from(socket.listen(8).unwrap());
    tokio::spawn(
        Server::builder().serve_with_incoming(OrdersServer::from_arc(backend.clone()), incoming),
    );

    assert_eq!(charge.await.unwrap().unwrap_err().code(), Code::Aborted);
    assert_eq!(shop.orders.get("get".to_owned()).await.unwrap().into_inner(), "get");
    assert_eq!(*backend.0.lock().unwrap(), ["charge", "get", "get"]);
}
