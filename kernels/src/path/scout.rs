//! What the camera sees, apart from how it is lit: for the denoiser, for layers and for alpha.

use super::{Bounce, Connection, HasRay, Path};
use crate::features::Feature;
use crate::frame::Frame;
use crate::guide::Cell;
use crate::instance::Shape;
use crate::light::LightSample;
use crate::material::{Bsdf, Diffuse, Material, Media, SPECULAR};
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::surface::{Patch, Surface, material_at};
use tandem_bvh::{Hit, Ray, Traversal};

/// Mirrors and glass that a ray is followed through, and the alpha up to which they count as such.
const MOST_BOUNCES: u32 = 6;
const SHARP_ALPHA: f32 = 0.011;

/// Mirrors and glass are looked through, so that what they show has edges and texture as well.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Surfaces {
    /// Light that is seen by way of them counts as a colour.
    pub albedo: Rgb,
    pub normal: Vec3,
    /// Of what is seen directly.
    pub emission: Rgb,
    /// From where the point is to where it was in the frame before.
    pub motion: Vec3,
    /// One over the depth at which it seems to be; and 1 or 0 for whether it is specular, and whether it is opaque.
    pub shape: Vec3,
    /// For a shadow catcher: 1, the light that would fall on it, and how much of that is held back.
    pub shadow: Vec3,
}

impl Surfaces {
    #[inline(always)]
    pub fn planes(&self) -> [Vec3; 6] {
        [self.albedo, self.normal, self.emission, self.motion, self.shape, self.shadow]
    }
}

/// A ray that a sharp surface sends on.
#[derive(Clone, Copy)]
struct Branch {
    origin: Vec3,
    direction: Vec3,
    weight: Rgb,
    media: Media,
}

impl Path {
    /// The stronger way on from a sharp surface, and the weaker, whose weight may be zero.
    #[inline(always)]
    fn branches(&self, surface: &Surface, bsdf: &Bsdf) -> Option<[Branch; 2]> {
        let (normal, view) = (surface.shading_normal, -self.direction);
        let (cos, origin) = (max(dot(view, normal), 1e-6), surface.origin(false));
        let mirrored = |color| Branch {
            origin,
            direction: reflect(view, normal),
            weight: times(self.throughput, color),
            media: self.media,
        };
        let color = match *bsdf {
            Bsdf::Mirror(mirror) => mirror.color,
            Bsdf::Metal(metal) if metal.ggx.alpha() < SHARP_ALPHA => metal.reflectance(cos),
            Bsdf::Principled(it) if it.metallic > 0.9 && it.ggx.alpha() < SHARP_ALPHA => it.color,
            Bsdf::Glass(glass) if glass.ggx.alpha() < SHARP_ALPHA => {
                let ((reflectance, refracted), ratio) = (glass.fresnel(cos), rcp(glass.ior));
                let through = Branch {
                    origin: surface.origin(true),
                    direction: normalize(scale_add(normal, mad(cos, ratio, -refracted), view * -ratio)),
                    weight: times(self.throughput, glass.tint) * (1.0 - reflectance),
                    media: glass.beyond,
                };
                let back = mirrored(splat(reflectance));
                return Some(if reflectance > 0.5 { [back, through] } else { [through, back] });
            }
            _ => return None,
        };
        Some([mirrored(color), mirrored(splat(0.0))])
    }

    /// For a new path, whose hit may be known. It splits once, at the first surface. Also gives the rays that it traced.
    #[inline(always)]
    pub fn scout(
        mut self,
        scene: &Scene,
        trees: &impl Traversal,
        frame: &Frame,
        mut known: Option<Option<Hit>>,
    ) -> (Surfaces, u32) {
        let frame = Frame { bounces: frame.bounces.min(MOST_BOUNCES) + 1, ..*frame };
        let (mut found, mut rays, slant) = (Surfaces::default(), 0, dot(self.direction, frame.camera.axes.0[2]));
        let mut aside =
            Branch { origin: self.origin, direction: self.direction, weight: splat(0.0), media: self.media };
        // The main branch gives the normal. While it has met only flat mirrors, it also gives the depth.
        let (mut first, mut is_main, mut is_flat, mut distance) = (Primitive::NONE, true, true, 0.0);
        loop {
            let hit = match known.take() {
                Some(hit) => hit,
                None => self.sieve().over(scene).trace::<false>(trees, self.ray()),
            };
            rays += 1;
            if Feature::Panes.is_on() && scene.has_panes != 0 {
                let ray = Ray { far: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() };
                let mut seen = Connection { ray, sieve: self.sieve(), radiance: self.throughput, pixel: 0 };
                seen.cross_panes(scene, trees);
                self.throughput = seen.radiance;
            }
            let (is_first, mut light) = (self.bounce == 0, splat(0.0));
            let is_direct = is_first && self.throughput == splat(1.0);
            if is_main && is_flat {
                distance += hit.map_or(f32::INFINITY, |hit| hit.t);
            }
            if let (true, Some(hit)) = (is_first, &hit) {
                if frame.has(Frame::TRANSPARENT) && scene.materials.get(material_at(scene, hit)).is(Material::CATCHER) {
                    return (Surfaces { shadow: self.catch_shadow(scene, trees, hit), ..found }, 3);
                }
                (found.motion, found.shape.z, first) = (self.motion(scene, hit), 1.0, Primitive::of(hit));
            }

            let arrival = self.arrive(scene, &frame, hit, &mut light);
            (found.emission, found.albedo) =
                (choose(is_direct, light, found.emission), found.albedo + choose(is_direct, splat(0.0), light));
            let mut next = aside;
            let surface =
                arrival.map(|(patch, bsdf)| (self.surface(&patch, &scene.instances.get(self.instance()).pose), bsdf));
            match surface.and_then(|(surface, bsdf)| Some((surface, self.branches(&surface, &bsdf)?, bsdf))) {
                Some((surface, [strong, weak], bsdf)) => {
                    let is_round = matches!(scene.instances.get(self.instance()).shape, Shape::Sphere);
                    is_flat &= !is_round
                        && !matches!(bsdf, Bsdf::Glass(_))
                        && dot(surface.normal, surface.shading_normal) > 0.999_99;
                    (next, found.shape.y) = (strong, 1.0);
                    if is_first {
                        (aside, found.normal) = (weak, surface.shading_normal);
                    }
                }
                None => {
                    if let Some((surface, bsdf)) = surface {
                        found.albedo += times(self.throughput, bsdf.albedo());
                        found.normal = choose(is_main, surface.shading_normal, found.normal);
                    }
                    if !is_main || largest(aside.weight) < 0.01 {
                        found.shape.x = rcp(max(distance * slant, 1e-12));
                        return (found, rays);
                    }
                    (is_main, self.from, self.bounce) = (false, first, 1);
                }
            }
            (self.origin, self.direction, self.throughput) = (next.origin, next.direction, next.weight);
            (self.media, self.pdf) = (next.media, SPECULAR);
        }
    }

    #[inline(always)]
    fn motion(&self, scene: &Scene, hit: &Hit) -> Vec3 {
        if hit.instance >= scene.aids.past.len() {
            return splat(0.0);
        }
        let (now, past) = (scene.instances.get(hit.instance), scene.aids.past.get(hit.instance));
        let local = now.local_point(scale_add(self.direction, hit.t, self.origin));
        let moved =
            past.pose.to_world.apply(local) - now.pose.to_world.apply(local) + (past.pose.position - now.pose.position);
        choose(past.determinant > 0.0, moved, splat(0.0))
    }

    /// As in [`Surfaces::shadow`], from one light and one direction of the sky.
    #[inline(always)]
    fn catch_shadow(mut self, scene: &Scene, trees: &impl Traversal, hit: &Hit) -> Vec3 {
        let (patch, material, ..) = Patch::at(scene, hit, self.origin, self.direction);
        (self.bounce, self.from) = (1, Primitive::of(hit));
        let (surface, bsdf) =
            (self.surface(&patch, &scene.instances.get(hit.instance).pose), scene.materials.get(material).bsdf);
        let bounce = Bounce {
            surface,
            bsdf: Bsdf::Diffuse(Diffuse { color: bsdf.albedo() }),
            dice: self.roll(),
            cell: Cell::NONE,
        };
        let lamp =
            self.pick_light(scene, &bounce).map_or(LightSample::NONE, |pick| self.sample_light(scene, &bounce, &pick));
        let lamp = self.connect(&bounce, &LightSample { pdf: f32::INFINITY, ..lamp });
        let proposal = self.propose(&bounce, 0);
        self.scatter(1.0, &bounce, &proposal, 0);
        let (sky, sampled) = scene.lights.sky.evaluate(&scene.textures, self.direction);
        let radiance = times(sky, self.throughput) * f32::from(sampled == 0.0);
        let mut shadow = vec3(1.0, 0.0, 0.0);
        for is_sky in bits(u32::from(lamp.is_worth_a_ray()) | u32::from(largest(radiance) > 0.0) << 1) {
            let ray = if is_sky == 0 {
                lamp
            } else {
                Connection { ray: self.ray(), sieve: self.sieve(), radiance, pixel: 0 }
            };
            let is_blocked = ray.sieve.over(scene).trace::<true>(trees, ray.ray).is_some();
            shadow += vec3(0.0, 1.0, f32::from(is_blocked)) * luminance(ray.radiance);
        }
        shadow
    }
}
