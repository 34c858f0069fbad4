use holdoff::{Attempts, ManualClock, StopReason};

use crate::support::{DOUBLING, manual, secs};

fn fail(attempts: &mut Attempts<'_, ManualClock>) -> Option<StopReason> {
    attempts.check_blocking(Err::<(), _>("down")).err().map(|error| error.reason())
}

#[test]
fn reset_restarts_the_delays_and_the_attempt_limit() {
    let (retry, clock) = manual(DOUBLING.max_attempts(3));
    let mut attempts = retry.attempts();
    assert_eq!([fail(&mut attempts), fail(&mut attempts)], [None, None]);
    attempts.reset();
    assert_eq!(
        [(); 3].map(|()| fail(&mut attempts)),
        [None, None, Some(StopReason::AttemptsExhausted)]
    );
    assert_eq!(clock.schedule(), [1, 2, 1, 2].map(secs));
}

#[test]
fn time_spent_serving_does_not_count_against_the_deadline() {
    let (retry, clock) = manual(DOUBLING.max_elapsed(secs(5)));
    let mut attempts = retry.attempts();
    attempts.reset();
    clock.advance(secs(3600));
    assert_eq!([(); 3].map(|()| fail(&mut attempts)), [None, None, Some(StopReason::Deadline)]);
}

#[test]
fn after_a_success_the_next_failure_begins_a_new_run() {
    let (retry, clock) = manual(DOUBLING.max_attempts(2).max_elapsed(secs(5)));
    let mut attempts = retry.attempts();
    for job in 0..3 {
        assert_eq!(fail(&mut attempts), None);
        assert_eq!(attempts.check_blocking(Ok::<_, ()>(job)), Ok(Some(job)));
        clock.advance(secs(3600));
    }
    assert_eq!(clock.schedule(), [secs(1); 3]);
}

#[test]
fn a_run_that_gave_up_stays_given_up() {
    let (retry, _) = manual(DOUBLING.max_attempts(1));
    let mut attempts = retry.attempts();
    assert_eq!([(); 2].map(|()| fail(&mut attempts)), [Some(StopReason::AttemptsExhausted); 2]);
}
