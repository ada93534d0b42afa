//! Vulkan's ray queries. PTX has no instructions for them, so each is a comment that `tandem-spirv` translates. Kernels
//! that use them are never launched on CUDA.

use core::arch::asm;

/// A traversal by the GPU's ray-tracing hardware. It reports every triangle and box that the ray hits, as a candidate.
pub struct RayQuery(());

pub struct Candidate {
    /// Otherwise it is a box.
    pub is_triangle: bool,
    /// The instance's custom index.
    pub instance: u32,
    pub primitive: u32,
}

impl RayQuery {
    /// # Safety
    /// `tlas` must be the address of an acceleration structure. The origin and the direction must be finite, and
    /// `t_max` positive. The thread must not use an earlier query again.
    #[inline(always)]
    pub unsafe fn new(tlas: u64, origin: [f32; 3], direction: [f32; 3], t_max: f32) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            asm!(
                "// vulkan: ray_query.initialize {}, {}, {}, {}, {}, {}, {}, {};",
                in(reg64) tlas,
                in(reg32) origin[0], in(reg32) origin[1], in(reg32) origin[2],
                in(reg32) direction[0], in(reg32) direction[1], in(reg32) direction[2],
                in(reg32) t_max,
                options(nomem, nostack),
            )
        };
        Self(())
    }

    /// Candidates come in no particular order.
    #[inline(always)]
    pub fn next_candidate(&mut self) -> Option<Candidate> {
        let has_candidate: u32;
        // SAFETY: the query is initialised.
        unsafe { asm!("// vulkan: ray_query.proceed {{{}}};", out(reg32) has_candidate, options(nomem, nostack)) };
        if has_candidate == 0 {
            return None;
        }
        let kind: u32;
        let instance;
        let primitive;
        // SAFETY: there is a candidate.
        unsafe {
            asm!(
                "// vulkan: ray_query.candidate {{{}, {}, {}}};",
                out(reg32) kind, out(reg32) instance, out(reg32) primitive, options(nomem, nostack),
            )
        };
        Some(Candidate { is_triangle: kind == 0, instance, primitive })
    }

    /// # Safety
    /// The current candidate must be a triangle.
    #[inline(always)]
    pub unsafe fn triangle_distance(&self) -> f32 {
        let t;
        // SAFETY: guaranteed by the caller.
        unsafe { asm!("// vulkan: ray_query.distance {{{}}};", out(reg32) t, options(nomem, nostack)) };
        t
    }

    /// Ends the ray at the current candidate.
    ///
    /// # Safety
    /// As for [`Self::triangle_distance`].
    #[inline(always)]
    pub unsafe fn end_at_triangle(&mut self) {
        // SAFETY: guaranteed by the caller.
        unsafe { asm!("// vulkan: ray_query.confirm;", options(nomem, nostack)) };
    }

    /// Ends the ray at `t`.
    ///
    /// # Safety
    /// The current candidate must be a box, and `t` must be between 0 and where the ray ends now.
    #[inline(always)]
    pub unsafe fn end_at(&mut self, t: f32) {
        // SAFETY: guaranteed by the caller.
        unsafe { asm!("// vulkan: ray_query.generate {};", in(reg32) t, options(nomem, nostack)) };
    }
}
