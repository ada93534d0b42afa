//! Tone mapping settings in host memory.

use crate::{Memory, SRGB_CODES};
use std::sync::Arc;
use tandem_kernels::math::Rgb;
use tandem_kernels::tonemap::{ToneCurve, ToneMapper};

/// The host's copy of a `ToneMapper`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToneData {
    /// In stops.
    pub exposure: f32,
    pub curve: ToneCurve,
    pub lut: Option<Lut>,
    pub is_dithered: bool,
}

/// A 3D colour lookup table, with `side >= 2` entries along each axis.
#[derive(Clone)]
pub struct Lut {
    pub side: u32,
    pub colors: Arc<[Rgb]>,
}

impl PartialEq for Lut {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.colors, &other.colors)
    }
}

impl std::fmt::Debug for Lut {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Lut").field("side", &self.side).finish_non_exhaustive()
    }
}

impl ToneData {
    /// # Safety
    /// The result must be read only by that device, and only until `memory` is dropped or has other settings bound.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<ToneMapper, M::Error> {
        let (lut_size, colors) = self.lut.clone().map(|lut| (lut.side, lut.colors)).unwrap_or_default();
        // SAFETY: guaranteed by the caller.
        let srgb_table = unsafe { memory.bind(("sRGB table", 0), &SRGB_CODES) }?;
        // SAFETY: likewise.
        let lut = unsafe { memory.bind(("LUT", 0), &colors) }?;
        Ok(ToneMapper {
            srgb_table,
            lut,
            lut_size,
            gain: self.exposure.exp2(),
            curve: self.curve,
            is_dithered: self.is_dithered.into(),
        })
    }

    /// Tone maps a single pixel. This is slow, since it binds the tables on every call.
    pub fn map_pixel(&self, color: [f32; 3], pixel: [u32; 2]) -> u32 {
        let mut memory = crate::HostMemory::default();
        // SAFETY: `memory` outlives `tone`.
        let Ok(tone) = unsafe { self.bind(&mut memory) };
        tone.to_display(color.map(|channel| [channel]), pixel)[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colors_below_the_knee_round_trip() {
        for (curve, last) in [(ToneCurve::Neutral, 200u8), (ToneCurve::Srgb, 255)] {
            for code in 0..=last {
                let linear = crate::srgb_to_linear(f32::from(code) / 255.0);
                let tone = ToneData { curve, ..ToneData::default() };
                assert_eq!(tone.map_pixel([linear, 0.0, linear], [0; 2]), u32::from_be_bytes([0, code, 0, code]));
            }
        }
    }

    #[test]
    fn every_curve_is_monotonic_from_black_through_middle_grey_to_white() {
        for curve in [ToneCurve::Neutral, ToneCurve::Agx, ToneCurve::Aces, ToneCurve::Srgb] {
            let mapped = |color| ToneData { curve, ..ToneData::default() }.map_pixel(color, [0; 2]).to_be_bytes();
            let ramp: Vec<_> =
                (0..2000).map(|step| mapped([1.0, 0.6, 0.3].map(|x| x * 0.01 * 1.01f32.powi(step)))).collect();
            assert!(
                ramp.windows(2).all(|pair| pair[0].iter().zip(pair[1]).all(|(&a, b)| a <= b.saturating_add(1))),
                "{curve:?}"
            );
            assert!(mapped([0.0; 3]) == [0; 4] && ramp[1999][1..].iter().all(|&code| code >= 254), "{curve:?}");
            assert!(mapped([0.18; 3])[1..].iter().all(|code| (116..130).contains(code)), "{curve:?}");
        }
    }

    #[test]
    fn dither_preserves_the_mean_between_two_codes() {
        let tone = ToneData { is_dithered: true, ..ToneData::default() };
        let mean = |code: f32| {
            let color = [crate::srgb_to_linear(code / 255.0); 3];
            (0..4096).map(|index| (tone.map_pixel(color, [index % 64, index / 64]) & 0xff) as f32).sum::<f32>() / 4096.0
        };
        assert!((mean(100.3) - 100.3).abs() < 0.04 && mean(0.0) == 0.0);
    }
}
