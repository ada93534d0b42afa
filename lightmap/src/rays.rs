//! Single rays on the host, which tell solids from the space around them.

use crate::Level;
use crate::level::Object;
use tandem_bvh::{Hit, Ray};
use tandem_kernels::material::{Bsdf, Material};
use tandem_kernels::math::{Mat3, Vec3};
use tandem_kernels::query::PrimitiveId;
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_kernels::surface::{SurfaceInteraction, material_at};
use tandem_kernels::{ray_cast, warp};
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;

/// The rays that decide whether a point is enclosed.
const ENCLOSURE_RAYS: u32 = 16;
/// A point is inside a solid if it sees this many times as many back faces as front faces. It sees some fronts where
/// solids overlap.
const SOLID_RATIO: u32 = 3;
/// Faces closer together than this fraction of the ray's length coincide.
const CONTACT_TOLERANCE: f32 = 1e-3;
const MAX_PANES: u32 = 4;
/// A space that someone could be in is at least this fraction of the level's diagonal across, or this many texels.
const MIN_ROOM_FRACTION: f32 = 0.05;
const MIN_ROOM_TEXELS: f32 = 32.0;

pub struct RayCaster<'a> {
    pub level: &'a Level,
    pub host_scene: HostScene,
    pub instructions: InstructionSet,
}

pub struct SurfaceHit<'a> {
    pub hit: Hit,
    pub surface: SurfaceInteraction,
    pub material: Material,
    /// `None` for a shape that is not baked.
    pub object: Option<&'a Object>,
}

impl SurfaceHit<'_> {
    /// Whether light gets through it: glass or a cut-out.
    pub fn is_transparent(&self) -> bool {
        self.material.is_cutout() || matches!(self.material.bsdf, Bsdf::Glass(_)) || self.material.transmission > 0.0
    }

    /// Whether the ray comes from inside a solid, or from outside a room.
    pub fn is_backface(&self) -> bool {
        let is_flipped = self.object.is_some_and(|object| object.is_flipped(object.triangle_of(&self.hit)));
        self.material.bsdf != Bsdf::Black && !self.is_transparent() && self.surface.is_front() == is_flipped
    }
}

/// What the rays from a point on a surface find.
#[derive(Default)]
pub struct Surroundings {
    /// Whether any of them leads to enough space for someone to be in.
    finds_space: bool,
    backs: u32,
    escapes: u32,
}

impl Surroundings {
    /// Whether the point is open to such a space. It may be in a nook, and beside the back of a single-sided wall.
    pub fn is_open(&self) -> bool {
        self.finds_space && self.backs <= ENCLOSURE_RAYS * 5 / 8
    }

    /// Whether that space is also a room, whose walls face the point.
    pub fn is_room(&self) -> bool {
        self.is_open() && self.backs + self.escapes <= ENCLOSURE_RAYS / 3
    }
}

/// Point `index` of the R2 sequence (Roberts 2018), shifted by `seed`. Any run of its points is evenly spread.
pub fn r2_point(index: u32, seed: u32) -> [f32; 2] {
    let coordinate = |step: u32, shift: u32| to_unit_float(index.wrapping_mul(step).wrapping_add(shift));
    [coordinate(0xc13f_a9a9, hash(seed)), coordinate(0x91e1_0da5, hash(!seed))]
}

pub fn cosine_direction(normal: Vec3, u: [f32; 2]) -> Vec3 {
    Mat3::basis_around(normal).apply_transposed(warp::cosine_hemisphere(u))
}

pub fn sphere_direction([u, v]: [f32; 2]) -> Vec3 {
    let height = 1.0 - 2.0 * u;
    let radius = (1.0 - height * height).max(0.0).sqrt();
    let (sin, cos) = (std::f32::consts::TAU * v).sin_cos();
    Vec3::new(radius * cos, height, radius * sin)
}

impl<'a> RayCaster<'a> {
    pub fn new(level: &'a Level, instructions: InstructionSet) -> Self {
        Self { level, host_scene: HostScene::new(&level.snapshot), instructions }
    }

    /// The first hit. Distances are in units of the direction's length.
    pub fn cast(&self, origin: Vec3, direction: Vec3, t_max: f32) -> Option<SurfaceHit<'a>> {
        self.cast_from(Ray { origin: origin.into(), direction: direction.into(), t_max }, PrimitiveId::NOT_CAMERA)
    }

    pub fn cast_from(&self, ray: Ray, from: PrimitiveId) -> Option<SurfaceHit<'a>> {
        let scene = self.host_scene.scene();
        let hit = self.instructions.first_hit_from(&self.host_scene, ray, from)?;
        Some(SurfaceHit {
            hit,
            surface: ray_cast::surface_at(scene, &ray, &hit),
            material: scene.materials.get(material_at(scene, &hit)),
            object: self.level.object(hit.instance),
        })
    }

    /// The distance to the first opaque surface, or `t_max` if that is less.
    pub fn free_distance(&self, mut origin: Vec3, direction: Vec3, t_max: f32) -> f32 {
        let mut distance = 0.0;
        for _ in 0..=MAX_PANES {
            let Some(found) = self.cast(origin, direction, t_max - distance) else { return t_max };
            distance += found.hit.t;
            if !found.is_transparent() {
                break;
            }
            origin = found.surface.spawn_origin(true);
        }
        distance
    }

    /// Whether nothing opaque lies between two points.
    pub fn is_clear(&self, from: Vec3, to: Vec3) -> bool {
        from == to || self.free_distance(from, to - from, 1.0) >= 1.0
    }

    /// Whether a front face lies against one that faces the other way, as where two solids touch. The tracers report
    /// the front from either side, which would make the inside of a solid look like a room.
    fn is_contact(&self, found: &SurfaceHit) -> bool {
        let normal = found.surface.normal;
        let rounding = (found.surface.spawn_origin(false) - found.surface.position).norm();
        let depth = (CONTACT_TOLERANCE * found.hit.t).max(4.0 * rounding);
        // Rounding decides which of the two a short ray hits, so try from both sides.
        [-1.0, 1.0].into_iter().any(|side| {
            let other = self.cast(found.surface.position + normal * (side * depth), normal * -side, 2.0 * depth);
            other.is_some_and(|other| {
                other.hit.instance != found.hit.instance
                    && !other.is_transparent()
                    && other.is_backface() == (side > 0.0)
            })
        })
    }

    /// Whether a point just above a surface is inside a solid, or in a cavity that is less than `reach` across.
    pub fn is_enclosed(&self, point: Vec3, normal: Vec3, reach: f32, seed: u32) -> bool {
        self.is_enclosed_along(point, reach, |index| cosine_direction(normal, r2_point(index, seed)))
    }

    /// The least width of a space that someone could be in, where texels are this wide.
    pub fn min_room(&self, texel: f32) -> f32 {
        (MIN_ROOM_FRACTION * self.level.diagonal()).min(MIN_ROOM_TEXELS * texel)
    }

    /// Looks around from a point just above a surface, whose texels are this wide.
    pub fn surroundings(&self, point: Vec3, normal: Vec3, texel: f32) -> Surroundings {
        let min_room = self.min_room(texel);
        let mut surroundings = Surroundings::default();
        for index in 0..ENCLOSURE_RAYS {
            match self.cast(point, cosine_direction(normal, r2_point(index, 0)), f32::MAX) {
                Some(found) if found.is_backface() => surroundings.backs += 1,
                Some(_) if surroundings.finds_space => {}
                Some(found) => {
                    let is_spacious = || self.is_spacious(point.lerp(&found.surface.position, 0.7), min_room);
                    surroundings.finds_space = found.is_transparent() || (found.hit.t > min_room && is_spacious());
                }
                None => {
                    surroundings.finds_space = true;
                    surroundings.escapes += 1;
                }
            }
        }
        surroundings
    }

    /// Whether a point has this much room in many directions, as it has not in a shaft or a slot.
    fn is_spacious(&self, point: Vec3, min_room: f32) -> bool {
        let has_room = |&index: &u32| {
            let found = self.cast(point, sphere_direction(r2_point(index, 0)), f32::MAX);
            found.is_none_or(|found| found.hit.t > min_room && !found.is_backface() && !self.is_contact(&found))
        };
        (0..ENCLOSURE_RAYS).filter(has_room).nth(ENCLOSURE_RAYS as usize / 4).is_some()
    }

    pub fn is_in_solid(&self, point: Vec3) -> bool {
        self.is_enclosed_along(point, 0.0, |index| sphere_direction(r2_point(index, 0)))
    }

    fn is_enclosed_along(&self, point: Vec3, reach: f32, direction: impl Fn(u32) -> Vec3) -> bool {
        let mut backs = 0;
        let mut fronts = 0;
        let mut has_room = false;
        for index in 0..ENCLOSURE_RAYS {
            let Some(found) = self.cast(point, direction(index), f32::MAX) else { return false };
            if found.is_backface() {
                backs += 1;
            } else if !self.is_contact(&found) {
                fronts += 1;
                has_room |= found.hit.t > reach || found.is_transparent();
            }
            if has_room && (SOLID_RATIO + 1) * fronts > ENCLOSURE_RAYS {
                return false;
            }
        }
        !has_room || backs >= SOLID_RATIO * fronts
    }
}
