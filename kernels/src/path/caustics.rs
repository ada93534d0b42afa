//! Gathering caustics from the [photon map](crate::photon_map) at a path's vertices.

use super::flags::{AFTER_DIFFUSE, AFTER_MURKY_GLASS, AT_CASTER};
use super::{Path, PathVertex};
use crate::features::Feature;
use crate::frame::Frame;
use crate::material::{BsdfEval, BsdfFlags, Bxdf};
use crate::math::*;
use crate::photon_map::{PhotonGather, PhotonQuery, PhotonRoulette, PhotonSample, PhotonSettings};
use crate::sampler::{hash, to_unit_float};
use crate::surface::SurfaceInteraction;
use core::f32::consts::FRAC_1_PI;

/// Sets a bounce's sampler dimension apart from its others.
const PHOTON_DIMENSION: u32 = 1 << 23;
/// Caps the factor by which a shading normal may raise a photon's weight. It is unbounded at grazing angles.
pub(super) const MAX_SHADING_NORMAL_GAIN: f32 = 4.0;
/// Caps the GGX alpha that [`Path::reflect_photon`] widens a lobe to.
const MAX_BLUR_ALPHA: f32 = 0.2;

impl Path {
    /// Which photons the latest vertex counts. What reaches the camera by way of a rough bounce is blurred anyway, so only
    /// bright caustics are always looked up there. A path in murky glass gets all its light where it leaves,
    /// so that counts as a first hit.
    #[inline(always)]
    pub fn photon_roulette(&self, settings: &PhotonSettings) -> PhotonRoulette {
        let is_direct = !self.has_any(AFTER_DIFFUSE) | (Feature::Media.is_on() && self.has_any(AFTER_MURKY_GLASS));
        let rate = if is_direct { 1.0 } else { settings.indirect_rate * max_component(self.throughput) };
        let min_brightness = div(self.sampler.get_1d(self.bounce() | PHOTON_DIMENSION), rate);
        PhotonRoulette { rate, min_brightness: if self.has_any(AT_CASTER) { f32::INFINITY } else { min_brightness } }
    }

    /// The lookup of the caustic light that arrives at the latest vertex.
    #[inline(always)]
    pub fn start_photon_gather(
        &self,
        frame: &Frame,
        surface: &SurfaceInteraction,
        flags: BsdfFlags,
        roulette: PhotonRoulette,
    ) -> PhotonGather {
        let query = PhotonQuery {
            position: surface.position,
            normal: surface.normal,
            is_two_sided: flags.contains(BsdfFlags::TRANSMISSION).into(),
            max_bounces: frame.max_bounces.saturating_sub(self.counted_bounces()),
            roulette,
        };
        let u_pick = to_unit_float(hash(self.sampler.hash_seed(self.bounce() | PHOTON_DIMENSION)));
        PhotonGather::new(query, u_pick)
    }

    /// `L = beta * f * E * cos_shading / cos_geometric`. A sharp lobe is widened to the angle that the photon's disc
    /// subtends. Otherwise it would pick out single photons as fireflies.
    #[inline(always)]
    pub fn reflect_photon(&self, vertex: &PathVertex, photon: &PhotonSample) -> Rgb {
        let (basis, wo) = vertex.shading_frame(self);
        let wi = basis.apply(photon.direction);
        let mut bsdf = vertex.bsdf;
        bsdf.map_roughness(|ggx| ggx.with_min_alpha(min(0.5 * photon.angular_radius, MAX_BLUR_ALPHA)));
        let value = bsdf.evaluate(wo, wi).unwrap_or(BsdfEval::NONE).value;
        let cos = max(dot(photon.direction, vertex.surface.normal).abs(), wi.z.abs() * (1.0 / MAX_SHADING_NORMAL_GAIN));
        let scale = if vertex.is_same_side(wi, photon.direction) { rcp(cos) } else { 0.0 };
        // The diffuse part hardly depends on which photon was picked, so it gets the colour of them all.
        let diffuse = vec_min(value, bsdf.diffuse_color() * (FRAC_1_PI * max(wi.z, 0.0)));
        mul(self.throughput, mul(diffuse, photon.irradiance) + mul(value - diffuse, photon.irradiance_in_picked_color))
            * scale
    }
}
