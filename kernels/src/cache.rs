//! Indirect light at a sparse set of points, and between them. The points are found by where they are in the picture.

use crate::frame::Frame;
use crate::math::*;
use tandem_intrinsics::Buffer;

/// The picture is cut into so many buckets each way.
pub const SIDE: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Probe {
    /// Clear of its surface.
    pub position: Vec3,
    /// One over the distance at which it no longer counts.
    pub tightness: f32,
    pub normal: Vec3,
    /// What white reflects there, of the light that sampling the lights does not find.
    pub light: Rgb,
    pub padding: [u32; 2],
}

impl Probe {
    /// From 1 at the probe itself to 0, with no kink. Leaving its plane counts for more than moving along it.
    #[inline(always)]
    pub fn weight(&self, position: Vec3, normal: Vec3) -> f32 {
        let offset = (position - self.position) * self.tightness;
        let rise = dot(offset, self.normal + normal);
        let closeness = max(1.0 - mad(3.0 * rise, rise, dot(offset, offset)), 0.0);
        let facing = max(mad(dot(normal, self.normal), 2.5, -1.5), 0.0);
        closeness * closeness * facing * facing
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cache {
    pub probes: Buffer<Probe>,
    /// For each bucket, in rows, and for one more: where its probes start among the `members`.
    pub starts: Buffer<u32>,
    pub members: Buffer<u32>,
}

/// The column and the row of the bucket that is nearest to a point of the picture.
#[inline(always)]
pub fn bucket_at(frame: &Frame, [x, y]: [f32; 2]) -> [u32; 2] {
    [
        whole_below(div(x * SIDE as f32, frame.width as f32), SIDE),
        whole_below(div(y * SIDE as f32, frame.height as f32), SIDE),
    ]
}

impl Cache {
    pub const NONE: Self = Self { probes: Buffer::EMPTY, starts: Buffer::EMPTY, members: Buffer::EMPTY };
    /// With less weight than this about it, a point is not covered.
    const LEAST_WEIGHT: f32 = 0.02;

    #[inline(always)]
    pub fn light_at(&self, frame: &Frame, position: Vec3, normal: Vec3) -> Option<Rgb> {
        if self.starts.is_empty() {
            return None;
        }
        let [column, row] = bucket_at(frame, frame.project(position - frame.camera.position).0);
        let (mut sum, mut total) = (splat(0.0), 0.0);
        for member in self.starts.get(row * SIDE + column)..self.starts.get(row * SIDE + column + 1) {
            let probe = self.probes.get(self.members.get(member));
            let weight = probe.weight(position, normal);
            (sum, total) = (scale_add(probe.light, weight, sum), total + weight);
        }
        (total > Self::LEAST_WEIGHT).then(|| sum * rcp(total))
    }
}
