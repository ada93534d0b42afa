//! Blends a denoised image of a sequence with those before it, whichever denoiser has made it.

use super::{PostInputs, PostProcessor, PostResult, Signals, Surfaces};
use tandem_kernels::frame::Frame;
use tandem_kernels::post::*;
use tandem_tiles::PostDevice;

/// The illumination and its length in frames; or the normal and the inverse depth.
const STORED_PLANES: usize = 4;
/// [`Reproject`] reads this many planes of a history. Those after the stored ones do not affect the blend.
const HISTORY_PLANES: usize = 6;
/// See [`BlendFrames::sensitivities`].
const SENSITIVITIES: [f32; 4] = [0.25, 1.0, 9.0, 81.0];
/// See [`BlendFrames::max_frames`].
const MAX_FRAMES: [f32; 2] = [11.0, 3.0];

/// What one image of a sequence leaves for the next, in host memory.
pub struct ImageHistory {
    frame: Frame,
    /// The planes of the light, then those of the G-buffer.
    planes: [[Vec<f32>; STORED_PLANES]; 2],
}

impl ImageHistory {
    /// For the first image.
    pub fn empty(frame: &Frame) -> Self {
        let planes = [(); 2].map(|()| [(); STORED_PLANES].map(|()| vec![0.0; frame.pixel_count()]));
        Self { frame: *frame, planes }
    }

    /// # Safety
    /// `images` must be what [`PostProcessor::blend_with_history`] has returned for this device and `frame`, and their
    /// passes must have run.
    pub unsafe fn download(device: &mut dyn PostDevice, frame: &Frame, images: [Image; 2]) -> PostResult<Self> {
        let mut history = Self::empty(frame);
        for (image, planes) in images.iter().zip(&mut history.planes) {
            for (index, plane) in planes.iter_mut().enumerate() {
                // SAFETY: guaranteed by the caller.
                unsafe { device.read_floats(image.skip_planes(index).start, plane)? };
            }
        }
        Ok(history)
    }

    fn upload(&self, device: &mut dyn PostDevice, index: usize, plane_count: usize) -> PostResult {
        let image = PostProcessor::allocate(device, ("image history", index), self.frame.size(), plane_count)?;
        for (number, plane) in self.planes[index].iter().enumerate() {
            // SAFETY: the image has just been allocated with these planes, at their size.
            unsafe { device.write_floats(plane, image.skip_planes(number).start)? };
        }
        Ok(image)
    }
}

impl PostProcessor {
    /// Returns the blended radiance, and the images of the next [`ImageHistory`].
    pub fn blend_with_history(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        history: &ImageHistory,
        noisy: Signals,
        denoised: Image,
        Surfaces { gbuffer, detail, .. }: Surfaces,
    ) -> PostResult<(Image, [Image; 2])> {
        let size = inputs.frame.size();
        let pass = Reproject {
            frame: inputs.frame,
            gbuffer: detail,
            previous_frame: history.frame,
            previous_gbuffer: history.upload(device, 1, STORED_PLANES)?,
            histories: [history.upload(device, 0, HISTORY_PLANES)?, Image::NONE],
        };
        let reprojected = self.enqueue(device, ("reprojected", 0), size, pass)?;
        let frames = FramePair { color: denoised, gbuffer: detail, reprojected };

        // The denoised image may be in any transient buffer but this one.
        let pass = Demodulate { color: noisy.color, direct: noisy.direct, gbuffer, weights: [1.0, 0.0] };
        let light = self.enqueue_transient(device, 1, size, pass)?;
        let noise = self.enqueue(device, ("gradient", 1), size, TemporalGradient { light, history: Image::NONE })?;
        let change = self.enqueue(device, ("gradient", 0), size, FrameChange { frames, noise })?;
        let pools = self.pool_gradient(device, change, 3)?;
        let pass = BlendFrames { frames, pools, sensitivities: SENSITIVITIES, max_frames: MAX_FRAMES };
        let blended = self.enqueue_in_spare_moments(device, size, pass)?;
        Ok((blended, [blended.skip_planes(BlendFrames::HISTORY), detail]))
    }
}
