// `StdClock` is not an async clock
async fn misuse(retry: holdoff::Retry<holdoff::StdClock>) {
    let _ = retry.run(|| async { Ok::<(), ()>(()) }).await;
}
