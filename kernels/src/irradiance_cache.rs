//! Irradiance cache lookup: interpolates indirect light between sparse probes, found through a screen-space grid.

use crate::frame::Frame;
use crate::math::*;
use tandem_intrinsics::Buffer;

/// The image is divided into `GRID_SIZE` x `GRID_SIZE` buckets.
pub const GRID_SIZE: u32 = 64;

/// An irradiance cache record.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Probe {
    /// Offset from the surface, so that rays can start here.
    pub position: Vec3,
    /// `1 / radius` of influence.
    pub inv_radius: f32,
    pub normal: Vec3,
    /// Radiance reflected by a white diffuse surface (`E / pi`), excluding what light sampling finds.
    pub radiance: Rgb,
    pub padding: [u32; 2],
}

impl Probe {
    /// Interpolation weight, which falls smoothly from 1 at the probe to 0. With `d = (p - p_i) / radius`:
    ///
    /// `w = max(1 - |d|^2 - 3 (d . (n + n_i))^2, 0)^2 * max(2.5 n . n_i - 1.5, 0)^2`
    ///
    /// So distance from the probe's plane costs more than distance within it.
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
pub struct IrradianceCache<'a> {
    pub probes: Buffer<'a, Probe>,
    /// Where each bucket's probes start in `probe_indices`: row-major, with one extra entry for the end.
    pub bucket_starts: Buffer<'a, u32>,
    pub probe_indices: Buffer<'a, u32>,
}

/// Column and row of the bucket nearest to an image position, given in pixels.
#[inline(always)]
pub fn bucket_at(frame: &Frame, [x, y]: [f32; 2]) -> [u32; 2] {
    [
        floor_index(div(x * GRID_SIZE as f32, frame.width as f32), GRID_SIZE),
        floor_index(div(y * GRID_SIZE as f32, frame.height as f32), GRID_SIZE),
    ]
}

impl IrradianceCache<'_> {
    pub const NONE: Self = Self { probes: Buffer::EMPTY, bucket_starts: Buffer::EMPTY, probe_indices: Buffer::EMPTY };
    /// A point whose weights sum to less than this is not covered by the cache.
    const MIN_WEIGHT: f32 = 0.02;

    /// The weighted mean of the probes around a point, or `None` if they do not cover it.
    #[inline(always)]
    pub fn interpolate(&self, frame: &Frame, position: Vec3, normal: Vec3) -> Option<Rgb> {
        if self.bucket_starts.is_empty() {
            return None;
        }
        let [column, row] = bucket_at(frame, frame.project(position - frame.camera.position).0);
        let mut sum = splat(0.0);
        let mut weight_sum = 0.0;
        for entry in
            self.bucket_starts.get(row * GRID_SIZE + column)..self.bucket_starts.get(row * GRID_SIZE + column + 1)
        {
            let probe = self.probes.get(self.probe_indices.get(entry));
            let weight = probe.weight(position, normal);
            sum = scale_add(probe.radiance, weight, sum);
            weight_sum += weight;
        }
        (weight_sum > Self::MIN_WEIGHT).then(|| sum * rcp(weight_sum))
    }
}
