//! Taking a path through [sheets of thin glass](crate::thin_glass), before its hit is shaded.

use super::{HasRay, Path};
use crate::frame::Frame;
use crate::math::*;
use crate::query::RayFilter;
use crate::scene::Scene;
use crate::thin_glass::{self, ThinGlassHit};
use tandem_bvh::{Hit, Ray, Traversal};

impl Path {
    /// Takes the ray through the thin glass in front of `hit`. Each sheet reflects it with probability equal to its
    /// reflectance, or else tints the throughput. Returns the hit on the sheet that reflects, if any.
    ///
    /// Shading weights every analytic light on the ray by the final throughput, even one in front of a sheet. The
    /// difference, `throughput (1 - tint) Le`, is added to `sum` here, so that paths need not carry the sheets' distances.
    /// It may be negative.
    #[inline(always)]
    pub fn cross_thin_glass(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        bvh: &impl Traversal,
        hit: Option<Hit>,
        sum: &mut Rgb,
    ) -> Option<Hit> {
        let reflection = self.cross_sheets(
            scene,
            bvh,
            hit.map_or(f32::MAX, |hit| hit.t),
            self.filter(),
            #[inline(always)]
            |path, sheet| {
                let lost = splat(1.0) - sheet.tint;
                if max_component(abs(lost)) > 0.0 && !path.is_direct_excluded(frame, Frame::INDIRECT_ONLY) {
                    let difference = Path { throughput: mul(path.throughput, lost), ..*path };
                    difference.add_analytic_lights::<true>(scene, frame, sheet.hit.t, sum);
                }
            },
        );
        // The probability cancels the reflectance.
        reflection.map(|(hit, _)| hit)
    }

    /// The hit that [`Self::cross_thin_glass`] would give, without its tints.
    #[inline(always)]
    pub fn find_reflecting_sheet(mut self, scene: &Scene, bvh: &impl Traversal, hit: Option<Hit>) -> Option<Hit> {
        let t_max = hit.map_or(f32::MAX, |hit| hit.t);
        self.cross_sheets(scene, bvh, t_max, self.filter(), |_, _| {}).map(|(hit, _)| hit)
    }

    /// Returns the sheet that reflects the ray, if any, and the probability of that. `before_tint` is called at each
    /// sheet that the ray passes.
    #[inline(always)]
    pub(super) fn cross_sheets(
        &mut self,
        scene: &Scene,
        bvh: &impl Traversal,
        t_max: f32,
        filter: RayFilter,
        mut before_tint: impl FnMut(&Self, &ThinGlassHit),
    ) -> Option<(Hit, f32)> {
        let mut u = self.sampler.get_1d(!self.bounce());
        let mut reflected_at = None;
        thin_glass::for_each_crossing::<true>(
            scene,
            bvh,
            Ray { t_max, ..self.ray() },
            filter,
            #[inline(always)]
            |sheet| {
                if u < sheet.reflectance {
                    reflected_at = Some((sheet.hit, sheet.reflectance));
                } else {
                    u = div(u - sheet.reflectance, 1.0 - sheet.reflectance);
                    before_tint(self, &sheet);
                    self.throughput = mul(self.throughput, sheet.tint);
                }
                reflected_at.is_none()
            },
        );
        reflected_at
    }
}
