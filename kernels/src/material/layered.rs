//! The principled BSDF with all of its layers, in the order of OpenPBR: sheen, then a coat, then the base.
//!
//! Each layer scales those below by the fraction of the light that it does not reflect (albedo scaling). So no energy is
//! lost and every lobe is reciprocal, though the stack is not.

use super::albedo::LobeAlbedo;
use super::ggx::{Microfacets, schlick_weight};
use super::{
    BsdfEval, BsdfFlags, BsdfSample, Bxdf, Coat, Ggx, GuidedDirection, Principled, Sheen, ThinFilm, dielectric_f0,
};
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::{FRAC_1_PI, TAU};

/// A dielectric reflection is sampled this many times as often as its albedo suggests, since it shows bright lights.
const HIGHLIGHT_IMPORTANCE: f32 = 2.0;

/// The base is a [`Principled`] BSDF whose specular lobe may be coloured and anisotropic, and whose diffuse lobe may be
/// replaced in part by transmission.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Layered {
    /// Its lobes take their reflectance from `fresnel`, not from its `f0`.
    pub base: Principled,
    pub fresnel: Fresnel,
    pub anisotropy: f32,
    /// The direction of the anisotropy, in world space. The shading frame's X axis points towards it.
    pub tangent: Vec3,
    /// In the shading frame.
    pub geometric_normal: Vec3,
    /// The fraction of the dielectric base that transmits like glass.
    pub transmission: f32,
    /// 1 if that light passes a thin wall as one of this BSDF's lobes. 0 if it is accounted for elsewhere.
    pub has_thin_lobe: f32,
    pub thin_ggx: Ggx,
    /// The fraction of the diffuse base that scatters to the far side.
    pub diffuse_transmission: f32,
    pub diffuse_transmission_color: Rgb,
    /// The fraction of the diffuse reflection that a random walk takes the place of.
    pub subsurface: f32,
    pub coat: Coat,
    pub sheen: Sheen,
}

/// The base's reflectances at normal incidence.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Fresnel {
    pub dielectric: Rgb,
    /// The dielectric's, as albedo scaling uses it to attenuate the diffuse base. For a tinted highlight it is the
    /// strongest channel in all three, so that the base does not take on the opposite colour.
    pub for_albedo_scaling: Rgb,
    pub metal: Rgb,
}

/// A value for each lobe.
#[derive(Clone, Copy)]
struct Lobes {
    sheen: f32,
    coat: f32,
    specular: f32,
    diffuse: f32,
    diffuse_transmission: f32,
    thin: f32,
}

/// All that depends on `wo` but not on `wi`.
struct OutgoingTerms {
    wo: Vec3,
    /// The fractions of the light that reach the coat and the base.
    coat_scale: f32,
    base_scale: Rgb,
    /// The fraction that enters the dielectric base.
    entering: Rgb,
    probabilities: Lobes,
}

impl Layered {
    /// The same BSDF as `base`, for layers to be added to.
    #[inline(always)]
    pub fn over(base: Principled) -> Self {
        Self {
            base,
            fresnel: Fresnel { dielectric: splat(base.f0), for_albedo_scaling: splat(base.f0), metal: base.color },
            anisotropy: 0.0,
            tangent: vec3(1.0, 0.0, 0.0),
            geometric_normal: vec3(0.0, 0.0, 1.0),
            transmission: 0.0,
            has_thin_lobe: 0.0,
            thin_ggx: base.ggx,
            diffuse_transmission: 0.0,
            diffuse_transmission_color: splat(1.0),
            subsurface: 0.0,
            coat: Coat::NONE,
            sheen: Sheen::NONE,
        }
    }

    #[inline(always)]
    pub fn set_dielectric_f0(&mut self, f0: Rgb) {
        self.fresnel.dielectric = vec_min(f0, splat(1.0));
        self.fresnel.for_albedo_scaling = splat(max_component(self.fresnel.dielectric));
    }

    /// Rescales the dielectric's reflectances for another index of refraction. Their strength and tint stay.
    #[inline(always)]
    pub fn change_ior(&mut self, old_ior: f32, new_ior: f32) {
        let old_f0 = max(dielectric_f0(old_ior), 1e-12);
        let new_f0 = dielectric_f0(new_ior);
        self.base.f0 *= div(new_f0, old_f0);
        self.base.f90 *= div(Principled::default_f90(new_f0), Principled::default_f90(old_f0));
        self.fresnel.dielectric *= div(new_f0, old_f0);
    }

    /// Covers the base with a film, as seen at an angle whose cosine is `cos`.
    #[inline(always)]
    pub fn add_film(&mut self, film: &ThinFilm, cos: f32) {
        let Fresnel { dielectric, for_albedo_scaling, metal } = self.fresnel;
        let on_dielectric = film.equivalent_f0(cos, dielectric);
        self.base.f90 = mix(self.base.f90, 1.0, film.weight);
        self.fresnel = Fresnel {
            dielectric: lerp(dielectric, on_dielectric, film.weight),
            // A film absorbs nothing, so each channel that it does not reflect goes on.
            for_albedo_scaling: lerp(for_albedo_scaling, on_dielectric, film.weight),
            metal: lerp(metal, film.equivalent_f0(cos, metal), film.weight),
        };
    }

    /// The fraction of the surface that reflects like a metal. A specular-glossiness metal is a dielectric with a high
    /// reflectance.
    #[inline(always)]
    pub fn metalness(&self) -> f32 {
        mix(max_component(self.fresnel.dielectric), 1.0, self.base.metallic)
    }

    /// Whether `wi` is on the viewer's side. Where a normal map tilts the base away from it, the coat may still reflect.
    #[inline(always)]
    pub fn is_reflection(&self, wi: Vec3) -> bool {
        (wi.z > 0.0) | (dot(wi, self.geometric_normal) > 0.0)
    }

    /// The fraction of the light that the glass-like part transmits, before it is tinted.
    #[inline(always)]
    pub fn transmitted(&self, wo: Vec3) -> Rgb {
        self.outgoing_terms(wo).entering * self.transmission
    }

    /// The fraction of the light that enters the random walk.
    #[inline(always)]
    pub fn entering_subsurface(&self, wo: Vec3) -> Rgb {
        let diffuse = (1.0 - self.transmission) * (1.0 - self.diffuse_transmission);
        self.outgoing_terms(wo).entering * (diffuse * self.subsurface)
    }

    /// [`Self::transmitted`] for a clear thin wall, which every ray that crosses it needs. To be quick it takes the
    /// surface as smooth. `film` must not have been [added](Self::add_film) yet.
    #[inline(always)]
    pub fn transmitted_when_clear(&self, film: &ThinFilm, cos: f32) -> Rgb {
        let Principled { metallic, f90, .. } = self.base;
        let f0 = self.fresnel.for_albedo_scaling.x;
        let mut reflectance = splat(mix(f0, max(f90, f0), schlick_weight(cos)));
        if film.weight > 0.0 {
            reflectance = lerp(reflectance, film.reflectance(cos, splat(f0)), film.weight);
        }
        mul(self.coat.smooth_transmittance(cos), splat(1.0) - reflectance) * (self.transmission * (1.0 - metallic))
    }

    /// The closest BSDF without layers, for AOVs.
    #[inline(always)]
    pub fn without_layers(&self) -> Principled {
        Principled { f0: min(max_component(self.fresnel.dielectric), 1.0), ..self.base }
    }

    #[inline(always)]
    fn microfacets(&self) -> Microfacets {
        self.base.ggx.glossy_microfacets().stretched(self.anisotropy)
    }

    /// What the specular lobe lets through, given its albedo.
    #[inline(always)]
    fn transmittance(&self, albedo: LobeAlbedo) -> Rgb {
        let f0 = self.fresnel.for_albedo_scaling;
        let channel = |f0: f32| 1.0 - albedo.with_fresnel(f0, max(self.base.f90, f0));
        vec3(channel(f0.x), channel(f0.y), channel(f0.z))
    }

    /// The colours of the diffuse lobes: reflection and transmission.
    #[inline(always)]
    fn diffuse_colors(&self) -> [Rgb; 2] {
        let opaque = 1.0 - self.transmission;
        [
            self.base.color * (opaque * (1.0 - self.diffuse_transmission) * (1.0 - self.subsurface)),
            self.diffuse_transmission_color * (opaque * self.diffuse_transmission),
        ]
    }

    #[inline(always)]
    fn thin_color(&self) -> Rgb {
        self.base.color * (self.transmission * self.has_thin_lobe)
    }

    #[inline(always)]
    fn outgoing_terms(&self, wo: Vec3) -> OutgoingTerms {
        let sheen_albedo = if self.sheen.is_present() { self.sheen.albedo(wo) } else { 0.0 };
        let coat_scale = 1.0 - sheen_albedo;
        let mut coat_albedo = 0.0;
        let mut base_scale = splat(coat_scale);
        if self.coat.weight > 0.0 {
            coat_albedo = self.coat.albedo(wo);
            base_scale = self.coat.tint(wo) * (coat_scale * (1.0 - coat_albedo));
        }
        let transmittance = self.transmittance(self.microfacets().albedo(wo));
        let entering = mul(base_scale, transmittance) * (1.0 - self.base.metallic);

        let [reflected_color, transmitted_color] = self.diffuse_colors();
        let dielectric_weight = min(HIGHLIGHT_IMPORTANCE * max_component(splat(1.0) - transmittance), 1.0);
        let specular_weight = mix(dielectric_weight, max_component(self.fresnel.metal), self.base.metallic);
        // The lower bounds keep the pdf positive wherever a fitted albedo is too small.
        let weights = Lobes {
            sheen: if self.sheen.is_present() { max(sheen_albedo, 0.01) } else { 0.0 },
            coat: coat_scale * HIGHLIGHT_IMPORTANCE * max(coat_albedo, 0.01 * self.coat.weight),
            specular: max(max_component(base_scale) * specular_weight, 0.005),
            diffuse: max_component(mul(entering, reflected_color)),
            diffuse_transmission: max_component(mul(entering, transmitted_color)),
            thin: max_component(mul(entering, self.thin_color())),
        };
        OutgoingTerms { wo, coat_scale, base_scale, entering, probabilities: weights.normalized() }
    }

    /// Samples one lobe, chosen by `u`. Returns the direction, and whether that is on the lobe's side of its surface.
    #[inline(always)]
    fn sample_direction(&self, terms: &OutgoingTerms, [u, v]: [f32; 2]) -> (Vec3, bool) {
        let OutgoingTerms { wo, probabilities, .. } = *terms;
        let mut choice = LobeChoice { u, is_made: false };
        let is_sheen = choice.takes(probabilities.sheen);
        let is_coat = choice.takes(probabilities.coat);
        let is_diffuse = choice.takes(probabilities.diffuse);
        let is_diffuse_transmission = choice.takes(probabilities.diffuse_transmission);
        let is_thin = choice.takes(probabilities.thin);
        let u = [if choice.is_made { choice.u } else { min(div(choice.u, probabilities.specular), 1.0) }, v];
        let microfacets = Microfacets::select(is_thin, self.thin_ggx.glossy_microfacets(), self.microfacets());
        let mut wi = reflect(wo, microfacets.sample_visible_normal(wo, u));
        wi = select(is_diffuse | is_diffuse_transmission, warp::cosine_hemisphere(u), wi);
        wi = select(is_sheen, warp::spherical_cap(u, 1.0), wi);
        let mut is_valid = wi.z > 0.0;
        if is_coat {
            (wi, is_valid) = self.coat.sample(wo, u);
        }
        (vec3(wi.x, wi.y, if is_diffuse_transmission | is_thin { -wi.z } else { wi.z }), is_valid)
    }

    /// `f cos_i` and the pdf, each summed over the lobes.
    #[inline(always)]
    fn value_and_pdf(&self, terms: &OutgoingTerms, wi: Vec3) -> BsdfEval {
        let OutgoingTerms { wo, probabilities, entering, .. } = *terms;
        let is_above = wi.z > 0.0;
        // A transmission lobe is a reflection lobe, mirrored through the surface.
        let mirrored = vec3(wi.x, wi.y, max(wi.z.abs(), 1e-7));

        let [reflected_color, transmitted_color] = self.diffuse_colors();
        let leaving = self.transmittance(self.microfacets().albedo(mirrored));
        let mean = vec_max(self.transmittance(self.microfacets().mean_albedo()), splat(1e-3));
        let leaving = vec3(div(leaving.x, mean.x), div(leaving.y, mean.y), div(leaving.z, mean.z));
        let diffuse_pdf = mirrored.z * FRAC_1_PI;
        let mut value = mul(mul(entering, leaving), select(is_above, reflected_color, transmitted_color)) * diffuse_pdf;
        let mut pdf = diffuse_pdf * if is_above { probabilities.diffuse } else { probabilities.diffuse_transmission };

        if is_above | (probabilities.thin > 0.0) {
            let microfacets = if is_above { self.microfacets() } else { self.thin_ggx.glossy_microfacets() };
            let reflection = microfacets.reflection(wo, mirrored, normalize(wo + mirrored));
            let weight = if is_above {
                let grazing = schlick_weight(reflection.cos);
                let Fresnel { dielectric, metal, .. } = self.fresnel;
                let dielectric = lerp(dielectric, vec_max(splat(self.base.f90), dielectric), grazing);
                let metal = lerp(metal, splat(1.0), grazing);
                let weight =
                    lerp(reflection.color_weight(dielectric), reflection.color_weight(metal), self.base.metallic);
                mul(terms.base_scale, weight)
            } else {
                mul(entering, self.thin_color()) * reflection.weight(1.0)
            };
            value = scale_add(weight, reflection.pdf, value);
            pdf = mad(reflection.pdf, if is_above { probabilities.specular } else { probabilities.thin }, pdf);
        }
        if !is_above & self.is_reflection(wi) {
            value = splat(0.0);
        }
        if is_above & self.sheen.is_present() {
            value += self.sheen.value(wo, wi);
            pdf = mad(probabilities.sheen, 1.0 / TAU, pdf);
        }
        if self.coat.weight > 0.0 {
            let coat = self.coat.evaluate(wo, wi);
            value = scale_add(coat.value, terms.coat_scale * f32::from(self.is_reflection(wi)), value);
            pdf = mad(probabilities.coat, coat.pdf, pdf);
        }
        BsdfEval { value, pdf }
    }
}

impl Lobes {
    #[inline(always)]
    fn normalized(self) -> Self {
        let Self { sheen, coat, specular, diffuse, diffuse_transmission, thin } = self;
        let scale = rcp(sheen + coat + specular + diffuse + diffuse_transmission + thin);
        Self {
            sheen: sheen * scale,
            coat: coat * scale,
            specular: specular * scale,
            diffuse: diffuse * scale,
            diffuse_transmission: diffuse_transmission * scale,
            thin: thin * scale,
        }
    }
}

/// Picks one of several lobes with a random number, and rescales that for sampling the lobe.
struct LobeChoice {
    u: f32,
    is_made: bool,
}

impl LobeChoice {
    /// Offers the next lobe, and returns whether it is the one picked.
    #[inline(always)]
    fn takes(&mut self, probability: f32) -> bool {
        let is_picked = !self.is_made & (self.u < probability);
        if !self.is_made {
            self.u = if is_picked { min(div(self.u, probability), 1.0) } else { self.u - probability };
        }
        self.is_made |= is_picked;
        is_picked
    }
}

impl Bxdf for Layered {
    #[inline(always)]
    fn sample_guided(&self, wo: Vec3, u: [f32; 2], _: impl FnOnce() -> f32, guided: GuidedDirection) -> BsdfSample {
        let terms = self.outgoing_terms(wo);
        let (wi, is_valid) = self.sample_direction(&terms, u);
        let wi = select(guided.is_chosen, guided.wi, wi);
        self.value_and_pdf(&terms, wi).as_sample(wi, is_valid | guided.is_chosen)
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        let eval = self.value_and_pdf(&self.outgoing_terms(wo), wi);
        (eval.pdf > 0.0).then_some(eval)
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        let mut flags = self.base.ggx.glossy_flags();
        if self.coat.weight > 0.0 {
            flags |= self.coat.ggx.glossy_flags();
        }
        flags.set(BsdfFlags::DIFFUSE, (1.0 - self.metalness()) * (1.0 - self.transmission) > 0.5);
        flags.set(BsdfFlags::TRANSMISSION, mad(self.transmission, self.has_thin_lobe, self.diffuse_transmission) > 0.0);
        flags
    }
}
