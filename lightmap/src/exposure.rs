//! Finds the faces that nobody can see, or only through a window, so that the others get their texels.

use crate::groups;
use crate::level::{CREASE_COSINE, Object};
use crate::rays::{RayCaster, cosine_direction, r2_point};
use rayon::prelude::*;
use tandem_kernels::math::Vec3;
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_kernels::warp;

/// A patch is tested at one point for this many texels, within these limits.
const TEXELS_PER_POINT: f64 = 48.0;
const POINTS: [u32; 2] = [12, 4096];
/// The height of those points above the surface, in texels.
const HEIGHT: f32 = 0.02;
/// How far inside an edge those on it are, in texels.
const INSET: f32 = 0.1;
/// A gap narrower than this many texels hides its sides.
const MIN_GAP: f32 = 0.25;
/// The rays that look for a room from a point, and how many of them must reach one for the point to be in it.
const ROOM_RAYS: u32 = 16;
const MIN_ROOM_RAYS: usize = 3;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Exposure {
    /// Buried in another solid, or on the outside of an interior.
    Hidden,
    /// Outside an interior, but visible from it.
    Glimpsed,
    Seen,
}

impl Exposure {
    pub const ALL: [Self; 3] = [Self::Seen, Self::Glimpsed, Self::Hidden];

    /// The factor on its texel density. A hidden face keeps a few texels, so that it is not black if it is seen after
    /// all.
    pub fn density_scale(self) -> f32 {
        match self {
            Self::Hidden => 1.0 / 16.0,
            Self::Glimpsed => 1.0 / 4.0,
            Self::Seen => 1.0,
        }
    }
}

pub struct ExposureTester<'a> {
    rays: &'a RayCaster<'a>,
    is_interior: bool,
    /// An estimate of the width of a texel.
    texel: f32,
}

impl<'a> ExposureTester<'a> {
    pub fn new(rays: &'a RayCaster<'a>, texel: f32) -> Self {
        Self { rays, is_interior: rays.is_interior(), texel }
    }

    /// The exposure of each triangle. It is the same all over a smooth patch, so that no chart is cut up for it.
    pub fn of_object(&self, object: &Object) -> Vec<Exposure> {
        let edges = object.shared_edges();
        let smooth_edges = edges.iter().filter(|edge| edge.cosine >= CREASE_COSINE);
        let patches = groups::members(&groups::group(object.faces().len(), smooth_edges.map(|edge| edge.triangles())));
        let exposures: Vec<_> = patches.par_iter().map(|patch| self.of_patch(object, patch)).collect();
        let mut by_triangle = vec![Exposure::Seen; object.faces().len()];
        for (patch, exposure) in patches.iter().zip(exposures) {
            for &triangle in patch {
                by_triangle[triangle as usize] = exposure;
            }
        }
        by_triangle
    }

    fn of_patch(&self, object: &Object, triangles: &[u32]) -> Exposure {
        let mut area = 0.0;
        let mut cumulative_areas = Vec::new();
        for &triangle in triangles {
            if self.rays.level.is_lit(object, triangle) {
                area += object.area(triangle);
            }
            cumulative_areas.push(area);
        }
        if area == 0.0 {
            return Exposure::Seen;
        }
        let texel = self.texel / object.lightmap_scale.max(1.0);
        let count = ((area / f64::from(texel).powi(2) / TEXELS_PER_POINT) as u32).clamp(POINTS[0], POINTS[1]);
        let mut exposure = Exposure::Hidden;
        for index in 0..count {
            let seed = hash(object.first_face + triangles[0]).wrapping_add(index);
            let chosen_area = area * f64::from(to_unit_float((index + 1).reverse_bits()));
            let triangle = triangles[cumulative_areas.partition_point(|&sum| sum < chosen_area)];
            let normal = object.geometric_normal(triangle);
            let point = test_point(object, triangle, index, texel) + normal * (HEIGHT * texel);
            match self.of_point(point, normal, texel, seed) {
                Exposure::Seen => return Exposure::Seen,
                Exposure::Glimpsed => exposure = Exposure::Glimpsed,
                Exposure::Hidden => {}
            }
        }
        exposure
    }

    fn of_point(&self, point: Vec3, normal: Vec3, texel: f32, seed: u32) -> Exposure {
        if self.rays.is_enclosed(point, normal, MIN_GAP * texel, seed) {
            return Exposure::Hidden;
        }
        if !self.is_interior {
            return Exposure::Seen;
        }
        let reaches_room = |&index: &u32| {
            let direction = cosine_direction(normal, r2_point(index, seed));
            let distance = self.rays.free_distance(point, direction, self.rays.level.diagonal());
            // Squared, to favour the space nearby: a ray across a room with no roof is in it only at first.
            let fraction = to_unit_float(hash(hash(seed) ^ index)).powi(2);
            self.rays.is_walled_in(point + direction * (distance * fraction))
        };
        match (0..ROOM_RAYS).filter(reaches_room).take(MIN_ROOM_RAYS).count() {
            0 => Exposure::Hidden,
            MIN_ROOM_RAYS => Exposure::Seen,
            _ => Exposure::Glimpsed,
        }
    }
}

/// Every other point is just inside an edge, which is where a face that is nearly buried shows.
fn test_point(object: &Object, triangle: u32, index: u32, texel: f32) -> Vec3 {
    let corners = object.positions(triangle);
    let u = r2_point(index, triangle);
    if index.is_multiple_of(2) {
        let [first, second] = warp::uniform_triangle(u);
        return corners[0] + (corners[1] - corners[0]) * first + (corners[2] - corners[0]) * second;
    }
    let side = (3.0 * u[0]) as usize;
    let on_edge = corners[side % 3].lerp(&corners[(side + 1) % 3], u[1]);
    let centroid = corners.iter().sum::<Vec3>() / 3.0;
    on_edge + (centroid - on_edge).cap_magnitude(INSET * texel)
}
