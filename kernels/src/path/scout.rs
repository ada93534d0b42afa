//! What the camera sees, apart from how it is lit: for the denoiser, for layers and for alpha.

use super::{Bounce, Connection, HasRay, Path};
use crate::features::Feature;
use crate::frame::Frame;
use crate::guide::Cell;
use crate::instance::Shape;
use crate::light::LightSample;
use crate::material::{Bsdf, Diffuse, Material};
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::surface::{Patch, Surface, material_at};
use tandem_bvh::{Hit, Ray, Traversal};

/// Mirrors and glass that a ray is followed through, and the alpha up to which they count as such.
const MOST_BOUNCES: u32 = 6;
const SHARP_ALPHA: f32 = 0.011;

/// The planes of [`Layer::Surfaces`](crate::frame::Layer::Surfaces). Mirrors and glass are looked through, so that what
/// they show has edges and texture as well.
#[derive(Clone, Copy)]
pub enum Plane {
    /// Light that is seen by way of them counts as a colour.
    Albedo,
    Normal,
    /// Of what is seen directly.
    Emission,
    /// From where the point is to where it was in the frame before.
    Motion,
    /// One over the depth at which it seems to be; and 1 or 0 for whether it is specular, and whether it is opaque.
    Shape,
    /// For a shadow catcher: 1, the light that would fall on it, and how much of that is held back.
    Shadow,
}

/// What is at the end of one ray.
#[derive(Default)]
struct Sight {
    light: Rgb,
    albedo: Rgb,
    normal: Vec3,
    /// The share of the way on that is not taken.
    weaker: f32,
    is_surface: bool,
    is_sharp: bool,
    is_flat: bool,
}

#[inline(always)]
fn is_catcher(scene: &Scene, hit: &Hit) -> bool {
    scene.materials.get(material_at(scene, hit)).is(Material::CATCHER)
}

impl Path {
    /// Goes on from a surface if that is sharp, by the stronger way unless it `takes_weaker`, and gives the weaker's share.
    #[inline(always)]
    fn follow(&mut self, surface: &Surface, bsdf: &Bsdf, takes_weaker: bool) -> Option<f32> {
        let (normal, view) = (surface.shading_normal, -self.direction);
        let (cos, mut direction, mut passes, mut weaker) =
            (max(dot(view, normal), 1e-6), reflect(view, normal), false, 0.0);
        let weight = match *bsdf {
            Bsdf::Mirror(mirror) => mirror.color,
            Bsdf::Metal(metal) if metal.ggx.alpha() < SHARP_ALPHA => metal.reflectance(cos),
            Bsdf::Principled(it) if it.metallic > 0.9 && it.ggx.alpha() < SHARP_ALPHA => it.color,
            Bsdf::Glass(glass) if glass.ggx.alpha() < SHARP_ALPHA => {
                let ((reflectance, refracted), ratio) = (glass.fresnel(cos), rcp(glass.ior));
                (passes, weaker) = ((reflectance > 0.5) == takes_weaker, min(reflectance, 1.0 - reflectance));
                if passes {
                    direction = normalize(scale_add(normal, mad(cos, ratio, -refracted), view * -ratio));
                    self.media = glass.beyond;
                }
                choose(passes, glass.tint * (1.0 - reflectance), splat(reflectance))
            }
            _ => return None,
        };
        (self.origin, self.direction) = (surface.origin(passes), direction);
        self.throughput = times(self.throughput, weight);
        Some(weaker)
    }

    /// Arrives at the hit, and [follows](Self::follow) it. Inlined late, it leaves nothing for a loop to carry.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn look(&mut self, scene: &Scene, frame: &Frame, hit: Option<Hit>, takes_weaker: bool) -> Sight {
        let mut sight = Sight::default();
        let Some((patch, bsdf)) = self.arrive(scene, frame, hit, &mut sight.light) else { return sight };
        let instance = scene.instances.get(self.instance());
        let surface = self.surface(&patch, &instance.pose);
        let weaker = self.follow(&surface, &bsdf, takes_weaker);
        let is_bent = !matches!(instance.shape, Shape::Mesh(_) | Shape::Plane) || matches!(bsdf, Bsdf::Glass(_));
        Sight {
            albedo: bsdf.albedo(),
            normal: surface.shading_normal,
            weaker: weaker.unwrap_or(0.0),
            is_surface: true,
            is_sharp: weaker.is_some(),
            is_flat: !is_bent && dot(surface.normal, surface.shading_normal) > 0.999_99,
            ..sight
        }
    }

    /// Tints the path by the panes before `far`, if there are any. It is inlined late for the same reason.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn look_through_panes(&mut self, scene: &Scene, trees: &impl Traversal, far: f32) -> bool {
        let ray = Ray { far, ..self.ray() };
        let mut seen = Connection { ray, sieve: self.sieve(), radiance: self.throughput, pixel: 0 };
        seen.cross_panes(scene, trees);
        let has_crossed = largest(abs(seen.radiance - self.throughput)) > 0.0;
        if has_crossed {
            (self.throughput, self.from) = (seen.radiance, Primitive::PANE);
        }
        has_crossed
    }

    /// Hands `add` what a new path sees, whose hit may be known. At each sharp surface it takes the stronger way on. If
    /// the first has a weaker one that matters, this says so, and is to be called again with `is_aside` for the colour
    /// of that. It also gives the rays that it traced.
    #[inline(always)]
    pub fn scout(
        mut self,
        scene: &Scene,
        trees: &impl Traversal,
        frame: &Frame,
        mut known: Option<Option<Hit>>,
        is_aside: bool,
        mut add: impl FnMut(Plane, Vec3),
    ) -> (u32, bool) {
        let frame = Frame { bounces: frame.bounces.min(MOST_BOUNCES) + 1, ..*frame };
        let (mut rays, slant, mut normal) = (0, dot(self.direction, frame.camera.axes.0[2]), splat(0.0));
        // While it has met only flat mirrors, the depth goes on behind them.
        let (mut splits, mut is_opaque, mut is_flat, mut depth) = (false, false, true, 0.0);
        loop {
            let hit = match known.take() {
                Some(hit) => hit,
                None => self.sieve().over(scene).trace::<false>(trees, self.ray()),
            };
            if Feature::Panes.is_on() && scene.has_panes != 0 {
                is_opaque |= self.look_through_panes(scene, trees, hit.map_or(f32::MAX, |hit| hit.t));
            }
            rays += 1;
            depth += if is_flat { hit.map_or(f32::INFINITY, |hit| hit.t * slant) } else { 0.0 };
            if let (1, Some(hit), false) = (rays, &hit, is_aside) {
                if frame.has(Frame::TRANSPARENT) && !is_opaque && is_catcher(scene, hit) {
                    return (rays, false);
                }
                if hit.instance < scene.aids.past.len() {
                    add(Plane::Motion, self.motion(scene, hit));
                }
                is_opaque = true;
            }

            let is_direct = (rays == 1) & (mean(self.throughput) >= 1.0);
            let sight = self.look(scene, &frame, hit, is_aside && rays == 1);
            if largest(sight.light) > 0.0 && !(is_aside && rays == 1) {
                add(if is_direct { Plane::Emission } else { Plane::Albedo }, sight.light);
            }
            if !sight.is_surface {
                break;
            } else if !sight.is_sharp {
                add(Plane::Albedo, times(self.throughput, sight.albedo));
                normal = sight.normal;
                break;
            }
            is_flat &= sight.is_flat;
            if rays == 1 {
                (splits, normal) = (sight.weaker > 0.01, sight.normal);
            }
        }
        if !is_aside {
            add(Plane::Normal, normal);
            add(Plane::Shape, vec3(rcp(max(depth, 1e-12)), f32::from(rays > 1), f32::from(is_opaque)));
        }
        (rays, splits && !is_aside)
    }

    #[inline(always)]
    fn motion(&self, scene: &Scene, hit: &Hit) -> Vec3 {
        let (now, past) = (scene.instances.get(hit.instance), scene.aids.past.get(hit.instance));
        let local = now.local_point(scale_add(self.direction, hit.t, self.origin));
        let moved =
            past.pose.to_world.apply(local) - now.pose.to_world.apply(local) + (past.pose.position - now.pose.position);
        choose(past.determinant > 0.0, moved, splat(0.0))
    }

    /// In a transparent frame, what a new path adds to [`Plane::Shadow`], from one light and one direction of the sky.
    #[inline(always)]
    pub fn catch_shadow(mut self, scene: &Scene, trees: &impl Traversal, hit: Option<Hit>) -> Vec3 {
        let Some(hit) = &hit.filter(|hit| is_catcher(scene, hit)) else { return splat(0.0) };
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
        let lamp = match self.pick_light(scene, &bounce) {
            Some(pick) => self.sample_light(scene, &bounce, &pick),
            None => LightSample::NONE,
        };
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
            let mut passed = ray;
            if Feature::Panes.is_on() && scene.has_panes != 0 && !is_blocked {
                passed.cross_panes(scene, trees);
            }
            let light = luminance(ray.radiance);
            shadow += vec3(0.0, light, if is_blocked { light } else { light - luminance(passed.radiance) });
        }
        shadow
    }
}
