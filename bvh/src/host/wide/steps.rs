//! One ray against a node's eight boxes, and against a leaf's four triangles.

use super::simd::Lanes;
use super::{Node, Simd, Triangles, WIDTH};
use crate::host::aabb::ROUNDING;
use crate::ray::{LEAST_SLOPE, Nearest};
use crate::{Hit, Leaves, Ray};
use wide::{f32x4, u32x4};

const ROW_BYTES: u32 = size_of::<[f32; WIDTH]>() as u32;

#[inline(always)]
fn widen([x, y, z]: [f32; 3]) -> f32x4 {
    [x, y, z, z].into()
}

/// From X, Y, Z to Y, Z, X.
#[inline(always)]
fn turned(vector: f32x4) -> f32x4 {
    let [x, y, z, _] = vector.to_array();
    widen([y, z, x])
}

/// In every lane.
#[inline(always)]
fn largest(vector: f32x4) -> f32x4 {
    vector.fast_max(turned(vector)).fast_max(turned(turned(vector)))
}

/// A ray set up so that its distance to a plane is `plane * inverse + offset`. The fourth lanes mean nothing.
pub struct BoxRay {
    inverse: [f32; 4],
    /// The offsets differ by a margin, so that rounding can only make a box larger.
    near_offset: [f32; 4],
    far_offset: [f32; 4],
    /// For each axis, where in [`Node::planes`] the planes that the ray meets first are, in bytes.
    near_row: [u32; 4],
}

impl BoxRay {
    pub const ZERO: Self = Self { inverse: [0.0; 4], near_offset: [0.0; 4], far_offset: [0.0; 4], near_row: [0; 4] };

    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let (origin, direction) = (widen(ray.origin), widen(ray.direction));
        let signs = direction & f32x4::splat(-0.0);
        let inverse = 1.0 / (direction.abs().fast_max(LEAST_SLOPE * largest(direction.abs())) | signs);
        let margin = (ROUNDING * largest(origin.abs())) | signs;
        let first_rows = u32x4::from([0, 2 * ROW_BYTES, 4 * ROW_BYTES, 0]);
        Self {
            inverse: inverse.into(),
            near_offset: (-(origin + margin) * inverse).into(),
            far_offset: ((margin - origin) * inverse).into(),
            near_row: (first_rows | (signs.to_bits() >> (31 - ROW_BYTES.ilog2()))).into(),
        }
    }

    /// Where the ray enters each box, which is never before its start, and where it leaves, never beyond `far`.
    #[inline(always)]
    pub fn spans(&self, simd: impl Simd, node: &Node, far: f32) -> (Lanes, Lanes) {
        // SAFETY: `near_row` holds the offsets of rows, or zeros, and the XOR gives the other row of the axis.
        let row = |offset: u32| unsafe { *node.planes.as_ptr().byte_add(offset as usize) };
        let enter = |axis: usize| simd.mad8(row(self.near_row[axis]), self.inverse[axis], self.near_offset[axis]);
        let leave =
            |axis: usize| simd.mad8(row(self.near_row[axis] ^ ROW_BYTES), self.inverse[axis], self.far_offset[axis]);
        (
            simd.max8(simd.max8(enter(0), enter(1)), simd.max8(enter(2), [0.0; WIDTH])),
            simd.min8(simd.min8(leave(0), leave(1)), simd.min8(leave(2), [far; WIDTH])),
        )
    }
}

type Coordinates = [[f32; 4]; 3];

/// A [`crate::Shear`] for four triangles at once.
pub struct LeafRay {
    /// For each of its axes, where in [`Triangles::coordinates`] that one is, in bytes.
    rows: [u32; 4],
    origin: [f32; 4],
    slopes: [f32; 4],
    scale: f32,
}

/// Where a ray's line passes four triangles.
#[derive(Clone, Copy, Default)]
pub struct Crossing {
    /// A bit for each that it passes through.
    pub inside: u32,
    /// For each corner, in proportion.
    weights: [f32x4; 3],
    depths: [f32x4; 3],
}

/// Where the ray itself hits them.
#[derive(Clone, Copy, Default)]
pub struct Candidates {
    /// A bit for each that it hits, and one for each whose back it sees.
    pub hit: u32,
    backs: u32,
    t: [f32; 4],
    u: [f32; 4],
    v: [f32; 4],
}

impl Candidates {
    #[inline(always)]
    pub fn offer(&self, leaf: &Triangles, instance: u32, leaves: &impl Leaves, best: &mut Nearest) {
        let mut lanes = self.hit;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % 4;
            lanes &= lanes - 1;
            let (triangle, is_front) = (leaf.indices[lane], self.backs >> lane & 1 == 0);
            let hit = Hit { t: self.t[lane], u: self.u[lane], v: self.v[lane], triangle, instance, is_front };
            if best.is_beaten_by(&hit) && leaves.is_solid(&hit) {
                best.keep(hit);
            }
        }
    }
}

impl LeafRay {
    pub const ZERO: Self = Self { rows: [0; 4], origin: [0.0; 4], slopes: [0.0; 4], scale: 0.0 };

    #[inline(always)]
    pub fn new(ray: &Ray, boxes: &BoxRay) -> Self {
        let direction = widen(ray.direction);
        let [x, y, z, _] = direction.abs().to_array().map(f32x4::splat);
        let (is_z, is_y) = (z.simd_ge(x.fast_max(y)), y.simd_gt(x));
        let reorder = |vector: f32x4| is_z.select(vector, is_y.select(turned(turned(vector)), turned(vector)));
        let rows = f32x4::from_bits(u32x4::from([0, 1, 2, 2].map(|axis| axis * size_of::<Coordinates>() as u32)));
        let scale = reorder(boxes.inverse.into()).to_array()[2];
        Self {
            rows: reorder(rows).to_bits().into(),
            origin: reorder(widen(ray.origin)).into(),
            slopes: (reorder(direction) * -scale).into(),
            scale,
        }
    }

    #[inline(always)]
    pub fn cross(&self, simd: impl Simd, leaf: &Triangles) -> Crossing {
        let along = |axis: usize, corner: usize| {
            // SAFETY: `rows` holds offsets of the three axes' coordinates.
            let row: &Coordinates = unsafe { &*leaf.coordinates.as_ptr().byte_add(self.rows[axis] as usize) };
            f32x4::from(row[corner]) - self.origin[axis]
        };
        let depths = [along(2, 0), along(2, 1), along(2, 2)];
        let sheared =
            |axis: usize, corner: usize| simd.mad4(self.slopes[axis].into(), depths[corner], along(axis, corner));
        let (x, y) = ([sheared(0, 0), sheared(0, 1), sheared(0, 2)], [sheared(1, 0), sheared(1, 1), sheared(1, 2)]);
        let edge = |from: usize, to: usize| x[from] * y[to] - y[from] * x[to];
        let weights @ [w, u, v] = [edge(2, 1), edge(0, 2), edge(1, 0)];
        let none_negative = u.fast_min(v).fast_min(w).simd_ge(f32x4::ZERO);
        let none_positive = u.fast_max(v).fast_max(w).simd_le(f32x4::ZERO);
        // The XOR also drops unused lanes, where all three are zero.
        Crossing { inside: (none_negative ^ none_positive).to_bitmask(), weights, depths }
    }

    #[inline(always)]
    pub fn measure(&self, simd: impl Simd, crossing: &Crossing, far: f32) -> Candidates {
        let Crossing { inside, weights: [w, u, v], depths } = *crossing;
        let scale = 1.0 / (w + u + v);
        let t = simd.mad4(w, depths[0], simd.mad4(u, depths[1], v * depths[2])) * scale * self.scale;
        Candidates {
            hit: inside & (t.simd_gt(f32x4::ZERO) & t.simd_lt(f32x4::splat(far))).to_bitmask(),
            backs: (scale ^ f32x4::splat(self.scale)).to_bitmask(),
            t: t.into(),
            u: (u * scale).into(),
            v: (v * scale).into(),
        }
    }

    #[inline(always)]
    pub fn offer_hits(
        &self,
        simd: impl Simd,
        leaf: &Triangles,
        instance: u32,
        leaves: &impl Leaves,
        best: &mut Nearest,
    ) {
        let crossing = self.cross(simd, leaf);
        if crossing.inside != 0 {
            self.measure(simd, &crossing, best.far).offer(leaf, instance, leaves, best);
        }
    }
}
