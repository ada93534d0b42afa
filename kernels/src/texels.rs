//! Lightmap texels, as the surface regions where a bake's paths start.

use crate::instance::PrimitiveId;
use crate::math::*;
use crate::warp;
use tandem_intrinsics::Buffer;

/// Part of a texel's surface: a triangle, a parallelogram or a point. On a mesh its coordinates are `(u, v, 0)`, the
/// barycentrics of a `Hit`. On an analytic shape they are in object space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct TexelPiece {
    pub corner: Vec3,
    pub edges: [Vec3; 2],
    pub instance: u32,
    /// Triangle index, combined with the flags [`Self::PARALLELOGRAM`] and [`Self::BACK`].
    pub triangle: u32,
    /// The fraction of its texel's samples that this piece gets.
    pub probability: f32,
}

impl TexelPiece {
    pub const PARALLELOGRAM: u32 = 1 << 31;
    /// The back face is baked.
    pub const BACK: u32 = 1 << 30;

    /// Maps a uniform sample to a uniform point on the piece.
    #[inline(always)]
    pub fn point(&self, u: [f32; 2]) -> Vec3 {
        let [first, second] = if self.triangle & Self::PARALLELOGRAM == 0 { warp::uniform_triangle(u) } else { u };
        scale_add(self.edges[0], first, scale_add(self.edges[1], second, self.corner))
    }

    #[inline(always)]
    pub fn primitive(&self) -> PrimitiveId {
        PrimitiveId { instance: self.instance, triangle: self.triangle & (Self::BACK - 1) }
    }

    /// Samples one of `count` pieces by linear search. Returns its index, and `u` rescaled for reuse.
    #[inline(always)]
    pub fn sample_index(count: u32, probability: impl Fn(u32) -> f32, mut u: f32) -> (u32, f32) {
        let mut index = 0;
        while index + 1 < count && u >= probability(index) {
            u -= probability(index);
            index += 1;
        }
        (index, min(div(u, probability(index)), 1.0))
    }
}

/// The texels of a bake, numbered like pixels: by tile, then within the tile.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Texels<'a> {
    pub pieces: Buffer<'a, TexelPiece>,
    /// Where each texel's pieces start, with one extra entry for the end. Every texel has at least one piece.
    pub piece_starts: Buffer<'a, u32>,
}

impl Texels<'_> {
    pub const NONE: Self = Self { pieces: Buffer::EMPTY, piece_starts: Buffer::EMPTY };

    /// Samples a point uniformly over a texel's pieces. Indices past the end, which pad the last tile, use the last
    /// texel.
    #[inline(always)]
    pub fn sample(&self, texel: u32, [u, v]: [f32; 2]) -> (TexelPiece, Vec3) {
        let texel = texel.min(self.piece_starts.len() - 2);
        let first = self.piece_starts.get(texel);
        let end = self.piece_starts.get(texel + 1);
        let (index, u) = TexelPiece::sample_index(end - first, |index| self.pieces.get(first + index).probability, u);
        let piece = self.pieces.get(first + index);
        (piece, piece.point([u, v]))
    }
}

/// The vertices `c_k` of a tetrahedron, for directional lightmaps. Light from direction `w` is added to bin `k` with
/// probability `(1 + w . c_k) / 4`. So in expectation `sum(c_k L_k) = sum(w L) / 3`, which gives the mean direction.
pub const DIRECTION_BASIS: [Vec3; 4] = {
    const R: f32 = 0.577_350_26;
    [vec3(R, R, R), vec3(R, -R, -R), vec3(-R, R, -R), vec3(-R, -R, R)]
};

/// Samples an index into [`DIRECTION_BASIS`] for light from `direction`.
#[inline(always)]
pub fn sample_basis_index(direction: Vec3, u: f32) -> u32 {
    let [first, second, third] =
        [dot(direction, DIRECTION_BASIS[0]), dot(direction, DIRECTION_BASIS[1]), dot(direction, DIRECTION_BASIS[2])];
    let u = mad(u, 4.0, -1.0 - first);
    u32::from(u >= 0.0) + u32::from(u >= 1.0 + second) + u32::from(u >= 2.0 + second + third)
}
