//! A path as small steps over plain state, which each device schedules as suits it. [`Path::advance`] shows their
//! order.
//!
//! The steps that are not handed the scene only do arithmetic. A CPU takes those for eight paths at once, so they give
//! zeros rather than `None`.

mod aov;
mod bake;
mod direct_light;
mod fast_modes;
mod scatter;
mod shade;

pub use aov::Aov;
pub use direct_light::ShadowRay;
pub use scatter::{GuidingRecord, ScatterSample};

use crate::NONE;
use crate::features::Feature;
use crate::frame::{Frame, TILE_SIZE};
use crate::guiding::GuidingCell;
use crate::instance::InstanceTransform;
use crate::light::tree::BsdfProxy;
use crate::material::{Bsdf, DELTA_PDF, MediumStack};
use crate::math::*;
use crate::query::{PrimitiveId, RayFilter};
use crate::sampler::{Sampler, to_unit_float};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction};
use tandem_bvh::{Hit, Ray};

/// Of each pixel, under [`Frame::BLUE_NOISE`].
const BLUE_NOISE_SAMPLES: u32 = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Path {
    origin: Vec3,
    direction: Vec3,
    from: PrimitiveId,
    /// As in the `Receiver` that a light was chosen for, where the ray starts.
    bsdf_proxy: BsdfProxy,
    /// The density with which the material alone gives `direction`.
    pdf: f32,
    throughput: Rgb,
    /// Undoes, for roulette, what refraction and the guide did to the throughput: neither makes a path worth less.
    roulette_scale: f32,
    media: MediumStack,
    /// One over what its pixel is thought to show; 0 until a guide has had its say.
    importance: f32,
    bounce: u32,
    sampler: Sampler,
    /// In its tile. A GPU puts there where the path's light goes.
    pub pixel: u32,
    /// The ray's width where it starts, if the frame has a use for that; negative once it has had a matte bounce.
    cone_width: f32,
}

/// What waits for a ray to be traced.
pub trait HasRay {
    /// Rather than at the nearest hit.
    const ANY_HIT: bool;

    fn ray(&self) -> Ray;

    fn filter(&self) -> RayFilter;
}

impl HasRay for Path {
    const ANY_HIT: bool = false;

    #[inline(always)]
    fn ray(&self) -> Ray {
        Ray { origin: self.origin.into(), direction: self.direction.into(), t_max: f32::MAX }
    }

    #[inline(always)]
    fn filter(&self) -> RayFilter {
        RayFilter { from: self.from, to: PrimitiveId::NONE, alpha_seed: self.sampler.hash_seed(2 * self.bounce) }
    }
}

/// The random numbers of one bounce.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct BounceSamples {
    light: [u32; 2],
    pub scatter: [u32; 2],
    roulette: f32,
    /// 1, or 0 if the light sample takes all the credit for the lights that it can find, and the next ray none.
    bsdf_mis: f32,
}

impl BounceSamples {
    #[inline(always)]
    fn end_path(&mut self) {
        (self.roulette, self.bsdf_mis) = (1.0, 0.0);
    }
}

/// Where a path bounces.
#[derive(Clone, Copy)]
pub struct PathVertex {
    pub surface: SurfaceInteraction,
    pub bsdf: Bsdf,
    pub samples: BounceSamples,
    pub cell: GuidingCell,
}

impl PathVertex {
    /// The frame that materials work in, and in it the direction that the path came from.
    #[inline(always)]
    fn shading_frame(&self, path: &Path) -> (Mat3, Vec3) {
        let basis = Mat3::basis_around(self.surface.shading_normal);
        let wo = basis.apply(-path.direction);
        (basis, vec3(wo.x, wo.y, max(wo.z, 1e-6)))
    }

    #[inline(always)]
    fn bsdf_proxy(&self, path: &Path) -> BsdfProxy {
        let normal = self.surface.shading_normal;
        match self.bsdf {
            Bsdf::Glass(_) => BsdfProxy::ISOTROPIC,
            Bsdf::Metal(metal) if Feature::Metal.is_on() => {
                BsdfProxy::glossy(normal, -path.direction, metal.ggx.alpha())
            }
            Bsdf::Principled(principled) if Feature::Principled.is_on() => BsdfProxy::glossy(
                normal,
                -path.direction,
                if principled.metallic > 0.5 { principled.ggx.alpha() } else { 1.0 },
            ),
            _ => BsdfProxy::diffuse(normal),
        }
    }

    /// Whether the shading normal and the true one agree on a direction's side. If not, light would leak.
    #[inline(always)]
    fn is_same_side(&self, local: Vec3, world: Vec3) -> bool {
        local.z * dot(world, self.surface.normal) > 0.0
    }
}

/// Veach's power heuristic. The pdf that was used may be infinite.
#[inline(always)]
fn mis_weight(pdf: f32, other_pdf: f32) -> f32 {
    let ratio = div(other_pdf, pdf);
    if (pdf == f32::INFINITY) | (other_pdf == 0.0) { 1.0 } else { rcp(mad(ratio, ratio, 1.0)) }
}

/// Adds light to a pixel. This is the one guard against values that overflowed on the way.
#[inline(always)]
pub fn add_radiance(sum: &mut Rgb, radiance: Rgb) {
    if (radiance.x + radiance.y + radiance.z).is_finite() {
        *sum += radiance;
    }
}

impl Path {
    #[inline(always)]
    pub fn generate(frame: &Frame, [x, y]: [u32; 2], sample: u32) -> Self {
        let sampler = if frame.has(Frame::BLUE_NOISE) && sample < BLUE_NOISE_SAMPLES {
            Sampler::blue_noise(frame.seed, [x, y], sample)
        } else {
            Sampler::new(frame.seed, y.wrapping_mul(frame.width).wrapping_add(x), sample)
        };
        let [right, down, lens_u, lens_v] = sampler.get_2d_pair(0);
        let film = frame.film_point([x, y], frame.filter.sample([to_unit_float(right), to_unit_float(down)]));
        let (origin, direction) = frame.camera.ray(film, [to_unit_float(lens_u), to_unit_float(lens_v)]);
        Self {
            origin,
            direction,
            from: PrimitiveId::NONE,
            bsdf_proxy: BsdfProxy::ISOTROPIC,
            pdf: DELTA_PDF,
            throughput: splat(1.0),
            roulette_scale: 1.0,
            media: MediumStack([frame.medium, NONE, NONE]),
            importance: 0.0,
            bounce: 0,
            sampler,
            pixel: y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE,
            cone_width: 0.0,
        }
    }

    /// For timing traversal on rays from elsewhere.
    pub fn with_ray(self, ray: &Ray) -> Self {
        Self { origin: ray.origin.into(), direction: ray.direction.into(), ..self }
    }

    /// That it has last arrived at.
    #[inline(always)]
    pub fn instance(&self) -> u32 {
        self.from.instance
    }

    #[inline(always)]
    pub fn surface(&self, local: &LocalInteraction, transform: &InstanceTransform) -> SurfaceInteraction {
        local.to_world(transform, self.direction)
    }

    #[inline(always)]
    pub fn draw_samples(&self) -> BounceSamples {
        let [light_u, light_v, bsdf_u, bsdf_v] = self.sampler.get_2d_pair(self.bounce);
        let roulette = self.sampler.get_1d(self.bounce.wrapping_mul(2) | 1);
        BounceSamples { light: [light_u, light_v], scatter: [bsdf_u, bsdf_v], roulette, bsdf_mis: 1.0 }
    }

    /// All the steps from one ray to the next, for one path at a time. It goes on if it then
    /// [`is_alive`](Self::is_alive).
    #[inline(always)]
    pub fn advance(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        pixel_index: u32,
        sum: &mut Rgb,
    ) -> Option<ShadowRay> {
        let interaction = if self.is_before_texel(frame) {
            Some(self.start_at_texel(scene, pixel_index))
        } else {
            self.shade_hit(scene, frame, hit, sum)
        };
        let Some((local, bsdf)) = interaction else {
            self.throughput = splat(0.0);
            return None;
        };
        let (surface, samples) =
            (self.surface(&local, &scene.instances.get(self.instance()).transform), self.draw_samples());
        let guiding = &scene.resources.guiding;
        let is_guided = guiding.is_present() && bsdf.diffuse_albedo().is_some();
        let cell_index = is_guided.then(|| guiding.find_cell(&surface.guiding_key()));
        let mut vertex = PathVertex {
            surface,
            bsdf,
            samples,
            cell: cell_index.map_or(GuidingCell::NONE, |cell_index| guiding.cells.get(cell_index)),
        };
        let light = self.sample_direct_light(scene, frame, &mut vertex, pixel_index, sum);
        let shadow_ray = (max_component(light.value) > 0.0).then(
            #[inline(always)]
            || self.make_shadow_ray(&vertex, &light),
        );
        let scatter_sample = self.sample_direction(
            &vertex,
            cell_index.map_or(0, |cell_index| guiding.sample_bin(cell_index, samples.scatter[0])),
        );
        let bin_count = cell_index.map_or(0, |cell_index| guiding.bin_count(cell_index, scatter_sample.bin));
        self.scatter(frame.first_hit_survival, &vertex, &scatter_sample, bin_count);
        shadow_ray.filter(ShadowRay::has_contribution)
    }

    #[inline(always)]
    pub fn is_alive(&self) -> bool {
        max_component(self.throughput) > 0.0
    }

    #[inline(always)]
    fn media_after(&self, vertex: &PathVertex, is_transmitted: bool) -> MediumStack {
        let Bsdf::Glass(glass) = vertex.bsdf else { return self.media };
        MediumStack::select(is_transmitted, glass.far_media, self.media)
    }
}
