//! A path as small steps over plain state, which each device schedules as suits it. [`Path::advance`] shows their
//! order.
//!
//! The steps that are not handed the scene only do arithmetic. A CPU takes those for eight paths at once, so they give
//! zeros rather than `None`.

mod arrive;
mod bake;
mod connect;
mod scatter;
mod scout;
mod shortcut;

pub use connect::Connection;
pub use scatter::{Proposal, Trail};
pub use scout::Plane;

use crate::NONE;
use crate::features::Feature;
use crate::frame::{Frame, TILE_SIZE};
use crate::guide::Cell;
use crate::instance::Pose;
use crate::light::tree::Facing;
use crate::material::{Bsdf, Media, SPECULAR};
use crate::math::*;
use crate::query::{Primitive, Sieve};
use crate::sampler::{Sampler, unit};
use crate::scene::Scene;
use crate::surface::{Patch, Surface};
use tandem_bvh::{Hit, Ray};

/// Of each pixel, under [`Frame::BLUE_NOISE`].
const SHARED_SAMPLES: u32 = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Path {
    origin: Vec3,
    direction: Vec3,
    from: Primitive,
    /// As in the `Receiver` that a light was chosen for, where the ray starts.
    facing: Facing,
    /// The density with which the material alone gives `direction`.
    pdf: f32,
    throughput: Rgb,
    /// Undoes, for roulette, what refraction and the guide did to the throughput: neither makes a path worth less.
    gain: f32,
    media: Media,
    /// One over what its pixel is thought to show; 0 until a guide has had its say.
    importance: f32,
    bounce: u32,
    sampler: Sampler,
    /// In its tile. A GPU puts there where the path's light goes.
    pub pixel: u32,
    /// The ray's width where it starts, if the frame has a use for that; negative once it has had a matte bounce.
    cone: f32,
}

/// What waits for a ray to be traced.
pub trait HasRay {
    /// Rather than at the nearest hit.
    const STOPS_AT_ANY: bool;

    fn ray(&self) -> Ray;

    fn sieve(&self) -> Sieve;
}

impl HasRay for Path {
    const STOPS_AT_ANY: bool = false;

    #[inline(always)]
    fn ray(&self) -> Ray {
        Ray { origin: self.origin.into(), direction: self.direction.into(), far: f32::MAX }
    }

    #[inline(always)]
    fn sieve(&self) -> Sieve {
        Sieve { from: self.from, to: Primitive::NONE, salt: self.sampler.salt(2 * self.bounce) }
    }
}

/// The random numbers of one bounce.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dice {
    light: [u32; 2],
    pub scatter: [u32; 2],
    roulette: f32,
    /// 1, or 0 if the light sample takes all the credit for the lights that it can find, and the next ray none.
    credit: f32,
}

impl Dice {
    #[inline(always)]
    fn end_path(&mut self) {
        (self.roulette, self.credit) = (1.0, 0.0);
    }
}

/// Where a path bounces.
#[derive(Clone, Copy)]
pub struct Bounce {
    pub surface: Surface,
    pub bsdf: Bsdf,
    pub dice: Dice,
    pub cell: Cell,
}

impl Bounce {
    /// The frame that materials work in, and in it the direction that the path came from.
    #[inline(always)]
    fn frame(&self, path: &Path) -> (Rows, Vec3) {
        let basis = Rows::basis_around(self.surface.shading_normal);
        let wo = basis.apply(-path.direction);
        (basis, vec3(wo.x, wo.y, max(wo.z, 1e-6)))
    }

    #[inline(always)]
    fn facing(&self, path: &Path) -> Facing {
        let normal = self.surface.shading_normal;
        match self.bsdf {
            Bsdf::Glass(_) => Facing::ALL_WAYS,
            Bsdf::Metal(metal) if Feature::Metal.is_on() => Facing::glossy(normal, -path.direction, metal.ggx.alpha()),
            Bsdf::Principled(surface) if Feature::Principled.is_on() => {
                Facing::glossy(normal, -path.direction, if surface.metallic > 0.5 { surface.ggx.alpha() } else { 1.0 })
            }
            _ => Facing::matte(normal),
        }
    }

    /// Whether the shading normal and the true one agree on a direction's side. If not, light would leak.
    #[inline(always)]
    fn is_clear(&self, local: Vec3, world: Vec3) -> bool {
        local.z * dot(world, self.surface.normal) > 0.0
    }
}

/// Veach's power heuristic. The pdf that was used may be infinite.
#[inline(always)]
fn mis_weight(used_pdf: f32, other_pdf: f32) -> f32 {
    let ratio = div(other_pdf, used_pdf);
    if (used_pdf == f32::INFINITY) | (other_pdf == 0.0) { 1.0 } else { rcp(mad(ratio, ratio, 1.0)) }
}

/// Adds light to a pixel. This is the one guard against values that overflowed on the way.
#[inline(always)]
pub fn gather(sum: &mut Rgb, radiance: Rgb) {
    if (radiance.x + radiance.y + radiance.z).is_finite() {
        *sum += radiance;
    }
}

impl Path {
    #[inline(always)]
    pub fn generate(frame: &Frame, [x, y]: [u32; 2], sample: u32) -> Self {
        let sampler = if frame.has(Frame::BLUE_NOISE) && sample < SHARED_SAMPLES {
            Sampler::shared(frame.seed, [x, y], sample)
        } else {
            Sampler::new(frame.seed, y.wrapping_mul(frame.width).wrapping_add(x), sample)
        };
        let [right, down, lens_u, lens_v] = sampler.pairs(0);
        let film = frame.film_point([x, y], frame.filter.place([unit(right), unit(down)]));
        let (origin, direction) = frame.camera.ray(film, [unit(lens_u), unit(lens_v)]);
        Self {
            origin,
            direction,
            from: Primitive::NONE,
            facing: Facing::ALL_WAYS,
            pdf: SPECULAR,
            throughput: splat(1.0),
            gain: 1.0,
            media: Media([frame.medium, NONE, NONE]),
            importance: 0.0,
            bounce: 0,
            sampler,
            pixel: y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE,
            cone: 0.0,
        }
    }

    /// For timing traversal on rays from elsewhere.
    pub fn along(self, ray: &Ray) -> Self {
        Self { origin: ray.origin.into(), direction: ray.direction.into(), ..self }
    }

    /// That it has last arrived at.
    #[inline(always)]
    pub fn instance(&self) -> u32 {
        self.from.instance
    }

    #[inline(always)]
    pub fn surface(&self, patch: &Patch, pose: &Pose) -> Surface {
        patch.seen_along(pose, self.direction)
    }

    #[inline(always)]
    pub fn roll(&self) -> Dice {
        let [light_u, light_v, bsdf_u, bsdf_v] = self.sampler.pairs(self.bounce);
        let roulette = self.sampler.single(self.bounce.wrapping_mul(2) | 1);
        Dice { light: [light_u, light_v], scatter: [bsdf_u, bsdf_v], roulette, credit: 1.0 }
    }

    /// All the steps from one ray to the next, for one path at a time. It goes on if it then
    /// [`is_alive`](Self::is_alive).
    #[inline(always)]
    pub fn advance(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        slot: u32,
        sum: &mut Rgb,
    ) -> Option<Connection> {
        let arrival =
            if self.is_to_land(frame) { Some(self.land(scene, slot)) } else { self.arrive(scene, frame, hit, sum) };
        let Some((patch, bsdf)) = arrival else {
            self.throughput = splat(0.0);
            return None;
        };
        let (surface, dice) = (self.surface(&patch, &scene.instances.get(self.instance()).pose), self.roll());
        let guide = &scene.aids.guide;
        let is_guided = guide.is_present() && bsdf.matte_color().is_some();
        let place = is_guided.then(|| guide.find(&surface.key()));
        let mut bounce = Bounce { surface, bsdf, dice, cell: place.map_or(Cell::NONE, |place| guide.cells.get(place)) };
        let light = self.find_light(scene, frame, &mut bounce, slot, sum);
        let connection = (largest(light.value) > 0.0).then(
            #[inline(always)]
            || self.connect(&bounce, &light),
        );
        let proposal = self.propose(&bounce, place.map_or(0, |place| guide.draw(place, dice.scatter[0])));
        let tickets = place.map_or(0, |place| guide.tickets(place, proposal.bin));
        self.scatter(frame.survival, &bounce, &proposal, tickets);
        connection.filter(Connection::is_worth_a_ray)
    }

    #[inline(always)]
    pub fn is_alive(&self) -> bool {
        largest(self.throughput) > 0.0
    }

    #[inline(always)]
    fn media_beyond(&self, bounce: &Bounce, passes_through: bool) -> Media {
        let Bsdf::Glass(glass) = bounce.bsdf else { return self.media };
        Media::choose(passes_through, glass.beyond, self.media)
    }
}
