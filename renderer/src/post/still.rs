//! The built-in denoiser for an offline image. It has no history to lean on, but more time than a frame has. So after
//! SVGF's filter it restores the anti-aliasing, the detail and the energy that the filter has lost.

use super::denoise::{DIRECT, INDIRECT};
use super::{PostInputs, PostProcessor, PostResult, Signals, Surfaces};
use tandem_kernels::post::*;
use tandem_tiles::PostDevice;

/// A parameter of the filters. With more samples they should blur less, and the variance is more of an overestimate,
/// since stratified samples converge faster than independent ones.
struct Parameter {
    at_16_samples: f32,
    /// It grows with this power of the sample count.
    exponent: f32,
}

impl Parameter {
    fn at(&self, samples: u32) -> f32 {
        self.at_16_samples * (samples.max(1) as f32 / 16.0).powf(self.exponent)
    }
}

// These minimise the error of six scenes at 1 to 1,024 samples, but for wider tolerances, which leave fewer specks.
/// Per component: [`Atrous::tolerance`], and its factor in each iteration.
const TOLERANCES: [(Parameter, [f32; 5]); 2] = [
    (Parameter { at_16_samples: 40.0, exponent: -0.5 }, [1.0, 0.65, 0.4, 0.2, 0.08]),
    (Parameter { at_16_samples: 8.0, exponent: -0.7 }, [1.0, 0.5, 0.25, 0.09, 0.04]),
];
const KERNEL: [f32; 2] = [0.6, 0.36];
const DEPTH_SLOPE: f32 = 0.6;
const DEPTH_FRACTION: f32 = 0.036;
const NORMAL_SHARPNESS: Parameter = Parameter { at_16_samples: 1.0, exponent: 0.25 };
const VARIANCE_SCALE: Parameter = Parameter { at_16_samples: 2.6, exponent: -0.85 };
const VARIANCE_FLOOR: Parameter = Parameter { at_16_samples: 0.03, exponent: -2.0 };
/// Each region of `2^ENERGY_LEVELS` pixels across keeps its brightness.
const ENERGY_LEVELS: usize = 4;

impl PostProcessor {
    /// Returns the denoised radiance.
    pub(super) fn denoise_still(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        Signals { color, direct }: Signals,
        Surfaces { gbuffer, detail, .. }: Surfaces,
    ) -> PostResult {
        let size = inputs.frame.size();
        let samples = inputs.samples;
        let edges = EdgeTolerance {
            normal_sharpness: NORMAL_SHARPNESS.at(samples),
            depth_slope: DEPTH_SLOPE,
            depth_fraction: DEPTH_FRACTION,
        };
        let [mut noisy, mut filtered] = [[Image::NONE; 2]; 2];
        for (component, weights) in [(INDIRECT, [1.0, -1.0]), (DIRECT, [0.0, 1.0])] {
            let light =
                self.enqueue_transient(device, component, size, Demodulate { color, direct, gbuffer, weights })?;
            noisy[component] = self.accumulate(device, inputs, component, light, gbuffer, None)?;
            filtered[component] = light;
            if component == DIRECT && inputs.is_direct_noise_free {
                break;
            }
            let (tolerance, factors) = &TOLERANCES[component];
            let passes = factors.iter().enumerate().map(|(level, factor)| Atrous {
                light: Image::NONE,
                gbuffer,
                step: 1 << level,
                tolerance: factor * tolerance.at(samples),
                short_history_tolerance: 0.0,
                edges,
                kernel: KERNEL,
            });
            filtered[component] = self.filter(device, component, noisy[component], passes)?;
        }

        let pass =
            Regression { lights: filtered, gbuffer, detail, ridge: 0.003, noise_tolerance: 15.0, edge_tolerance: 0.02 };
        let fit = self.enqueue(device, ("regression", 0), size, pass)?;
        let residual = ResidualInputs { noisy: color, fit, gbuffer };
        let mut power = self.enqueue_transient(
            device,
            0,
            size,
            ResidualPower { inputs: residual, lights: noisy, variance_floor: VARIANCE_FLOOR.at(samples) },
        )?;
        for step in [1, 2] {
            power = self.enqueue_transient(device, step as usize, size, PoolGradient { gradient: power, step })?;
        }
        let variance_scale = VARIANCE_SCALE.at(samples);
        let restored = self.enqueue_in_spare_moments(
            device,
            size,
            RestoreDetail { inputs: residual, detail, power, variance_scale },
        )?;

        let mut downsample = |name: &'static str, first_plane: usize| {
            let mut image = restored.skip_planes(first_plane);
            for level in 0..ENERGY_LEVELS {
                let half = [image.width, image.height].map(|side| side.div_ceil(2));
                image = self.enqueue(device, (name, level), half, Downsample(image))?;
            }
            PostResult::Ok(image)
        };
        let pass = RestoreEnergy {
            reflected: restored,
            detail,
            denoised: downsample("denoised energy", RestoreDetail::DENOISED)?,
            unfiltered: downsample("unfiltered energy", RestoreDetail::UNFILTERED)?,
            scale: 0.5f32.powi(ENERGY_LEVELS as i32),
        };
        self.enqueue_transient(device, 2, size, pass)
    }
}
