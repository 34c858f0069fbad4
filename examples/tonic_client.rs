//! A tonic client that retries the methods that are safe to call twice. It sends plain strings, so
//! it needs no `protoc`; a generated client takes the same channel: `OrdersClient::new(channel)`.
//! Needs `holdoff` with `http`, `tokio` and `tower`, `http`, `tokio` with `full`, `tonic`,
//! `tonic-prost`, and `tower` with `util`.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use holdoff::tower::HttpRetryLayer;
use holdoff::{Policy, Retry, TokioClock};
use tonic::body::Body;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::{BoxError, ServiceBuilder, service_fn};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", incoming.local_addr()?);
    tokio::spawn(Server::builder().serve_with_incoming(service_fn(serve), incoming));

    let retry = Retry::new(Policy::default(), TokioClock);
    // `Charge` is not safe to call twice, so it is retried only if its connection never opened.
    let channel = ServiceBuilder::new()
        .layer(HttpRetryLayer::grpc(retry, |method| method.ends_with("/Get")))
        .map_request(|request: http::Request<_>| request.map(Body::new))
        .service(Channel::from_shared(url)?.connect_lazy());

    let mut client = tonic::client::Grpc::new(channel);
    for method in ["/shop.Orders/Get", "/shop.Orders/Charge"] {
        client.ready().await?;
        let codec = ProstCodec::<String, String>::default();
        match client.unary(Request::new("order 17".into()), method.parse()?, codec).await {
            Ok(response) => println!("{method}: {}", response.get_ref()),
            Err(status) => println!("{method}: {:?}", status.code()),
        }
    }
    Ok(())
}

async fn serve(request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
    Ok(tonic::server::Grpc::new(ProstCodec::default()).unary(service_fn(flaky), request).await)
}

/// Fails every other call.
async fn flaky(request: Request<String>) -> Result<Response<String>, Status> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, Relaxed) % 2 {
        0 => Err(Status::unavailable("restarting")),
        _ => Ok(Response::new(format!("{} is on its way", request.get_ref()))),
    }
}
