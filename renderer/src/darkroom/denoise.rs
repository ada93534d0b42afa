//! The passes of our own denoiser.

use super::{Darkroom, Planned, Round, Signals};
use tandem_kernels::darkroom::*;
use tandem_kernels::frame::{Filter, Frame};
use tandem_tiles::Bench;

/// The parts of the light.
const INDIRECT: usize = 0;
const DIRECT: usize = 1;
/// For each part, and each step of the filter, which is twice as wide as the last: as in [`Smooth`].
const TOLERANCES: [&[f32]; 2] = [&[32.0, 18.0, 10.0, 5.0, 3.0], &[8.0, 5.0, 3.0, 2.0]];
/// The edges of shadows blur as they are moved, so the direct light is watched closely even if only the camera moves.
const SHADOW_WATCH: [f32; 2] = [1.0, 20.0];
/// Of a sample that falls on a pixel's centre, beside the picture so far.
const NEW_WEIGHT: f32 = 0.7;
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
    lights: [Image; 2],
    picture: Image,
}

#[derive(Clone, Copy)]
pub(super) struct Denoised {
    pub color: Image,
    guides: Image,
    lights: [Image; 2],
    reprojected: Image,
}

impl Darkroom {
    pub(super) fn denoise(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        Signals { color, direct }: Signals,
        guides: Image,
    ) -> Planned<Denoised> {
        let (frame, size, mut reprojected) = (round.frame, round.frame.size(), Image::NONE);
        let continuity = round.continuity.filter(|_| self.past.is_some());
        if let Some(past) = self.past.filter(|_| continuity.is_some()) {
            let pass =
                Reproject { frame, guides, past_frame: past.frame, past_guides: past.guides, past_lights: past.lights };
            reprojected = self.make(bench, ("reprojected", 0), size, pass)?;
        }
        // Each part ends on the draft with its number, and draft 2 is for what comes between.
        let [mut kept, mut lights] = [[Image::NONE; 2]; 2];
        for (part, shares) in [(INDIRECT, [1.0, -1.0]), (DIRECT, [0.0, 1.0])] {
            lights[part] = self.draft(bench, part, size, Demodulate { color, direct, guides, shares })?;
            if part == DIRECT && round.is_direct_exact {
                break;
            }
            let past = continuity.map(|continuity| (reprojected.skip(Reproject::PARTS[part]), continuity));
            kept[part] = self.blend(bench, round, part, lights[part], guides, past)?;
            lights[part] = kept[part];
            for (level, &tolerance) in TOLERANCES[part].iter().enumerate() {
                let pass = Smooth { light: lights[part], guides, step: 1 << level, tolerance };
                let steps_to_come = TOLERANCES[part].len() - 1 - level;
                lights[part] = self.draft(bench, [part, 2][steps_to_come % 2], size, pass)?;
            }
        }
        let [start, end, now] = [FADE[0], FADE[1], round.samples].map(|samples| (samples as f32).sqrt());
        let fade = round.continuity.map_or(0.0, |_| ((now - start) / (end - start)).clamp(0.0, 1.0));
        let color = self.draft(bench, 2, size, Compose { lights, second: 1.0, guides, color, fade })?;
        Ok(Denoised { color, guides, lights: kept, reprojected })
    }

    /// Blends a part of the light with its past.
    fn blend(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        part: usize,
        light: Image,
        guides: Image,
        past: Option<(Image, Continuity)>,
    ) -> Planned {
        let (size, has_changed) = (round.frame.size(), past.is_some_and(|(_, it)| it.has_scene_changed));
        let (past, most_samples) = past.map_or((Image::NONE, 0.0), |(past, continuity)| (past, continuity.memory));
        let mut pools = [self.make(bench, ("pool", 0), size, Change { light, past })?; 4];
        for level in 1..if has_changed { 4 } else { 2 } {
            let pass = Pool { change: pools[level - 1], step: 3i32.pow(level as u32 - 1) };
            pools[level] = self.make(bench, ("pool", level), size, pass)?;
        }
        let mut counts = if has_changed { [0.0, 9.0, 81.0, 729.0] } else { [0.0; 4] };
        if part == DIRECT {
            counts[..2].copy_from_slice(&SHADOW_WATCH);
        }
        self.make(
            bench,
            ("light", 2 * self.side(round) + part),
            size,
            Blend { light, past, guides, pools, counts, most_samples },
        )
    }

    pub(super) fn resolve(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        continuity: Continuity,
        color: Image,
        denoised: Denoised,
    ) -> Planned {
        let (Denoised { guides, lights, reprojected, .. }, frame, side) = (denoised, round.frame, self.side(round));
        let jitter = if let Filter::At(point) = frame.filter { point } else { [0.5; 2] };
        // Light that changes fast is not to be held back here either.
        let weight = NEW_WEIGHT * round.samples as f32 * (4.0 / continuity.memory).clamp(1.0, 50.0);
        let size = continuity.size.map(|side| side as f32);
        let mut pass = Resolve { size, color, jitter, weight, past: Image::NONE, bounds: Image::NONE };
        if let Some(past) = self.past {
            let bounds = Bounds { color, guides, past: reprojected };
            // A queued tally may have yet to read that shelf, so it must not grow.
            assert!(Pass::from(bounds).planes() <= Tally::PLANES);
            pass.bounds = self.make(bench, self.tallies.spare_slot(), frame.size(), bounds)?;
            pass.past = past.picture;
        }
        let picture = self.make(bench, ("picture", side), continuity.size, pass)?;
        self.coming = Some(Past { side, frame, guides, lights, picture });
        Ok(picture)
    }
}
