// `TokioClock` cannot block a thread
fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let _ = retry.blocking(|| Ok::<(), ()>(()));
}
