//! Traces and denoises the image of a reflection probe.

use super::ProbeTracer;
use super::reflection::Site;
use crate::Error;
use crate::accumulator::SCATTERED;
use crate::denoise::{Neighbourhood, Signal, TOLERANCES, Tap, Taps, denoise};
use std::f32::consts::{FRAC_PI_2, PI, TAU};
use std::sync::Arc;
use tandem_kernels::camera::{Camera, Projection};
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::Instance;
use tandem_kernels::math::{Mat3, Rgb, Vec3, luminance};
use tandem_renderer::{Oidn, ProbeView};
use tandem_tiles::StopToken;

/// A panorama is half as wide as an atlas, within these limits.
const WIDTHS: [u32; 2] = [64, 512];
/// The samples are traced in this many passes, whose spread gives the variance.
const PASSES: u32 = 4;
const MAX_SAMPLES_PER_PASS: u32 = 16;
/// Of the built-in denoiser.
const ITERATIONS: usize = 4;
/// Edge-stopping weights: `exp(-|difference|^2 / sigma^2)`.
const NORMAL_SIGMA: f32 = 0.3;
const ALBEDO_SIGMA: f32 = 0.1;

/// Radiance from all directions, as an equirectangular image. +X is at its centre, +Z to the right of that, and +Y at
/// the top.
pub struct Panorama {
    pub size: [u32; 2],
    pub pixels: Vec<Rgb>,
}

impl Panorama {
    /// Bilinear interpolation. `direction` is a unit vector.
    pub fn radiance(&self, direction: Vec3) -> Rgb {
        let [width, height] = self.size.map(|side| side as f32);
        let x = (direction.z.atan2(direction.x) / TAU + 1.5) * width - 0.5;
        let y = (direction.y.clamp(-1.0, 1.0).acos() / PI * height - 0.5).max(0.0);
        let pixel = |right: u32, down: u32| {
            let row = (y as u32 + down).min(self.size[1] - 1);
            self.pixels[(row * self.size[0] + (x as u32 + right) % self.size[0]) as usize]
        };
        let [upper, lower] = [0, 1].map(|down| pixel(0, down).lerp(&pixel(1, down), x.fract()));
        upper.lerp(&lower, y.fract())
    }
}

/// The pixels around a pixel, which wrap from left to right.
#[derive(Clone, Copy)]
struct PixelNeighbourhood<'a> {
    view: &'a ProbeView,
    size: [i32; 2],
    step: i32,
}

impl Neighbourhood for PixelNeighbourhood<'_> {
    fn taps(&self, centre: usize) -> Taps {
        let [width, height] = self.size;
        let tap = |dx: i32, dy: i32| {
            let x = (centre as i32 + dx * self.step).rem_euclid(width);
            let y = Some(centre as i32 / width + dy * self.step).filter(|y| (0..height).contains(y))?;
            let index = (y * width + x) as usize;
            let distance = |image: &[[f32; 3]], sigma: f32| {
                (Vec3::from(image[index]) - Vec3::from(image[centre])).norm_squared() / (sigma * sigma)
            };
            let similarity =
                (-distance(&self.view.normal, NORMAL_SIGMA) - distance(&self.view.albedo, ALBEDO_SIGMA)).exp();
            Some(Tap { index, weight: similarity * if dx * dy == 0 { 0.5 } else { 0.25 } })
        };
        [[1, 0], [0, 1], [1, 1], [1, -1]].map(|[dx, dy]| [tap(dx, dy), tap(-dx, -dy)])
    }

    fn doubled(&self) -> Self {
        Self { step: 2 * self.step, ..*self }
    }
}

/// The mean of each pixel over the passes, and its variance.
fn combine(passes: &[ProbeView]) -> Vec<Signal> {
    let count = passes.len() as f32;
    let signal = |pixel: usize| {
        let values = || passes.iter().map(|pass| Rgb::from(pass.radiance[pixel]));
        let light = values().sum::<Rgb>() / count;
        let squares: f32 = values().map(|value| luminance(value - light).powi(2)).sum();
        Signal { light, variance: (squares / (count * (count - 1.0))).min(1e36) }
    };
    (0..passes[0].radiance.len()).map(signal).collect()
}

impl ProbeTracer<'_> {
    /// `None` if it is stopped.
    pub(super) fn trace_panorama(&mut self, site: &Site) -> Result<Option<Panorama>, Error> {
        let mut snapshot = (*self.level.snapshot).clone();
        if let Some(instance) = site.hidden {
            // It still casts its shadow, which it should also reflect.
            Arc::make_mut(&mut snapshot.instances)[instance as usize].flags |= Instance::HIDDEN_FROM_CAMERA;
            snapshot.instance_flags |= Instance::HIDDEN_FROM_CAMERA;
        }
        self.session.set_snapshot(snapshot.into())?;

        let width = (self.settings.size / 2).next_power_of_two().clamp(WIDTHS[0], WIDTHS[1]);
        let size = [width, width / 2];
        let camera = Camera {
            position: site.position,
            axes: Mat3([Vec3::z(), Vec3::y(), Vec3::x()]),
            projection: Projection::Panoramic,
            film_scale: FRAC_PI_2,
            ..Camera::NONE
        };
        // A reflection shows the surfaces as they look in the engine, with the lights that it draws itself.
        let effects = self.frame.effects & !(Frame::INDIRECT_ONLY | Frame::PUNCTUAL_INDIRECT_ONLY);
        let frame = Frame { camera, width, height: size[1], effects, ..self.frame };
        let samples = self.samples.div_ceil(PASSES).min(MAX_SAMPLES_PER_PASS);
        let mut passes = Vec::new();
        for pass in 0..PASSES {
            let range = pass * samples..(pass + 1) * samples;
            let Some(view) = self.session.render_view(&frame, range, self.stop)? else { return Ok(None) };
            passes.push(view);
        }
        let oidn = self.oidn;
        let pixels = if self.settings.denoises {
            self.session.host_context().pool.install(|| denoised(size, passes, oidn))
        } else {
            combine(&passes).iter().map(|signal| signal.light).collect()
        };
        Ok(Some(Panorama { size, pixels }))
    }
}

/// Averages the passes, and denoises the result.
fn denoised(size: [u32; 2], mut passes: Vec<ProbeView>, oidn: Option<&Oidn>) -> Vec<Rgb> {
    let signals = combine(&passes);
    let view = &mut passes[0];
    let mut radiance = Vec::from_iter(signals.iter().map(|signal| signal.light.into()));
    let images = [&mut radiance[..], &mut view.albedo, &mut view.normal];
    if oidn.is_some_and(|oidn| oidn.denoise(size, images, rayon::current_num_threads(), &StopToken::default()).is_ok())
    {
        return radiance.into_iter().map(Rgb::from).collect();
    }
    let adjacent = PixelNeighbourhood { view, size: size.map(|side| side as i32), step: 1 };
    denoise(&adjacent, signals, &TOLERANCES[SCATTERED][..ITERATIONS]).iter().map(|signal| signal.light).collect()
}
