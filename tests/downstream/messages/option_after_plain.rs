// `.plain()` must come last; move this call before it
fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let _ = retry.run(|| async { Err::<(), u16>(503) }).plain().when(|status| *status >= 500);
}
