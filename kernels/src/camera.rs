//! Cameras: from a point of the film to a ray, and back.

use crate::features::Feature;
use crate::math::*;
use crate::warp;
use core::f32::consts::{FRAC_1_PI, TAU};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u32)]
pub enum Projection {
    /// A pinhole or a thin lens.
    #[default]
    Perspective,
    Orthographic,
    /// Equirectangular. The image's width always spans a full turn.
    Panoramic,
}

/// Film coordinates are measured from the image centre in half image heights. `half_width` is that of the image in the
/// same unit. Depth is measured along the view axis, or in a panorama along the ray.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Camera {
    pub position: Vec3,
    /// Right, up and forward.
    pub axes: Mat3,
    pub projection: Projection,
    /// Half the image's height: as the tangent of an angle in perspective, as a length in an orthographic view, and in
    /// radians in a panorama.
    pub film_scale: f32,
    /// The offset of the image centre from the view axis, in the unit of `film_scale`.
    pub shift: [f32; 2],
    /// Rays start at this depth.
    pub near: f32,
    /// With [`Frame::FAR_PLANE`](crate::frame::Frame::FAR_PLANE), surfaces beyond this depth are not seen.
    pub far: f32,
    /// 0 for a pinhole, and for any projection but perspective.
    pub lens_radius: f32,
    pub focus_distance: f32,
}

impl Camera {
    /// A pinhole with no orientation.
    pub const NONE: Self = Self {
        position: splat(0.0),
        axes: Mat3([splat(0.0); 3]),
        projection: Projection::Perspective,
        film_scale: 1.0,
        shift: [0.0; 2],
        near: 0.0,
        far: f32::MAX,
        lens_radius: 0.0,
        focus_distance: 1.0,
    };

    /// Whether it is a perspective camera with no near plane, and so needs no kernel feature.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.projection == Projection::Perspective && self.near == 0.0
    }

    /// A copy that the compiler knows to be [plain](Self::is_plain), so that a loop over it vectorises.
    #[inline(always)]
    pub fn as_plain(&self) -> Self {
        Self { projection: Projection::Perspective, near: 0.0, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is(&self, projection: Projection) -> bool {
        Feature::FrameOptions.is_on() && self.projection == projection
    }

    /// The line of sight through a point of the film, in camera space: its origin, and its direction scaled to unit
    /// depth.
    #[inline(always)]
    pub(crate) fn line_of_sight(&self, film: [f32; 2], half_width: f32) -> (Vec3, Vec3) {
        let x = mad(film[0], self.film_scale, self.shift[0]);
        let y = mad(film[1], self.film_scale, self.shift[1]);
        if self.is(Projection::Orthographic) {
            (vec3(x, y, 0.0), vec3(0.0, 0.0, 1.0))
        } else if self.is(Projection::Panoramic) {
            let (sin_longitude, cos_longitude) = sin_cos_turns(div(0.5 * film[0], half_width));
            let (sin_latitude, cos_latitude) = sin_cos_turns(y * (1.0 / TAU));
            (splat(0.0), vec3(cos_latitude * sin_longitude, sin_latitude, cos_latitude * cos_longitude))
        } else {
            (splat(0.0), vec3(x, y, 1.0))
        }
    }

    /// Returns the ray's origin and unit direction. `lens` is a uniform sample in the unit square.
    #[inline(always)]
    pub(crate) fn ray(&self, film: [f32; 2], half_width: f32, lens: [f32; 2]) -> (Vec3, Vec3) {
        let (mut offset, mut direction) = self.line_of_sight(film, half_width);
        if self.lens_radius > 0.0 {
            let [x, y] = warp::concentric_disc(lens);
            offset = vec3(x, y, 0.0) * self.lens_radius;
            direction = scale_add(offset, -rcp(self.focus_distance), direction);
        }
        let mut origin = self.position;
        if self.lens_radius > 0.0 || (Feature::FrameOptions.is_on() && !self.is_plain()) {
            origin += self.axes.apply_transposed(scale_add(direction, self.near, offset));
        }
        (origin, normalize(self.axes.apply_transposed(direction)))
    }

    /// The inverse of [`Self::line_of_sight`], for the point at `offset / w` from the camera. Returns its film
    /// coordinates, and its depth times `w`.
    #[inline(always)]
    pub(crate) fn project(&self, offset: Vec3, w: f32, half_width: f32) -> ([f32; 2], f32) {
        let view = self.axes.apply(offset);
        let to_film = |axis: usize, value: f32| div(value - self.shift[axis], self.film_scale);
        if self.is(Projection::Panoramic) {
            let latitude = atan2(view.y, sqrt(mad(view.x, view.x, view.z * view.z)));
            return ([atan2(view.x, view.z) * FRAC_1_PI * half_width, to_film(1, latitude)], sqrt(dot(view, view)));
        }
        let scale = rcp(if self.is(Projection::Orthographic) { max(w, 1e-20) } else { view.z });
        ([to_film(0, view.x * scale), to_film(1, view.y * scale)], view.z)
    }

    /// The depth that a ray gains for each unit along its `direction`.
    #[inline(always)]
    pub fn depth_rate(&self, direction: Vec3) -> f32 {
        if self.is(Projection::Panoramic) { 1.0 } else { dot(direction, self.axes.0[2]) }
    }

    /// Whether the point at this distance along a camera ray is beyond the far plane.
    #[inline(always)]
    pub fn clips(&self, direction: Vec3, distance: f32) -> bool {
        mad(distance, self.depth_rate(direction), self.near) > self.far
    }

    /// Half the image's height at this depth, in world units.
    #[inline(always)]
    pub fn half_height_at(&self, depth: f32) -> f32 {
        self.film_scale * if self.is(Projection::Orthographic) { 1.0 } else { depth }
    }
}
