//! Camera ray generation.

use crate::math::*;
use crate::warp;

/// A thin lens camera.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Camera {
    pub position: Vec3,
    /// Right, up and forward.
    pub axes: Mat3,
    /// `tan(vertical_fov / 2)`.
    pub tan_half_fov: f32,
    /// Lens radius; 0 for a pinhole.
    pub lens_radius: f32,
    pub focus_distance: f32,
}

impl Camera {
    /// Returns the ray's origin and unit direction. `film` is measured from the image centre in half image heights, and
    /// `lens` is a uniform sample in the unit square.
    #[inline(always)]
    pub fn ray(&self, film: [f32; 2], lens: [f32; 2]) -> (Vec3, Vec3) {
        let mut direction = vec3(film[0] * self.tan_half_fov, film[1] * self.tan_half_fov, 1.0);
        let mut origin = self.position;
        if self.lens_radius > 0.0 {
            let [x, y] = warp::concentric_disc(lens);
            let offset = vec3(x, y, 0.0) * self.lens_radius;
            origin += self.axes.apply_transposed(offset);
            direction = scale_add(offset, -rcp(self.focus_distance), direction);
        }
        (origin, normalize(self.axes.apply_transposed(direction)))
    }
}
