// a blocking wait is cancelled by a `&CancelHandle`
fn misuse(retry: holdoff::Retry<holdoff::StdClock>) {
    let _ = retry.attempts().cancel_on(std::future::ready(())).check_blocking(Ok::<(), ()>(()));
}
