// `()` is not a clock
fn misuse(retry: holdoff::Retry<()>) {
    let _ = retry.attempts();
}
