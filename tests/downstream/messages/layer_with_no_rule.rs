// .assume_idempotent()
// .copy_request(f)
use tower::ServiceExt;

async fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let service = tower::ServiceBuilder::new()
        .layer(holdoff::tower::RetryLayer::new(retry))
        .service_fn(|charge: u32| async move { Ok::<_, ()>(charge) });
    let _ = service.oneshot(5).await;
}
