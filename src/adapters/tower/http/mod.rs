//! The layer for HTTP and gRPC clients.

mod exchange;
mod grpc;
pub(super) mod layer;
pub(super) mod replay;
