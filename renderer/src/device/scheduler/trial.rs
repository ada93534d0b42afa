//! Finds out whether an integrated GPU makes frames faster. It shares memory bandwidth and power with the CPU, so it
//! may slow the CPU by more than it adds. The splitter cannot see that, as it only compares the tracers with each
//! other.

/// The splitter takes this many frames to find the GPU's share.
const SETTLING_FRAMES: u32 = 10;
const TIMED_FRAMES: u32 = 5;
/// The answer depends on the scene and on the machine's temperature, so the trial is repeated.
const FRAMES_BETWEEN_TRIALS: u32 = 1000;

const END_WITH_GPU: u32 = SETTLING_FRAMES + TIMED_FRAMES;
const END_WITHOUT_GPU: u32 = END_WITH_GPU + TIMED_FRAMES;

/// Times some frames with the GPU and then some without, and keeps to whichever were faster.
#[derive(Default)]
pub(super) struct Trial {
    /// Counts from the start of the latest trial.
    frame: u32,
    rates_with_gpu: Vec<f64>,
    rates_without_gpu: Vec<f64>,
    is_worthwhile: bool,
}

fn take_median(rates: &mut Vec<f64>) -> f64 {
    let mut rates = std::mem::take(rates);
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

impl Trial {
    /// Whether the GPU may have tiles in the next frame.
    pub fn uses_gpu(&self) -> bool {
        self.frame < END_WITH_GPU || (self.frame >= END_WITHOUT_GPU && self.is_worthwhile)
    }

    /// `rate` is a whole frame's work for each second.
    pub fn record(&mut self, rate: f64) {
        match self.frame {
            SETTLING_FRAMES..END_WITH_GPU => self.rates_with_gpu.push(rate),
            END_WITH_GPU..END_WITHOUT_GPU => self.rates_without_gpu.push(rate),
            _ => {}
        }
        self.frame = (self.frame + 1) % (END_WITHOUT_GPU + FRAMES_BETWEEN_TRIALS);
        if self.frame == END_WITHOUT_GPU {
            self.is_worthwhile = take_median(&mut self.rates_with_gpu) > take_median(&mut self.rates_without_gpu);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fraction of 5,000 frames that use a GPU with which frames have this rate. Without it they have 1.
    fn use_of_gpu(rate_with_gpu: impl Fn(u32) -> f64) -> f64 {
        let mut trial = Trial::default();
        let run_frame = |&frame: &u32| {
            let uses_gpu = trial.uses_gpu();
            let hiccup = if frame % 7 == 0 { 0.2 } else { 1.0 };
            trial.record(hiccup * if uses_gpu { rate_with_gpu(frame) } else { 1.0 });
            uses_gpu
        };
        (0..5000).filter(run_frame).count() as f64 / 5000.0
    }

    #[test]
    fn a_gpu_is_used_only_while_it_speeds_frames_up() {
        assert!(use_of_gpu(|_| 1.1) > 0.99);
        assert!(use_of_gpu(|_| 0.9) < 0.02);
        assert!((0.4..0.5).contains(&use_of_gpu(|frame| if frame < 2000 { 2.0 } else { 0.5 })));
    }
}
