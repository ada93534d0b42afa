//! What a ray has found: the light there, and the material as it is at that point.

use super::bake::baked_light;
use super::{HasRay, Path, gather, mis_weight};
use crate::dressing::{Dressing, Fitting};
use crate::features::Feature;
use crate::frame::{Frame, Mode};
use crate::light::tree::Receiver;
use crate::material::{Bsdf, Glass, Input, Material, Media, Mirror, Principled, SPECULAR};
use crate::math::*;
use crate::panes;
use crate::query::Primitive;
use crate::sampler::{hash, unit};
use crate::scene::Scene;
use crate::surface::Patch;
use tandem_bvh::{Hit, Ray, Traversal};

/// A ray that was drawn with less than this density has had a matte bounce.
const MATTE_DENSITY: f32 = 4.0;
/// In radians: how fast such a ray widens, and the least alpha of what it meets under caustic blur.
const MATTE_SPREAD: f32 = 0.05;
const BLUR_ALPHA: f32 = 0.16;
/// Of a pixel. The samples are spread over it, which already blurs.
const CAMERA_SPREAD: f32 = 0.5;

impl Path {
    /// A random number for each purpose on the present ray.
    #[inline(always)]
    fn chance(&self, purpose: u32) -> f32 {
        unit(hash(hash(self.sieve().salt) ^ purpose.wrapping_mul(0x9e37_79b9)))
    }

    /// Takes the ray through the thin glass before its hit, and gives the pane that reflects it, if one does.
    #[inline(always)]
    pub fn cross_panes(&mut self, scene: &Scene, trees: &impl Traversal, hit: Option<Hit>) -> Option<Hit> {
        let (mut chance, mut reflecting) = (self.sampler.single(!self.bounce), None);
        let ray = Ray { far: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() };
        panes::along(
            scene,
            trees,
            ray,
            self.from,
            #[inline(always)]
            |pane| {
                if chance < pane.reflectance {
                    reflecting = Some(pane.hit);
                } else {
                    chance = div(chance - pane.reflectance, 1.0 - pane.reflectance);
                    (self.throughput, self.from) = (times(self.throughput, pane.tint), Primitive::PANE);
                }
                reflecting.is_none()
            },
        );
        reflecting
    }

    /// Adds the light that the ray found to `sum`, and gives what it bounces off, if it does.
    #[inline(always)]
    pub fn arrive(&mut self, scene: &Scene, frame: &Frame, hit: Option<Hit>, sum: &mut Rgb) -> Option<(Patch, Bsdf)> {
        let is_backdrop_hidden = frame.has(Frame::TRANSPARENT) && self.bounce == 0 && self.from.instance == crate::NONE;
        let is_left_out = |effect: u32| frame.has(effect) && self.bounce == 1;
        let (is_unlit, are_suns_hidden) = (is_left_out(Frame::INDIRECT), is_left_out(Frame::LAMPS_INDIRECT));
        let Some(hit) = hit else {
            if !is_backdrop_hidden && !is_unlit {
                self.escape(scene, are_suns_hidden, sum);
            }
            return None;
        };
        // Records are fetched where they are needed. One that was held across a branch would be spilled whole.
        let (mut patch, material, tint, uv) = Patch::at(scene, &hit, self.origin, self.direction);
        let record = || scene.materials.get(material);
        if is_backdrop_hidden && record().is(Material::CATCHER) {
            return None;
        }
        self.throughput = self.media.attenuate(&scene.materials, self.throughput, hit.t);
        if frame.has(Frame::MIPMAPS | Frame::CAUSTIC_BLUR | Frame::SPLIT) {
            self.widen(frame, hit.t);
        }
        let (mut dressing, width) = (Dressing::PLAIN, if frame.has(Frame::MIPMAPS) { self.cone.abs() } else { 0.0 });
        let is_dressed =
            Feature::Maps.is_on() && record().mapped != 0 && (record().is(Material::DRESSED) || width > 0.0);
        if is_dressed {
            // A ray that a matte surface has widened would blur any relief away.
            let inputs = if width > 0.0 && self.cone < 0.0 { Input::Normals.bit() } else { Input::Light.bit() } - 1;
            let (direction, dither) = (self.direction, self.chance(1));
            dressing = Fitting { scene, hit: &hit, material, uv, direction, width, dither }.dress(&mut patch, inputs);
        } else if Feature::Textures.is_on() && record().mapped != 0 {
            dressing.color = scene.textures.look_up(&record().map(Input::Color), uv);
        }
        let direction = self.direction;
        let to_local = || scene.instances.get(hit.instance).pose.to_local;
        if record().emits() && !is_unlit && patch.faces(&to_local(), direction) {
            let (instance, receiver) =
                (scene.instances.get(hit.instance), Receiver { position: self.origin, facing: self.facing });
            let is_sampled = Feature::NearLights.is_on() && self.pdf != SPECULAR;
            let light_pdf = if is_sampled { scene.lights.pdf(&instance, &hit, &receiver, direction) } else { 0.0 };
            gather(sum, self.weigh(times(record().emission, dressing.emission), light_pdf));
        }

        let mut bsdf = record().bsdf;
        bsdf.tint(times(tint, dressing.color));
        match &mut bsdf {
            Bsdf::Black => return None,
            Bsdf::Glass(_) if Feature::Panes.is_on() && record().is(Material::PANE) => {
                bsdf = Bsdf::Mirror(Mirror { color: splat(1.0) });
            }
            Bsdf::Glass(glass) if is_dressed => {
                glass.ggx = glass.ggx.scaled(dressing.roughness);
            }
            Bsdf::Metal(metal) if is_dressed => metal.ggx = metal.ggx.scaled(dressing.roughness),
            &mut Bsdf::Principled(surface) if Feature::Principled.is_on() => {
                bsdf = self.pick_layer(surface, record().transmission, &dressing);
            }
            _ => {}
        }
        if is_dressed
            && record().mapped & Input::Light.bit() != 0
            && !frame.has(Frame::TEXELS)
            && let Some(color) = bsdf.dielectric_color()
            && let Some(light) = baked_light(scene, &hit, material, &patch)
        {
            gather(sum, times(times(self.throughput, color), light));
            return None;
        }
        if let (true, Bsdf::Glass(glass)) = (Feature::Glass.is_on(), &mut bsdf) {
            (glass.beyond, glass.ior) =
                self.media.cross(&scene.materials, material, patch.faces(&to_local(), direction));
            // A surface that lies within something of a higher priority is not there.
            glass.tint = choose(
                Feature::Nesting.is_on() && glass.ior == 1.0 && glass.beyond.0[0] == self.media.0[0],
                splat(1.0),
                glass.tint,
            );
        }
        if frame.has(Frame::CAUSTIC_BLUR) && self.cone < 0.0 {
            bsdf.blur(BLUR_ALPHA);
        }
        if frame.takes_shortcuts() {
            if matches!(frame.mode, Mode::Whitted) && self.pdf != SPECULAR {
                return None;
            }
            bsdf.simplify(frame.mode);
        }
        (self.bounce, self.from) = (self.bounce + 1, Primitive::of(&hit));
        (self.bounce <= frame.bounces).then_some((patch, bsdf))
    }

    #[inline(always)]
    fn escape(&self, scene: &Scene, are_suns_hidden: bool, sum: &mut Rgb) {
        let mut see = |radiance: Rgb, light_pdf: f32| {
            gather(sum, self.weigh(self.media.attenuate(&scene.materials, radiance, f32::MAX), light_pdf));
        };
        let (radiance, light_pdf) = scene.lights.sky.evaluate(&scene.textures, self.direction);
        see(radiance, light_pdf);
        if !are_suns_hidden {
            scene.lights.meet_suns(self.direction, see);
        }
    }

    /// A ray cone that takes no account of curvature: Akenine-Möller et al., "Texture Level of Detail Strategies for
    /// Real-Time Ray Tracing" (2019).
    #[inline(always)]
    fn widen(&mut self, frame: &Frame, distance: f32) {
        let is_matte = self.cone < 0.0 || self.pdf < MATTE_DENSITY;
        let pixel = div(2.0 * CAMERA_SPREAD * frame.camera.half_height, frame.height as f32);
        let width = mad(distance, if is_matte { MATTE_SPREAD } else { pixel }, self.cone.abs());
        self.cone = if is_matte { -width } else { width };
    }

    /// A principled material is glass as often as it transmits.
    #[inline(always)]
    fn pick_layer(&self, surface: Principled, transmission: f32, dressing: &Dressing) -> Bsdf {
        let (ggx, metallic) = (surface.ggx.scaled(dressing.roughness), min(surface.metallic * dressing.metallic, 1.0));
        let glassy = (1.0 - metallic) * min(transmission * dressing.transmission, 1.0);
        if glassy > 0.0 && self.sampler.single(!self.bounce ^ 1 << 20) < glassy {
            // A ray passes two surfaces, and comes out with the colour.
            let tint = vec3(sqrt(surface.color.x), sqrt(surface.color.y), sqrt(surface.color.z));
            return Bsdf::Glass(Glass { ior: 1.0, tint, beyond: Media::AIR, ggx });
        }
        let (metallic, f0) = (min(div(metallic, 1.0 - glassy), 1.0), min(surface.f0 * dressing.specular, 1.0));
        Bsdf::Principled(Principled { ggx, metallic, f0, ..surface })
    }

    #[inline(always)]
    fn weigh(&self, radiance: Rgb, light_pdf: f32) -> Rgb {
        times(self.throughput, radiance) * mis_weight(self.pdf, light_pdf)
    }
}
