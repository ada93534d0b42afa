//! The texels of a lightmap, as places for paths to start.

use crate::math::*;
use crate::query::PrimitiveId;
use crate::scene::Scene;
use crate::surface::LocalInteraction;
use crate::warp;
use tandem_bvh::Hit;
use tandem_intrinsics::Buffer;

/// A point that has been moved further than this off its triangle, in the triangle's sides, gets its flat normal.
const MAX_BARYCENTRIC: f32 = 2.0;

/// A triangle, a parallelogram or a point of a surface. On a mesh its coordinates are those of a `Hit` on the triangle,
/// and 0; on an exact shape they are of the shape's own space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct TexelPiece {
    pub corner: Vec3,
    pub edges: [Vec3; 2],
    pub instance: u32,
    /// With those of its constants that hold.
    pub triangle: u32,
    /// Of its texel's samples.
    pub probability: f32,
}

impl TexelPiece {
    pub const PARALLELOGRAM: u32 = 1 << 31;
    /// The light is that on the surface's back.
    pub const BACK: u32 = 1 << 30;

    #[inline(always)]
    pub fn point(&self, u: [f32; 2]) -> Vec3 {
        let [first, second] = if self.triangle & Self::PARALLELOGRAM == 0 { warp::uniform_triangle(u) } else { u };
        scale_add(self.edges[0], first, scale_add(self.edges[1], second, self.corner))
    }

    #[inline(always)]
    pub fn primitive(&self) -> PrimitiveId {
        PrimitiveId { instance: self.instance, triangle: self.triangle & (Self::BACK - 1) }
    }

    /// The surface at a point, and the direction that goes straight down onto its side.
    #[inline(always)]
    pub fn interaction(&self, scene: &Scene, point: Vec3) -> (LocalInteraction, Vec3) {
        let PrimitiveId { instance, triangle } = self.primitive();
        let hit = Hit { t: 0.0, u: point.x, v: point.y, triangle, instance, is_front: true };
        let transform = scene.instances.get(instance).transform;
        let (mut local, ..) =
            LocalInteraction::from_hit(scene, &hit, transform.to_world.apply(point) + transform.position, splat(0.0));
        local.shading_normal = select(max_component(abs(point)) > MAX_BARYCENTRIC, splat(0.0), local.shading_normal);
        let normal = normalize(transform.to_local.apply_transposed(normalize(local.normal_and_size().0)));
        (local, select(self.triangle & Self::BACK == 0, -normal, normal))
    }

    /// Picks one of so many by its share, and gives its number and what is left of the random one.
    #[inline(always)]
    pub fn sample_index(count: u32, probability: impl Fn(u32) -> f32, mut u: f32) -> (u32, f32) {
        let mut index = 0;
        while index + 1 < count && u >= probability(index) {
            (u, index) = (u - probability(index), index + 1);
        }
        (index, min(div(u, probability(index)), 1.0))
    }
}

/// They are numbered like pixels: by tile, and then within it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Texels {
    pub pieces: Buffer<TexelPiece>,
    /// For each, and for one more: where its pieces start. None is without.
    pub piece_starts: Buffer<u32>,
}

impl Texels {
    pub const NONE: Self = Self { pieces: Buffer::EMPTY, piece_starts: Buffer::EMPTY };

    /// A point that is uniform over the texel's pieces. The last texel also fills the rest of its tile.
    #[inline(always)]
    pub fn sample(&self, texel: u32, [u, v]: [f32; 2]) -> (TexelPiece, Vec3) {
        let texel = texel.min(self.piece_starts.len() - 2);
        let (first, end) = (self.piece_starts.get(texel), self.piece_starts.get(texel + 1));
        let (index, u) = TexelPiece::sample_index(end - first, |index| self.pieces.get(first + index).probability, u);
        let piece = self.pieces.get(first + index);
        (piece, piece.point([u, v]))
    }
}

/// The corners of a tetrahedron. Light from `w` goes to corner `c` with the chance `(1 + w · c) / 4`, so the sum of each
/// corner times its light is a third of the sum of each `w` times its light.
pub const DIRECTION_BASIS: [Vec3; 4] = {
    const R: f32 = 0.577_350_26;
    [vec3(R, R, R), vec3(R, -R, -R), vec3(-R, R, -R), vec3(-R, -R, R)]
};

#[inline(always)]
pub fn sample_basis_index(direction: Vec3, u: f32) -> u32 {
    let [first, second, third] =
        [dot(direction, DIRECTION_BASIS[0]), dot(direction, DIRECTION_BASIS[1]), dot(direction, DIRECTION_BASIS[2])];
    let u = mad(u, 4.0, -1.0 - first);
    u32::from(u >= 0.0) + u32::from(u >= 1.0 + second) + u32::from(u >= 2.0 + second + third)
}
