//! Tests whether a camera has anything in front of it, without building a BVH.

use super::World;
use crate::math::area_vector;
use crate::view::{Projection, View};
use nalgebra::Vector3;

/// One bit for each plane of the view's frustum that the point is outside of, as in Cohen-Sutherland clipping.
fn outcode(view: &View, aspect: f64, point: Vector3<f64>) -> u32 {
    if view.frustum.projection == Projection::Panoramic {
        return 0;
    }
    let [x, y, depth] = view.axes().map(|axis| axis.dot(&(point - view.position)));
    let height = view.height_at(depth);
    let [shift_x, shift_y] = view.frustum.shift;
    let [x, y] = [(x - shift_x * height) / aspect, y - shift_y * height];
    let is_outside =
        [depth <= view.frustum.near, x < -0.5 * height, x > 0.5 * height, y < -0.5 * height, y > 0.5 * height];
    is_outside.into_iter().fold(0, |code, is_outside| code << 1 | u32::from(is_outside))
}

/// The direction of the camera ray that passes through a point.
fn direction_to(view: &View, point: Vector3<f64>) -> Vector3<f64> {
    let [_, _, forward] = view.axes();
    if view.frustum.projection == Projection::Orthographic { forward } else { point - view.position }
}

impl World {
    /// Whether any shape is in view. The back of a one-sided face is not, and a triangle that just misses a corner of
    /// the frustum may be.
    pub fn has_anything_in(&self, view: &View, [width, height]: [u32; 2]) -> bool {
        let aspect = f64::from(width) / f64::from(height);
        let may_be_seen = |corners: &[Vector3<f64>]| {
            corners.iter().fold(u32::MAX, |shared, &corner| shared & outcode(view, aspect, corner)) == 0
        };
        self.shown_renderables().any(|(renderable, to_world)| {
            let bounds = self.loose_bounds(renderable.shape, &to_world);
            if !renderable.is_plane() && !may_be_seen(&bounds.corners().map(|corner| Vector3::from(corner).cast())) {
                return false;
            }
            let Some(mesh) = renderable.mesh().map(|mesh| &self.meshes[mesh]) else { return true };
            let to_local = to_world.inverse_linear().unwrap_or_default();
            mesh.data().triangles.iter().any(|triangle| {
                let local = mesh.corners(triangle).map(|corner| corner.cast());
                let corners = local.map(|corner| to_world.transform_point(corner));
                let is_front = area_vector(local).dot(&(to_local * direction_to(view, corners[0]))) < 0.0;
                may_be_seen(&corners) && (is_front || !self.materials[renderable.material_of(triangle)].is_one_sided)
            })
        })
    }
}
