use std::io;

use holdoff::{Policy, RetryError, StopReason, Verdict};

use crate::support::{DOUBLING, fail_always, manual, secs};

fn refused() -> RetryError<io::Error> {
    let refuse = || Err::<(), _>(io::Error::new(io::ErrorKind::ConnectionRefused, "port closed"));
    manual(DOUBLING).0.blocking(refuse).run().unwrap_err()
}

#[test]
fn the_message_gives_the_count_the_reason_and_the_cause() {
    let error = refused();
    assert_eq!(error.to_string(), "gave up on attempt 4 (no attempts left): port closed");
    assert_eq!(
        format!("{:?}", fail_always(&manual(DOUBLING).0.rand_seed(9), Verdict::Retry)),
        "RetryError { error: 4, reason: AttemptsExhausted, attempts: 4, waited: 7s, rand_seed: 9 }"
    );
}

#[test]
fn every_way_of_stopping_keeps_the_last_error() {
    static EMPTY: holdoff::Budget = holdoff::Budget::new(0, 0.1);
    let retry = || manual(DOUBLING).0;
    let cases = [
        (retry(), Verdict::Stop, StopReason::Permanent, 1, "permanent error"),
        (
            retry().budget(&EMPTY),
            Verdict::Retry,
            StopReason::BudgetExhausted,
            1,
            "retry budget is empty",
        ),
        (
            retry(),
            Verdict::RetryAfter(secs(61)),
            StopReason::HintTooLong,
            1,
            "server asked for too long a wait",
        ),
        (
            manual(DOUBLING.max_elapsed(secs(2))).0,
            Verdict::Retry,
            StopReason::Deadline,
            2,
            "no time left",
        ),
    ];
    for (retry, verdict, reason, last, text) in cases {
        let error = fail_always(&retry, verdict);
        assert_eq!(
            (error.reason(), reason.to_string().as_str(), error.into_inner()),
            (reason, text, last)
        );
    }
}

#[test]
fn an_io_error_keeps_its_kind_and_its_details() {
    let error = io::Error::from(refused());
    assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    assert_eq!(error.downcast::<RetryError<io::Error>>().unwrap().attempts(), 4);
}

#[test]
fn a_chain_of_causes_shows_each_once() {
    #[derive(Debug, thiserror::Error)]
    #[error("cannot sync")]
    struct Sync(#[source] io::Error);

    let sync = || Err::<(), _>(Sync(io::Error::other("port closed")));
    let error = anyhow::Error::from(manual(DOUBLING).0.blocking(sync).run().unwrap_err());
    assert_eq!(
        format!("{error:#}"),
        "gave up on attempt 4 (no attempts left): cannot sync: port closed"
    );
}

#[test]
fn the_seed_in_an_error_replays_its_delays() {
    let (retry, clock) = manual(Policy::default());
    fail_always(&retry, Verdict::Retry);
    let seed = fail_always(&retry, Verdict::Retry).rand_seed();

    let (replay, replay_clock) = manual(Policy::default());
    fail_always(&replay.rand_seed(seed), Verdict::Retry);
    assert_eq!(replay_clock.schedule(), clock.schedule()[3..]);
    assert_ne!(replay_clock.schedule(), clock.schedule()[..3]);
}

#[test]
fn a_plain_loop_gives_up_in_its_wait_with_the_plain_error() {
    let (retry, _) = manual(DOUBLING);
    let mut attempts = retry.attempts().cancel_on(std::future::ready(())).plain();
    assert_eq!(attempts.record(Err::<(), _>("down")), Ok(None));
    assert_eq!(pollster::block_on(attempts.wait()), Err("down"));

    let mut attempts = retry.attempts().plain();
    assert_eq!(attempts.record(Err::<(), _>("down")), Ok(None));
    let () = pollster::block_on(attempts.wait());
    assert_eq!(retry.clock().schedule().last(), Some(&secs(1)));
}
