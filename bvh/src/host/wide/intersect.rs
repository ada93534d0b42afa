//! SIMD tests of one ray against a node's eight boxes, and against a leaf's four triangles.

use super::simd::Float8;
use super::{Node, Simd, Triangle4, WIDTH};
use crate::host::aabb::RELATIVE_ERROR;
use crate::ray::{ClosestHit, MIN_DIRECTION_RATIO};
use crate::{Hit, Intersector, Ray};
use wide::{f32x4, u32x4};

const ROW_BYTES: u32 = size_of::<[f32; WIDTH]>() as u32;

#[inline(always)]
fn widen([x, y, z]: [f32; 3]) -> f32x4 {
    [x, y, z, z].into()
}

/// Maps (X, Y, Z) to (Y, Z, X).
#[inline(always)]
fn rotate_axes(vector: f32x4) -> f32x4 {
    let [x, y, z, _] = vector.to_array();
    widen([y, z, x])
}

/// The largest of X, Y and Z, in every lane.
#[inline(always)]
fn max_component(vector: f32x4) -> f32x4 {
    vector.fast_max(rotate_axes(vector)).fast_max(rotate_axes(rotate_axes(vector)))
}

/// A ray set up for slab tests: `t = plane * inv_direction + offset`. The fourth lanes are unused.
pub struct BoxRay {
    inv_direction: [f32; 4],
    /// The two offsets differ by an error margin, so that rounding can only enlarge a box.
    near_offset: [f32; 4],
    far_offset: [f32; 4],
    /// For each axis, the byte offset in [`Node::planes`] of the near planes.
    near_row: [u32; 4],
}

impl BoxRay {
    pub const ZERO: Self =
        Self { inv_direction: [0.0; 4], near_offset: [0.0; 4], far_offset: [0.0; 4], near_row: [0; 4] };

    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let origin = widen(ray.origin);
        let direction = widen(ray.direction);
        let signs = direction & f32x4::splat(-0.0);
        let inv_direction =
            1.0 / (direction.abs().fast_max(MIN_DIRECTION_RATIO * max_component(direction.abs())) | signs);
        let margin = (RELATIVE_ERROR * max_component(origin.abs())) | signs;
        let first_rows = u32x4::from([0, 2 * ROW_BYTES, 4 * ROW_BYTES, 0]);
        Self {
            inv_direction: inv_direction.into(),
            near_offset: (-(origin + margin) * inv_direction).into(),
            far_offset: ((margin - origin) * inv_direction).into(),
            near_row: (first_rows | (signs.to_bits() >> (31 - ROW_BYTES.ilog2()))).into(),
        }
    }

    /// The entry and exit distance for each box, with `t_enter >= 0` and `t_exit <= t_max`.
    #[inline(always)]
    pub fn intersect(&self, simd: impl Simd, node: &Node, t_max: f32) -> (Float8, Float8) {
        // SAFETY: `near_row` holds the offsets of rows, or zeros, and the XOR gives the other row of the axis.
        let row = |offset: u32| unsafe { *node.planes.as_ptr().byte_add(offset as usize) };
        let t_enter =
            |axis: usize| simd.mad8(row(self.near_row[axis]), self.inv_direction[axis], self.near_offset[axis]);
        let t_exit = |axis: usize| {
            simd.mad8(row(self.near_row[axis] ^ ROW_BYTES), self.inv_direction[axis], self.far_offset[axis])
        };
        (
            simd.max8(simd.max8(t_enter(0), t_enter(1)), simd.max8(t_enter(2), [0.0; WIDTH])),
            simd.min8(simd.min8(t_exit(0), t_exit(1)), simd.min8(t_exit(2), [t_max; WIDTH])),
        )
    }
}

type Coordinates = [[f32; 4]; 3];

/// A [`crate::Shear`] for four triangles at once.
pub struct LeafRay {
    /// For each permuted axis, its byte offset in [`Triangle4::coordinates`].
    rows: [u32; 4],
    origin: [f32; 4],
    shear: [f32; 4],
    scale: f32,
}

/// The first half of the triangle test: the edge functions of four triangles.
#[derive(Clone, Copy, Default)]
pub struct EdgeTests {
    /// A bit for each triangle that the ray's line passes through.
    pub inside_mask: u32,
    /// Unnormalised barycentric weights of the three vertices.
    weights: [f32x4; 3],
    depths: [f32x4; 3],
}

/// The second half of the triangle test: the hits within the ray's range.
#[derive(Clone, Copy, Default)]
pub struct CandidateHits {
    /// A bit for each triangle that is hit.
    pub hit_mask: u32,
    back_face_mask: u32,
    t: [f32; 4],
    u: [f32; 4],
    v: [f32; 4],
}

impl CandidateHits {
    #[inline(always)]
    pub fn update_closest(
        &self,
        leaf: &Triangle4,
        instance: u32,
        intersector: &impl Intersector,
        best: &mut ClosestHit,
    ) {
        let mut lanes = self.hit_mask;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % 4;
            lanes &= lanes - 1;
            let triangle = leaf.indices[lane];
            let is_front = self.back_face_mask >> lane & 1 == 0;
            let hit = Hit { t: self.t[lane], u: self.u[lane], v: self.v[lane], triangle, instance, is_front };
            if best.is_beaten_by(&hit) && intersector.accepts_hit(&hit) {
                best.set(hit);
            }
        }
    }
}

impl LeafRay {
    pub const ZERO: Self = Self { rows: [0; 4], origin: [0.0; 4], shear: [0.0; 4], scale: 0.0 };

    #[inline(always)]
    pub fn new(ray: &Ray, box_ray: &BoxRay) -> Self {
        let direction = widen(ray.direction);
        let [x, y, z, _] = direction.abs().to_array().map(f32x4::splat);
        let is_z = z.simd_ge(x.fast_max(y));
        let is_y = y.simd_gt(x);
        let permute =
            |vector: f32x4| is_z.select(vector, is_y.select(rotate_axes(rotate_axes(vector)), rotate_axes(vector)));
        let rows = f32x4::from_bits(u32x4::from([0, 1, 2, 2].map(|axis| axis * size_of::<Coordinates>() as u32)));
        let scale = permute(box_ray.inv_direction.into()).to_array()[2];
        Self {
            rows: permute(rows).to_bits().into(),
            origin: permute(widen(ray.origin)).into(),
            shear: (permute(direction) * -scale).into(),
            scale,
        }
    }

    #[inline(always)]
    pub fn test_edges(&self, simd: impl Simd, leaf: &Triangle4) -> EdgeTests {
        let relative = |axis: usize, vertex: usize| {
            // SAFETY: `rows` holds offsets of the three axes' coordinates.
            let row: &Coordinates = unsafe { &*leaf.coordinates.as_ptr().byte_add(self.rows[axis] as usize) };
            f32x4::from(row[vertex]) - self.origin[axis]
        };
        let depths = [relative(2, 0), relative(2, 1), relative(2, 2)];
        let sheared =
            |axis: usize, vertex: usize| simd.mad4(self.shear[axis].into(), depths[vertex], relative(axis, vertex));
        let x = [sheared(0, 0), sheared(0, 1), sheared(0, 2)];
        let y = [sheared(1, 0), sheared(1, 1), sheared(1, 2)];
        let edge = |from: usize, to: usize| x[from] * y[to] - y[from] * x[to];
        let weights @ [w, u, v] = [edge(2, 1), edge(0, 2), edge(1, 0)];
        let none_negative = u.fast_min(v).fast_min(w).simd_ge(f32x4::ZERO);
        let none_positive = u.fast_max(v).fast_max(w).simd_le(f32x4::ZERO);
        // The XOR also drops unused lanes, whose edge functions are all zero.
        EdgeTests { inside_mask: (none_negative ^ none_positive).to_bitmask(), weights, depths }
    }

    #[inline(always)]
    pub fn compute_hits(&self, simd: impl Simd, edges: &EdgeTests, t_max: f32) -> CandidateHits {
        let EdgeTests { inside_mask, weights: [w, u, v], depths } = *edges;
        let inv_det = 1.0 / (w + u + v);
        let t = simd.mad4(w, depths[0], simd.mad4(u, depths[1], v * depths[2])) * inv_det * self.scale;
        CandidateHits {
            hit_mask: inside_mask & (t.simd_gt(f32x4::ZERO) & t.simd_lt(f32x4::splat(t_max))).to_bitmask(),
            back_face_mask: (inv_det ^ f32x4::splat(self.scale)).to_bitmask(),
            t: t.into(),
            u: (u * inv_det).into(),
            v: (v * inv_det).into(),
        }
    }

    #[inline(always)]
    pub fn intersect(
        &self,
        simd: impl Simd,
        leaf: &Triangle4,
        instance: u32,
        intersector: &impl Intersector,
        best: &mut ClosestHit,
    ) {
        let edges = self.test_edges(simd, leaf);
        if edges.inside_mask != 0 {
            self.compute_hits(simd, &edges, best.t_max).update_closest(leaf, instance, intersector, best);
        }
    }
}
