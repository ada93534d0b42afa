//! What is made of a file's film.

use super::Exposure;
use crate::darkroom::{self, Darkroom, Round};
use crate::{Error, Oidn};
use std::ops::Range;
use std::time::Duration;
use tandem_kernels::darkroom::{Guides, Image, Tally};
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::math::{luminance, vec3};
use tandem_world::style::Treatment;

/// Before a tile can count as clean. With fewer, it may not yet have met the paths that are its noise.
const LEAST_SAMPLES: u32 = 32;
/// Of a display's white. Noise in a darker pixel counts as if it were so bright.
const DARK: f32 = 0.01;

/// In rows from the top left. What was not asked for is empty.
#[derive(Default)]
pub struct Developed {
    /// Multiplied by the alpha.
    pub radiance: Vec<[f32; 3]>,
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT` is 255 less the alpha. It is made in place of the radiance.
    pub display: Vec<u32>,
    pub alpha: Vec<f32>,
    pub albedo: Vec<[f32; 3]>,
    pub normal: Vec<[f32; 3]>,
    pub depth: Vec<f32>,
    /// One more than the index of the node, or 0.
    pub ids: Vec<u32>,
}

impl Developed {
    /// Appends those of another's pixels. All are to come to `total`.
    pub fn append(&mut self, other: &Self, pixels: Range<usize>, total: usize) {
        macro_rules! each {
            ($($layer:ident),+) => {$(
                if let Some(part) = other.$layer.get(pixels.clone()) {
                    self.$layer.reserve_exact(total - self.$layer.len());
                    self.$layer.extend_from_slice(part);
                }
            )+};
        }
        each!(radiance, display, alpha, albedo, normal, depth, ids);
    }
}

impl Exposure {
    /// Tallies the last block, and finds the tiles that are still noisy.
    pub(super) fn take_stock(&mut self) -> Result<(), Error> {
        let round = Round {
            is_direct_exact: self.is_direct_exact,
            treatment: &self.treatment,
            frame: self.frame,
            samples: self.samples,
            continuity: None,
            adaptation: 1.0,
        };
        let tally = self.tally.insert(self.darkroom.tally(&mut self.bench, &round)?).color;
        self.darkroom.work(&mut self.bench, Duration::MAX)?;
        let Some(noise) = self.treatment.noise.filter(|_| self.samples >= LEAST_SAMPLES) else { return Ok(()) };
        if self.treatment.meters {
            let treatment = &Treatment { glow: 0.0, is_transparent: false, ..self.treatment.clone() };
            self.darkroom.finish(&mut self.bench, &Round { treatment, ..round }, tally, Image::NONE)?;
            self.darkroom.work(&mut self.bench, Duration::MAX)?;
        }
        let [red, green, blue, variance] = [0, 1, 2, Tally::VARIANCE].map(|plane| self.bench.plane(tally, plane));
        let gain = (self.treatment.tone.exposure + self.metered_stops()).exp2();
        // Of the square root of the brightness, which is about what a display shows. Above white it is relative.
        let shown_variance = |[x, y]: [u32; 2]| {
            let at = y as usize * self.frame.width as usize + x as usize;
            let brightness = gain * luminance(vec3(red[at], green[at], blue[at])) + DARK;
            if variance[at] < 0.0 {
                f32::INFINITY
            } else {
                gain * gain * variance[at] / (4.0 * brightness * brightness.max(1.0))
            }
        };
        let is_noisy = |&tile: &u32| {
            let pixels = (0..TILE_PIXELS as u32).filter_map(|within| self.frame.pixel(tile, within));
            pixels.map(|pixel| shown_variance(pixel) - noise * noise).sum::<f32>() > 0.0
        };
        self.noisy = Some(match &self.noisy {
            Some(tiles) => tiles.iter().copied().filter(is_noisy).collect(),
            None => (0..self.frame.tile_count()).filter(is_noisy).collect(),
        });
        Ok(())
    }

    /// A denoiser that is given takes the place of ours.
    pub fn develop(&mut self, denoiser: Option<&Oidn>) -> Result<Developed, Error> {
        let (mut made, tiles, pixels) = (Developed::default(), 0..self.frame.tile_count(), self.frame.pixel_count());
        if self.layers.depth {
            (made.depth, made.ids) = (vec![f32::INFINITY; pixels], vec![0; pixels]);
            self.depth.develop_means(tiles.clone(), 0, &mut made.depth, |[depth, ..]| depth);
            self.depth.develop_means(tiles.clone(), 0, &mut made.ids, |[_, id, _]| id as u32);
        }
        if !darkroom::is_needed(&self.treatment) && !self.layers.surfaces {
            if self.layers.radiance {
                return Ok(Developed { radiance: self.radiance(), ..made });
            }
            made.display = vec![0; pixels];
            self.bench.radiance.develop_display(tiles, &mut made.display, &self.treatment.tone);
            return Ok(made);
        }

        let (darkroom, bench, treatment, mut guides) =
            (&mut self.darkroom, &mut self.bench, &self.treatment, Image::NONE);
        let round = Round {
            is_direct_exact: self.is_direct_exact,
            treatment,
            frame: self.frame,
            samples: self.samples,
            continuity: None,
            adaptation: 1.0,
        };
        let mut signals = self.tally.map_or_else(|| darkroom.tally(bench, &round), Ok)?;
        if self.layers.surfaces {
            guides = darkroom.guides(bench, &round)?;
            darkroom.work(bench, Duration::MAX)?;
            (made.albedo, made.normal) = (bench.read(guides, Guides::ALBEDO), bench.read(guides, Guides::NORMAL));
            for (albedo, emission) in made.albedo.iter_mut().zip(bench.read(guides, Guides::EMISSION)) {
                *albedo = [0, 1, 2].map(|channel| (albedo[channel] + emission[channel]).min(1.0));
            }
        }
        let denoiser = denoiser.filter(|_| treatment.denoises);
        if let Some(denoiser) = denoiser {
            let (mut radiance, size) = (bench.read(signals.color, 0), round.frame.size());
            denoiser
                .denoise(
                    size,
                    [&mut radiance, &mut made.albedo, &mut made.normal],
                    self.hands.pool.current_num_threads(),
                )
                .map_err(|why| Error(format!("Open Image Denoise has failed: {why}")))?;
            signals.color = Darkroom::shelve(bench, ("denoised elsewhere", 0), size, 3)?;
            bench.write(signals.color, &radiance);
        }
        let color = darkroom.clean(bench, &round, signals, guides, denoiser.is_some())?;
        let color = darkroom.finish(bench, &round, color, guides)?;
        darkroom.work(bench, Duration::MAX)?;
        made.alpha = darkroom.alpha.map_or(Vec::new(), |alpha| bench.plane(alpha, 0).into());
        if self.layers.radiance {
            made.radiance = bench.read(color, 0);
        } else {
            made.display = vec![0; pixels];
            Darkroom::print(bench, color)?.paste(&mut made.display)?;
        }
        Ok(made)
    }
}
