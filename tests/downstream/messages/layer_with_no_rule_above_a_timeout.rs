// .assume_idempotent()
// .copy_request(f)
fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let _ = tower::ServiceBuilder::new()
        .layer(holdoff::tower::RetryLayer::new(retry))
        .timeout(std::time::Duration::from_secs(1))
        .service(());
}
