//! A second G-buffer, with more samples or more pixels than the radiance has. It costs a fraction of what the radiance
//! would, and gives a denoised image its edges and textures.
//!
//! It is always accumulated on the host.

use super::Pipeline;
use crate::device::Target;
use crate::error::Error;
use crate::post::{PostInputs, PostProcessor, Surfaces};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::post::{Coverage, GBuffer, Image, Pass};
use tandem_tiles::{Job, PostDevice};

impl Pipeline {
    /// Starts the detail G-buffer of this image. It lasts until the next restart.
    pub fn start_detail(&mut self, frame: &Frame) {
        self.abandon_passes();
        self.host.detail.restart(frame);
        self.detail_size = Some(frame.size());
    }

    pub fn has_detail(&self) -> bool {
        self.detail_size.is_some()
    }

    /// Adds the job's samples to the detail G-buffer. Returns whether every tile got them; if not, it is discarded.
    pub fn trace_detail(&mut self, job: &Job) -> Result<bool, Error> {
        assert_eq!(self.detail_size.take(), Some(job.frame.size()), "it was started for another frame");
        let job = Job { layer: Layer::GBuffer, ..job.clone() };
        let is_complete = self.scheduler.render(&job, Target::Host(&mut self.host.detail))?;
        self.detail_size = is_complete.then_some(job.frame.size());
        Ok(is_complete)
    }

    /// Puts the detail G-buffer, if there is one, into `surfaces`. Returns `None` if the device film is lost.
    pub(super) fn add_detail(&mut self, inputs: &PostInputs, surfaces: Surfaces) -> Result<Option<Surfaces>, Error> {
        let Some(size) = self.detail_size else { return Ok(Some(surfaces)) };
        // SAFETY: the passes that read the tiles run on the host, before this returns.
        let tiles = unsafe { self.host.detail_tiles() };
        let Some(detail) = self.resolve_on_host(0, size, GBuffer(tiles).into())? else { return Ok(None) };
        let mut coverage = Some(Image::NONE);
        if inputs.settings.is_transparent {
            coverage = self.resolve_on_host(1, size, Coverage(tiles).into())?;
        }
        Ok(coverage.map(|coverage| Surfaces { detail, coverage, ..surfaces }))
    }

    /// Runs a pass over the detail's tiles at once, and copies its output to the device that has the film.
    fn resolve_on_host(&mut self, index: usize, size: [u32; 2], pass: Pass) -> Result<Option<Image>, Error> {
        let slot = ("detail", index);
        let image = PostProcessor::allocate(&mut self.host, slot, size, pass.planes())?;
        // SAFETY: the tiles are those of a frame of this size, and the image has just been allocated for the pass.
        unsafe { self.host.run(&pass, image.into())? };
        if !self.is_on_device() {
            return Ok(Some(image));
        }
        self.scheduler.with_post_device(|device| {
            let copy = PostProcessor::allocate(device, slot, size, pass.planes())?;
            for plane in 0..pass.planes() {
                // SAFETY: the copy has just been allocated with these planes, at this size.
                unsafe { device.write_floats(self.host.plane(image, plane), copy.skip_planes(plane).start)? };
            }
            Ok(copy)
        })
    }
}
