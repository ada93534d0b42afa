//! The path tracer: unidirectional, with next-event estimation (NEE), multiple importance sampling (MIS) and Russian
//! roulette.
//!
//! A path is plain state, advanced by small steps that each device schedules in its own way. [`Path::advance`] shows
//! their order. Steps that do not take the scene are pure arithmetic: a CPU vectorises them over 8 or 16 paths, so they
//! return zeros rather than `None`. Participating media add the steps that `medium.rs` lists.

mod aov;
mod bake;
mod caustics;
mod direct_light;
mod emission;
mod fast_modes;
mod flags;
mod in_scattering;
mod medium;
mod medium_aov;
mod medium_scatter;
mod murky_glass;
mod photon;
mod photon_source;
mod ray_emission;
mod resolve_bsdf;
mod roulette_state;
mod scatter;
mod shade;
mod shadow_catcher;
mod sheets;
mod start_medium;
mod subsurface;
mod terminator;
mod transparency;

pub use aov::{Aov, AovLobe, AovState, VisibleHit};
pub use direct_light::ShadowRay;
pub use medium::Collision;
pub use photon::{Deposit, Particle};
pub use photon_source::PhotonSource;
pub use scatter::{GuidingRecord, ScatterSample};
pub use shade::TexturedHit;
pub use shadow_catcher::CatcherRay;
pub use start_medium::for_each_boundary;
pub use transparency::SeeThrough;

use crate::NONE;
use crate::features::Feature;
use crate::frame::{Frame, TILE_SIZE};
use crate::guiding::{GuidingCell, light_bin_of};
use crate::instance::InstanceTransform;
use crate::light::tree::BsdfProxy;
use crate::material::{Bsdf, BsdfFlags, Bxdf, DELTA_PDF, MediumStack};
use crate::material_inputs::orient_layers;
use crate::math::*;
use crate::query::{PrimitiveId, RayFilter};
use crate::sampler::{Sampler, to_unit_float};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction};
use bytemuck::{Pod, Zeroable};
use roulette_state::RouletteState;
use tandem_bvh::{Hit, Ray};

/// With [`Frame::BLUE_NOISE`], how many of each pixel's first samples use the blue noise sampler.
const BLUE_NOISE_SAMPLES: u32 = 8;

/// The state of a path between bounces.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Path {
    origin: Vec3,
    direction: Vec3,
    /// The primitive that the ray leaves.
    from: PrimitiveId,
    /// The BSDF proxy at the ray's origin, kept to evaluate the light sampling pdf for MIS.
    bsdf_proxy: BsdfProxy,
    /// BSDF pdf of `direction`, for MIS; it ignores path guiding. [`DELTA_PDF`] for a camera ray or a specular bounce,
    /// and 0 if NEE had the full weight.
    pdf: f32,
    /// `beta`: the product of `f cos / pdf` over the vertices so far, divided by the survival probabilities.
    throughput: Rgb,
    roulette: RouletteState,
    media: MediumStack,
    /// `1 / estimated pixel value`, set at the first guided vertex; 0 until then.
    importance: f32,
    /// [`Self::bounce`], and the [`flags`] above it.
    bounce_and_flags: u32,
    sampler: Sampler,
    /// Pixel index within the tile. On a GPU, the index of the path's accumulator instead.
    pub pixel: u32,
    /// Ray cone width at the origin, if the frame needs it. It is negated once the path has had a diffuse bounce.
    cone_width: f32,
}

/// Something with a ray to trace: a path or a shadow ray.
pub trait HasRay {
    /// Whether any hit will do, rather than the closest.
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
        RayFilter::new(self.from, PrimitiveId::NONE, self.ray_kind(), self.sampler.hash_seed(2 * self.bounce()))
    }
}

/// The random samples for one bounce.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct BounceSamples {
    pub light: [u32; 2],
    /// The reciprocal of their pdf, which is 1 unless guiding has warped them. At 0, no light is sampled.
    pub light_weight: f32,
    pub scatter: [u32; 2],
    roulette: f32,
    /// 1 for MIS between NEE and the scattered ray. 0 gives NEE the full weight for every light that it can sample.
    bsdf_mis: f32,
}

impl BounceSamples {
    /// Makes Russian roulette end the path at this vertex, and gives NEE the full weight.
    #[inline(always)]
    fn end_path(&mut self) {
        self.roulette = 1.0;
        self.bsdf_mis = 0.0;
    }
}

/// A scattering vertex of a path. [`Path::vertex`] makes one.
#[derive(Clone, Copy)]
pub struct PathVertex {
    pub surface: SurfaceInteraction,
    pub bsdf: Bsdf,
    pub samples: BounceSamples,
    pub cell: GuidingCell,
}

impl PathVertex {
    /// The shading frame, and `wo` in that frame.
    #[inline(always)]
    fn shading_frame(&self, path: &Path) -> (Mat3, Vec3) {
        let basis = match &self.bsdf {
            Bsdf::Layered(layered) if Feature::Layered.is_on() => {
                Mat3::basis_with_tangent(self.surface.shading_normal, layered.tangent)
            }
            _ => Mat3::basis_around(self.surface.shading_normal),
        };
        let wo = basis.apply(-path.direction);
        (basis, vec3(wo.x, wo.y, max(wo.z, 1e-6)))
    }

    #[inline(always)]
    fn bsdf_proxy(&self, path: &Path) -> BsdfProxy {
        let normal = self.surface.shading_normal;
        match self.bsdf {
            _ if self.bsdf.flags().contains(BsdfFlags::TRANSMISSION) => BsdfProxy::ISOTROPIC,
            Bsdf::Metal(metal) if Feature::Metal.is_on() => {
                BsdfProxy::glossy(normal, -path.direction, metal.ggx.alpha())
            }
            Bsdf::Principled(principled) if Feature::Principled.is_on() => BsdfProxy::glossy(
                normal,
                -path.direction,
                if principled.metallic > 0.5 { principled.ggx.alpha() } else { 1.0 },
            ),
            Bsdf::Layered(layered) if Feature::Layered.is_on() => {
                let is_glossy = (layered.metalness() > 0.5) & (layered.anisotropy == 0.0);
                BsdfProxy::glossy(normal, -path.direction, if is_glossy { layered.base.ggx.alpha() } else { 1.0 })
            }
            _ => BsdfProxy::diffuse(normal),
        }
    }

    /// See [`Bsdf::reflects_by_tail`].
    #[inline(always)]
    fn reflects_by_tail(&self, path: &Path, direction: Vec3) -> bool {
        Feature::Caustics.is_on() && self.bsdf.reflects_by_tail(self.surface.shading_normal, -path.direction, direction)
    }

    /// Positive if the BSDF takes `wi` as reflected, and negative if as transmitted.
    #[inline(always)]
    fn side(&self, wi: Vec3) -> f32 {
        match &self.bsdf {
            Bsdf::Layered(layered) if Feature::Layered.is_on() && layered.is_reflection(wi) => 1.0,
            _ => wi.z,
        }
    }

    /// Whether the BSDF and the geometric normal put a direction on the same side. If not, light would leak.
    #[inline(always)]
    fn is_same_side(&self, local: Vec3, world: Vec3) -> bool {
        self.side(local) * dot(world, self.surface.normal) > 0.0
    }
}

/// Veach's power heuristic: `w = pdf^2 / (pdf^2 + other_pdf^2)`. It is 1 for a delta distribution (infinite `pdf`).
#[inline(always)]
fn mis_weight(pdf: f32, other_pdf: f32) -> f32 {
    let ratio = div(other_pdf, pdf);
    if (pdf == f32::INFINITY) | (other_pdf == 0.0) { 1.0 } else { rcp(mad(ratio, ratio, 1.0)) }
}

/// Adds radiance to a pixel. This is the integrator's only guard against NaN and infinity.
#[inline(always)]
pub fn add_radiance(sum: &mut Rgb, radiance: Rgb) {
    if (radiance.x + radiance.y + radiance.z).is_finite() {
        *sum += radiance;
    }
}

impl Path {
    /// Starts a path with a camera ray.
    #[inline(always)]
    pub fn generate(frame: &Frame, [x, y]: [u32; 2], sample: u32) -> Self {
        let sampler = if frame.has(Frame::BLUE_NOISE) && sample < BLUE_NOISE_SAMPLES {
            Sampler::blue_noise(frame.seed, [x, y], sample)
        } else {
            Sampler::new(frame.seed, y.wrapping_mul(frame.width).wrapping_add(x), sample)
        };
        let [right, down, lens_u, lens_v] = sampler.get_2d_pair(0);
        let offset = frame.filter.sample([to_unit_float(right), to_unit_float(down)]);
        let (origin, direction) = frame.camera_ray([x, y], offset, [to_unit_float(lens_u), to_unit_float(lens_v)]);
        Self {
            media: MediumStack([frame.medium, NONE, NONE]),
            pixel: y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE,
            ..Self::new(origin, direction, sampler)
        }
    }

    #[inline(always)]
    fn new(origin: Vec3, direction: Vec3, sampler: Sampler) -> Self {
        Self {
            origin,
            direction,
            from: PrimitiveId::NONE,
            bsdf_proxy: BsdfProxy::ISOTROPIC,
            pdf: DELTA_PDF,
            throughput: splat(1.0),
            roulette: RouletteState::START,
            media: MediumStack::AIR,
            importance: 0.0,
            bounce_and_flags: 0,
            sampler,
            pixel: 0,
            cone_width: 0.0,
        }
    }

    /// Replaces the ray. For benchmarking traversal on given rays.
    pub fn with_ray(self, ray: &Ray) -> Self {
        Self { origin: ray.origin.into(), direction: ray.direction.into(), ..self }
    }

    #[inline(always)]
    pub fn direction(&self) -> Vec3 {
        self.direction
    }

    /// The instance of the latest hit.
    #[inline(always)]
    pub fn instance(&self) -> u32 {
        self.from.instance
    }

    #[inline(always)]
    pub fn surface(&self, local: &LocalInteraction, transform: &InstanceTransform) -> SurfaceInteraction {
        local.to_world(transform, self.direction)
    }

    /// The vertex at the end of the path's ray.
    #[inline(always)]
    pub fn vertex(
        &self,
        surface: SurfaceInteraction,
        mut bsdf: Bsdf,
        samples: BounceSamples,
        cell: GuidingCell,
    ) -> PathVertex {
        if let (true, Bsdf::Layered(layered)) = (Feature::Layered.is_on(), &mut bsdf) {
            orient_layers(layered, &surface, self.direction);
        }
        PathVertex { surface, bsdf, samples, cell }
    }

    #[inline(always)]
    pub fn draw_samples(&self) -> BounceSamples {
        let [light_u, light_v, bsdf_u, bsdf_v] = self.sampler.get_bounce_pair(self.bounce());
        let roulette = self.sampler.get_1d(self.bounce().wrapping_mul(2) | 1);
        BounceSamples {
            light: [light_u, light_v],
            light_weight: 1.0,
            scatter: [bsdf_u, bsdf_v],
            roulette,
            bsdf_mis: 1.0,
        }
    }

    /// Runs one whole bounce: shades `hit`, samples a light, and scatters. Emitted light and caustics are added to `sum`,
    /// and the shadow ray, if any, is returned with its surface for the caller to [lift](Self::lift_shadow_ray) and
    /// trace. The path continues if it then [`is_alive`](Self::is_alive). `on_scatter` gets what the vertex teaches the
    /// guiding field, and whether it has a shadow ray.
    #[inline(always)]
    pub fn advance(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        pixel_index: u32,
        sum: &mut Rgb,
        on_scatter: impl FnOnce(GuidingRecord, bool),
    ) -> Option<(ShadowRay, SurfaceInteraction)> {
        let interaction = if self.is_before_texel(frame) {
            Some(self.start_at_texel(scene, frame, pixel_index))
        } else {
            self.shade_hit::<true>(scene, frame, hit, sum)
        };
        let Some((local, bsdf)) = interaction else {
            self.throughput = splat(0.0);
            return None;
        };
        let surface = self.surface(&local, &scene.instances.get(self.instance()).transform);
        let mut samples = self.draw_samples();
        let guiding = &scene.resources.guiding;
        let is_guided = guiding.is_present() && bsdf.is_guided();
        let cell_index = is_guided.then(|| guiding.find_cell(&surface.guiding_key()));
        let cell = cell_index.map_or(GuidingCell::NONE, |cell_index| guiding.cells.get(cell_index));
        if let Some(cell_index) = cell_index {
            self.guide_light_sampling(guiding, frame, cell_index, self.reflected_throughput(&bsdf), &mut samples);
        }
        let mut vertex = self.vertex(surface, bsdf, samples, cell);
        if Feature::EnvironmentMap.is_on() && scene.lights.distant_clusters.has_choice() && !frame.uses_fast_modes() {
            vertex.samples = self.favour_distant_lights(&scene.lights.distant_clusters, &vertex);
        }
        let photons = &scene.resources.photons;
        if photons.settings.is_present()
            && let roulette = self.photon_roulette(&photons.settings)
            && let Some(photon) = self.start_photon_gather(frame, &surface, bsdf.flags(), roulette).run(photons)
        {
            add_radiance(sum, self.reflect_photon(&vertex, &photon));
        }
        // A GPU has only one register to spare for the record's light sample, so its bin takes the weight's lowest bits.
        let BounceSamples { light: light_randoms, light_weight, .. } = vertex.samples;
        let light_record = tandem_intrinsics::no_hoist(light_weight.to_bits() & !0xff | light_bin_of(light_randoms));
        let light = self.sample_direct_light(scene, frame, &mut vertex, pixel_index, sum);
        let shadow_ray = (max_component(light.value) > 0.0).then(
            #[inline(always)]
            || self.make_shadow_ray(&vertex, &light),
        );
        let scatter_sample = self.sample_direction::<true>(
            &vertex,
            cell_index.map(|cell_index| guiding.sample_bin(cell_index, samples.scatter[0])),
        );
        let bin_count = cell_index.map_or(0, |cell_index| guiding.bin_count(cell_index, scatter_sample.bin));
        let record = self.scatter(frame.first_hit_survival, &vertex, &scatter_sample, bin_count);
        let shadow_ray = shadow_ray.filter(ShadowRay::has_contribution);
        let record = GuidingRecord {
            light_bin: light_record & 0xff,
            light_weight: f32::from_bits(light_record & !0xff),
            ..record
        };
        on_scatter(record, shadow_ray.is_some());
        Some((shadow_ray?, surface))
    }

    #[inline(always)]
    pub fn is_alive(&self) -> bool {
        max_component(self.throughput) > 0.0
    }

    /// The medium stack of a ray that leaves the vertex.
    #[inline(always)]
    fn media_after(&self, vertex: &PathVertex, is_transmitted: bool) -> MediumStack {
        let Some(glass) = vertex.bsdf.as_glass() else { return self.media };
        MediumStack::select(is_transmitted, glass.far_media, self.media)
    }
}
