use crate::TracerError;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use tandem_kernels::frame::{Frame, TileSums};
use tandem_kernels::tone::STEPS;

/// A picture in a tracer's own memory, of which only the pixels for a display need come back. It is lost with the
/// tracer. It keeps no count of samples: all tiles get theirs in order, from the first on.
pub trait Film {
    /// Makes room for a picture of the frame's size.
    fn restart(&mut self, frame: &Frame) -> Result<(), TracerError>;

    /// Adds what another tracer has drawn of these samples: a run of tiles, in any order. The film's own tracer may
    /// be at work meanwhile.
    fn add(&mut self, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError>;

    /// Tone maps tiles that each have so many samples, and starts to fetch them.
    fn develop(&mut self, tiles: Range<u32>, samples: u32) -> Result<Arc<dyn Print>, TracerError>;

    /// Every tile's sums.
    fn read(&mut self) -> Result<Vec<TileSums>, TracerError>;
}

/// Developed tiles on their way to the host, which need not hold up the next job.
pub trait Print: Send + Sync {
    /// Waits for them, and puts them in their places in a picture of `0x00RRGGBB`, in rows from the top left.
    fn paste(&self, picture: &mut [u32]) -> Result<(), TracerError>;
}

/// For [`tandem_kernels::tone::tone_map`].
pub static SRGB_CODES: LazyLock<Arc<[u32]>> = LazyLock::new(|| {
    let encode = |step: u32| (255.0 * crate::linear_to_srgb(step as f32 / (STEPS - 1) as f32)).round() as u32;
    (0..STEPS).map(encode).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(color: [f32; 3]) -> u32 {
        tandem_kernels::tone::tone_map(color.into(), |step| SRGB_CODES[step as usize])
    }

    #[test]
    fn colours_below_the_knee_come_back_as_their_codes() {
        for code in 0..=200u8 {
            let linear = crate::srgb_to_linear(f32::from(code) / 255.0);
            assert_eq!(shown([linear, 0.0, linear]), u32::from_be_bytes([0, code, 0, code]));
        }
    }

    #[test]
    fn brighter_is_never_darker_and_ends_at_white() {
        let ramp: Vec<_> =
            (0..2000).map(|step| shown([1.0, 0.3, 0.05].map(|x| x * 0.01 * 1.01f32.powi(step)))).collect();
        assert!(
            ramp.windows(2).all(|pair| pair[0].to_be_bytes().iter().zip(pair[1].to_be_bytes()).all(|(&a, b)| a <= b))
        );
        assert_eq!(ramp[1999], 0xff_ffff);
    }
}
