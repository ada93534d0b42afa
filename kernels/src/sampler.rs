//! Random numbers as a function of seed, pixel, sample index and dimension: Burley, "Practical Hash-based Owen
//! Scrambling" (2020). Each pair of numbers is a two-dimensional Sobol sequence, shuffled and scrambled on its own.

#[derive(Clone, Copy)]
pub struct Sampler {
    key: u32,
    reversed_index: u32,
}

/// Seeds that one `dimension` uses up.
const SEEDS: u32 = 8;

impl Sampler {
    #[inline(always)]
    pub fn new(seed: u32, pixel: u32, index: u32) -> Self {
        Self { key: hash(pixel ^ hash(seed)), reversed_index: index.reverse_bits() }
    }

    /// Two pairs. Written lane by lane, so that a CPU makes all four numbers in one vector.
    #[inline(always)]
    pub fn pairs(self, dimension: u32) -> [u32; 4] {
        let first_seed = self.key.wrapping_add(dimension.wrapping_mul(SEEDS));
        let mut numbers = [0; 4];
        for (lane, number) in (0..4u32).zip(&mut numbers) {
            let index = permute(self.reversed_index, hash(first_seed.wrapping_add(lane / 2))).reverse_bits();
            // Sobol's second matrix is Pascal's triangle modulo 2; the first is the identity.
            let second = (lane % 2).wrapping_neg();
            let mut digits = index;
            for (shift, mask) in [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff), (16, 0xffff)]
            {
                digits ^= (digits >> shift) & mask & second;
            }
            *number = permute(digits, hash(first_seed.wrapping_add(2 + lane))).reverse_bits();
        }
        numbers
    }

    /// One stratified number, independent of `pairs` at any dimension.
    #[inline(always)]
    pub fn single(self, dimension: u32) -> f32 {
        let first_seed = self.key.wrapping_add(dimension.wrapping_mul(SEEDS));
        let index = permute(self.reversed_index, hash(first_seed.wrapping_add(6))).reverse_bits();
        unit(permute(index, hash(first_seed.wrapping_add(7))).reverse_bits())
    }

    /// Unstratified bits, to be hashed with whatever is being decided.
    #[inline(always)]
    pub fn salt(self, dimension: u32) -> u32 {
        (self.key ^ self.reversed_index).wrapping_add(dimension.wrapping_mul(0x9e37_79b9))
    }
}

/// The top 24 bits, as a number from 0 up to 1.
#[inline(always)]
pub fn unit(bits: u32) -> f32 {
    (bits >> 8) as i32 as f32 * (1.0 / (1 << 24) as f32)
}

/// Wellons's `lowbias32`.
#[inline(always)]
pub fn hash(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// Flips each bit by a hash of the bits below it, which is an Owen scramble of the reversed number. The constants
/// are Vegdahl's.
#[inline(always)]
fn permute(mut x: u32, seed: u32) -> u32 {
    x ^= x.wrapping_mul(0x3d20_adea);
    x = x.wrapping_add(seed).wrapping_mul((seed >> 16) | 1);
    x ^= x.wrapping_mul(0x0552_6c56);
    x ^ x.wrapping_mul(0x53a2_2864)
}
