//! From radiance to a display's pixels. Colours below the knee are shown as they are; above it they roll off
//! towards white with their hue kept, as in the shoulder of Khronos's PBR Neutral.

const KNEE: f32 = 0.6;
const DESATURATION: f32 = 0.15;
/// Enough that neighbouring entries differ by a fifth of a code at most.
const STEPS: usize = 1 << 14;

pub struct ToneMap {
    linear_to_srgb: Box<[u8; STEPS]>,
}

impl Default for ToneMap {
    fn default() -> Self {
        let encode = |step: usize| {
            let linear = step as f32 / (STEPS - 1) as f32;
            let coded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
            (255.0 * coded).round() as u8
        };
        Self { linear_to_srgb: Box::new(std::array::from_fn(encode)) }
    }
}

impl ToneMap {
    /// Gives `0x00RRGGBB`.
    pub fn apply(&self, mut color: [f32; 3]) -> u32 {
        let peak = color[0].max(color[1]).max(color[2]);
        if peak > KNEE {
            let room = 1.0 - KNEE;
            let shown = 1.0 - room * room / (peak - KNEE + room);
            let kept = 1.0 / (1.0 + DESATURATION * (peak - shown));
            color = color.map(|channel| shown * (kept * channel / peak + 1.0 - kept));
        }
        let [r, g, b] =
            color.map(|channel| self.linear_to_srgb[((channel * (STEPS - 1) as f32 + 0.5) as usize).min(STEPS - 1)]);
        u32::from_be_bytes([0, r, g, b])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_below_the_knee_come_back_as_their_codes() {
        let tone_map = ToneMap::default();
        for code in 0..=200u8 {
            let linear = tandem_tiles::srgb_to_linear(f32::from(code) / 255.0);
            assert_eq!(tone_map.apply([linear, 0.0, linear]), u32::from_be_bytes([0, code, 0, code]));
        }
    }

    #[test]
    fn brighter_is_never_darker_and_ends_at_white() {
        let tone_map = ToneMap::default();
        let shown: Vec<_> =
            (0..2000).map(|step| tone_map.apply([1.0, 0.3, 0.05].map(|x| x * 0.01 * 1.01f32.powi(step)))).collect();
        assert!(
            shown.windows(2).all(|pair| pair[0].to_be_bytes().iter().zip(pair[1].to_be_bytes()).all(|(&a, b)| a <= b))
        );
        assert_eq!(shown[1999], 0xff_ffff);
    }
}
