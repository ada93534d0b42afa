//! Instances: shapes placed in the world by an affine transform.

use crate::NONE;
use crate::features::Feature;
use crate::math::*;
use crate::procedural::Solid;
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Hit, Ray};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Shape {
    Mesh(u32),
    /// The unit sphere.
    Sphere,
    /// The infinite plane `y = 0`, facing +Y.
    Plane,
    Solid(Solid),
    /// Index of a procedural shape.
    Procedural(u32),
}

/// A shape with a transform and a material. Traversal reads only the first 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Instance {
    pub shape: Shape,
    /// The material of the whole shape, or [`NONE`] if each triangle has its own.
    pub material: u32,
    /// [`Self::CUTOUTS`] and so on. A material's property is flagged if any of the instance's materials has it.
    pub flags: u32,
    pub transform: InstanceTransform,
    /// `|det(to_world)|`.
    pub determinant: f32,
    /// If the instance is emissive, `first_light + triangle` (wrapping) indexes `Lights::tree_slots`.
    pub first_light: u32,
    /// With [`Self::PANES`], the material that they have.
    pub pane_material: u32,
    /// Numbers for shader graphs to read.
    pub attributes: [f32; 4],
}

/// Relative error bound for a short chain of float operations.
const RELATIVE_ERROR: f32 = 2.0 * f32::EPSILON;

/// A surface point in world space.
pub struct WorldPoint {
    pub position: Vec3,
    pub normal: Vec3,
    /// Offset along the normal, to either side, that keeps a spawned ray clear of the surface despite rounding.
    pub ray_offset: f32,
}

impl Instance {
    pub const HIDDEN_FROM_CAMERA: u32 = 1;
    pub const HIDDEN_FROM_SHADOW_RAYS: u32 = 1 << 1;
    /// Scattered rays are told apart by the pdf that they were sampled with: low, high or a delta.
    pub const HIDDEN_FROM_DIFFUSE: u32 = 1 << 2;
    pub const HIDDEN_FROM_GLOSSY: u32 = 1 << 3;
    pub const HIDDEN_FROM_SPECULAR: u32 = 1 << 4;
    /// The mask of the five flags above.
    pub const HIDDEN: u32 = (1 << 5) - 1;
    /// All its faces of `pane_material` belong to thin, flat slabs of clear glass. Those hardly displace a ray, so they
    /// act as thin glass for shadow rays, and for paths that have scattered.
    pub const PANES: u32 = 1 << 5;
    pub const CUTOUTS: u32 = 1 << 6;
    pub const THIN_GLASS: u32 = 1 << 7;
    pub const EMISSION_MAPS: u32 = 1 << 8;
    pub const ONE_SIDED: u32 = 1 << 9;
    /// A mesh that lies in its plane `y = 0`. Its hits are found on that plane, which is exact however large it is, and a
    /// ray that leaves it ignores all of it.
    pub const FLAT: u32 = 1 << 10;
    pub const VOLUME: u32 = 1 << 11;

    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Whether it only bounds a volume, and so is left out of the TLAS. A mesh stays in it, as a cut-out.
    pub fn has_no_surface(&self) -> bool {
        self.has(Self::VOLUME) && !matches!(self.shape, Shape::Mesh(_))
    }

    #[inline(always)]
    pub(crate) fn local_point(&self, point: Vec3) -> Vec3 {
        self.transform.to_local.apply(point - self.transform.position)
    }

    #[inline(always)]
    pub fn local_ray(&self, ray: &Ray) -> Ray {
        let origin = self.local_point(ray.origin.into());
        let direction = self.transform.to_local.apply(ray.direction.into());
        Ray { origin: origin.into(), direction: direction.into(), t_max: ray.t_max }
    }

    /// For a solid, a copy whose transform maps the unit sphere to its bounding ellipsoid. A sphere is returned as it
    /// is.
    #[inline(always)]
    pub fn bounding_ellipsoid(&self) -> Self {
        let (Shape::Solid(solid), true) = (self.shape, Feature::Procedurals.is_on()) else { return *self };
        let radii = solid.ellipsoid_radii();
        let InstanceTransform { to_local: Mat3([a, b, c]), to_world: Mat3([x, y, z]), position } = self.transform;
        let to_local = Mat3([a * rcp(radii.x), b * rcp(radii.y), c * rcp(radii.z)]);
        let transform =
            InstanceTransform { to_local, position, to_world: Mat3([mul(x, radii), mul(y, radii), mul(z, radii)]) };
        Self { transform, determinant: self.determinant * radii.x * radii.y * radii.z, ..*self }
    }

    #[inline(always)]
    pub fn material_or(&self, triangle_material: u32) -> u32 {
        if self.material == NONE { triangle_material } else { self.material }
    }
}

/// Identifies a triangle of an instance, or an analytic shape.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct PrimitiveId {
    pub instance: u32,
    pub triangle: u32,
}

impl PrimitiveId {
    pub const NONE: Self = Self { instance: NONE, triangle: 0 };
    /// No primitive either, but marks a ray that does not come from the camera.
    pub const NOT_CAMERA: Self = Self { instance: NONE - 1, triangle: 0 };
    /// No primitive either, but marks a shadow ray towards a light that is above the shading normal's horizon and below
    /// the triangle's.
    pub const BELOW_HORIZON: Self = Self { instance: NONE - 2, triangle: 0 };
    /// No primitive either, but marks a path that leaves a random walk at its hit.
    pub const SUBSURFACE: Self = Self { instance: NONE - 3, triangle: 0 };

    /// Every triangle of an instance.
    #[inline(always)]
    pub fn all_of(instance: u32) -> Self {
        Self { instance, triangle: NONE }
    }

    #[inline(always)]
    pub fn contains(&self, hit: &Hit) -> bool {
        *self == Self::of(hit) || *self == Self::all_of(hit.instance)
    }

    #[inline(always)]
    pub fn of(hit: &Hit) -> Self {
        Self { instance: hit.instance, triangle: hit.triangle }
    }
}

/// An affine transform and its inverse.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct InstanceTransform {
    /// Applied after subtracting `position`, which preserves precision far from the origin.
    pub to_local: Mat3,
    pub position: Vec3,
    pub to_world: Mat3,
}

impl InstanceTransform {
    /// Transforms a point and its unit normal to world space, and bounds the rounding error along the normal. `size` is
    /// the primitive's extent, to which the intersection error is proportional. The bound follows van Antwerpen,
    /// "Solving Self-Intersection Artifacts in DirectX Raytracing".
    #[inline(always)]
    pub fn transform_point(&self, point: Vec3, normal: Vec3, size: f32) -> WorldPoint {
        let linear_part = self.to_world.apply(point);
        let position = linear_part + self.position;
        let scaled_normal = self.to_local.apply_transposed(normal);
        let inv_length = rsqrt(dot(scaled_normal, scaled_normal));
        let world_normal = scaled_normal * inv_length;
        let world_error = abs(position) + self.to_world.abs().apply(abs(point));
        let local_error = abs(point) + self.to_local.abs().apply(abs(linear_part));
        let local_error = mad(size, 3.0, dot(local_error, abs(normal)));
        let ray_offset = RELATIVE_ERROR * mad(local_error, inv_length, dot(world_error, abs(world_normal)));
        WorldPoint { position, normal: world_normal, ray_offset }
    }
}
