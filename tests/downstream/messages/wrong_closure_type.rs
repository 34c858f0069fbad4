// expected `Result<_, Error>`, found `Result<u8, String>`
fn misuse(retry: holdoff::Retry<holdoff::StdClock>) {
    let mut attempts = retry.attempts().when(|_: &std::io::Error| true);
    let _ = attempts.check_blocking(Ok::<u8, String>(1));
}
