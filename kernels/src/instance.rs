use crate::NONE;
use crate::features::Feature;
use crate::figure::Solid;
use crate::math::*;
use tandem_bvh::Ray;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Shape {
    Mesh(u32),
    /// Of radius 1, about the origin.
    Sphere,
    /// Through the origin, facing +Y.
    Plane,
    Solid(Solid),
    Figure(u32),
}

/// A shape, placed in the world. Traversal needs only the first 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Instance {
    pub shape: Shape,
    /// For the whole shape, or [`NONE`] if each triangle has its own.
    pub material: u32,
    /// What any of its materials has.
    pub flags: u32,
    pub pose: Pose,
    /// Of the pose's `to_world`, without its sign.
    pub determinant: f32,
    /// If it glows, this plus a glowing triangle's number, wrapping, is an index of the lights' `places`.
    pub first_light: u32,
}

/// Bounds the relative error of a few float operations in a row.
const ROUNDING: f32 = 2.0 * f32::EPSILON;

/// A point on a surface, in the world.
pub struct Placed {
    pub position: Vec3,
    pub normal: Vec3,
    /// A ray that starts this far along the normal, either way, is clear of the surface despite rounding.
    pub margin: f32,
}

impl Instance {
    pub const CUTOUTS: u32 = 1;
    pub const PANES: u32 = 2;
    pub const EMISSION_MAPS: u32 = 4;
    pub const ONE_SIDED: u32 = 8;

    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub(crate) fn local_point(&self, point: Vec3) -> Vec3 {
        self.pose.to_local.apply(point - self.pose.position)
    }

    #[inline(always)]
    pub fn local_ray(&self, ray: &Ray) -> Ray {
        let (origin, direction) = (self.local_point(ray.origin.into()), self.pose.to_local.apply(ray.direction.into()));
        Ray { origin: origin.into(), direction: direction.into(), far: ray.far }
    }

    /// Of a sphere or a solid: with the pose of an ellipsoid around it.
    #[inline(always)]
    pub fn hull(&self) -> Self {
        let (Shape::Solid(solid), true) = (self.shape, Feature::Figures.is_on()) else { return *self };
        let (radii, Pose { to_local: Rows([a, b, c]), to_world: Rows([x, y, z]), position }) =
            (solid.hull(), self.pose);
        let to_local = Rows([a * rcp(radii.x), b * rcp(radii.y), c * rcp(radii.z)]);
        let pose = Pose { to_local, position, to_world: Rows([times(x, radii), times(y, radii), times(z, radii)]) };
        Self { pose, determinant: self.determinant * radii.x * radii.y * radii.z, ..*self }
    }

    #[inline(always)]
    pub fn material_or(&self, triangles_own: u32) -> u32 {
        if self.material == NONE { triangles_own } else { self.material }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Pose {
    /// Applied after `position` is subtracted, which keeps precision far from the origin.
    pub to_local: Rows,
    pub position: Vec3,
    pub to_world: Rows,
}

impl Pose {
    /// Takes a point and its unit normal to the world. `size` is that of the primitive, whose intersection errs in
    /// proportion. The bound is after van Antwerpen, "Solving Self-Intersection Artifacts in DirectX Raytracing".
    #[inline(always)]
    pub fn place(&self, point: Vec3, normal: Vec3, size: f32) -> Placed {
        let moved = self.to_world.apply(point);
        let position = moved + self.position;
        let stretched = self.to_local.apply_transposed(normal);
        let shrink = rsqrt(dot(stretched, stretched));
        let world_normal = stretched * shrink;
        let world_error = abs(position) + self.to_world.abs().apply(abs(point));
        let local_error = abs(point) + self.to_local.abs().apply(abs(moved));
        let local_error = mad(size, 3.0, dot(local_error, abs(normal)));
        let margin = ROUNDING * mad(local_error, shrink, dot(world_error, abs(world_normal)));
        Placed { position, normal: world_normal, margin }
    }
}
