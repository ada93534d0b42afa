//! Tests whether a camera has anything in front of it, without building a BVH.

use super::World;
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

impl World {
    /// Whether any shape is in view. A triangle that just misses a corner of the frustum may count too.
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
            mesh.data().triangles.iter().any(|triangle| {
                may_be_seen(&mesh.corners(triangle).map(|corner| to_world.transform_point(corner.cast())))
            })
        })
    }
}
