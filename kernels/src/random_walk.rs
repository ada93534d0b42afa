//! A random walk inside one instance, for [subsurface scattering](crate::path): Chiang et al., "Practical and Controllable
//! Subsurface Scattering for Production Path Tracing" (2016).
//!
//! A step is [`RandomWalk::trace`] and then [`RandomWalk::advance`], which is pure arithmetic that a CPU vectorises.

use crate::NONE;
use crate::exponential::{sample_optical_depth, transmittance};
use crate::instance::PrimitiveId;
use crate::material::dispersion::pick_channel;
use crate::material::{HenyeyGreenstein, Material, Subsurface};
use crate::math::*;
use crate::sampler::RandomStream;
use crate::scene::Scene;
use crate::surface::SurfaceInteraction;
use crate::tracking::boundary::{Boundary, MIN_SEPARATION};
use crate::volume::Volume;
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Hit, Ray, Traversal};

/// A walk that takes more steps than these leaves where it entered, so that its light is not lost.
const MAX_STEPS: u32 = 256;
const MAX_STEPS_IF_OPEN: u32 = 16;
/// A walk starts one ray offset deep. With a mean free path of only a few of those, too much of its light would be absorbed.
const MIN_PATH_IN_OFFSETS: f32 = 100.0;
/// The walk plays Russian roulette below this throughput.
const ROULETTE_WEIGHT: f32 = 0.6;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RandomWalk {
    origin: Vec3,
    direction: Vec3,
    /// The distance to the next collision.
    length: f32,
    pub(crate) throughput: Rgb,
    roulette_scale: f32,
    extinction: Rgb,
    albedo: Rgb,
    anisotropy: f32,
    /// The surface's colour at the entry.
    color: Rgb,
    instance: u32,
    /// The triangle that the ray leaves, if any.
    from_triangle: u32,
    /// [`Crossing::side`] for a face that leads in.
    inward_side: f32,
    /// The number of the mesh's shells that the walk is inside, which is above 1 where it intersects itself.
    winding: f32,
    steps_left: u32,
    random: RandomStream,
}

/// The hit of a step's ray on the surface, in a form that vectorises.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Crossing {
    /// Infinite if the ray misses.
    t: f32,
    triangle: u32,
    /// 1 on the front, and -1 on the back.
    side: f32,
}

#[inline(always)]
fn side_of(is_front: bool) -> f32 {
    if is_front { 1.0 } else { -1.0 }
}

impl Crossing {
    #[inline(always)]
    pub fn of(hit: Option<Hit>) -> Self {
        let none = Self { t: f32::INFINITY, triangle: NONE, side: 0.0 };
        hit.map_or(none, |hit| Self { t: hit.t, triangle: hit.triangle, side: side_of(hit.is_front) })
    }
}

/// The single-scattering albedo with which a thick slab has this colour: van de Hulst's formula, as inverted by Kulla and
/// Conty, "Revisiting Physically Based Shading at Imageworks" (2017).
#[inline(always)]
fn single_scattering_albedo(color: f32, anisotropy: f32) -> f32 {
    let color = clamp(color, 0.0, 1.0);
    let s = mad(4.208_63, color, 4.097_12) - sqrt(mad(mad(17.712_6, color, 41.680_8), color, 9.592_17));
    clamp(div(mad(-s, s, 1.0), mad(-anisotropy * s, s, 1.0)), 0.0, 1.0)
}

/// How a path enters the surface.
pub(crate) struct WalkStart {
    pub surface: SurfaceInteraction,
    pub primitive: PrimitiveId,
    pub direction: Vec3,
    pub throughput: Rgb,
    pub roulette_scale: f32,
    pub color: Rgb,
    /// Stratified numbers for the first step's length.
    pub u: [f32; 2],
    pub seed: u32,
}

impl RandomWalk {
    #[inline(always)]
    pub(crate) fn new(Subsurface { extinction, anisotropy }: Subsurface, start: &WalkStart) -> Self {
        let invert = |color: f32| single_scattering_albedo(color, anisotropy);
        let mut walk = Self {
            origin: start.surface.spawn_origin(true),
            direction: start.direction,
            length: 0.0,
            throughput: start.throughput,
            roulette_scale: start.roulette_scale,
            extinction: vec_min(extinction, splat(rcp(MIN_PATH_IN_OFFSETS * start.surface.ray_offset.abs()))),
            albedo: vec3(invert(start.color.x), invert(start.color.y), invert(start.color.z)),
            anisotropy,
            color: start.color,
            instance: start.primitive.instance,
            from_triangle: start.primitive.triangle,
            inward_side: side_of(start.surface.is_front()),
            winding: 1.0,
            steps_left: MAX_STEPS,
            random: RandomStream::new(start.seed),
        };
        walk.sample_length(start.u);
        walk
    }

    /// The length follows one channel, which is picked in proportion to the throughput.
    #[inline(always)]
    fn sample_length(&mut self, [u_hero, u_length]: [f32; 2]) {
        let (hero, _) = pick_channel(self.throughput, u_hero);
        self.length = div(sample_optical_depth(u_length), component(self.extinction, hero));
    }

    #[inline(always)]
    fn is_at_first_step(&self) -> bool {
        self.steps_left == MAX_STEPS
    }

    /// Whether it has left through the surface, at the hit of its last [`Self::ray`].
    #[inline(always)]
    pub(crate) fn has_left(&self) -> bool {
        self.winding == 0.0
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.has_left() | (self.steps_left == 0) | (max_component(self.throughput) <= 0.0)
    }

    /// The first ray goes on past its collision, to tell whether the mesh is open.
    #[inline(always)]
    pub(crate) fn ray(&self) -> Ray {
        let t_max = if self.is_at_first_step() { Volume::MAX_DISTANCE } else { self.length };
        Ray { origin: self.origin.into(), direction: self.direction.into(), t_max }
    }

    #[inline(always)]
    pub fn trace(&self, scene: &Scene, bvh: &impl Traversal) -> Option<Hit> {
        let boundary = Boundary {
            scene,
            instance: self.instance,
            closed_mesh: NONE,
            includes: |material: u32| scene.materials.get(material).has_flag(Material::SUBSURFACE),
            from_triangle: self.from_triangle,
            t_min: 0.0,
        };
        boundary.next_crossing(bvh, &self.ray())
    }

    /// Moves to the crossing or to the collision, whichever is nearer, with MIS between the channels.
    ///
    /// If nothing lies behind the entry, the mesh is open and walks would get lost. Such a walk is short and absorbs
    /// nothing, and takes the surface's colour as it is.
    #[inline(always)]
    pub fn advance(&mut self, crossing: Crossing) {
        let crosses = crossing.t < self.length;
        let distance = min(crossing.t, self.length);
        let transmitted = transmittance(self.extinction, distance);
        let value = select(crosses, transmitted, mul(transmitted, self.extinction));
        let pdf = div(dot(self.throughput, value), 3.0 * mean(self.throughput));
        self.throughput = select(pdf > 0.0, mul(self.throughput, value) * rcp(pdf), splat(0.0));

        let is_open = self.is_at_first_step() & (crossing.t == f32::INFINITY);
        self.throughput = select(is_open, mul(self.throughput, self.color), self.throughput);
        self.albedo = select(is_open, splat(1.0), self.albedo);
        self.steps_left = if is_open { MAX_STEPS_IF_OPEN } else { self.steps_left }.wrapping_sub(1);

        self.winding += if crosses { crossing.side * self.inward_side } else { 0.0 };
        self.from_triangle = if crosses { crossing.triangle } else { NONE };
        let travel = if crosses { distance * (1.0 + MIN_SEPARATION) } else { distance };
        self.origin = select(self.has_left(), self.origin, scale_add(self.direction, travel, self.origin));

        let phase = HenyeyGreenstein { g: self.anisotropy };
        let scattered = phase.sample(self.direction, [self.random.next_f32(), self.random.next_f32()]);
        self.direction = select(crosses, self.direction, scattered);
        let scattered_throughput = mul(self.throughput, self.albedo);
        let survival = min(max_component(scattered_throughput) * self.roulette_scale * (1.0 / ROULETTE_WEIGHT), 1.0);
        let weight = if self.random.next_f32() < survival { rcp(survival) } else { 0.0 };
        self.throughput = select(crosses, self.throughput, scattered_throughput * weight);
        let u = [self.random.next_f32(), self.random.next_f32()];
        self.sample_length(u);
    }
}
