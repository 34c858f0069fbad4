//! Generates a gRPC client and server. Their messages are plain strings, so no `protoc` is needed.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let method = |name: &str, route| {
        let method = Method::builder().name(name).route_name(route);
        method
            .input_type("String")
            .output_type("String")
            .codec_path("tonic_prost::ProstCodec")
            .build()
    };
    let service = Service::builder().name("Orders").package("shop");
    let service = service.method(method("get", "Get")).method(method("charge", "Charge"));
    Builder::new().compile(&[service.build()]);
}
