// `.plain()` must come last; move this call before it
fn misuse(retry: holdoff::Retry<holdoff::TokioClock>) {
    let _ = retry.attempts().plain().wait_for_budget();
}
