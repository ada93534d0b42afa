//! The reservoirs that ReSTIR keeps from one frame to the next.

use super::{Light, LightPick};
use crate::frame::Frame;
use crate::math::Vec3;
use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::{Buffer, OutputBuffer};

/// A pixel's selected light sample, and the shading point that it was selected for.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Reservoir {
    /// Its probability field holds `1 / W`, where `W` is the unbiased contribution weight; infinity if the reservoir is
    /// empty.
    pub(crate) pick: LightPick,
    pub(crate) position: Vec3,
    /// `stamp << 8 | M`: the frame that wrote the reservoir, and its candidate count.
    pub(crate) stamp_and_count: u32,
    pub(crate) normal: Vec3,
    /// `p_hat` of the sample at this shading point.
    pub(crate) target_pdf: f32,
}

/// A tracer's reservoirs, indexed by tile and pixel. Tiles that another tracer rendered have a stale stamp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestirBuffers<'a> {
    /// Reservoirs for all tiles of `previous_frame`, or empty.
    pub previous: Buffer<'a, Reservoir>,
    pub previous_frame: Frame,
    /// The previous frame's lights, the same number as now; or empty if they have not changed.
    pub previous_lights: Buffer<'a, Light>,
    /// Cap on a reused reservoir's `M`. At most 127.
    pub max_candidates: u32,
    /// Reservoirs for all tiles of this frame, or empty. Only a pixel's first sample writes.
    pub next: OutputBuffer<'a, { size_of::<Reservoir>() / 16 }>,
    pub stamp: u32,
}

impl RestirBuffers<'_> {
    pub const NONE: Self = Self {
        previous: Buffer::EMPTY,
        previous_frame: Frame::NONE,
        previous_lights: Buffer::EMPTY,
        max_candidates: 0,
        next: OutputBuffer::EMPTY,
        stamp: 0,
    };
}
