use std::cell::Cell;
use std::future::{pending, poll_fn, ready};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use holdoff::clock::TimeSource;
use holdoff::{
    Backoff, BlockingClock, CancelHandle, Jitter, Policy, Retry, RetryError, StdClock, StopReason,
};
use tokio_util::sync::CancellationToken;

use crate::support::{DOUBLING, WakeCount, manual, ms, paused, poll_once, secs, with_budget};

type Outcome = Result<(), RetryError<&'static str>>;

fn fail() -> Result<(), &'static str> {
    Err("down")
}

#[track_caller]
fn assert_cancelled(outcome: Outcome, attempts: u32, waited: Duration) {
    let error = outcome.unwrap_err();
    assert_eq!((error.reason(), *error.inner()), (StopReason::Cancelled, "down"));
    assert_eq!((error.attempts(), error.waited()), (attempts, waited));
}

#[test]
fn a_signal_ends_an_async_wait_at_once_and_returns_its_token() {
    for is_loop in [false, true] {
        let (retry, clock) = paused(DOUBLING);
        let (retry, budget) = with_budget(retry, 10, 0.0);
        let token = CancellationToken::new();
        let mut run = pin!(async {
            if !is_loop {
                return retry.run(|| ready(fail())).cancel_on(token.cancelled()).await;
            }
            let signal = pin!(token.cancelled());
            let mut attempts = retry.attempts().cancel_on(signal);
            while attempts.check(fail()).await?.is_none() {}
            Ok(())
        });

        let (wakes, waker) = WakeCount::new();
        for step in [secs(1), ms(500)] {
            assert!(run.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            clock.advance(step);
        }
        assert_eq!((wakes.get(), budget.available()), (1, 8));
        token.cancel();
        assert_eq!(wakes.get(), 2);

        let Poll::Ready(outcome) = poll_once(run) else { panic!("still waiting") };
        assert_cancelled(outcome, 2, ms(1500));
        assert_eq!((budget.available(), clock.next_wake()), (9, None));
    }
}

#[test]
fn a_running_attempt_is_left_to_finish() {
    for result in [Ok(()), fail()] {
        let (retry, clock) = manual(DOUBLING);
        let is_done = Cell::new(false);
        let attempt =
            || poll_fn(|_| if is_done.get() { Poll::Ready(result) } else { Poll::Pending });
        // An async block panics if it is polled again after finishing.
        let mut run = pin!(retry.run(attempt).cancel_on(async {}));
        assert!(poll_once(run.as_mut()).is_pending());
        assert!(poll_once(run.as_mut()).is_pending());
        is_done.set(true);
        let outcome = pollster::block_on(run).map_err(|error| error.reason());
        assert_eq!(
            (outcome, clock.schedule()),
            (result.map_err(|_| StopReason::Cancelled), vec![])
        );
    }
}

#[test]
fn the_signal_listens_from_the_first_attempt() {
    let (retry, _) = manual(DOUBLING);
    let is_listening = Cell::new(false);
    let signal = async {
        is_listening.set(true);
        pending::<()>().await;
    };
    let run = retry.run(|| ready(Ok::<_, ()>(is_listening.get()))).cancel_on(signal);
    assert_eq!(pollster::block_on(run), Ok(true));
}

#[test]
fn a_run_that_is_already_cancelled_announces_no_retry_and_spends_nothing() {
    let (retry, clock) = manual(DOUBLING);
    let (retry, budget) = with_budget(retry, 10, 0.0);
    let handle = CancelHandle::new();
    handle.cancel();
    let never = |_: &&str, _| panic!("no retry follows");

    assert_cancelled(
        pollster::block_on(retry.run(|| ready(fail())).on_retry(never).cancel_on(ready(()))),
        1,
        secs(0),
    );
    assert_cancelled(retry.blocking(fail).on_retry(never).cancel_on(&handle).run(), 1, secs(0));
    let mut attempts = retry.attempts().on_retry(never).cancel_on(ready(()));
    assert_cancelled(pollster::block_on(attempts.check(fail())).map(drop), 1, secs(0));
    assert_eq!((budget.available(), clock.schedule()), (10, vec![]));
}

#[test]
fn a_signal_that_never_fires_changes_nothing() {
    let (retry, clock) = manual(DOUBLING);
    let future = pollster::block_on(retry.run(|| ready(fail())).cancel_on(pending::<()>()));
    let blocking = retry.blocking(fail).cancel_on(&CancelHandle::new()).run();
    assert_eq!(
        [future, blocking].map(|outcome| outcome.unwrap_err().reason()),
        [StopReason::AttemptsExhausted; 2]
    );
    assert_eq!(clock.schedule(), [1, 2, 4, 1, 2, 4].map(secs));
}

#[test]
fn a_wait_that_cost_no_token_returns_none() {
    let (retry, _) = paused(DOUBLING);
    let (retry, budget) = with_budget(retry, 2, 0.0);
    assert!(budget.withdraw());
    let token = CancellationToken::new();
    let mut run =
        pin!(retry.run(|| ready(Ok::<_, ()>(()))).cancel_on(token.cancelled()).until(|()| false));
    assert!(poll_once(run.as_mut()).is_pending());
    token.cancel();
    assert!(poll_once(run).is_ready());
    assert_eq!(budget.available(), 1);
}

#[test]
fn a_handle_ends_a_wait_on_a_paused_clock() {
    let ((retry, clock), handle) = (paused(DOUBLING), CancelHandle::new());
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| retry.blocking(fail).cancel_on(&handle).run());
        while clock.next_wake().is_none() && !worker.is_finished() {
            std::thread::yield_now();
        }
        clock.advance(ms(250));
        handle.cancel();
        assert_cancelled(worker.join().unwrap(), 1, ms(250));
    });
}

#[test]
fn a_handle_wakes_every_thread_that_really_sleeps() {
    let retry = Retry::new(Policy::new(Backoff::Constant(Duration::MAX), Jitter::None), StdClock);
    let (handle, about_to_wait) = (CancelHandle::new(), std::sync::Barrier::new(4));
    let work = || {
        let announce = |_: &&str, _| _ = about_to_wait.wait();
        retry.blocking(fail).on_retry(announce).cancel_on(&handle).run().unwrap_err().reason()
    };
    std::thread::scope(|scope| {
        let workers = [(); 3].map(|()| scope.spawn(work));
        about_to_wait.wait();
        std::thread::sleep(ms(20));
        handle.clone().cancel();
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [StopReason::Cancelled; 3]);
    });
}

#[test]
fn a_clock_that_can_only_sleep_is_interrupted_between_slices() {
    struct Spin(Cell<Duration>);
    impl TimeSource for Spin {
        fn now_nanos(&self) -> u64 {
            self.0.get().as_nanos() as u64
        }
        fn entropy(&self) -> u64 {
            0
        }
    }
    impl BlockingClock for Spin {
        fn sleep(&self, duration: Duration) {
            self.0.set(self.0.get() + duration);
        }
    }

    let clock = Spin(Cell::default());
    clock.sleep_unless(ms(25), &|| false);
    assert_eq!(clock.0.take(), ms(25));
    clock.sleep_unless(Duration::MAX, &|| clock.0.get() > ms(25));
    assert_eq!(clock.0.get(), ms(30));
}

#[test]
fn only_a_cancellable_run_keeps_the_error_while_it_waits() {
    let (retry, _) = paused(DOUBLING);
    let error = Rc::new(());
    let fail = || Err::<(), _>(Rc::clone(&error));

    let mut attempts = retry.attempts();
    let (plain, check) = (pin!(retry.run(|| ready(fail()))), pin!(attempts.check(fail())));
    assert!(poll_once(plain).is_pending() && poll_once(check).is_pending());
    assert_eq!(Rc::strong_count(&error), 1);

    let cancellable = pin!(retry.run(|| ready(fail())).cancel_on(pending::<()>()));
    assert!(poll_once(cancellable).is_pending());
    assert_eq!(Rc::strong_count(&error), 2);
}

#[test]
fn dropping_a_run_at_any_point_leaks_nothing() {
    for polls in 0..8 {
        let ((retry, clock), resource) = (paused(DOUBLING.unlimited_attempts()), Rc::new(()));
        let hold = || {
            let held = Rc::clone(&resource);
            async move { pending::<Option<()>>().await.ok_or(held) }
        };
        let mut run =
            Box::pin(retry.run(hold).timeout(secs(5), || Rc::clone(&resource)).cancel_on(hold()));
        for _ in 0..polls {
            clock.advance(clock.next_wake().unwrap_or_default());
            assert!(poll_once(run.as_mut()).is_pending());
        }
        assert_eq!(clock.next_wake().is_some(), polls > 0);
        drop(run);
        assert_eq!(
            (Rc::strong_count(&resource), clock.next_wake()),
            (1, None),
            "after {polls} polls"
        );
    }
}
