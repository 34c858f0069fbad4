//! One conformance suite for every real clock, on its real timer. No check has an upper bound.

#![cfg(any(
    feature = "tokio",
    feature = "smol",
    feature = "embassy",
    all(feature = "wasm", target_arch = "wasm32")
))]

use std::future::{pending, poll_fn, ready};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{Either, select};
use holdoff::{Backoff, Clock, Jitter, Policy, Retry};
use web_time::Instant;

const SHORT: [Duration; 4] = [
    Duration::from_nanos(1),
    Duration::from_micros(300),
    Duration::from_micros(1500),
    Duration::from_millis(20),
];

/// Where some timer's integer overflows.
const LONG: [Duration; 5] = [
    Duration::from_millis(1 << 31),
    Duration::from_millis((1 << 32) + 1),
    Duration::from_secs(100 * 365 * 86_400),
    Duration::from_secs(i64::MAX as u64),
    Duration::MAX,
];

async fn conforms(clock: impl Clock) {
    never_wakes_early(&clock).await;
    yields_even_when_due(&clock).await;
    survives_huge_delays(&clock).await;
    counts_entropy_up(&clock);
    drives_a_run(clock).await;
}

async fn never_wakes_early(clock: &impl Clock) {
    for duration in SHORT.repeat(3) {
        let (start, reading) = (Instant::now(), clock.now_nanos());
        clock.delay(duration).await;
        let (by_clock, by_wall) =
            (Duration::from_nanos(clock.now_nanos() - reading), start.elapsed());
        assert!(
            by_wall >= duration && by_clock >= duration,
            "{duration:?}: {by_wall:?}, {by_clock:?}"
        );
        assert!(by_clock <= by_wall + Duration::from_millis(1), "the clock runs fast");
    }
}

async fn yields_even_when_due(clock: &impl Clock) {
    for duration in [Duration::ZERO, Duration::from_nanos(1)] {
        let mut delay = pin!(clock.delay(duration));
        clock.delay(Duration::from_millis(3)).await;
        // A browser's timer has been through the event loop by now, so only a fresh one must yield.
        if !cfg!(target_arch = "wasm32") {
            assert!(is_pending(delay.as_mut()).await);
        }
        delay.await;

        let mut fresh = pin!(clock.delay(duration));
        assert!(is_pending(fresh.as_mut()).await);
        fresh.await;
    }
}

async fn is_pending(mut future: Pin<&mut impl Future>) -> bool {
    poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx).is_pending())).await
}

async fn survives_huge_delays(clock: &impl Clock) {
    for duration in LONG {
        let (long, short) =
            (pin!(clock.delay(duration)), pin!(clock.delay(Duration::from_millis(20))));
        assert!(matches!(select(long, short).await, Either::Right(_)), "{duration:?} woke early");
    }
}

fn counts_entropy_up(clock: &impl Clock) {
    // Other tests draw from the same counter meanwhile.
    let (first, second) = (clock.entropy(), clock.entropy());
    assert!((1..100).contains(&second.wrapping_sub(first)) && first > 1 << 16, "{first}, {second}");
}

async fn drives_a_run(clock: impl Clock) {
    let step = Duration::from_millis(5);
    let retry =
        Retry::new(Policy::new(Backoff::Constant(step), Jitter::None).max_attempts(3), clock);
    let start = Instant::now();
    let error =
        retry.run(pending::<Result<(), _>>).timeout(step, || "timed out").await.unwrap_err();
    assert_eq!((error.attempts(), error.waited()), (3, step * 2));
    assert!(start.elapsed() >= step * 5);
    assert_eq!(retry.run(|| ready(Ok::<_, ()>(1))).await, Ok(1));
}

#[cfg(all(feature = "tokio", not(target_arch = "wasm32")))]
mod on_tokio {
    use holdoff::TokioClock;

    use super::*;

    #[tokio::test]
    async fn conformance() {
        conforms(TokioClock).await;
    }

    #[tokio::test(start_paused = true)]
    async fn paused_time_is_followed() {
        let start = TokioClock.now_nanos();
        TokioClock.delay(Duration::from_millis(1)).await;
        assert_eq!(TokioClock.now_nanos() - start, 1_000_000);
        TokioClock.delay(Duration::from_secs(3600)).await;
        assert_eq!(TokioClock.now_nanos() - start, 3_600_001_000_000);
    }

    #[tokio::test(start_paused = true)]
    async fn only_delays_within_tokios_thirty_years_end_in_fifty() {
        let years = |count: u64| Duration::from_secs(count * 365 * 86_400);
        let (mut within, mut beyond) = (TokioClock.delay(years(30)), TokioClock.delay(years(100)));
        assert!(is_pending(pin!(&mut within)).await && is_pending(pin!(&mut beyond)).await);
        tokio::time::sleep(years(25)).await;
        tokio::time::sleep(years(25)).await;
        assert!(!is_pending(pin!(within)).await && is_pending(pin!(beyond)).await);
    }

    #[tokio::test]
    async fn a_dropped_delay_frees_its_timer() {
        drop(TokioClock.delay(SHORT[3]));
        let counted = allocation_counter::measure(|| drop(TokioClock.delay(SHORT[3])));
        assert_eq!((counted.count_total, counted.count_current), (1, 0));
    }
}

#[cfg(all(feature = "smol", not(target_arch = "wasm32")))]
#[test]
fn smol_conformance() {
    async_io::block_on(conforms(holdoff::SmolClock));
}

#[cfg(all(feature = "embassy", not(target_arch = "wasm32")))]
#[test]
fn embassy_conformance() {
    use holdoff::EmbassyClock;

    pollster::block_on(conforms(EmbassyClock::new(1)));
    let neighbours = [1, 2].map(|serial| EmbassyClock::new(serial).entropy());
    assert!(neighbours[0].abs_diff(neighbours[1]) > 1 << 32);

    // Whole seconds take another path through the conversion to ticks.
    let (clock, start, duration) =
        (EmbassyClock::new(1), Instant::now(), Duration::from_millis(1001));
    let reading = clock.now_nanos();
    pollster::block_on(clock.delay(duration));
    assert!(
        start.elapsed() >= duration
            && Duration::from_nanos(clock.now_nanos() - reading) >= duration
    );
}

#[cfg(all(feature = "std", not(target_arch = "wasm32")))]
mod on_threads {
    use holdoff::clock::TimeSource;
    use holdoff::{BlockingClock, StdClock};

    use super::{Duration, Instant, LONG, SHORT};

    const SLEEPS: [fn(Duration); 2] = [
        |duration| StdClock.sleep(duration),
        |duration| {
            // A stray unpark is not a cancellation.
            std::thread::current().unpark();
            StdClock.sleep_unless(duration, &|| false);
        },
    ];

    #[test]
    fn never_wakes_early() {
        for (sleep, duration) in
            SLEEPS.into_iter().flat_map(|sleep| SHORT.map(|duration| (sleep, duration)))
        {
            let (start, reading) = (Instant::now(), StdClock.now_nanos());
            sleep(duration);
            let by_clock = Duration::from_nanos(StdClock.now_nanos() - reading);
            assert!(duration <= by_clock && by_clock <= start.elapsed());
        }
    }

    #[test]
    fn survives_huge_delays() {
        let sleepers =
            SLEEPS.map(|sleep| LONG.map(|duration| std::thread::spawn(move || sleep(duration))));
        std::thread::sleep(Duration::from_millis(50));
        assert!(sleepers.as_flattened().iter().all(|sleeper| !sleeper.is_finished()));
    }

    #[test]
    fn processes_started_together_get_different_entropy() {
        if std::env::var_os("HOLDOFF_TEST_CHILD").is_some() {
            return eprint!("{}", StdClock.entropy());
        }
        let children = [(); 2].map(|()| {
            std::process::Command::new(std::env::current_exe().unwrap())
                .args(["--nocapture", "processes_started_together"])
                .env("HOLDOFF_TEST_CHILD", "1")
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::piped())
                .spawn()
        });
        let [a, b] = children.map(|child| {
            String::from_utf8(child.unwrap().wait_with_output().unwrap().stderr)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        });
        assert!(a.abs_diff(b) > 1 << 16, "{a}, {b}");
    }
}

#[cfg(all(feature = "wasm", target_arch = "wasm32"))]
#[path = "../examples/browser.rs"]
#[expect(dead_code, reason = "the example's `main`")]
mod browser_example;

#[cfg(all(feature = "wasm", target_arch = "wasm32"))]
mod in_a_browser {
    use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

    wasm_bindgen_test_configure!(run_in_browser);

    #[wasm_bindgen_test]
    async fn conformance() {
        super::conforms(holdoff::WasmClock).await;
    }

    #[wasm_bindgen_test]
    async fn the_example_saves_on_its_third_call() {
        assert_eq!(super::browser_example::save_draft().await, Ok(3));
    }
}
