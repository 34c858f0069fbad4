// .assume_idempotent()
// .copy_request(f)
use tower::Layer;

fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let _ = holdoff::tower::RetryLayer::new(retry).layer(());
}
