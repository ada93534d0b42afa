//! The film in host memory, and the CPU as the device that post-processes it.

mod buffer;
mod post_device;

pub use buffer::AovBuffer;

use crate::device::HostContext;
use post_device::ImagePool;
use std::ops::Range;
use tandem_kernels::frame::{Frame, Layer, TileSums};
use tandem_tiles::{Film, TracerError};

/// The AOVs requested in addition to the display pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AovSet {
    pub radiance: bool,
    /// Depth and node id.
    pub depth: bool,
    /// Albedo and normal.
    pub gbuffer: bool,
}

impl AovSet {
    pub fn contains(self, other: Self) -> bool {
        self.radiance >= other.radiance && self.depth >= other.depth && self.gbuffer >= other.gbuffer
    }
}

/// A [`Film`] that cannot be lost. Unlike a GPU's, it counts each tile's samples, so tiles may have different counts.
pub struct HostFilm {
    pub radiance: AovBuffer,
    pub gbuffer: AovBuffer,
    /// No other film has depth, so [`Film::restart`] leaves this alone.
    pub depth: AovBuffer,
    /// Likewise: a second G-buffer, with more samples or more pixels.
    pub detail: AovBuffer,
    images: ImagePool,
    context: HostContext,
}

impl HostFilm {
    pub fn new(context: &HostContext) -> Self {
        Self {
            radiance: AovBuffer::new(context, Layer::Radiance),
            gbuffer: AovBuffer::new(context, Layer::GBuffer),
            depth: AovBuffer::new(context, Layer::Depth),
            detail: AovBuffer::new(context, Layer::GBuffer),
            images: ImagePool::default(),
            context: context.clone(),
        }
    }

    pub fn buffer(&self, layer: Layer) -> &AovBuffer {
        match layer {
            Layer::GBuffer => &self.gbuffer,
            Layer::Depth => &self.depth,
            Layer::Radiance | Layer::Split | Layer::Directional => &self.radiance,
        }
    }

    pub fn buffer_mut(&mut self, layer: Layer) -> &mut AovBuffer {
        match layer {
            Layer::GBuffer => &mut self.gbuffer,
            Layer::Depth => &mut self.depth,
            Layer::Radiance | Layer::Split | Layer::Directional => &mut self.radiance,
        }
    }
}

impl Film for HostFilm {
    fn restart(&mut self, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<(), TracerError> {
        self.radiance.layer = layer;
        self.radiance.restart(frame);
        if has_gbuffer {
            self.gbuffer.restart(frame);
        }
        Ok(())
    }

    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        self.buffer_mut(layer).add(tiles, samples.len() as u32);
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        Ok(self.radiance.sums().to_vec())
    }
}

/// A film of a single layer.
impl Film for AovBuffer {
    fn restart(&mut self, frame: &Frame, layer: Layer, _: bool) -> Result<(), TracerError> {
        self.layer = layer;
        AovBuffer::restart(self, frame);
        Ok(())
    }

    fn add(&mut self, _: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        AovBuffer::add(self, tiles, samples.len() as u32);
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        Ok(self.sums().to_vec())
    }
}
