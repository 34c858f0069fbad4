//! A crowd of 1,000 clients that fail together, in a window cut into 100 slots.

use std::collections::HashSet;
use std::time::Duration;

use holdoff::{Backoff, Jitter, Policy, Verdict};

use crate::support::{assert_uniform, fail_always, manual, ms};

const WINDOW: Backoff = Backoff::Constant(ms(100));
const RETRIES: usize = 8;

/// The slot that a client with this seed lands in, at each retry.
fn slots(seed: u64) -> [usize; RETRIES] {
    let mut delays = WINDOW.delays(Jitter::Full, seed);
    [(); RETRIES].map(|()| (delays.next().unwrap().as_millis() as usize).min(99))
}

/// The fullest slot at each retry.
fn peaks(mut seed_of: impl FnMut(u64) -> u64) -> [u32; RETRIES] {
    let mut load = [[0; 100]; RETRIES];
    for client in 0..1000 {
        for (retry, slot) in slots(seed_of(client)).into_iter().enumerate() {
            load[retry][slot] += 1;
        }
    }
    load.map(|slots| slots.into_iter().max().unwrap())
}

#[test]
fn consecutive_seeds_are_even_at_each_of_the_first_eight_retries() {
    let mut rng = fastrand::Rng::with_seed(1);
    for start in [0, u64::MAX - 500].into_iter().chain((0..50).map(|_| rng.u64(..))) {
        // A perfect spread peaks at 10, and random seeds at about 19.
        let peaks = peaks(|client| start.wrapping_add(client));
        assert!(peaks.iter().all(|&peak| peak <= 15), "from {start}: {peaks:?}");
    }
}

#[test]
fn clients_that_collide_in_one_retry_part_in_the_next() {
    let crowd: Vec<_> = (7000..8000).map(slots).collect();
    for retry in 0..RETRIES - 1 {
        let (mut met, mut met_again) = (0, 0);
        for (index, a) in crowd.iter().enumerate() {
            for b in crowd[..index].iter().filter(|b| a[retry] == b[retry]) {
                met += 1;
                met_again += u32::from(a[retry + 1] == b[retry + 1]);
            }
        }
        // Chance alone brings 1% together again.
        assert!(met > 4000 && met_again * 100 <= met * 3, "retry {retry}: {met_again} of {met}");
    }
}

#[test]
fn seeds_in_regular_steps_clump_no_worse_than_random_ones() {
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut stepped, mut random) = (0, 0);
    for step in (2..=1000).chain([1 << 32]) {
        stepped = peaks(|client| client * step).into_iter().fold(stepped, u32::max);
        random = peaks(|_| rng.u64(..)).into_iter().fold(random, u32::max);
    }
    assert!(stepped * 100 <= random * 125, "{stepped} against {random}");
}

#[test]
fn random_seeds_are_uniform_and_so_is_one_seed_over_time() {
    let window =
        |draw: &mut dyn FnMut(u64) -> Duration| assert_uniform(Duration::ZERO, ms(100), draw);
    window(&mut |seed| WINDOW.delays(Jitter::Full, seed).next().unwrap());
    for seed in [0, 1, u64::MAX] {
        let mut delays = WINDOW.delays(Jitter::Full, seed);
        window(&mut |_| delays.next().unwrap());
    }
}

#[test]
fn one_delay_says_nothing_about_the_next_retry_or_the_next_block() {
    let crowd: Vec<_> = (0..=20_000).map(|block| slots(block << 9)).collect();
    for retry in 0..RETRIES - 1 {
        let (mut by_retry, mut by_block) = ([0_u32; 100], [0_u32; 100]);
        for pair in crowd.windows(2) {
            by_retry[pair[0][retry] / 10 * 10 + pair[0][retry + 1] / 10] += 1;
            by_block[pair[0][retry] / 10 * 10 + pair[1][retry] / 10] += 1;
        }
        // Each cell expects 200, with a standard deviation of 14.
        for cells in [by_retry, by_block] {
            assert!(cells.iter().all(|count| count.abs_diff(200) <= 65), "{retry}: {cells:?}");
        }
    }
}

#[test]
fn calls_that_share_one_retry_are_not_in_step() {
    let (retry, _) = manual(Policy::default().max_attempts(2));
    let waits: HashSet<_> =
        (0..1000).map(|_| fail_always(&retry, Verdict::Retry).waited()).collect();
    assert_eq!(waits.len(), 1000);
}

#[test]
fn a_fixed_seed_gives_every_run_the_same_delays() {
    let (retry, clock) = manual(Policy::default());
    let retry = retry.rand_seed(3);
    assert_eq!(fail_always(&retry, Verdict::Retry), fail_always(&retry, Verdict::Retry));
    assert_eq!(clock.schedule()[..3], clock.schedule()[3..]);
}
