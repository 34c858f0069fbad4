// an async wait is cancelled by a future
async fn misuse(retry: holdoff::Retry<holdoff::TokioClock>, handle: &holdoff::CancelHandle) {
    let _ = retry.attempts().cancel_on(handle).check(Ok::<(), ()>(())).await;
}
