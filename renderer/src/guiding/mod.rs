//! Learns a guide for one view, from a survey of it on the CPU: a small picture whose paths are kept. The guide depends
//! only on the scene, the frame and the survey's size, so every device and any number of threads draw the same picture.

mod cells;
mod fit;
mod lottery;
mod survey;

use crate::film::Hands;
use std::ops::Range;
use std::sync::Arc;
use survey::Survey;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{AidData, GuideData, HostScene, Snapshot, TexelData};

/// A survey has one path for so many of the picture's, within the limits below.
const PICTURE_PATHS_EACH: u64 = 12;
/// Per pixel of the survey. With fewer a guide is too noisy to help, and more gain little for their memory.
const LEAST_SAMPLES: u32 = 32;
const MOST_SAMPLES: u32 = 96;
/// Where scattered light leaves less relative variance than this in a sample, a guide costs more than it saves.
const LEAST_NOISE: f32 = 0.35;

/// The fit squares light, which must stay within a float's range.
const SOUND_BRIGHTNESS: Range<f32> = 1e-12..1e12;

/// The first quarter of the survey gives a rough guide, which the rest follows.
pub struct Learner {
    survey: Survey,
    samples: u32,
    guide: GuideData,
    /// Those of the survey, if it is for a bake.
    texels: TexelData,
    is_done: bool,
}

impl Learner {
    /// `None` if so few samples are to come that a guide would not repay its survey.
    pub fn worth_starting(frame: &Frame, coming_samples: u32) -> Option<Self> {
        let paths = frame.pixel_count() as u64 * u64::from(coming_samples);
        let samples = (paths / PICTURE_PATHS_EACH / survey::PIXELS as u64).min(MOST_SAMPLES.into()) as u32;
        (2 * samples >= LEAST_SAMPLES && frame.bounces > 0 && frame.mode == Mode::Paths)
            .then(|| Self::new(frame, samples.max(LEAST_SAMPLES)))
    }

    pub fn new(frame: &Frame, samples: u32) -> Self {
        Self {
            survey: Survey::new(frame),
            samples,
            guide: GuideData::default(),
            texels: TexelData::default(),
            is_done: false,
        }
    }

    /// Surveys an even spread of these.
    pub fn for_texels(self, all: &TexelData) -> Self {
        Self { texels: all.select((0..survey::PIXELS).map(|pixel| pixel * all.count() / survey::PIXELS)), ..self }
    }

    /// Works until it is done or, which it asks between batches of paths, `is_interrupted`.
    pub fn learn(&mut self, hands: &Hands, snapshot: &Arc<Snapshot>, is_interrupted: impl Fn() -> bool + Sync) {
        hands.pool.install(|| {
            while !self.is_done {
                let is_rough = self.guide.cells.is_empty();
                let samples = if is_rough { self.samples / 4 } else { self.samples };
                let aids = AidData { guide: self.guide.clone(), texels: self.texels.clone(), ..AidData::default() };
                let resident = HostScene::aided(snapshot, &aids);
                if !self.survey.extend_to(samples, hands.instructions, &resident, &is_interrupted) {
                    return;
                }
                let picture = self.survey.picture();
                let is_sound = SOUND_BRIGHTNESS.contains(&picture.dark) && picture.variance.is_finite();
                if is_sound && (!is_rough || picture.scattered_variance >= LEAST_NOISE) {
                    self.guide = fit::guide(&self.survey.batches, &picture);
                }
                self.is_done = !is_rough || self.guide.cells.is_empty();
            }
            self.survey.batches = Vec::new();
        });
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// It guides nothing at first, and for good if that is best.
    pub fn guide(&self) -> &GuideData {
        &self.guide
    }

    pub fn rays(&self) -> u64 {
        self.survey.rays
    }
}
