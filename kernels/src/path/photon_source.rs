//! Emits photons from a light towards a box of casters.

use super::direct_light::SHADOW_T_MAX;
use super::flags::PASSES_PANES;
use super::{Path, ShadowRay};
use crate::instance::{Instance, PrimitiveId};
use crate::light::{LightKind, LightPick};
use crate::light_sampling::sample_picked_light;
use crate::math::*;
use crate::query::RayFilter;
use crate::sampler::{Sampler, to_unit_float};
use crate::scene::Scene;
use tandem_bvh::Ray;

/// A light, and a box around some casters. Its photons are those whose first hit is in the box.
pub struct PhotonSource {
    pub light: u32,
    /// The expected number of photons that it emits, which each one's flux is divided by.
    pub expected_count: f32,
    /// The centre and radius of a sphere around the light, unless it is distant.
    pub light_bounds: Option<(Vec3, f32)>,
    pub min: Vec3,
    pub max: Vec3,
}

/// A point on a face of a source's box.
struct FacePoint {
    position: Vec3,
    /// Points into the box.
    normal: Vec3,
    /// With respect to area.
    pdf: f32,
}

impl PhotonSource {
    /// Samples the faces through which light may leave the box, in proportion to a bound on their flux. Every ray that is
    /// ever in the box leaves it once, even from a light inside it.
    #[inline(always)]
    fn sample_exit(&self, to_distant_light: Vec3, [u, v]: [f32; 2]) -> Option<FacePoint> {
        let size = self.max - self.min;
        let centre = 0.5 * (self.min + self.max);
        let inward = |face: usize| Vec3::ith(face / 2, if face.is_multiple_of(2) { 1.0 } else { -1.0 });
        let area = |face: usize| size[(face / 2 + 1) % 3] * size[(face / 2 + 2) % 3];
        let weights: [f32; 6] = core::array::from_fn(|face| {
            let Some((light, radius)) = self.light_bounds else {
                return area(face) * max(dot(to_distant_light, inward(face)), 0.0);
            };
            let to_light = light - scale_add(inward(face), -0.5 * size[face / 2], centre);
            let distance2 = dot(to_light, to_light) + 0.25 * area(face);
            div(area(face), distance2) * max(dot(to_light, inward(face)) + radius, 0.0) * rsqrt(distance2)
        });
        let total: f32 = weights.iter().sum();
        let mut remaining = u * total;
        for (face, weight) in weights.into_iter().enumerate() {
            if remaining < weight {
                let axis = face / 2;
                let mut fractions = splat((face % 2) as f32);
                fractions[(axis + 1) % 3] = div(remaining, weight);
                fractions[(axis + 2) % 3] = v;
                let pdf = div(weight, total * area(face));
                return Some(FacePoint { position: self.min + mul(size, fractions), normal: inward(face), pdf });
            }
            remaining -= weight;
        }
        None
    }

    /// Starts a photon where it enters the box, by sampling the light from where it leaves. So every kind of light emits
    /// photons with the code that next-event estimation uses: `flux = (Li / p_light) cos / p_area`.
    ///
    /// Returns the photon, the length of its way through the box, and the shadow ray from its start to the light.
    #[inline(always)]
    pub(super) fn emit(&self, scene: &Scene, min_radiance: f32, sampler: Sampler) -> Option<(Path, f32, ShadowRay)> {
        let [face_u, face_v, light_u, light_v] = sampler.get_2d_pair(0);
        let pick = LightPick::new(self.light, 1.0, [light_u, light_v]);
        let mut to_distant_light = splat(0.0);
        if self.light_bounds.is_none() {
            to_distant_light = sample_picked_light(scene, &pick, self.min)?.direction;
        }
        let exit = self.sample_exit(to_distant_light, [to_unit_float(face_u), to_unit_float(face_v)])?;
        let light = sample_picked_light(scene, &pick, exit.position)?;
        let is_dim_sky =
            scene.lights.all.get(self.light).0 == LightKind::Sky && luminance(light.value) * light.pdf <= min_radiance;
        let flux = light.value * div(dot(light.direction, exit.normal), exit.pdf * self.expected_count);
        if is_dim_sky || max_component(flux) <= 0.0 {
            return None;
        }

        let inverse = safe_inverse(light.direction);
        let to_entry =
            min_component(vec_max(mul(self.min - exit.position, inverse), mul(self.max - exit.position, inverse)));
        let to_light = if light.is_distant() { f32::MAX } else { dot(light.end - exit.position, light.direction) };
        // The photon stops short of the light, as a shadow ray does.
        let length = min(to_entry, SHADOW_T_MAX * to_light);
        let origin = scale_add(light.direction, length, exit.position);
        let t_max = if light.is_distant() { f32::MAX } else { SHADOW_T_MAX * to_light - length };

        let path = Path {
            throughput: flux,
            // The receiver's bounce is counted from the start.
            bounce_and_flags: 1 | PASSES_PANES,
            from: PrimitiveId::NOT_CAMERA,
            ..Path::new(origin, -light.direction, sampler)
        };
        let kind = Instance::HIDDEN_FROM_SHADOW_RAYS | Instance::PANES;
        let shadow_ray = ShadowRay {
            ray: Ray { origin: origin.into(), direction: light.direction.into(), t_max },
            filter: RayFilter::new(PrimitiveId::NOT_CAMERA, light.primitive, kind, sampler.hash_seed(1)),
            radiance: splat(1.0),
            pixel: 0,
        };
        Some((path, length, shadow_ray))
    }
}
