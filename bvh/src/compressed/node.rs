//! A ray against a node's eight boxes.

use crate::Ray;
use tandem_intrinsics::{BYTE_BIAS, byte_as_float, mad};

/// Eight children in 80 bytes, with their boxes on a grid of 256 steps.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Node {
    pub(crate) origin: [f32; 3],
    /// Bytes 0 to 2: the grid's steps, as float exponents. Byte 3: `FILLER_BYTE`.
    pub(crate) exponents: u32,
    pub(crate) first_child: u32,
    pub(crate) first_primitive: u32,
    /// The lowest bit of each slot's nibble is set if it holds an inner node.
    pub(crate) inner: u32,
    /// Each slot's nibble has a bit for each of its primitives, from the lowest up.
    pub(crate) primitives: u32,
    /// By axis, a byte for each slot.
    pub(crate) low: [[u32; 2]; 3],
    pub(crate) high: [[u32; 2]; 3],
}

pub(super) const NIBBLE_BOTTOMS: u32 = 0x1111_1111;
pub(super) const NIBBLE_TOPS: u32 = 0x8888_8888;

/// Lets a box be entered a little after it is left, which covers rounding here and in the triangle test.
const SLACK: f32 = 1.0 + 16.0 * f32::EPSILON;

#[derive(Clone, Copy, Default)]
pub(super) struct BoxRay {
    pub origin: [f32; 3],
    inverse: [f32; 3],
    /// Four times a bit for each axis along which the ray moves forwards. The place of a slot's nibble XOR this is
    /// that of its priority.
    pub octant: u32,
}

impl BoxRay {
    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let inverse = ray.inverse_direction();
        let forwards = |axis: usize| u32::from(inverse[axis] > 0.0) << (2 + axis);
        Self { origin: ray.origin, inverse, octant: forwards(0) | forwards(1) | forwards(2) }
    }

    /// Moves each slot's nibble to the place of its priority.
    #[inline(always)]
    pub fn by_priority(&self, nibbles: u32) -> u32 {
        let swap = |bits: u32, distance: u32, low: u32| (bits & low) << distance | (bits & !low) >> distance;
        let halves = nibbles.rotate_left(self.octant & 16);
        swap(swap(halves, self.octant & 8, 0x00ff_00ff), self.octant & 4, 0x0f0f_0f0f)
    }
}

impl Node {
    /// In steps of the grid: the most that [`BYTE_BIAS`] adds to the rounding of a plane, twice over.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) const PLANE_ROUNDING: f32 = 2.0 * BYTE_BIAS * f32::EPSILON;

    /// The top bit of the nibble of each slot whose box the ray meets.
    #[inline(always)]
    pub(super) fn intersect(&self, ray: &BoxRay, far: f32) -> u32 {
        !self.add_misses::<0>(self.add_misses::<1>(0, ray, far), ray, far) & NIBBLE_TOPS
    }

    /// Shifts in a nibble for each of four slots, whose top bit is the sign of its span. That is one instruction.
    #[inline(always)]
    fn add_misses<const HALF: usize>(&self, misses: u32, ray: &BoxRay, far: f32) -> u32 {
        let slabs = [self.slabs(0, HALF, ray), self.slabs(1, HALF, ray), self.slabs(2, HALF, ray)];
        let spans = [span::<3>(&slabs, far), span::<2>(&slabs, far), span::<1>(&slabs, far), span::<0>(&slabs, far)];
        spans.into_iter().fold(misses, |misses, span| misses << 4 | span.to_bits() >> 28)
    }

    #[inline(always)]
    fn slabs(&self, axis: usize, half: usize, ray: &BoxRay) -> Slabs {
        let (low, high, inverse) = (self.low[axis][half], self.high[axis][half], ray.inverse[axis]);
        let (near, far) = if inverse > 0.0 { (low, high) } else { (high, low) };
        let step = f32::from_bits((self.exponents >> (8 * axis) & 0xff) << 23) * inverse;
        let start = mad(step, -BYTE_BIAS, (self.origin[axis] - ray.origin[axis]) * inverse);
        Slabs { near, far, filler: self.exponents, step, start }
    }
}

/// The planes of four slots along one axis, and the map from their grid to distances along the ray.
struct Slabs {
    near: u32,
    far: u32,
    filler: u32,
    step: f32,
    start: f32,
}

/// How far the ray runs within a slot's box; negative if it misses. Distances are compared as whole numbers, which
/// newer GPUs do three at a time. That puts negative ones in the wrong order, but those only count as negative.
#[inline(always)]
fn span<const SLOT: u32>([x, y, z]: &[Slabs; 3], far: f32) -> f32 {
    let distance = |slabs: &Slabs, planes| {
        mad(byte_as_float::<SLOT>(planes, slabs.filler), slabs.step, slabs.start).to_bits() as i32
    };
    let enter = distance(x, x.near).max(distance(y, y.near)).max(distance(z, z.near)).max(0);
    let leave = distance(x, x.far).min(distance(y, y.far)).min(distance(z, z.far)).min(far.to_bits() as i32);
    mad(f32::from_bits(leave as u32), SLACK, -f32::from_bits(enter as u32))
}
