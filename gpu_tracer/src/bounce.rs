//! The kernel launches for one bounce of a wave. A scene pays only for those that it needs.

use crate::gpu::{Gpu, Grid, arguments};
use cust::error::CudaResult;
use cust::memory::DeviceSlice;
use tandem_kernels::features::Feature;
use tandem_kernels::launch::{BounceQueues, SheetPass, Wave};

pub struct BounceLaunches<'a> {
    pub gpu: &'a Gpu,
    pub wave: &'a Wave,
    pub queues: BounceQueues,
    pub features: u32,
}

impl BounceLaunches<'_> {
    fn has(&self, feature: Feature) -> bool {
        self.features & feature.bit() != 0
    }

    fn shows(&self, feature: Feature) -> bool {
        self.has(feature) && self.wave.frame.shows_media()
    }

    /// Traces the paths, and takes them through thin glass, media and subsurface walks. `shadow_counters` are those of the
    /// bounce's shadow rays.
    ///
    /// # Safety
    /// As for `WaveBuffers::trace`, and the bounce's paths must have been queued.
    pub unsafe fn trace_paths(&self, mut shadow_counters: DeviceSlice<u32>) -> CudaResult<()> {
        let scene = &self.wave.scene;
        // SAFETY: guaranteed by the caller. The kernels are launched in their required order, on one stream.
        unsafe {
            self.traverse(["trace_paths", "trace_paths_procedural"])?;
            if self.shows(Feature::Media) {
                let emits = scene.has_ray_emission();
                for kernel in emits.then_some("trace_ray_emission").into_iter().chain(["trace_in_scattering"]) {
                    self.for_each_path(kernel)?;
                    self.trace_shadow_rays()?;
                    shadow_counters.set_32_async(0, &self.gpu.compute_stream)?;
                }
                self.cross_sheets(SheetPass::FindReflections)?;
                self.for_each_path("trace_collisions")?;
            }
            self.cross_sheets(SheetPass::Paths)?;
            if self.shows(Feature::Media) {
                self.for_each_path("shade_collisions")?;
            }
            if self.shows(Feature::Subsurface) {
                self.for_each_path("trace_subsurface")?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::trace_paths`], which must come first unless the paths start at texels.
    pub unsafe fn shade(&self, has_shadow_rays: bool) -> CudaResult<()> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.for_each_path("shade_paths")?;
            if has_shadow_rays { self.trace_shadow_rays() } else { Ok(()) }
        }
    }

    /// # Safety
    /// This and the methods below must be called in the order that their kernels require.
    unsafe fn trace_shadow_rays(&self) -> CudaResult<()> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.cross_sheets(SheetPass::ShadowRays)?;
            if self.shows(Feature::Media) {
                self.for_each_path("trace_volume_shadows")?;
            }
            self.traverse(["trace_shadows", "trace_shadows_procedural"])
        }
    }

    unsafe fn traverse(&self, [plain, procedural]: [&'static str; 2]) -> CudaResult<()> {
        let kernel = if self.has(Feature::Procedurals) { procedural } else { plain };
        // SAFETY: guaranteed by the caller.
        unsafe { self.gpu.launch(kernel, Grid::Resident(self.wave.paths), arguments![*self.wave, self.queues]) }
    }

    unsafe fn for_each_path(&self, kernel: &'static str) -> CudaResult<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.gpu.launch(kernel, Grid::Exactly(self.wave.paths), arguments![*self.wave, self.queues]) }
    }

    unsafe fn cross_sheets(&self, pass: SheetPass) -> CudaResult<()> {
        if !self.has(Feature::ThinGlass) {
            return Ok(());
        }
        let grid = Grid::Exactly(self.wave.paths);
        // SAFETY: guaranteed by the caller.
        unsafe { self.gpu.launch("trace_thin_glass", grid, arguments![*self.wave, self.queues, pass]) }
    }
}
