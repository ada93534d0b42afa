//! A low-resolution overview of an image that is rendered in bands. It gives all bands a common exposure and the coarse
//! bloom levels.

use super::OfflineRender;
use crate::post::{BAND_BLOOM_LEVELS, BLOOM_SPREAD, PostProcessor};
use crate::{AovSet, Error};
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Snapshot, StopToken};
use tandem_world::settings::PostSettings;

/// Divisor of the width and height.
const DOWNSCALE: u32 = 1 << BAND_BLOOM_LEVELS;
const SAMPLES: u32 = 64;

/// The low-resolution image with bloom applied. Empty if bloom is off.
#[derive(Default)]
pub struct Overview(Vec<[f32; 3]>);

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
        let aovs = self.aovs;
        self.frame = Frame { width, height, ..full_frame };
        let bloom = if post_settings.bloom > 0.0 { BLOOM_SPREAD } else { 0.0 };
        self.configure(
            PostSettings { bloom, noise_threshold: None, ..post_settings.clone() },
            AovSet { radiance: true, ..aovs },
        );
        while self.samples < SAMPLES {
            self.add_samples(
                snapshot,
                full_frame.camera,
                self.next_batch_samples().min(SAMPLES - self.samples),
                &StopToken::default(),
            )?;
        }
        let low_res = self.post_process(None)?.radiance;
        let mut band_settings = PostSettings { auto_exposure: false, ..post_settings.clone() };
        band_settings.tone.exposure += self.metered_stops();
        self.configure(band_settings, aovs);
        Ok(Overview(if bloom > 0.0 { low_res } else { Vec::new() }))
    }

    /// Supplies the coarse bloom for the band that starts at `first_row` of the full image. Valid until the next
    /// restart.
    pub fn set_wide_bloom(&mut self, Overview(low_res): &Overview, first_row: u32) -> Result<(), Error> {
        if !low_res.is_empty() {
            let size = self.frame.size().map(|side| side.div_ceil(DOWNSCALE));
            let image = PostProcessor::allocate(&mut self.host, ("wide glow", 0), size, 3)?;
            self.host.write_rgb(image, &low_res[(first_row / DOWNSCALE * size[0]) as usize..]);
            self.post.wide_bloom = Some(image);
        }
        Ok(())
    }
}
