//! Which passes a picture gets, in which order, and on which shelves. They are queued, so that a slow machine can run
//! them a few at a time.

mod denoise;
mod host;
pub mod oidn;

pub use denoise::Continuity;
pub use host::HostBench;

use denoise::Past;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::darkroom::*;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Bench, Print, Slot, TracerError};
use tandem_world::style::Treatment;

type Planned<T = Image> = Result<T, TracerError>;

/// Times a display's white. No sample that is dimmer is an outlier.
const LEAST_OUTLIER: f32 = 16.0;
/// The pyramid ends with a picture that is no larger.
const SMALLEST_SIDE: u32 = 16;
/// Of each level of the glow, that comes from the wider ones.
pub const GLOW_SPREAD: f32 = 0.6;
/// A band of a picture makes so many levels of its glow itself.
pub const NEAR_GLOW_LEVELS: usize = 4;
/// With fewer samples than each of these, a denoised alpha is smoothed once more.
const MATTE_SAMPLES: [u32; 2] = [256, 32];
const PRINT: Slot = ("print", 0);
/// Images of a round's size that last only a few passes take turns on three shelves, each with room for the largest.
const DRAFT_PLANES: usize = 5;

pub fn needs_surfaces(treatment: &Treatment) -> bool {
    treatment.denoises || treatment.draws_discs || treatment.is_transparent || treatment.rejects_outliers
}

pub fn layer_for(treatment: &Treatment) -> Layer {
    if treatment.denoises { Layer::Split } else { Layer::Radiance }
}

pub fn needs_tally(treatment: &Treatment) -> bool {
    treatment.denoises || treatment.rejects_outliers || treatment.noise.is_some()
}

/// If not, any run of tiles can be tone mapped on its own.
pub fn is_needed(treatment: &Treatment) -> bool {
    needs_surfaces(treatment) || treatment.glow > 0.0 || treatment.meters
}

/// All its images are on one bench, which every call must be given, and whose film must not change while it is busy.
#[derive(Default)]
pub struct Darkroom {
    queue: VecDeque<(Pass, Image)>,
    /// Of this view: the last tallies; and the last round, once that has run and until then.
    tallies: Tallies,
    present: Option<Past>,
    coming: Option<Past>,
    /// The last round of the view before.
    past: Option<Past>,
    meter: Turns,
    coming_meter: Option<Turns>,
    /// Of the last round.
    pub alpha: Option<Image>,
    /// For a band of a picture: the glow's wider levels, which come from all of that.
    pub wide_glow: Option<Image>,
}

/// An image that is made from the last one, on the other of two shelves.
#[derive(Clone, Copy, Default)]
struct Turns {
    last: Option<Image>,
    next: usize,
}

impl Turns {
    fn after(self, image: Image) -> Self {
        Self { last: Some(image), next: 1 - self.next }
    }
}

/// The whole light's tally and the direct light's. Each is made from its last on the spare shelf, and frees its own.
struct Tallies {
    last: [Option<Image>; 2],
    shelves: [usize; 2],
    spare: usize,
}

impl Default for Tallies {
    fn default() -> Self {
        Self { last: [None; 2], shelves: [0, 1], spare: 2 }
    }
}

impl Tallies {
    fn next_slot(&mut self, number: usize) -> Slot {
        if self.last[number].is_some() {
            std::mem::swap(&mut self.shelves[number], &mut self.spare);
        }
        ("tally", self.shelves[number])
    }

    /// Free until the next tally.
    fn spare_slot(&self) -> Slot {
        ("tally", self.spare)
    }
}

/// The mean radiance, with what else [`Tally`] makes if need be; and if it is split, its direct part.
#[derive(Clone, Copy)]
pub struct Signals {
    pub color: Image,
    pub direct: Image,
}

/// One picture from the film as it stands.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub treatment: &'a Treatment,
    /// With the camera's own lens, even if discs stand in for that.
    pub frame: Frame,
    /// Of each pixel, where the film keeps no count.
    pub samples: u32,
    /// It has no noise, and is best left as it is.
    pub is_direct_exact: bool,
    /// `None` for a picture that stands alone.
    pub continuity: Option<Continuity>,
    /// The share of the way to the right exposure that it goes.
    pub adaptation: f32,
}

impl Darkroom {
    /// The film has been restarted, for a view that follows the last unless it `is_cut`.
    pub fn begin(&mut self, is_cut: bool) {
        self.queue.clear();
        self.past = self.present.take().or(self.past).filter(|_| !is_cut);
        (self.tallies, self.coming, self.coming_meter) = Default::default();
        self.meter.last.take_if(|_| is_cut);
    }

    /// One pixel: the stops that the last round's meter has added.
    pub fn stops(&self) -> Option<Image> {
        self.meter.last
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Room for an image, which no queued pass may have on that shelf at another size.
    pub fn shelve(bench: &mut dyn Bench, slot: Slot, [width, height]: [u32; 2], planes: usize) -> Planned {
        let image = Image { width, height, ..Image::NONE };
        let shelf = bench.shelf(slot, planes * image.stride() + 2 * Image::GUARD)?;
        Ok(Image { start: shelf.wrapping_add(Image::GUARD), ..image })
    }

    fn make(&mut self, bench: &mut dyn Bench, slot: Slot, size: [u32; 2], pass: impl Into<Pass>) -> Planned {
        let pass = pass.into();
        let image = Self::shelve(bench, slot, size, pass.planes())?;
        self.queue.push_back((pass, image));
        Ok(image)
    }

    /// Makes an image in place of the draft with that number.
    fn draft(&mut self, bench: &mut dyn Bench, number: usize, size: [u32; 2], pass: impl Into<Pass>) -> Planned {
        let pass = pass.into();
        assert!(pass.planes() <= DRAFT_PLANES, "the shelf would move from under the passes that are queued");
        Self::shelve(bench, ("draft", number), size, DRAFT_PLANES)?;
        self.make(bench, ("draft", number), size, pass)
    }

    /// Takes in the samples since the last call.
    pub fn tally(&mut self, bench: &mut dyn Bench, round: &Round) -> Planned<Signals> {
        let (treatment, size) = (round.treatment, round.frame.size());
        let (tiles, white) = (bench.tiles(layer_for(treatment), round.samples)?, (-treatment.tone.exposure).exp2());
        let least_outlier = if treatment.rejects_outliers { LEAST_OUTLIER * white } else { f32::INFINITY };
        let mut tally = |number: usize, part: Part| {
            let gathered = self.draft(bench, 0, size, Gather { tiles, part })?;
            if !needs_tally(treatment) && !treatment.draws_discs {
                return Ok(gathered);
            }
            let (last, slot) = (self.tallies.last[number].unwrap_or(Image::NONE), self.tallies.next_slot(number));
            let image = self.make(bench, slot, size, Tally { gathered, last, least_outlier })?;
            Ok(*self.tallies.last[number].insert(image))
        };
        if treatment.denoises {
            return Ok(Signals { color: tally(0, Part::Whole)?, direct: tally(1, Part::Direct)? });
        }
        tally(0, Part::Plain).map(|color| Signals { color, direct: color })
    }

    /// Room for the tallies of a picture that is taken up again, which the caller is to fill.
    pub fn resume(&mut self, bench: &mut dyn Bench, treatment: &Treatment, size: [u32; 2]) -> Planned<Signals> {
        let mut shelve = |number: usize| {
            let image = Self::shelve(bench, self.tallies.next_slot(number), size, Tally::PLANES)?;
            Planned::Ok(*self.tallies.last[number].insert(image))
        };
        let color = shelve(0)?;
        Ok(Signals { color, direct: if treatment.denoises { shelve(1)? } else { color } })
    }

    pub fn guides(&mut self, bench: &mut dyn Bench, round: &Round) -> Planned {
        let tiles = bench.tiles(Layer::Surfaces, round.samples)?;
        self.make(bench, ("guides", self.side(round)), round.frame.size(), Guides(tiles))
    }

    /// A set of shelves that the past is not on. Small frames keep off the first, so that on a slow machine the still
    /// pictures between them always find it free, and no other grows to their size.
    fn side(&self, round: &Round) -> usize {
        let is_small = round.continuity.is_some_and(|it| 2 * it.size[0] > 3 * round.frame.width);
        let first = usize::from(is_small);
        first + usize::from(self.past.is_some_and(|past| past.side == first))
    }

    /// Denoises it or draws its discs, unless it `is_clean`; then blurs it as the lens would, and scales it up.
    pub fn clean(
        &mut self,
        bench: &mut dyn Bench,
        round: &Round,
        signals @ Signals { mut color, direct }: Signals,
        guides: Image,
        is_clean: bool,
    ) -> Planned {
        let (Round { treatment, frame, .. }, size, mut filtered) = (round, round.frame.size(), None);
        if treatment.denoises && !is_clean {
            let denoised = self.denoise(bench, round, signals, guides)?;
            (color, filtered) = (denoised.color, Some(denoised));
        } else if (treatment.draws_discs || treatment.rejects_outliers) && !is_clean {
            // Taking off what is seen to glow and adding it again also brings back a small lamp that was rejected.
            let mut light = self.draft(bench, 0, size, Demodulate { color, direct, guides, shares: [1.0, 0.0] })?;
            if treatment.draws_discs {
                let discs = self.draft(bench, 1, size, Weigh { light, guides })?;
                light = self.draft(bench, 0, size, Scatter { discs, guides })?;
            }
            color =
                self.draft(bench, 2, size, Compose { lights: [light; 2], second: 0.0, guides, color, fade: 0.0 })?;
        }
        if treatment.draws_discs && frame.camera.aperture > 0.0 {
            let blur = frame.camera.aperture * 0.5 * frame.height as f32 / frame.camera.half_height;
            let focus = frame.camera.focus_distance.recip();
            color = self.draft(bench, 0, size, Defocus { color, guides, focus, blur })?;
        }
        match filtered.zip(round.continuity) {
            Some((denoised, continuity)) => self.resolve(bench, round, continuity, color, denoised),
            None => Ok(color),
        }
    }

    /// Adds the glow, and makes the pixels for a display. Gives the radiance that those show.
    pub fn finish(&mut self, bench: &mut dyn Bench, round: &Round, mut color: Image, guides: Image) -> Planned {
        let (treatment, size_of) = (round.treatment, |image: Image| [image.width, image.height]);
        let (mut pyramid, mut smallest) = (Vec::new(), color);
        let wide_glow = self.wide_glow;
        let goes_on = |levels: usize, smallest: Image| match wide_glow {
            Some(_) => levels < NEAR_GLOW_LEVELS,
            None => (treatment.glow > 0.0 || treatment.meters) && smallest.width.max(smallest.height) > SMALLEST_SIDE,
        };
        while goes_on(pyramid.len(), smallest) {
            pyramid.push(smallest);
            let half = size_of(smallest).map(|side| side.div_ceil(2));
            smallest = self.make(bench, ("shrunk", pyramid.len()), half, Shrink(smallest))?;
        }
        let (mut smallest, mut meter) = (wide_glow.unwrap_or(smallest), Image::NONE);
        if treatment.meters {
            let pass = Meter {
                small: smallest,
                last: self.meter.last.unwrap_or(Image::NONE),
                rate: round.adaptation,
                emptiness: treatment.is_transparent.into(),
            };
            meter = self.make(bench, ("meter", self.meter.next), [1, 1], pass)?;
            self.coming_meter = Some(self.meter.after(meter));
        }
        for (level, own) in pyramid.into_iter().enumerate().rev().filter(|_| treatment.glow > 0.0) {
            let share = if level == 0 { treatment.glow } else { GLOW_SPREAD };
            smallest = self.make(bench, ("grown", level), size_of(own), Grow { own, smaller: smallest, share })?;
            color = smallest;
        }
        self.alpha = if treatment.is_transparent { Some(guides.skip(Guides::ALPHA)) } else { None };
        let steps =
            if treatment.denoises { MATTE_SAMPLES.iter().filter(|&&most| round.samples < most).count() } else { 0 };
        for step in 0..steps {
            let Some(alpha) = self.alpha else { break };
            self.alpha =
                Some(self.make(bench, ("matte", step), size_of(guides), Matte { alpha, guides, step: 1 << step })?);
        }
        let alpha = self.alpha.unwrap_or(Image::NONE);
        let printing = Printing { color, alpha, meter, tone: bench.tone(&treatment.tone)? };
        self.make(bench, PRINT, size_of(color), printing).map(|_| color)
    }

    /// Runs at least one pass, and more until the time is up.
    pub fn work(&mut self, bench: &mut dyn Bench, time: Duration) -> Planned<()> {
        let started = Instant::now();
        while let Some((pass, image)) = self.queue.pop_front() {
            // SAFETY: the methods above give each pass the images that it asks for, from this bench, and `make` has
            // found room on a shelf that is none of theirs.
            unsafe { bench.run(&pass, image)? };
            if self.is_busy() && started.elapsed() >= time {
                return Ok(());
            }
        }
        self.present = self.coming.take().or(self.present);
        self.meter = self.coming_meter.take().unwrap_or(self.meter);
        Ok(())
    }

    /// Of what `finish` gave, once the work is done.
    pub fn print(bench: &mut dyn Bench, color: Image) -> Planned<Arc<dyn Print>> {
        bench.print(PRINT, [color.width, color.height])
    }
}
