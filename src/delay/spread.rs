//! Turns entropy into a place in a jitter window, so that consecutive seeds land evenly.

/// Fractional parts of quadratic irrationals, in 64 bits and made odd. The multiples of such a
/// number fill an interval almost evenly. No two share a square root, so seeds that land
/// together under one part under the next.
const MULTIPLIERS: [u64; 8] = [
    0x9e37_79b9_7f4a_7c15, // (1 + √5) / 2
    0x6a09_e667_f3bc_c909, // √2
    0xbb67_ae85_84ca_a73b, // √3
    0x4d82_b446_159f_360f, // (1 + √13) / 2
    0x632e_57c9_1923_70c1, // (1 + √10) / 3
    0x47e0_f66a_fed0_6f5b, // (1 + √17) / 4
    0xb988_e140_9212_e7d1, // (1 + √6) / 2
    0xca91_d722_a3d0_a667, // (1 + √21) / 2
];

/// Seeds are even within blocks of 2^9. Each block is shifted on its own, because seeds in
/// regular steps would otherwise clump.
const BLOCK_BITS: u32 = 9;

/// From the seed of one run to that of the next, when they have the same entropy. It is a whole
/// number of blocks, so seeds that were spread evenly still are.
pub(crate) const NEXT_RUN: u64 = MULTIPLIERS[0] << BLOCK_BITS;

/// A fraction of a window, in units of 2^-64.
#[derive(Clone, Copy)]
pub(crate) struct Fraction(pub(crate) u64);

impl Fraction {
    pub(crate) const fn from_rand(rand: u64, attempt: u32) -> Self {
        Self(rand.wrapping_mul(MULTIPLIERS[attempt as usize % MULTIPLIERS.len()]))
    }

    pub(crate) const fn from_seed(seed: u64, attempt: u32) -> Self {
        let shift = scramble((seed >> BLOCK_BITS) + ((attempt as u64) << 31));
        Self::from_rand(seed.wrapping_add(shift), attempt)
    }
}

/// A hash in which each input bit affects every output bit: it folds the two halves of a wide
/// product of the input with a variant of itself.
pub(crate) const fn scramble(value: u64) -> u64 {
    let spread = value.wrapping_add(1).wrapping_mul(MULTIPLIERS[0]);
    let wide = spread as u128 * (spread ^ MULTIPLIERS[2]) as u128;
    (wide >> 64) as u64 ^ wide as u64
}
