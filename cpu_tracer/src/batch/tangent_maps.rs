//! Applies a batch's deferred normal maps and anisotropy.

use super::Batch;
use crate::soa::{LANES, for_each_lane};
use bytemuck::Zeroable;
use tandem_bvh::wide::{Simd, set_bits};
use tandem_kernels::material::{Bsdf, Layered};
use tandem_kernels::material_inputs::TangentMaps;

impl Batch {
    /// Gives the next path that is added its deferred maps.
    #[inline(always)]
    pub fn defer(&mut self, maps: &TangentMaps) {
        self.tangent_maps.set(self.len % LANES, *maps);
        self.lanes_with_maps |= 1 << (self.len % LANES);
    }

    /// Perturbs the normals, and orients the anisotropy, of the lanes with deferred maps.
    #[inline(always)]
    pub(super) fn apply_tangent_maps(&mut self, simd: impl Simd) {
        for lane in set_bits(self.active_mask() & !std::mem::take(&mut self.lanes_with_maps)) {
            // SAFETY: `TangentMaps` is plain data.
            unsafe { self.tangent_maps.set_prefix(lane, &TangentMaps::zeroed(), 1) };
        }
        if matches!(self.bsdfs.get(0), Bsdf::Layered(_)) {
            self.resolve_tangent_maps::<true>(simd);
        } else {
            self.resolve_tangent_maps::<false>(simd);
        }
    }

    #[inline(always)]
    fn resolve_tangent_maps<const IS_LAYERED: bool>(&mut self, simd: impl Simd) {
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let mut local = self.interactions.get(lane);
                let direction = self.paths.get(lane).direction();
                let mapped = self.tangent_maps.get(lane).resolve(&local, &self.transforms.get(lane), direction);
                mapped.apply_to_interaction(&mut local);
                self.interactions.set(lane, local);
                if IS_LAYERED {
                    // SAFETY: as in `StepVisitor::visit`.
                    let mut layered: Layered = unsafe { self.bsdfs.get_field(lane, 1) };
                    mapped.apply_to_layers(&mut layered);
                    self.bsdfs.set(lane, Bsdf::Layered(layered));
                }
            },
        );
    }
}
