//! A low-resolution overview of an image that is rendered in bands. It gives all bands a common exposure and the coarse
//! bloom levels.

use super::{OfflineRender, Outputs};
use crate::error::Error;
use crate::film::AovSet;
use crate::post::{BAND_BLOOM_LEVELS, BLOOM_SPREAD, PostSettings};
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Snapshot, StopToken};

/// Divisor of the width and height.
const DOWNSCALE: u32 = 1 << BAND_BLOOM_LEVELS;
const SAMPLES: u32 = 64;

/// The low-resolution image with bloom applied, and then each of its light passes. Empty if bloom is off.
#[derive(Default)]
pub struct Overview(Vec<Vec<[f32; 3]>>);

impl OfflineRender {
    /// Renders the overview, then configures this render for the bands, with exposure fixed at what the overview
    /// metered.
    pub fn render_overview(
        &mut self,
        snapshot: &Arc<Snapshot>,
        full_frame: Frame,
        post_settings: &PostSettings,
    ) -> Result<Overview, Error> {
        let [width, height] = full_frame.size().map(|side| side.div_ceil(DOWNSCALE));
        let outputs = self.outputs;
        self.image.frame = Frame { width, height, ..full_frame };
        let bloom = if post_settings.bloom > 0.0 { BLOOM_SPREAD } else { 0.0 };
        self.configure(
            PostSettings { bloom, noise_threshold: None, ..post_settings.clone() },
            Outputs { display: false, aovs: AovSet { radiance: true, ..outputs.aovs } },
        )?;
        while self.image.samples < SAMPLES {
            self.add_samples(
                snapshot,
                full_frame.camera,
                self.next_batch_samples().min(SAMPLES - self.image.samples),
                &StopToken::default(),
            )?;
        }
        let output = self.post_process(None)?;
        let low_res = [output.radiance].into_iter().chain(output.passes.light).collect();
        let mut band_settings = PostSettings { auto_exposure: false, ..post_settings.clone() };
        band_settings.tone.exposure += self.pipeline.metered_stops();
        self.configure(band_settings, outputs)?;
        Ok(Overview(if bloom > 0.0 { low_res } else { Vec::new() }))
    }

    /// Supplies the coarse bloom for the band that starts at `first_row` of the full image. Valid until the next
    /// restart.
    pub fn set_wide_bloom(&mut self, Overview(low_res): &Overview, first_row: u32) -> Result<(), Error> {
        let size = self.image.frame.size().map(|side| side.div_ceil(DOWNSCALE));
        let of_passes = self.passes.light.iter_mut().map(|pass| &mut pass.render.pipeline);
        for (pipeline, image) in [&mut self.pipeline].into_iter().chain(of_passes).zip(low_res) {
            pipeline.set_wide_bloom(size, &image[(first_row / DOWNSCALE * size[0]) as usize..])?;
        }
        Ok(())
    }
}
