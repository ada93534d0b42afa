//! Scatters instances of a shape over a surface.

use crate::Affine;
use crate::geometry::MeshGeometry;
use crate::graph::Renderable;
use crate::math::area_vector;
use nalgebra::{Matrix3, Vector3};
use std::f64::consts::TAU;
use tandem_kernels::math::Mat3;
use tandem_kernels::sampler::{Sampler, to_unit_float};

pub struct Scatter {
    pub renderable: Renderable,
    pub count: u32,
    pub seed: u32,
    pub scale_range: [f64; 2],
    /// Offset along each instance's local +Y, multiplied by its scale.
    pub lift: f64,
    /// Whether instances are aligned with +Y instead of the surface normal.
    pub is_upright: bool,
    /// Faces whose normal is more than this many degrees from +Y get no instances.
    pub max_slope: f64,
}

impl Scatter {
    /// Places the instances uniformly by area, each with a random scale and a random rotation about its up axis.
    pub fn distribute(&self, geometry: &MeshGeometry) -> Result<Vec<(Affine, Renderable)>, &'static str> {
        let corners = |triangle: usize| geometry.triangles[triangle].vertices.map(|it| geometry.vertices[it as usize]);
        let area = |triangle: usize| area_vector(corners(triangle).map(|corner| corner.position.cast()));
        let cdf = Vec::from_iter((0..geometry.triangles.len()).map(area).scan(0.0, |total, area| {
            *total += if area.angle(&Vector3::y()).to_degrees() <= self.max_slope + 1e-6 { area.norm() } else { 0.0 };
            Some(*total)
        }));
        let total_area = *cdf.last().filter(|&&total_area| total_area > 0.0).ok_or("no face of it is level enough")?;
        let make_instance = |index: u32| {
            let sampler = Sampler::new(self.seed, 0, index);
            let [u_triangle, u_edge, u_angle, u_scale] = sampler.get_2d_pair(0);
            let u_radial = sampler.get_1d(0);
            let target = total_area * f64::from(u_triangle) / 2f64.powi(32);
            let triangle = cdf.partition_point(|&total| total <= target).min(cdf.len() - 1);
            let root = u_radial.sqrt();
            let u_edge = to_unit_float(u_edge);
            let weighted = || corners(triangle).into_iter().zip([1.0 - root, root * (1.0 - u_edge), root * u_edge]);
            let position: Vector3<f64> = weighted().map(|(corner, weight)| (corner.position * weight).cast()).sum();
            let normal: Vector3<f64> = weighted().map(|(corner, weight)| (corner.normal * weight).cast()).sum();
            let up = if self.is_upright {
                Vector3::y()
            } else {
                normal.try_normalize(1e-9).unwrap_or(area(triangle).normalize())
            };
            let [tangent, bitangent, _] = Mat3::basis_around(up.cast()).0.map(|axis| axis.cast::<f64>());
            let (sin, cos) = (TAU * f64::from(to_unit_float(u_angle))).sin_cos();
            let [min_scale, max_scale] = self.scale_range;
            let right = tangent * cos + bitangent * sin;
            let scale = min_scale + (max_scale - min_scale) * f64::from(to_unit_float(u_scale));
            let linear = Matrix3::from_columns(&[right, up, right.cross(&up)]) * scale;
            (Affine { linear, position: position + up * (self.lift * scale) }, self.renderable)
        };
        Ok((0..self.count).map(make_instance).collect())
    }
}
