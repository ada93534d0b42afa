//! The passes of our own denoiser.

use super::{Darkroom, Planned, Round};
use tandem_kernels::darkroom::*;
use tandem_kernels::frame::{Filter, Frame};
use tandem_tiles::Bench;

/// For each step of the filter, each twice as wide as the last: as in [`Smooth`].
const TOLERANCES: [f32; 5] = [16.0, 16.0, 8.0, 4.0, 2.0];
/// Of a sample that falls on a pixel's centre, beside the picture so far.
const NEW_WEIGHT: f32 = 0.35;
/// Samples, from which a still picture on a screen shows more and more of itself, and from which only itself.
const FADE: [u32; 2] = [32, 512];

/// How a picture on a screen follows the one before.
#[derive(Clone, Copy)]
pub struct Continuity {
    /// To scale it up to.
    pub size: [u32; 2],
    /// The samples that the past may count for.
    pub memory: f32,
    pub has_scene_changed: bool,
}

impl Continuity {
    pub fn has_faded(samples: u32) -> bool {
        samples >= FADE[1]
    }
}

/// What a round leaves for the next view's.
#[derive(Clone, Copy)]
pub(super) struct Past {
    pub side: usize,
    frame: Frame,
    guides: Image,
    light: Image,
    picture: Image,
}

#[derive(Clone, Copy)]
pub(super) struct Denoised {
    pub color: Image,
    guides: Image,
    light: Image,
    reprojected: Image,
}

impl Darkroom {
    pub(super) fn denoise(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        color: Image,
        guides: Image,
    ) -> Planned<Denoised> {
        let (frame, size) = (round.frame, round.frame.size());
        let mut blend = Blend { color, guides, past: Image::NONE, pools: [Image::NONE; 3], most_samples: 0.0 };
        if let Some((past, continuity)) = self.past.zip(round.continuity) {
            let pass = Reproject {
                frame,
                color,
                guides,
                past_frame: past.frame,
                past_guides: past.guides,
                past_light: past.light,
            };
            (blend.past, blend.most_samples) = (self.make(bench, ("reprojected", 0), size, pass)?, continuity.memory);
            let mut change = blend.past.skip(Reproject::CHANGE);
            for (level, step) in [1, 3, 9].into_iter().enumerate().filter(|_| continuity.has_scene_changed) {
                change = self.make(bench, ("pool", level), size, Pool { change, step })?;
                blend.pools[level] = change;
            }
        }
        let mut light = self.make(bench, ("smooth", 0), size, blend)?;
        let mut kept = light;
        for (level, tolerance) in TOLERANCES.into_iter().enumerate() {
            // The next frame builds on the first step, which makes up for the few frames that it can look back.
            let is_kept = level == 0 && round.continuity.is_some();
            let slot = if is_kept { ("light", self.side()) } else { ("smooth", 1 - level % 2) };
            light = self.make(bench, slot, size, Smooth { light, guides, step: 1 << level, tolerance })?;
            kept = if is_kept { light } else { kept };
        }
        let [start, end, now] = [FADE[0], FADE[1], round.samples].map(|samples| (samples as f32).sqrt());
        let fade = round.continuity.map_or(0.0, |_| ((now - start) / (end - start)).clamp(0.0, 1.0));
        let color = self.make(bench, ("composed", 0), size, Compose { light, guides, color, fade })?;
        Ok(Denoised { color, guides, light: kept, reprojected: blend.past })
    }

    pub(super) fn resolve(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        continuity: Continuity,
        color: Image,
        denoised: Denoised,
    ) -> Planned {
        let (Denoised { guides, light, reprojected, .. }, frame, side) = (denoised, round.frame, self.side());
        let jitter = if let Filter::At(point) = frame.filter { point } else { [0.5; 2] };
        // Light that changes fast is not to be held back here either.
        let weight = NEW_WEIGHT * round.samples as f32 * (4.0 / continuity.memory).clamp(1.0, 50.0);
        let size = continuity.size.map(|side| side as f32);
        let mut pass = Resolve { size, color, jitter, weight, past: Image::NONE, bounds: Image::NONE };
        if let Some(past) = self.past {
            let bounds = Bounds { color, guides, past: reprojected };
            (pass.past, pass.bounds) = (past.picture, self.make(bench, ("bounds", 0), frame.size(), bounds)?);
        }
        let picture = self.make(bench, ("picture", side), continuity.size, pass)?;
        self.coming = Some(Past { side, frame, guides, light, picture });
        Ok(picture)
    }
}
