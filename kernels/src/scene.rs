//! A committed scene, as the kernels see it.

use crate::features::Feature;
use crate::guiding::GuidingField;
use crate::instance::Instance;
use crate::irradiance_cache::IrradianceCache;
use crate::light::{Lights, RestirBuffers};
use crate::material::Material;
use crate::math::{Rgb, Vec3, dot, scale_add};
use crate::photon_map::PhotonMap;
use crate::procedural::Procedural;
use crate::texels::Texels;
use crate::texture::Textures;
use crate::volume::Volumes;
use bytemuck::{Pod, Zeroable};
use tandem_bvh::Hit;
use tandem_intrinsics::Buffer;

/// The flat arrays of a scene. Every index in them is in range.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scene<'a> {
    pub instances: Buffer<'a, Instance>,
    /// Indices of the instances that are infinite planes, which have no bounds and so are not in the TLAS.
    pub planes: Buffer<'a, u32>,
    pub meshes: Buffer<'a, Mesh<'a>>,
    pub procedurals: Buffer<'a, Procedural<'a>>,
    pub materials: Buffer<'a, Material>,
    pub textures: Textures<'a>,
    pub lights: Lights<'a>,
    /// Those of [`Instance::THIN_GLASS`] and [`Instance::PANES`] that any instance has.
    pub sheet_flags: u32,
    pub volumes: Volumes<'a>,
    /// [`Self::MEDIA`] and the constants after it.
    pub media_flags: u32,
    pub resources: JobResources<'a>,
}

impl Scene<'_> {
    /// The scene has volumes, or glass that scatters inside.
    pub const MEDIA: u32 = 1;
    pub const EMISSIVE_VOLUMES: u32 = 2;
    pub const SUBSURFACE: u32 = 4;
    /// Glass that scatters inside.
    pub const MURKY_GLASS: u32 = 8;

    #[inline(always)]
    pub fn has_murky_glass(&self) -> bool {
        Feature::Media.is_on() && Feature::RoughGlass.is_on() && self.media_flags & Self::MURKY_GLASS != 0
    }

    #[inline(always)]
    pub fn has_media(&self) -> bool {
        Feature::Media.is_on() && self.media_flags & Self::MEDIA != 0
    }

    #[inline(always)]
    pub fn has_volumes(&self) -> bool {
        Feature::Media.is_on() && !self.volumes.all.is_empty()
    }

    /// Whether light can be emitted along a ray, before its hit.
    #[inline(always)]
    pub fn has_ray_emission(&self) -> bool {
        !self.lights.analytic.is_empty() || self.media_flags & Self::EMISSIVE_VOLUMES != 0
    }

    #[inline(always)]
    pub fn has_subsurface(&self) -> bool {
        Feature::Subsurface.is_on() && self.media_flags & Self::SUBSURFACE != 0
    }

    /// Whether rays need the second traversal that finds thin glass and panes.
    #[inline(always)]
    pub fn has_sheets(&self) -> bool {
        Feature::ThinGlass.is_on() && self.sheet_flags != 0
    }

    /// Whether it has no sheets, media, analytic lights or photons.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        !self.has_sheets()
            && self.media_flags == 0
            && self.lights.analytic.is_empty()
            && !self.resources.photons.settings.is_present()
    }

    /// A [plain](Self::is_plain) scene, with constants that let the compiler drop the code for those.
    #[inline(always)]
    pub fn as_plain(&self) -> Self {
        Self {
            lights: Lights { analytic: Buffer::EMPTY, ..self.lights },
            sheet_flags: 0,
            media_flags: 0,
            resources: JobResources { photons: PhotonMap::NONE, ..self.resources },
            ..*self
        }
    }
}

/// Where the geometry was in the previous frame, for motion vectors.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PreviousPose<'a> {
    /// Their number may differ from this frame's.
    pub instances: Buffer<'a, Instance>,
    /// The object-space vertex positions of the meshes that have been deformed since.
    pub positions: Buffer<'a, Vec3>,
    /// Where each mesh's `positions` start, or [`NONE`](crate::NONE) if it has not been deformed. It may be empty.
    pub mesh_starts: Buffer<'a, u32>,
}

impl PreviousPose<'_> {
    pub const NONE: Self = Self { instances: Buffer::EMPTY, positions: Buffer::EMPTY, mesh_starts: Buffer::EMPTY };
}

/// Per-job data that is not part of the scene snapshot. Any of it may be empty.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JobResources<'a> {
    pub guiding: GuidingField<'a>,
    pub irradiance_cache: IrradianceCache<'a>,
    pub photons: PhotonMap<'a>,
    pub restir: RestirBuffers<'a>,
    pub texels: Texels<'a>,
    pub previous_pose: PreviousPose<'a>,
    /// Maps the job's tile indices to image tiles. Empty means the identity.
    pub tile_map: Buffer<'a, u32>,
}

impl JobResources<'_> {
    pub const NONE: Self = Self {
        guiding: GuidingField::NONE,
        irradiance_cache: IrradianceCache::NONE,
        photons: PhotonMap::NONE,
        restir: RestirBuffers::NONE,
        texels: Texels::NONE,
        previous_pose: PreviousPose::NONE,
        tile_map: Buffer::EMPTY,
    };

    #[inline(always)]
    pub fn tile(&self, index: u32) -> u32 {
        if self.tile_map.is_empty() { index } else { self.tile_map.get(index) }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Mesh<'a> {
    pub triangles: Buffer<'a, Triangle>,
    pub vertices: Buffer<'a, Vertex>,
    /// The vertex colours and their alphas: one per vertex, or empty.
    pub colors: Buffer<'a, Rgb>,
    pub alphas: Buffer<'a, f32>,
    /// The UV sets after the first, one whole set after another. Lightmaps use the first of these.
    pub extra_uvs: Buffer<'a, [f32; 2]>,
    /// One per triangle, or empty.
    pub tangents: Buffer<'a, TriangleTangents>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Triangle {
    /// Counter-clockwise, seen from the front.
    pub vertices: [u32; 3],
    pub material: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Vertex {
    pub position: Vec3,
    /// Zero for flat shading.
    pub normal: Vec3,
    pub uv: [f32; 2],
}

/// The tangents at a triangle's corners, for normal maps and anisotropy. They are given in terms of its edges, so they
/// follow any deformation, and vertices need not be split for them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct TriangleTangents {
    /// The tangent is `x edge1 + y edge2`, less its part along the corner's normal.
    pub corners: [[f32; 2]; 3],
    /// The bitangent is `handedness * normal × tangent`. It is 0 if the triangle has no tangents.
    pub handedness: f32,
    pub padding: f32,
}

impl TriangleTangents {
    pub const NONE: Self = Self { corners: [[0.0; 2]; 3], handedness: 0.0, padding: 0.0 };

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.handedness != 0.0
    }

    #[inline(always)]
    pub fn at_corners(&self, [a, b, c]: &[Vertex; 3]) -> [Vec3; 3] {
        let tangent = |[x, y]: [f32; 2], normal: Vec3| {
            let in_plane = scale_add(b.position - a.position, x, (c.position - a.position) * y);
            scale_add(normal, -dot(in_plane, normal), in_plane)
        };
        [tangent(self.corners[0], a.normal), tangent(self.corners[1], b.normal), tangent(self.corners[2], c.normal)]
    }
}

/// Interpolates the values of a triangle's vertices.
#[inline(always)]
pub(crate) fn interpolate([a, b, c]: [Vec3; 3], hit: &Hit) -> Vec3 {
    scale_add(b - a, hit.u, scale_add(c - a, hit.v, a))
}

impl Mesh<'_> {
    #[inline(always)]
    pub(crate) fn triangle_vertices(&self, Triangle { vertices: [a, b, c], .. }: Triangle) -> [Vertex; 3] {
        [self.vertices.get(a), self.vertices.get(b), self.vertices.get(c)]
    }
}
