//! Ways in which real programs retry, written as a new user would.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::Context;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use holdoff::{Attempts, Jitter, ManualClock, Policy, Retry, RetryError, Verdict};
use pollster::block_on;

use crate::support::{DOUBLING, manual, ms, paused, secs};

const REFUSED: i32 = 111;

async fn connect() -> io::Result<()> {
    Err(io::Error::from_raw_os_error(REFUSED))
}

#[test]
fn anyhow_keeps_its_chain_and_the_os_error() {
    async fn sync(retry: &Retry<ManualClock>) -> anyhow::Result<()> {
        let operation = || async { connect().await.context("connecting") };
        retry.run(operation).plain().await.context("syncing")?;
        Ok(())
    }
    let error = block_on(sync(&manual(DOUBLING).0)).unwrap_err();
    assert!(format!("{error:#}").starts_with("syncing: connecting: "));
    assert_eq!(error.downcast_ref::<io::Error>().unwrap().raw_os_error(), Some(REFUSED));
}

#[test]
fn a_boxed_error_and_an_enum_with_from_take_the_question_mark() {
    #[derive(Debug, thiserror::Error)]
    enum AppError {
        #[error("network")]
        Network(#[from] io::Error),
    }
    async fn into_enum(retry: &Retry<ManualClock>) -> Result<(), AppError> {
        Ok(retry.run(connect).plain().await?)
    }
    fn into_box(retry: &Retry<ManualClock>) -> Result<u8, Box<dyn Error>> {
        let parse = || -> Result<u8, Box<dyn Error>> { Ok("x".parse()?) };
        Ok(retry.blocking(parse).plain().run()? + 1)
    }
    let (retry, _) = manual(DOUBLING);
    let AppError::Network(error) = block_on(into_enum(&retry)).unwrap_err();
    assert_eq!(error.raw_os_error(), Some(REFUSED));
    assert!(into_box(&retry).unwrap_err().is::<std::num::ParseIntError>());
}

#[test]
fn a_method_retries_another_and_both_know_the_attempt() {
    struct Uploader {
        retry: Retry<ManualClock>,
        sent: Vec<u32>,
    }
    impl Uploader {
        async fn send(&mut self, attempt: u32) -> io::Result<()> {
            self.sent.push(attempt);
            if attempt < 3 { connect().await } else { Ok(()) }
        }

        async fn upload(&mut self) -> io::Result<u32> {
            let mut attempts = self.retry.clone().into_attempts();
            loop {
                let attempt = attempts.attempt();
                if attempts.check(self.send(attempt).await).await?.is_some() {
                    return Ok(attempt);
                }
            }
        }
    }
    let mut uploader = Uploader { retry: manual(DOUBLING).0, sent: Vec::new() };
    assert_eq!((block_on(uploader.upload()).unwrap(), uploader.sent), (3, vec![1, 2, 3]));
}

#[test]
fn a_static_stream_resumes_a_download_from_the_last_byte() {
    const FILE: &[u8] = b"cut after every fourth byte";

    /// A range request.
    fn open(from: usize) -> impl Stream<Item = io::Result<&'static [u8]>> + Unpin {
        let cut = (from + 4 < FILE.len()).then(|| Err(ErrorKind::ConnectionReset.into()));
        stream::iter(FILE[from..].chunks(2).take(2).map(Ok).chain(cut))
    }

    fn download(
        retry: Retry<ManualClock>,
    ) -> impl Stream<Item = io::Result<&'static [u8]>> + Send + 'static {
        stream::try_unfold(
            (retry.into_attempts(), open(0), 0),
            async |(mut attempts, mut body, done)| loop {
                match body.try_next().await {
                    Ok(chunk) => {
                        attempts.progressed();
                        return Ok(chunk.map(|chunk| (chunk, (attempts, body, done + chunk.len()))));
                    }
                    Err(error) => attempts.check(Err::<(), _>(error)).await?,
                };
                body = open(done);
            },
        )
    }
    let (retry, clock) = manual(DOUBLING);
    assert_eq!(block_on(download(retry).try_collect::<Vec<_>>()).unwrap().concat(), FILE);
    assert_eq!(clock.schedule().len(), 6, "more than the policy's four attempts allow in a row");
}

#[test]
fn a_watcher_passes_each_error_on_and_still_backs_off() {
    let (retry, clock) = manual(DOUBLING.unlimited_attempts());
    let events = [Err("gone"), Err("gone"), Ok("added"), Err("gone"), Ok("deleted")];
    let watcher = stream::unfold(
        (retry.into_attempts(), stream::iter(events)),
        async |(mut attempts, mut events)| {
            attempts.wait().await;
            let event = events.next().await?;
            attempts.record(event.as_ref()).ok()?;
            Some((event, (attempts, events)))
        },
    );
    assert_eq!(block_on(watcher.collect::<Vec<_>>()), events);
    assert_eq!(clock.schedule(), [1, 2, 1].map(secs));
}

#[test]
fn a_controller_keeps_a_state_per_key_and_asks_when_to_requeue() {
    let (retry, clock) = paused(DOUBLING.unlimited_attempts());
    let mut states: HashMap<&str, Attempts<Retry<ManualClock>>> = HashMap::new();
    let requeue_after = |key| -> Result<Duration, RetryError<&str>> {
        let attempts = states.entry(key).or_insert_with(|| retry.clone().into_attempts());
        attempts.record(Err::<(), _>("conflict"))?;
        Ok(attempts.remaining_wait())
    };
    assert_eq!(["a", "a", "b", "a"].map(requeue_after), [1, 2, 1, 4].map(secs).map(Ok));
    assert_eq!(clock.schedule(), []);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_reconnect_loop_beside_a_tick_keeps_its_schedule() {
    let mut attempts =
        Retry::new(DOUBLING.unlimited_attempts(), holdoff::TokioClock).into_attempts();
    let (start, mut dialled) = (tokio::time::Instant::now(), Vec::new());
    let mut tick = tokio::time::interval(ms(100));
    while start.elapsed() < secs(10) {
        tokio::select! {
            _ = tick.tick() => {}
            () = attempts.wait() => {
                dialled.push(start.elapsed());
                assert!(attempts.record(connect().await).unwrap().is_none());
            }
        }
    }
    assert_eq!(dialled, [0, 1, 3, 7].map(secs));
}

#[test]
fn a_401_refreshes_the_token_and_retries_at_once() {
    let (retry, clock) = manual(DOUBLING);
    let get = |token| if token == "fresh" { Ok("orders") } else { Err(401) };

    let mut token = "stale";
    let mut attempts = retry.attempts().classify(|status: &u16| match status {
        401 => Verdict::RetryIn(Duration::ZERO),
        _ => Verdict::Retry,
    });
    let body = loop {
        let result = get(token);
        if result == Err(401) {
            token = "fresh";
        }
        if let Some(body) = attempts.check_blocking(result).unwrap() {
            break body;
        }
    };
    assert_eq!((body, clock.schedule()), ("orders", vec![ms(0)]));
}

#[test]
fn a_schedule_read_at_run_time_drives_the_waits() {
    let (retry, clock) = manual(Policy::DEFAULT.unlimited_attempts());
    let schedule: Vec<_> =
        "5 1 7200 2 9".split(' ').map(|text| secs(text.parse().unwrap())).collect();

    let mut waits = schedule.iter().copied();
    let run = retry.run(connect).classify(|_| waits.next().map_or(Verdict::Stop, Verdict::RetryIn));

    assert_eq!((block_on(run).unwrap_err().attempts(), clock.schedule()), (6, schedule));
}

#[test]
fn a_library_turns_off_its_users_jitter_and_says_how_many_tries_remain() {
    let users = Policy::DEFAULT.max_attempts(3);
    let (retry, clock) = manual(users.with_jitter(Jitter::None));
    let mut log = Vec::new();
    let run = retry.run(connect).on_retry(|_, event| {
        if let Some(limit) = retry.policy().attempt_limit() {
            log.push(format!("{} tries remaining", limit - event.attempt));
        }
    });
    assert!(block_on(run).is_err());
    assert_eq!((log[0].as_str(), clock.schedule()), ("2 tries remaining", vec![ms(100), ms(200)]));
}

#[tokio::test]
async fn anyhow_takes_the_question_mark_in_a_loop_and_after_until() {
    async fn in_a_loop(retry: Retry<ManualClock>) -> anyhow::Result<()> {
        let mut attempts = retry.attempts().wait_for_budget().plain();
        while attempts.check(connect().await.context("connecting")).await?.is_none() {
            assert!(attempts.attempt() > 1);
        }
        Ok(())
    }
    async fn polled(
        retry: Retry<ManualClock>,
        answer: fn() -> anyhow::Result<u8>,
    ) -> anyhow::Result<u8> {
        let run = retry.run(|| async { answer() }).until(|percent| *percent == 100).plain();
        run.await.map_err(|last| last.into_error(|percent| anyhow::anyhow!("stuck at {percent}%")))
    }
    let retry = || manual(DOUBLING).0;
    let error = tokio::spawn(in_a_loop(retry())).await.unwrap().unwrap_err();
    assert_eq!(error.downcast_ref::<io::Error>().unwrap().raw_os_error(), Some(REFUSED));
    assert_eq!(polled(retry(), || Ok(90)).await.unwrap_err().to_string(), "stuck at 90%");
    assert_eq!(polled(retry(), || anyhow::bail!("gone")).await.unwrap_err().to_string(), "gone");
}

#[test]
fn a_loop_can_ask_whether_either_limit_allows_another_attempt() {
    for (policy, answers) in [
        (DOUBLING.max_attempts(3), &[true, true, false][..]),
        (DOUBLING.max_elapsed(secs(3)), &[true, true, false]),
        (DOUBLING.max_attempts(0), &[false]),
    ] {
        let mut attempts = manual(policy).0.into_attempts().plain();
        let mut asked = vec![attempts.can_retry()];
        while attempts.check_blocking(Err::<(), _>("cut")).is_ok() {
            asked.push(attempts.can_retry());
        }
        assert_eq!(asked, answers);
    }
}
