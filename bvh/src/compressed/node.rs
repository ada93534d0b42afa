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
    pub(crate) inner_mask: u32,
    /// Each slot's nibble has a bit for each of its primitives, from the lowest up.
    pub(crate) primitive_mask: u32,
    /// By axis, a byte for each slot.
    pub(crate) low: [[u32; 2]; 3],
    pub(crate) high: [[u32; 2]; 3],
}

pub(super) const NIBBLE_LOW_BITS: u32 = 0x1111_1111;
pub(super) const NIBBLE_HIGH_BITS: u32 = 0x8888_8888;

/// Lets a box be entered a little after it is left, which covers rounding here and in the triangle test.
const T_EXIT_SCALE: f32 = 1.0 + 16.0 * f32::EPSILON;

#[derive(Clone, Copy, Default)]
pub(super) struct BoxRay {
    pub origin: [f32; 3],
    inv_direction: [f32; 3],
    /// Four times a bit for each axis along which the ray moves forwards. The place of a slot's nibble XOR this is
    /// that of its priority.
    pub octant: u32,
}

impl BoxRay {
    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let inv_direction = ray.inverse_direction();
        let is_positive = |axis: usize| u32::from(inv_direction[axis] > 0.0) << (2 + axis);
        Self { origin: ray.origin, inv_direction, octant: is_positive(0) | is_positive(1) | is_positive(2) }
    }

    /// Moves each slot's nibble to the place of its priority.
    #[inline(always)]
    pub fn to_traversal_order(&self, nibbles: u32) -> u32 {
        let swap = |bits: u32, shift: u32, low_mask: u32| (bits & low_mask) << shift | (bits & !low_mask) >> shift;
        let halves = nibbles.rotate_left(self.octant & 16);
        swap(swap(halves, self.octant & 8, 0x00ff_00ff), self.octant & 4, 0x0f0f_0f0f)
    }
}

impl Node {
    /// In steps of the grid: the most that [`BYTE_BIAS`] adds to the rounding of a plane, twice over.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) const PLANE_ERROR: f32 = 2.0 * BYTE_BIAS * f32::EPSILON;

    /// The top bit of the nibble of each slot whose box the ray meets.
    #[inline(always)]
    pub(super) fn intersect(&self, ray: &BoxRay, t_max: f32) -> u32 {
        !self.push_miss_bits::<0>(self.push_miss_bits::<1>(0, ray, t_max), ray, t_max) & NIBBLE_HIGH_BITS
    }

    /// Shifts in a nibble for each of four slots, whose top bit is the sign of its span. That is one instruction.
    #[inline(always)]
    fn push_miss_bits<const HALF: usize>(&self, misses: u32, ray: &BoxRay, t_max: f32) -> u32 {
        let slabs = [self.slabs(0, HALF, ray), self.slabs(1, HALF, ray), self.slabs(2, HALF, ray)];
        let lengths = [
            hit_length::<3>(&slabs, t_max),
            hit_length::<2>(&slabs, t_max),
            hit_length::<1>(&slabs, t_max),
            hit_length::<0>(&slabs, t_max),
        ];
        lengths.into_iter().fold(misses, |misses, length| misses << 4 | length.to_bits() >> 28)
    }

    #[inline(always)]
    fn slabs(&self, axis: usize, half: usize, ray: &BoxRay) -> Slabs {
        let (low, high, inv_direction) = (self.low[axis][half], self.high[axis][half], ray.inv_direction[axis]);
        let (near, far) = if inv_direction > 0.0 { (low, high) } else { (high, low) };
        let t_step = f32::from_bits((self.exponents >> (8 * axis) & 0xff) << 23) * inv_direction;
        let t_origin = mad(t_step, -BYTE_BIAS, (self.origin[axis] - ray.origin[axis]) * inv_direction);
        Slabs { near, far, filler: self.exponents, t_step, t_origin }
    }
}

/// The planes of four slots along one axis, and the map from their grid to distances along the ray.
struct Slabs {
    near: u32,
    far: u32,
    filler: u32,
    t_step: f32,
    t_origin: f32,
}

/// How far the ray runs within a slot's box; negative if it misses. Distances are compared as whole numbers, which
/// newer GPUs do three at a time. That puts negative ones in the wrong order, but those only count as negative.
#[inline(always)]
fn hit_length<const SLOT: u32>([x, y, z]: &[Slabs; 3], t_max: f32) -> f32 {
    let distance = |slabs: &Slabs, planes| {
        mad(byte_as_float::<SLOT>(planes, slabs.filler), slabs.t_step, slabs.t_origin).to_bits() as i32
    };
    let t_enter = distance(x, x.near).max(distance(y, y.near)).max(distance(z, z.near)).max(0);
    let t_exit = distance(x, x.far).min(distance(y, y.far)).min(distance(z, z.far)).min(t_max.to_bits() as i32);
    mad(f32::from_bits(t_exit as u32), T_EXIT_SCALE, -f32::from_bits(t_enter as u32))
}
