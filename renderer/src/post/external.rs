//! Denoising by Open Image Denoise, in place of the built-in denoiser.

use super::Oidn;
use crate::error::Error;
use tandem_tiles::StopToken;

/// A noisy image and its features, row-major from the top left.
pub struct DenoiserInputs {
    pub size: [u32; 2],
    pub color: Vec<[f32; 3]>,
    pub albedo: Vec<[f32; 3]>,
    pub normal: Vec<[f32; 3]>,
}

impl DenoiserInputs {
    /// Denoises `color` in place. It fails if it is stopped.
    pub fn denoise(&mut self, denoiser: &Oidn, threads: usize, stop: &StopToken) -> Result<(), Error> {
        denoiser
            .denoise(self.size, [&mut self.color, &mut self.albedo, &mut self.normal], threads, stop)
            .map_err(|reason| Error(format!("Open Image Denoise has failed: {reason}")))
    }
}

/// Which denoiser makes an image, if its settings ask for one.
#[derive(Clone, Copy)]
pub enum Denoiser<'a> {
    BuiltIn,
    External(&'a Oidn),
    /// The image has been denoised already, and these are its pixels.
    Finished(&'a [[f32; 3]]),
}

impl<'a> From<Option<&'a Oidn>> for Denoiser<'a> {
    fn from(external: Option<&'a Oidn>) -> Self {
        external.map_or(Self::BuiltIn, Self::External)
    }
}
