// `File: Clone` is not satisfied
// assume_idempotent
fn send<S: tower::Service<std::fs::File>>(_: S) {}

fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    send(tower::ServiceBuilder::new()
        .layer(holdoff::tower::RetryLayer::new(retry).assume_idempotent())
        .service_fn(|_: std::fs::File| async { Ok::<(), ()>(()) }));
}
