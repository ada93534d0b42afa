//! Builds the BSDF at a hit, from the material, its textures, the path's random choices and the media that it is in.

use super::flags::DISPERSED;
use super::{HasRay, Path, TexturedHit};
use crate::features::Feature;
use crate::frame::Frame;
use crate::material::dispersion::{dispersed_ior, pick_channel};
use crate::material::{Bsdf, Diffuse, Ggx, Glass, Material, Metal, Mirror, Principled};
use crate::material_inputs::{MaterialInputs, TextureEvalContext, solid_glass};
use crate::math::*;
use crate::scene::Scene;

/// Combined with the bounce, so that each bounce has a sampler dimension of its own for picking a lobe.
const LOBE_DIMENSION: u32 = 1 << 20;
/// Sampler dimensions that are the same at every bounce, so that a path keeps its wavelength.
const CHANNEL_DIMENSION: u32 = 1 << 21;
const WAVELENGTH_DIMENSION: u32 = 1 << 22;

impl Path {
    /// The random number that picks between a material's glass and its other lobes.
    #[inline(always)]
    fn lobe_sample(&self) -> f32 {
        self.sampler.get_1d(!self.bounce() ^ LOBE_DIMENSION)
    }

    #[inline(always)]
    fn is_at_pane(&self, scene: &Scene, hit: &TexturedHit) -> bool {
        self.filter().passes_pane(&scene.instances.get(hit.hit.instance), || hit.material)
    }

    /// Whether the hit needs [`Self::layered_bsdf`]. The layers of a solid are on its outside.
    #[inline(always)]
    pub fn meets_layers(&self, scene: &Scene, hit: &TexturedHit) -> bool {
        let record = || scene.materials.get(hit.material);
        Feature::Layered.is_on()
            && matches!(record().bsdf, Bsdf::Layered(_))
            && (!record().has_medium() || self.is_in_front(scene, &hit.hit, &hit.local))
            && !self.is_at_pane(scene, hit)
            && !self.is_leaving_subsurface(scene)
    }

    /// The BSDF without its layers, or `None` if it is black. `IS_FULL` is as in [`Self::shade_hit`].
    #[inline(always)]
    pub fn plain_bsdf<const IS_FULL: bool>(&self, scene: &Scene, hit: &TexturedHit) -> Option<Bsdf> {
        let record = || scene.materials.get(hit.material);
        if IS_FULL && self.is_leaving_subsurface(scene) {
            return Some(Bsdf::Diffuse(Diffuse { color: splat(1.0) }));
        }
        let mut bsdf = record().bsdf;
        let mut transmission = record().transmission;
        if let Bsdf::Layered(layered) = bsdf
            && Feature::Layered.is_on()
        {
            bsdf = Bsdf::Principled(layered.without_layers());
            transmission = if record().has_medium() { transmission } else { 0.0 };
        }
        // Panes and thin glass are only shaded when `cross_thin_glass` has chosen reflection.
        let reflection = Bsdf::Mirror(Mirror { color: splat(1.0) });
        if IS_FULL && self.is_at_pane(scene, hit) {
            return Some(reflection);
        }
        let textured = |ggx: Ggx| if hit.has_advanced_textures { ggx.scaled(hit.inputs.roughness) } else { ggx };
        Some(match bsdf {
            Bsdf::Diffuse(Diffuse { color }) => Bsdf::Diffuse(Diffuse { color: mul(color, hit.inputs.color) }),
            Bsdf::Mirror(mirror) => Bsdf::Mirror(mirror),
            Bsdf::Glass(_) if Feature::ThinGlass.is_on() && record().has_flag(Material::THIN_GLASS) => reflection,
            Bsdf::Glass(glass) => Bsdf::Glass(Glass { ggx: textured(glass.ggx), ..glass }),
            Bsdf::Metal(metal) => Bsdf::Metal(Metal { ggx: textured(metal.ggx), ..metal }),
            Bsdf::Principled(principled) if Feature::Principled.is_on() => hit.inputs.resolve_principled(
                Principled { color: mul(principled.color, hit.inputs.color), ..principled },
                transmission,
                #[inline(always)]
                || self.lobe_sample(),
            ),
            _ => return None,
        })
    }

    /// Picks between refracting into a solid and the layered BSDF's own lobes, and weights the throughput for that. At a
    /// clear thin wall the pick has been made: only paths that did not pass through are shaded.
    #[inline(always)]
    pub fn layered_bsdf(&mut self, scene: &Scene, frame: &Frame, hit: &TexturedHit) -> Bsdf {
        let record = || scene.materials.get(hit.material);
        let Bsdf::Layered(mut layered) = record().bsdf else { return Bsdf::Black };
        layered.base.color = mul(layered.base.color, hit.inputs.color);
        let context = TextureEvalContext {
            defers_tangent_maps: hit.defers_tangent_maps,
            ..self.texture_context(scene, frame, &hit.hit, hit.material, hit.uv)
        };
        let layered = context.layered(layered, &hit.inputs, &hit.local, hit.vertex_normal);
        let probability = layered.transmission.probability();
        if record().has_medium() && self.lobe_sample() < probability {
            self.throughput = mul(self.throughput, layered.transmission.fraction) * rcp(probability);
            return Bsdf::Glass(Glass { reflection_weight: 0.0, ..solid_glass(&layered.bsdf.base) });
        }
        self.throughput *= rcp(1.0 - probability);
        Bsdf::Layered(layered.bsdf)
    }

    /// Gives glass of `material` the medium on its far side, and its relative index of refraction. Returns false for a
    /// boundary inside a medium of higher priority, which is a false intersection.
    #[inline(always)]
    pub(super) fn resolve_media(&self, scene: &Scene, glass: &mut Glass, material: u32, is_entering: bool) -> bool {
        (glass.far_media, glass.ior) = self.media.cross(&scene.materials, material, is_entering);
        let is_boundary =
            !Feature::NestedDielectrics.is_on() || glass.ior != 1.0 || glass.far_media.0[0] != self.media.0[0];
        glass.tint = select(is_boundary, glass.tint, splat(1.0));
        is_boundary
    }

    /// Adjusts the relative index of refraction of nested glass for the map of the medium beside it. A map has no value
    /// inside its medium, so the value from where the path entered stands for it. `ior_factor` is the value here.
    #[inline(always)]
    pub(super) fn map_neighbour_ior(
        &self,
        scene: &Scene,
        glass: &mut Glass,
        material: u32,
        ior_factor: f32,
        is_boundary: bool,
    ) {
        glass.far_media = glass.far_media.with_ior_factor(material, ior_factor);
        if is_boundary {
            let far = glass.far_media.neighbour_ior_scale(&scene.materials, material);
            let near = self.media.neighbour_ior_scale(&scene.materials, material);
            // A GPU's division is not exact, and must not change glass that has no such neighbour.
            glass.scale_ior(if far == near { 1.0 } else { div(far, near) });
        }
    }

    /// Adjusts the glass's relative index of refraction for its maps and its dispersion. `ior` is the absolute index of its
    /// medium. Dispersion narrows the path to one colour channel, and to a wavelength in that channel's band.
    #[inline(always)]
    pub(super) fn vary_ior(
        &mut self,
        glass: &mut Glass,
        ior: f32,
        dispersion: f32,
        inputs: &MaterialInputs,
        is_entering: bool,
    ) {
        let mut varied = inputs.mapped_ior(ior);
        let dispersion = dispersion * inputs.dispersion;
        if dispersion > 0.0 {
            let (channel, throughput) = pick_channel(self.throughput, self.sampler.get_1d(CHANNEL_DIMENSION));
            self.throughput = throughput;
            self.bounce_and_flags |= DISPERSED;
            varied = dispersed_ior(varied, dispersion, channel, self.sampler.get_1d(WAVELENGTH_DIMENSION));
        }
        glass.scale_ior(if is_entering { div(varied, ior) } else { div(ior, varied) });
    }
}
