//! What the bands of a large picture need to know of the whole: its exposure, and the wider part of its glow.

use super::Exposure;
use crate::darkroom::{Darkroom, GLOW_SPREAD, NEAR_GLOW_LEVELS};
use crate::{Error, Layers};
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Snapshot, Stop};
use tandem_world::style::Treatment;

/// The small picture has a pixel for so many each way, and so many samples.
const SHRINK: u32 = 1 << NEAR_GLOW_LEVELS;
const SAMPLES: u32 = 64;

/// The small picture, blurred. It is empty if there is no glow.
#[derive(Default)]
pub struct Overview(Vec<[f32; 3]>);

impl Exposure {
    /// Draws a small picture of the whole frame, and sets the treatment of its bands, which all get that one's exposure.
    pub fn overview(
        &mut self,
        snapshot: &Arc<Snapshot>,
        whole: Frame,
        treatment: &Treatment,
    ) -> Result<Overview, Error> {
        let ([width, height], layers) = (whole.size().map(|side| side.div_ceil(SHRINK)), self.layers);
        self.frame = Frame { width, height, ..whole };
        let glow = if treatment.glow > 0.0 { GLOW_SPREAD } else { 0.0 };
        self.treat(Treatment { glow, noise: None, ..treatment.clone() }, Layers { radiance: true, ..layers });
        while self.samples < SAMPLES {
            self.add_samples(snapshot, whole.camera, self.next_block().min(SAMPLES - self.samples), &Stop::default())?;
        }
        let small = self.develop(None)?.radiance;
        let mut fixed = Treatment { meters: false, ..treatment.clone() };
        fixed.tone.exposure += self.metered_stops();
        self.treat(fixed, layers);
        Ok(Overview(if glow > 0.0 { small } else { Vec::new() }))
    }

    /// For the band that starts at this row of the whole picture, until it is restarted.
    pub fn glow_with(&mut self, Overview(small): &Overview, first_row: u32) -> Result<(), Error> {
        if !small.is_empty() {
            let size = self.frame.size().map(|side| side.div_ceil(SHRINK));
            let image = Darkroom::shelve(&mut self.bench, ("wide glow", 0), size, 3)?;
            self.bench.write(image, &small[(first_row / SHRINK * size[0]) as usize..]);
            self.darkroom.wide_glow = Some(image);
        }
        Ok(())
    }
}
