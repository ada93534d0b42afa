//! Samples as discs, after Bikker's Brigade poster (2010). A disc grows with its distance from the focal plane, and
//! with how unlikely its path was, which shows in how far it outshines its neighbours.

use super::smooth::Likeness;
use super::{Guides, Image, Tally, Work};
use crate::math::*;
use core::array::from_fn;

/// In pixels: the radius of one sample of the usual brightness, and the most that chance gives any.
const USUAL_RADIUS: f32 = 3.0;
const REACH: i32 = 7;

/// Hands `visit` each step to a pixel within the reach, so many apart, and its length.
#[inline(always)]
fn within(reach: i32, stride: i32, mut visit: impl FnMut([i32; 2], f32)) {
    let mut dy = -reach;
    while dy <= reach {
        let half = sqrt((reach * reach + reach - dy * dy) as f32) as i32;
        let mut dx = -half;
        while dx <= half {
            visit([dx * stride, dy * stride], stride as f32 * sqrt((dx * dx + dy * dy) as f32));
            dx += 1;
        }
        dy += 1;
    }
}

/// Of a disc that is denser towards its middle, between two pixels. It is the same whichever of them it is seen from.
#[inline(always)]
fn density(guides: &Image, [from, to]: [[i32; 2]; 2], radius: f32, distance: f32) -> f32 {
    let [near, far] = [guides.at(Guides::NEARNESS, from), guides.at(Guides::NEARNESS, to)];
    let is_level = (near - far).abs() <= 0.01 * (distance + 2.0) * (near + far);
    let is_alike = is_level & (dot(guides.triple(Guides::NORMAL, from), guides.triple(Guides::NORMAL, to)) > 0.8);
    max(1.0 - div(distance * distance, radius * radius), 0.0) * f32::from(is_alike | (distance == 0.0))
}

/// Makes each pixel's light over the area of its disc, and that disc's radius.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Weigh {
    /// From [`Demodulate`](super::Demodulate).
    pub light: Image,
    pub guides: Image,
}

impl Work<4> for Weigh {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 4] {
        let (guides, own) = (&self.guides, |lane: usize| [x + lane as i32, y]);
        let likeness: [_; L] = from_fn(
            #[inline(always)]
            |lane| Likeness::of(guides, own(lane), 3.0),
        );
        let (mut sums, mut totals, mut planes) = ([0.0; L], [1e-9; L], [[0.0; L]; 4]);
        within(
            3,
            1,
            #[inline(always)]
            |[dx, dy], _| {
                for lane in 0..L {
                    let other = [own(lane)[0] + dx, y + dy];
                    let weight = likeness[lane].to(guides, other);
                    sums[lane] = mad(luminance(self.light.triple(0, other)), weight, sums[lane]);
                    totals[lane] += weight;
                }
            },
        );
        let radii: [f32; L] = from_fn(
            #[inline(always)]
            |lane| {
                let rarity = div(luminance(self.light.triple(0, own(lane))) * totals[lane], max(sums[lane], 1e-30));
                let samples = max(self.light.at(Tally::SAMPLES, own(lane)), 1.0);
                clamp(USUAL_RADIUS * sqrt(div(max(rarity, 1.0), sqrt(samples))), 1.0, REACH as f32)
            },
        );
        let mut areas = [1e-9; L];
        within(
            REACH,
            1,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let other = [own(lane)[0] + dx, y + dy];
                    areas[lane] = mad(
                        density(guides, [own(lane), other], radii[lane], distance),
                        guides.holds(other),
                        areas[lane],
                    );
                }
            },
        );
        for lane in 0..L {
            let light = self.light.triple(0, own(lane)) * rcp(areas[lane]);
            (planes[0][lane], planes[1][lane], planes[2][lane], planes[3][lane]) =
                (light.x, light.y, light.z, radii[lane]);
        }
        planes
    }
}

/// Makes the light of all discs that cover a pixel. None is lost or added.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter {
    /// From [`Weigh`].
    pub discs: Image,
    pub guides: Image,
}

impl Work<3> for Scatter {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 3] {
        let [mut red, mut green, mut blue] = [[0.0; L]; 3];
        within(
            REACH,
            1,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let (own, other) = ([x + lane as i32, y], [x + lane as i32 + dx, y + dy]);
                    let weight = density(&self.guides, [other, own], max(self.discs.at(3, other), 1.0), distance);
                    let light = self.discs.triple(0, other) * (weight * self.discs.holds(other));
                    (red[lane], green[lane], blue[lane]) =
                        (red[lane] + light.x, green[lane] + light.y, blue[lane] + light.z);
                }
            },
        );
        [red, green, blue]
    }
}

/// Blurs a picture from a pinhole as a lens would have.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Defocus {
    pub color: Image,
    pub guides: Image,
    /// The nearness of the focal plane, and the radius in pixels for each unit of nearness away from that.
    pub focus: f32,
    pub blur: f32,
}

impl Defocus {
    /// In pixels. A wider disc is read only at every few pixels.
    const WIDEST: f32 = 96.0;
    const WIDEST_DENSE: f32 = 16.0;

    #[inline(always)]
    fn radius(&self, pixel: [i32; 2], reach: f32) -> f32 {
        clamp((self.guides.at(Guides::NEARNESS, pixel) - self.focus).abs() * self.blur, 0.5, reach)
    }
}

impl Work<3> for Defocus {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 3] {
        // The sky's disc is the widest behind the focal plane. Those before it are held to half as much again.
        let reach = clamp(1.5 * self.focus * self.blur, 1.0, Self::WIDEST);
        let stride = floor(reach * (1.0 / Self::WIDEST_DENSE)) + 1.0;
        let [mut red, mut green, mut blue, mut totals] = [[0.0; L]; 4];
        within(
            div(reach, stride) as i32 + 1,
            stride as i32,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let (own, other) = ([x + lane as i32, y], [x + lane as i32 + dx, y + dy]);
                    let is_behind = self.guides.at(Guides::NEARNESS, other) < self.guides.at(Guides::NEARNESS, own);
                    // What is behind shows only where what is in front is itself blurred.
                    let (own_radius, radius) = (self.radius(own, reach), self.radius(other, reach));
                    let radius = if is_behind { min(radius, 2.0 * own_radius - 0.5) } else { radius };
                    let covered = clamp(radius + 0.5 - distance, 0.0, 1.0) * self.color.holds(other);
                    let weight = div(covered, max(radius * radius, stride * stride * (1.0 / 3.0)));
                    let light = self.color.triple(0, other) * weight;
                    (red[lane], green[lane], blue[lane]) =
                        (red[lane] + light.x, green[lane] + light.y, blue[lane] + light.z);
                    totals[lane] += weight;
                }
            },
        );
        let mean = |sums: [f32; L]| {
            from_fn(
                #[inline(always)]
                |lane| div(sums[lane], max(totals[lane], 1e-30)),
            )
        };
        [mean(red), mean(green), mean(blue)]
    }
}
