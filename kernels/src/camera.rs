use crate::math::*;
use crate::warp;

/// A thin lens.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Camera {
    pub position: Vec3,
    /// Right, up and forward.
    pub axes: Rows,
    /// The tangent of half the vertical field of view.
    pub half_height: f32,
    pub aperture: f32,
    pub focus_distance: f32,
}

impl Camera {
    /// The origin and unit direction for a point on the film, measured from its centre in half heights.
    #[inline(always)]
    pub fn ray(&self, film: [f32; 2], lens: [f32; 2]) -> (Vec3, Vec3) {
        let mut towards = vec3(film[0] * self.half_height, film[1] * self.half_height, 1.0);
        let mut origin = self.position;
        if self.aperture > 0.0 {
            let [x, y] = warp::disc(lens);
            let offset = vec3(x, y, 0.0) * self.aperture;
            origin += self.axes.apply_transposed(offset);
            towards = scale_add(offset, -rcp(self.focus_distance), towards);
        }
        (origin, normalize(self.axes.apply_transposed(towards)))
    }
}
