//! The tracers, as a bake uses them: on texels in place of pixels.

use crate::crew::{Crew, Target};
use crate::film::{Hands, HostFilm};
use crate::guiding::Learner;
use crate::{Devices, Error, Tally};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_tiles::{AidData, GuideData, Job, Snapshot, Stop, TexelData};

pub struct Oven {
    crew: Crew,
    snapshot: Arc<Snapshot>,
    film: HostFilm,
    hands: Hands,
    guide: GuideData,
    survey_rays: u64,
}

/// A column of tiles that holds them all.
fn holding(texels: &TexelData, frame: &Frame) -> Frame {
    let height = TILE_SIZE * texels.count().div_ceil(TILE_PIXELS) as u32;
    Frame { width: TILE_SIZE, height, effects: frame.effects | Frame::TEXELS, ..*frame }
}

impl Oven {
    /// The layer is split, or directional.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, layer: Layer) -> Result<Self, Error> {
        let (hands, mut crew) = (devices.hands.clone(), Crew::new(devices));
        crew.prepare(snapshot)?;
        let (snapshot, film) = (snapshot.clone(), HostFilm::new(&hands, layer));
        Ok(Self { crew, snapshot, film, hands, guide: GuideData::default(), survey_rays: 0 })
    }

    pub fn hands(&self) -> &Hands {
        &self.hands
    }

    /// Learns a guide, if the samples that are `coming` repay that.
    pub fn learn(&mut self, frame: &Frame, texels: &TexelData, coming: u32, stop: &Stop) {
        if let Some(learner) = Learner::worth_starting(&holding(texels, frame), coming) {
            let mut learner = learner.for_texels(texels);
            learner.learn(&self.hands, &self.snapshot, || stop.is_requested());
            (self.guide, self.survey_rays) = (learner.guide().clone(), learner.rays());
        }
    }

    /// Gives the sums of these samples alone, by tile and plane; `None` if it was stopped first. Only those of the `tiles`, of
    /// which there must be one, mean anything.
    pub fn draw(
        &mut self,
        frame: &Frame,
        texels: &TexelData,
        tiles: &[u32],
        samples: Range<u32>,
        stop: &Stop,
    ) -> Result<Option<&[TileSums]>, Error> {
        let aids =
            AidData { texels: texels.clone(), guide: self.guide.clone(), picks: tiles.into(), ..AidData::default() };
        let job = Job {
            aids,
            samples,
            tiles: 0..tiles.len() as u32,
            ..Job::new(&self.snapshot, holding(texels, frame), stop)
        };
        self.film.restart(&job.frame);
        let is_whole = self.crew.draw(&job.of_layer(self.film.layer), Target::Host(&mut self.film))?;
        Ok(is_whole.then(|| &self.film.sums[..self.film.samples.len()]))
    }

    pub fn tallies(&self) -> &[Tally] {
        self.crew.tallies()
    }

    /// They are in no device's tally.
    pub fn survey_rays(&self) -> u64 {
        self.survey_rays
    }
}
