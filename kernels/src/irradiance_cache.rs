//! Indirect light at a sparse set of points, and between them. The points are found by where they are in the picture.

use crate::frame::Frame;
use crate::math::*;
use tandem_intrinsics::Buffer;

/// The picture is cut into so many buckets each way.
pub const GRID_SIZE: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Probe {
    /// Clear of its surface.
    pub position: Vec3,
    /// One over the distance at which it no longer counts.
    pub inv_radius: f32,
    pub normal: Vec3,
    /// What white reflects there, of the light that sampling the lights does not find.
    pub radiance: Rgb,
    pub padding: [u32; 2],
}

impl Probe {
    /// From 1 at the probe itself to 0, with no kink. Leaving its plane counts for more than moving along it.
    #[inline(always)]
    pub fn weight(&self, position: Vec3, normal: Vec3) -> f32 {
        let offset = (position - self.position) * self.inv_radius;
        let plane_distance = dot(offset, self.normal + normal);
        let distance_weight = max(1.0 - mad(3.0 * plane_distance, plane_distance, dot(offset, offset)), 0.0);
        let normal_weight = max(mad(dot(normal, self.normal), 2.5, -1.5), 0.0);
        distance_weight * distance_weight * normal_weight * normal_weight
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct IrradianceCache {
    pub probes: Buffer<Probe>,
    /// For each bucket, in rows, and for one more: where its probes start among the `members`.
    pub bucket_starts: Buffer<u32>,
    pub probe_indices: Buffer<u32>,
}

/// The column and the row of the bucket that is nearest to a point of the picture.
#[inline(always)]
pub fn bucket_at(frame: &Frame, [x, y]: [f32; 2]) -> [u32; 2] {
    [
        floor_index(div(x * GRID_SIZE as f32, frame.width as f32), GRID_SIZE),
        floor_index(div(y * GRID_SIZE as f32, frame.height as f32), GRID_SIZE),
    ]
}

impl IrradianceCache {
    pub const NONE: Self = Self { probes: Buffer::EMPTY, bucket_starts: Buffer::EMPTY, probe_indices: Buffer::EMPTY };
    /// With less weight than this about it, a point is not covered.
    const MIN_WEIGHT: f32 = 0.02;

    #[inline(always)]
    pub fn interpolate(&self, frame: &Frame, position: Vec3, normal: Vec3) -> Option<Rgb> {
        if self.bucket_starts.is_empty() {
            return None;
        }
        let [column, row] = bucket_at(frame, frame.project(position - frame.camera.position).0);
        let (mut sum, mut weight_sum) = (splat(0.0), 0.0);
        for entry in
            self.bucket_starts.get(row * GRID_SIZE + column)..self.bucket_starts.get(row * GRID_SIZE + column + 1)
        {
            let probe = self.probes.get(self.probe_indices.get(entry));
            let weight = probe.weight(position, normal);
            (sum, weight_sum) = (scale_add(probe.radiance, weight, sum), weight_sum + weight);
        }
        (weight_sum > Self::MIN_WEIGHT).then(|| sum * rcp(weight_sum))
    }
}
