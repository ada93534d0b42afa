//! A path as four steps over plain state: generate, extend, shade and connect.

use crate::frame::Frame;
use crate::light::tree::Receiver;
use crate::material::{Bsdf, Lobe, SPECULAR};
use crate::math::*;
use crate::query::{Primitive, Query};
use crate::sampler::{Sampler, unit};
use crate::scene::Scene;
use crate::surface::Surface;
use core::ops::Range;
use tandem_bvh::{Hit, Ray, Traversal};

/// Roulette may end a path after this many bounces.
const SAFE_BOUNCES: u32 = 2;

/// The share of its length at which a shadow ray stops, clear of whatever the light is set into.
const SHADOW_REACH: f32 = 1.0 - 1e-5;

#[derive(Clone, Copy)]
pub struct Path {
    origin: Vec3,
    direction: Vec3,
    from: Primitive,
    /// As in the `Receiver` that a light was chosen for, where the ray starts.
    facing: Vec3,
    /// The density with which `direction` was chosen.
    pdf: f32,
    throughput: Rgb,
    /// Undoes, for roulette, what refraction did to the throughput: leaving the glass will give that back.
    refraction_gain: f32,
    /// Of the glass that the ray is in.
    absorption: Rgb,
    bounce: u32,
    sampler: Sampler,
    radiance: Rgb,
}

/// Light that reaches the camera unless something is in the way.
#[derive(Clone, Copy)]
pub struct Connection {
    pub ray: Ray,
    to: Primitive,
    radiance: Rgb,
}

impl Connection {
    pub const NONE: Self = Self {
        ray: Ray { origin: [0.0; 3], direction: [0.0; 3], far: 0.0 },
        to: Primitive::NONE,
        radiance: splat(0.0),
    };
}

pub struct Shaded {
    pub connection: Option<Connection>,
    pub goes_on: bool,
}

/// Veach's power heuristic. The pdf that was used may be infinite.
#[inline(always)]
fn mis_weight(used_pdf: f32, other_pdf: f32) -> f32 {
    if used_pdf == f32::INFINITY || other_pdf == 0.0 {
        return 1.0;
    }
    let ratio = div(other_pdf, used_pdf);
    rcp(mad(ratio, ratio, 1.0))
}

#[inline(always)]
fn attenuate(light: Rgb, absorption: Rgb, distance: f32) -> Rgb {
    if largest(absorption) == 0.0 {
        return light;
    }
    let depth = absorption * -distance;
    times(light, vec3(exp(depth.x), exp(depth.y), exp(depth.z)))
}

impl Path {
    #[inline(always)]
    pub fn generate(frame: &Frame, [x, y]: [u32; 2], sample: u32) -> Self {
        let sampler = Sampler::new(frame.seed, y * frame.width + x, sample);
        let [right, down, lens_u, lens_v] = sampler.pairs(0);
        let film = frame.film_point([x, y], [unit(right), unit(down)]);
        let (origin, direction) = frame.camera.ray(film, [unit(lens_u), unit(lens_v)]);
        Self {
            origin,
            direction,
            from: Primitive::NONE,
            facing: splat(0.0),
            pdf: SPECULAR,
            throughput: splat(1.0),
            refraction_gain: 1.0,
            absorption: frame.absorption,
            bounce: 0,
            sampler,
            radiance: splat(0.0),
        }
    }

    #[inline(always)]
    pub(crate) fn ray(&self) -> Ray {
        Ray { origin: self.origin.into(), direction: self.direction.into(), far: f32::MAX }
    }

    #[inline(always)]
    pub(crate) fn query<'a>(&self, scene: &'a Scene) -> Query<'a> {
        Query { scene, from: self.from, to: Primitive::NONE, salt: Some(self.sampler.salt(2 * self.bounce)) }
    }

    #[inline(always)]
    pub fn extend(&self, scene: &Scene, trees: &impl Traversal) -> Option<Hit> {
        self.query(scene).trace::<false>(trees, self.ray())
    }

    /// Adds what the ray found, and scatters it.
    #[inline(always)]
    pub fn shade(&mut self, scene: &Scene, frame: &Frame, hit: Option<Hit>) -> Shaded {
        const ENDED: Shaded = Shaded { connection: None, goes_on: false };
        let Some(hit) = hit else {
            let (radiance, light_pdf) = scene.lights.sky.evaluate(&scene.textures, self.direction);
            self.add_emission(attenuate(radiance, self.absorption, f32::MAX), light_pdf);
            return ENDED;
        };
        let instance = scene.instances.get(hit.instance);
        let mut surface = Surface::at(scene, &instance, &hit, self.origin, self.direction);
        if let (Bsdf::Glass(glass), false) = (&mut surface.material.bsdf, surface.is_front) {
            glass.ior = rcp(glass.ior);
        }
        self.throughput = attenuate(self.throughput, self.absorption, hit.t);
        if surface.is_front && surface.material.emits() {
            let receiver = Receiver { position: self.origin, normal: self.facing };
            let light_pdf =
                if self.pdf == SPECULAR { 0.0 } else { scene.lights.pdf(&instance, &hit, &receiver, self.direction) };
            self.add_emission(surface.material.emission, light_pdf);
        }
        if self.bounce == frame.bounces {
            return ENDED;
        }

        self.bounce += 1;
        self.from = Primitive::of(&hit);
        self.facing = if matches!(surface.material.bsdf, Bsdf::Glass(_)) { splat(0.0) } else { surface.shading_normal };
        let basis = Rows::basis_around(surface.shading_normal);
        let mut wo = basis.apply(-self.direction);
        wo.z = max(wo.z, 1e-6);
        let [light_u, light_v, bsdf_u, bsdf_v] = self.sampler.pairs(self.bounce);
        let connection = self.sample_light(scene, &surface, &basis, wo, [light_u, light_v]);
        let goes_on = self.scatter(&surface, &basis, wo, [unit(bsdf_u), unit(bsdf_v)]) && self.survives_roulette(frame);
        Shaded { connection, goes_on }
    }

    #[inline(always)]
    pub(crate) fn shadow_query<'a>(&self, scene: &'a Scene, connection: &Connection) -> Query<'a> {
        Query { scene, from: self.from, to: connection.to, salt: Some(self.sampler.salt(2 * self.bounce + 1)) }
    }

    #[inline(always)]
    pub fn connect(&mut self, scene: &Scene, trees: &impl Traversal, connection: &Connection) {
        if self.shadow_query(scene, connection).trace::<true>(trees, connection.ray).is_none() {
            self.gather(connection);
        }
    }

    #[inline(always)]
    pub(crate) fn gather(&mut self, connection: &Connection) {
        self.radiance += connection.radiance;
    }

    /// What the path has gathered. This is the one guard against values that overflowed on the way.
    #[inline(always)]
    pub fn radiance(&self) -> Rgb {
        if (self.radiance.x + self.radiance.y + self.radiance.z).is_finite() { self.radiance } else { splat(0.0) }
    }

    #[inline(always)]
    fn add_emission(&mut self, radiance: Rgb, light_pdf: f32) {
        self.radiance = scale_add(times(self.throughput, radiance), mis_weight(self.pdf, light_pdf), self.radiance);
    }

    #[inline(always)]
    fn sample_light(
        &self,
        scene: &Scene,
        surface: &Surface,
        basis: &Rows,
        wo: Vec3,
        random: [u32; 2],
    ) -> Option<Connection> {
        if surface.material.bsdf.is_specular() {
            return None;
        }
        let light =
            scene.lights.sample(scene, &Receiver { position: surface.position, normal: self.facing }, random)?;
        let wi = basis.apply(light.direction);
        let passes_through = side(surface, wi, light.direction)?;
        let scattered = surface.material.bsdf.evaluate(wo, wi)?;
        let origin = surface.origin(passes_through);
        let (direction, far) = light.end.map_or((light.direction, f32::MAX), |end| (end - origin, SHADOW_REACH));
        let arriving = attenuate(
            light.value,
            self.absorption_beyond(surface, passes_through),
            min(far * dot(direction, light.direction), f32::MAX),
        );
        let radiance = times(times(self.throughput, scattered.value), arriving) * mis_weight(light.pdf, scattered.pdf);
        let ray = Ray { origin: origin.into(), direction: direction.into(), far };
        (largest(radiance) > 0.0).then_some(Connection { ray, to: light.primitive, radiance })
    }

    #[inline(always)]
    fn scatter(&mut self, surface: &Surface, basis: &Rows, wo: Vec3, u: [f32; 2]) -> bool {
        let (sampler, bounce) = (self.sampler, self.bounce);
        let Some(sample) = surface.material.bsdf.sample(wo, u, || sampler.single(2 * bounce)) else { return false };
        let direction = normalize(basis.apply_transposed(sample.wi));
        let Some(passes_through) = side(surface, sample.wi, direction) else { return false };
        if let (Bsdf::Glass(glass), true) = (surface.material.bsdf, passes_through) {
            self.refraction_gain *= glass.ior * glass.ior;
        }
        self.absorption = self.absorption_beyond(surface, passes_through);
        self.throughput = times(self.throughput, sample.weight);
        (self.origin, self.direction, self.pdf) = (surface.origin(passes_through), direction, sample.pdf);
        largest(self.throughput) > 0.0
    }

    #[inline(always)]
    fn absorption_beyond(&self, surface: &Surface, passes_through: bool) -> Rgb {
        match surface.material.bsdf {
            Bsdf::Glass(glass) if passes_through && surface.is_front => glass.absorption,
            _ if passes_through => splat(0.0),
            _ => self.absorption,
        }
    }

    #[inline(always)]
    fn survives_roulette(&mut self, frame: &Frame) -> bool {
        let chance = match self.bounce {
            1 if self.pdf != SPECULAR => frame.survival,
            ..=SAFE_BOUNCES => 1.0,
            _ => sqrt(largest(self.throughput) * self.refraction_gain),
        };
        if chance >= 1.0 {
            return true;
        }
        self.throughput *= rcp(chance);
        self.sampler.single(2 * self.bounce + 1) < chance
    }
}

/// Whether a direction passes through the surface; `None` if the shading normal and the true one disagree on that,
/// since light would leak.
#[inline(always)]
fn side(surface: &Surface, local: Vec3, world: Vec3) -> Option<bool> {
    (local.z * dot(world, surface.normal) > 0.0).then_some(local.z < 0.0)
}

/// How a GPU schedules the steps: the sum of a pixel's samples, in order, and the number of rays traced. The loop
/// starts the next path as soon as one ends, so that the lanes of a warp stay together.
#[inline(always)]
pub fn sum_pixel(
    scene: &Scene,
    trees: &impl Traversal,
    frame: &Frame,
    pixel: [u32; 2],
    samples: Range<u32>,
) -> (Rgb, u32) {
    let (mut sum, mut rays, mut sample) = (splat(0.0), 0, samples.start);
    let mut path = Path::generate(frame, pixel, sample);
    while sample < samples.end {
        let hit = path.extend(scene, trees);
        let shaded = path.shade(scene, frame, hit);
        rays += 1;
        if let Some(connection) = &shaded.connection {
            path.connect(scene, trees, connection);
            rays += 1;
        }
        if !shaded.goes_on {
            sum += path.radiance();
            sample += 1;
            if sample < samples.end {
                path = Path::generate(frame, pixel, sample);
            }
        }
    }
    (sum, rays)
}
