//! Owen-scrambled Sobol sampling: Burley, "Practical Hash-based Owen Scrambling" (2020). Samples are a pure function of
//! seed, pixel, sample index and dimension. Each 2D sample comes from its own shuffled and scrambled 2D Sobol sequence.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sampler {
    key: u32,
    reversed_index: u32,
}

/// Scrambling seeds used by each `dimension`.
const SEEDS_PER_DIMENSION: u32 = 8;

impl Sampler {
    #[inline(always)]
    pub fn new(seed: u32, pixel: u32, index: u32) -> Self {
        Self { key: hash(pixel ^ hash(seed)), reversed_index: index.reverse_bits() }
    }

    /// Neighbouring pixels share one sequence in Morton order, so each square of pixels is stratified and the error is
    /// blue noise: Ahmed and Wonka, "Screen-Space Blue-Noise Diffusion of Monte Carlo Sampling Error via Hierarchical
    /// Ordering of Pixels" (2020). The samples of one pixel are then not stratified against each other.
    #[inline(always)]
    pub fn blue_noise(seed: u32, [x, y]: [u32; 2], index: u32) -> Self {
        let spread_bits = |byte: u32| {
            let nibbles = (byte & 0xf) | (byte & 0xf0) << 4;
            let pairs = (nibbles | nibbles << 2) & 0x3333;
            (pairs | pairs << 1) & 0x5555
        };
        let morton_index = spread_bits(x) | spread_bits(y) << 1 | if index == 0 { 1 << 31 } else { 1 << 30 };
        Self::new(seed, (x >> 8 | (y >> 8) << 8) ^ !(index << 16), morton_index)
    }

    /// The same sample of an independent sequence.
    #[inline(always)]
    pub fn reseeded(self) -> Self {
        Self { key: hash(self.key.wrapping_add(1)), ..self }
    }

    /// Whether this is sample 0 of its pixel. `blue_noise` marks that with the top bit of the index.
    #[inline(always)]
    pub fn is_first_sample(self) -> bool {
        self.reversed_index == 0 || self.reversed_index & 1 == 1
    }

    #[inline(always)]
    fn scramble(self, reversed: u32, dimension: u32, seed: u32) -> u32 {
        laine_karras_permutation(
            reversed,
            hash(self.key.wrapping_add(dimension.wrapping_mul(SEEDS_PER_DIMENSION)).wrapping_add(seed)),
        )
        .reverse_bits()
    }

    /// Two independent 2D samples, in 0.32 fixed point.
    #[inline(always)]
    pub fn get_2d_pair(self, dimension: u32) -> [u32; 4] {
        let first_index = self.scramble(self.reversed_index, dimension, 0);
        let second_index = self.scramble(self.reversed_index, dimension, 1);
        self.sobol_pair([first_index, second_index], dimension)
    }

    /// [`Self::get_2d_pair`], except at dimension 1. There each sample is also stratified together with the first one of
    /// dimension 0, which is the point in the pixel. Their four numbers are those of Ahmed et al., "SZ Sequences:
    /// Binary-Based (0, 2^q)-Sequences" (2025).
    #[inline(always)]
    pub fn get_bounce_pair(self, dimension: u32) -> [u32; 4] {
        let is_first = dimension == 1;
        let first_index = self.scramble(self.reversed_index, if is_first { 0 } else { dimension }, 0);
        let second_index = self.scramble(self.reversed_index, dimension, 1);
        let linked = sz_index(first_index);
        self.sobol_pair(
            [if is_first { linked } else { first_index }, if is_first { linked } else { second_index }],
            dimension,
        )
    }

    #[inline(always)]
    fn sobol_pair(self, [first_index, second_index]: [u32; 2], dimension: u32) -> [u32; 4] {
        // The generator matrix of Sobol's first dimension is the identity.
        [
            self.scramble(first_index, dimension, 2),
            self.scramble(sobol_second_dimension(first_index), dimension, 3),
            self.scramble(second_index, dimension, 4),
            self.scramble(sobol_second_dimension(second_index), dimension, 5),
        ]
    }

    /// A stratified 1D sample, independent of `get_2d_pair` at any dimension.
    #[inline(always)]
    pub fn get_1d(self, dimension: u32) -> f32 {
        to_unit_float(self.scramble(self.scramble(self.reversed_index, dimension, 6), dimension, 7))
    }

    /// An unstratified seed for hash-based decisions, such as the alpha test.
    #[inline(always)]
    pub fn hash_seed(self, dimension: u32) -> u32 {
        (self.key ^ self.reversed_index).wrapping_add(dimension.wrapping_mul(0x9e37_79b9))
    }
}

/// Unstratified random numbers, for a loop that takes an unknown number of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RandomStream(u32);

impl RandomStream {
    #[inline(always)]
    pub fn new(seed: u32) -> Self {
        Self(hash(seed))
    }

    #[inline(always)]
    pub fn next_f32(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        to_unit_float(hash(self.0))
    }
}

/// Multiplies by the generator matrix of Sobol's second dimension, which is Pascal's triangle modulo 2.
#[inline(always)]
fn sobol_second_dimension(mut digits: u32) -> u32 {
    digits ^= (digits >> 1) & 0x5555_5555;
    digits ^= (digits >> 2) & 0x3333_3333;
    digits ^= (digits >> 4) & 0x0f0f_0f0f;
    digits ^= (digits >> 8) & 0x00ff_00ff;
    digits ^ (digits >> 16)
}

/// The index at which the 2D Sobol sequence gives the SZ sequence's third and fourth dimensions. It multiplies by the
/// generalised Pascal matrix of `a`, a generator of GF(4), whose elements are pairs of bits.
#[inline(always)]
fn sz_index(mut digits: u32) -> u32 {
    let times_a = |digits: u32| {
        let high = digits >> 1 & 0x5555_5555;
        ((digits & 0x5555_5555) ^ high) << 1 | high
    };
    let times_a_squared = |digits: u32| times_a(digits) ^ digits;
    digits ^= times_a(digits >> 2) & 0x3333_3333;
    digits ^= times_a_squared(digits >> 4) & 0x0f0f_0f0f;
    digits ^= times_a(digits >> 8) & 0x00ff_00ff;
    digits ^ times_a_squared(digits >> 16)
}

/// Maps the top 24 bits to `[0, 1)`.
#[inline(always)]
pub fn to_unit_float(bits: u32) -> f32 {
    (bits >> 8) as i32 as f32 * (1.0 / (1 << 24) as f32)
}

/// Wellons's `lowbias32`.
#[inline(always)]
pub fn hash(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// Flips each bit by a hash of the bits below it: an Owen scramble of the bit-reversed number. The constants are
/// Vegdahl's.
#[inline(always)]
fn laine_karras_permutation(mut x: u32, seed: u32) -> u32 {
    x ^= x.wrapping_mul(0x3d20_adea);
    x = x.wrapping_add(seed).wrapping_mul((seed >> 16) | 1);
    x ^= x.wrapping_mul(0x0552_6c56);
    x ^ x.wrapping_mul(0x53a2_2864)
}
