//! Temporal anti-aliasing and upscaling: each frame samples another point of its pixels, and adds that to a larger
//! picture that moves along. See Yang, Liu and Salvi, "A Survey of Temporal Antialiasing Techniques" (2020).

use super::{EachPixel, Guides, Image, RING, Reproject, Work, centre, unrolled};
use crate::math::*;

/// Makes the least and the greatest colour about each pixel, and the shift of the nearest surface there, so that an
/// outline moves with its shape.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bounds {
    pub color: Image,
    pub guides: Image,
    /// From [`Reproject`].
    pub past: Image,
}

impl EachPixel<8> for Bounds {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 8] {
        let motion = |at| {
            let shift = |axis| self.past.at(Reproject::SHIFT + axis, at);
            vec3(shift(0), shift(1), self.guides.at(Guides::NEARNESS, at))
        };
        let own = self.color.triple(0, pixel);
        let (mut low, mut high, mut nearest) = (own, own, motion(pixel));
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx, y + dy];
            let (is_held, its_motion) = (self.color.holds(other) > 0.0, motion(other));
            let color = choose(is_held, self.color.triple(0, other), own);
            (low, high) = (lesser(low, color), greater(high, color));
            nearest = choose(is_held & (its_motion.z > 1.05 * nearest.z), its_motion, nearest);
        });
        [low.x, low.y, low.z, high.x, high.y, high.z, nearest.x, nearest.y]
    }
}

/// Makes the picture at this size, which is not that of its images.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resolve {
    pub size: [f32; 2],
    pub color: Image,
    /// Where in its pixels the colour was sampled, and how much it counts beside the past.
    pub jitter: [f32; 2],
    pub weight: f32,
    /// If there is a past: the last picture, of any size, and the [`Bounds`] of the colour.
    pub past: Image,
    pub bounds: Image,
}

impl Resolve {
    /// Catmull and Rom's spline, which unlike a bilinear filter does not blur more with each frame.
    #[inline(always)]
    fn sharp_past(&self, point: [f32; 2]) -> Rgb {
        let ([x, y], [right, down]) = self.past.split(point);
        let spline = |t: f32| {
            let (before, after) = (-0.5 * t * (1.0 - t) * (1.0 - t), -0.5 * t * t * (1.0 - t));
            [before, 1.0 - t - 2.0 * before + after, t - 2.0 * after + before, after]
        };
        let (across, along, mut sum, mut total) = (spline(right), spline(down), splat(0.0), 0.0);
        const TAPS: [[usize; 2]; 12] =
            [[1, 0], [2, 0], [0, 1], [1, 1], [2, 1], [3, 1], [0, 2], [1, 2], [2, 2], [3, 2], [1, 3], [2, 3]];
        unrolled!([column, row] in TAPS, [0 1 2 3 4 5 6 7 8 9 10 11] => {
            let (tap, weight) = (self.past.nearest([x + column as i32 - 1, y + row as i32 - 1]), across[column] * along[row]);
            (sum, total) = (scale_add(self.past.triple(0, tap), weight, sum), total + weight);
        });
        sum * rcp(total)
    }
}

/// `SOURCE` is 0 with no past, 1 for a bilinear one, and 2 for a sharp one.
#[derive(Clone, Copy)]
struct Case<'a, const SOURCE: u32>(&'a Resolve);

impl<const SOURCE: u32> EachPixel<3> for Case<'_, SOURCE> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let Resolve { size: [width, height], color, jitter, weight, past, bounds } = self.0;
        let [u, v] = [div(centre(pixel)[0], *width), div(centre(pixel)[1], *height)];
        let [x, y] = [u * color.size()[0], v * color.size()[1]];
        let (zoom, mut spread, mut close, mut closeness) = (div(*width, color.size()[0]), splat(0.0), splat(0.0), 0.0);
        unrolled!((tap, share) in color.around([x + 0.5 - jitter[0], y + 0.5 - jitter[1]]), [0 1 2 3] => {
            let (sample, dx, dy) = (color.triple(0, tap), tap[0] as f32 + jitter[0] - x, tap[1] as f32 + jitter[1] - y);
            let near = max(1.0 - mad(dx, dx, dy * dy) * zoom * zoom, 0.0);
            let near = mad(near * near, near * near, 0.1 * share);
            (spread, close, closeness) = (scale_add(sample, share, spread), scale_add(sample, near, close), closeness + near);
        });
        if SOURCE == 0 {
            return spread.into();
        }
        let own = [whole_below(x, color.width) as i32, whole_below(y, color.height) as i32];
        let [u, v] = [u + bounds.at(6, own), v + bounds.at(7, own)];
        let point = [u * past.size()[0], v * past.size()[1]];
        let old = if SOURCE == 2 { self.0.sharp_past(point) } else { past.bilinear(point) };
        let old = lesser(greater(old, bounds.triple(0, own)), bounds.triple(3, own));
        let blended = scale_add(close, *weight, old) * rcp(mad(closeness, *weight, 1.0));
        choose((min(u, v) >= 0.0) & (max(u, v) <= 1.0), blended, spread).into()
    }
}

impl Work<3> for Resolve {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 3] {
        // Where the pixels are many for what was traced, the blur is too fine to be worth the time.
        match (self.past.is_some(), self.size[0] > 1.5 * self.color.size()[0]) {
            (false, _) => Case::<0>(self).strip(first),
            (true, true) => Case::<1>(self).strip(first),
            (true, false) => Case::<2>(self).strip(first),
        }
    }
}
