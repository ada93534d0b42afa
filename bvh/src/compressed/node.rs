//! The compressed 8-wide node, and its ray-box test.

use crate::Ray;
use tandem_intrinsics::{BYTE_BIAS, byte_as_float, integer_max, integer_min, mad};

/// Eight children in 80 bytes, with their bounds quantised to 8 bits.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Node {
    pub(crate) origin: [f32; 3],
    /// Bytes 0 to 2: the float exponent of the grid step on each axis. Byte 3: `FILLER_BYTE`.
    pub(crate) exponents: u32,
    pub(crate) first_child: u32,
    pub(crate) first_primitive: u32,
    /// A nibble per slot, whose low bit is set if the slot holds an inner node.
    pub(crate) inner_mask: u32,
    /// A nibble per slot, with a bit for each of its primitives, from the low bit up.
    pub(crate) primitive_mask: u32,
    /// Quantised bounds: for each axis, a byte per slot.
    pub(crate) low: [[u32; 2]; 3],
    pub(crate) high: [[u32; 2]; 3],
}

pub(super) const NIBBLE_LOW_BITS: u32 = 0x1111_1111;
pub(super) const NIBBLE_HIGH_BITS: u32 = 0x8888_8888;

/// Scales the exit distance up to make the box test conservative. It covers rounding here and in the triangle test.
const T_EXIT_SCALE: f32 = 1.0 + 16.0 * f32::EPSILON;

/// A ray set up for box tests.
#[derive(Clone, Copy, Default)]
pub(super) struct BoxRay {
    pub origin: [f32; 3],
    inv_direction: [f32; 3],
    /// Bits 2 to 4 are set for the axes on which the direction is positive. A slot's bit offset XOR this is the slot's
    /// offset in traversal order.
    pub octant: u32,
}

impl BoxRay {
    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let inv_direction = ray.inverse_direction();
        let is_positive = |axis: usize| u32::from(inv_direction[axis] > 0.0) << (2 + axis);
        Self { origin: ray.origin, inv_direction, octant: is_positive(0) | is_positive(1) | is_positive(2) }
    }

    /// Permutes a mask's nibbles from slot order to traversal order, with the nearest slot highest.
    #[inline(always)]
    pub fn in_traversal_order(&self, nibbles: u32) -> u32 {
        let swap = |bits: u32, shift: u32, low_mask: u32| (bits & low_mask) << shift | (bits & !low_mask) >> shift;
        let halves = nibbles.rotate_left(self.octant & 16);
        swap(swap(halves, self.octant & 8, 0x00ff_00ff), self.octant & 4, 0x0f0f_0f0f)
    }
}

impl Node {
    /// Twice the worst rounding error that [`BYTE_BIAS`] adds to a plane, in grid steps.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) const PLANE_ERROR: f32 = 2.0 * BYTE_BIAS * f32::EPSILON;

    /// Returns a nibble per slot, whose high bit is set if the ray hits that slot's box.
    #[inline(always)]
    pub(super) fn intersect(&self, ray: &BoxRay, t_max: f32) -> u32 {
        !self.push_miss_bits::<0>(self.push_miss_bits::<1>(0, ray, t_max), ray, t_max) & NIBBLE_HIGH_BITS
    }

    /// Shifts in a nibble for each of four slots. Its high bit is the sign of [`hit_length`], so it is set on a miss.
    /// This takes one instruction per slot.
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
        let low = self.low[axis][half];
        let high = self.high[axis][half];
        let inv_direction = ray.inv_direction[axis];
        let (near, far) = if inv_direction > 0.0 { (low, high) } else { (high, low) };
        let t_step = f32::from_bits((self.exponents >> (8 * axis) & 0xff) << 23) * inv_direction;
        let t_origin = mad(t_step, -BYTE_BIAS, (self.origin[axis] - ray.origin[axis]) * inv_direction);
        Slabs { near, far, filler: self.exponents, t_step, t_origin }
    }
}

/// The quantised planes of four slots on one axis. A plane is hit at `t = byte_as_float(plane) * t_step + t_origin`.
struct Slabs {
    near: u32,
    far: u32,
    filler: u32,
    t_step: f32,
    t_origin: f32,
}

/// `t_exit - t_enter` for a slot's box, which is negative on a miss. Distances are compared as integers, since newer
/// GPUs have a three-way integer min and max. That misorders negative values, but only their sign matters.
#[inline(always)]
fn hit_length<const SLOT: u32>([x, y, z]: &[Slabs; 3], t_max: f32) -> f32 {
    let distance = |slabs: &Slabs, planes| {
        mad(byte_as_float::<SLOT>(planes, slabs.filler), slabs.t_step, slabs.t_origin).to_bits() as i32
    };
    let t_enter = integer_max(distance(x, x.near).max(distance(y, y.near)).max(distance(z, z.near)), 0);
    let t_exit =
        integer_min(distance(x, x.far).min(distance(y, y.far)).min(distance(z, z.far)), t_max.to_bits() as i32);
    mad(f32::from_bits(t_exit as u32), T_EXIT_SCALE, -f32::from_bits(t_enter as u32))
}
