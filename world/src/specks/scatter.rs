//! Copies of a shape, spread over a surface.

use crate::graph::Body;
use crate::{Placement, Surfaces};
use nalgebra::{Matrix3, Vector3};
use std::f64::consts::TAU;
use tandem_kernels::math::Rows;
use tandem_kernels::sampler::{Sampler, unit};

pub struct Scatter {
    pub body: Body,
    pub count: u32,
    pub seed: u32,
    pub scales: [f64; 2],
    /// Along each one's own +Y, at its own scale.
    pub lift: f64,
    /// They stand along +Y, rather than along the normal.
    pub is_upright: bool,
    /// In degrees: faces that lean further from +Y get none.
    pub steepest: f64,
}

impl Scatter {
    /// Evenly by area, and each turned at random about its axis.
    pub fn over(&self, surfaces: &Surfaces) -> Result<Vec<(Placement, Body)>, &'static str> {
        let corners = |triangle: usize| surfaces.triangles[triangle].vertices.map(|it| surfaces.vertices[it as usize]);
        let area = |triangle: usize| crate::obj::area_vector(corners(triangle).map(|corner| corner.position.cast()));
        let totals = Vec::from_iter((0..surfaces.triangles.len()).map(area).scan(0.0, |total, area| {
            *total += if area.angle(&Vector3::y()).to_degrees() <= self.steepest + 1e-6 { area.norm() } else { 0.0 };
            Some(*total)
        }));
        let whole = *totals.last().filter(|&&whole| whole > 0.0).ok_or("no face of it is level enough")?;
        let copy = |number: u32| {
            let sampler = Sampler::new(self.seed, 0, number);
            let ([pick, across, turn, size], within) = (sampler.pairs(0), sampler.single(0));
            let pick = whole * f64::from(pick) / 2f64.powi(32);
            let triangle = totals.partition_point(|&total| total <= pick).min(totals.len() - 1);
            let (root, across) = (within.sqrt(), unit(across));
            let weighted = || corners(triangle).into_iter().zip([1.0 - root, root * (1.0 - across), root * across]);
            let position: Vector3<f64> = weighted().map(|(corner, weight)| (corner.position * weight).cast()).sum();
            let normal: Vector3<f64> = weighted().map(|(corner, weight)| (corner.normal * weight).cast()).sum();
            let up = if self.is_upright {
                Vector3::y()
            } else {
                normal.try_normalize(1e-9).unwrap_or(area(triangle).normalize())
            };
            let [first, second, _] = Rows::basis_around(up.cast()).0.map(|axis| axis.cast::<f64>());
            let ((sin, cos), [least, most]) = ((TAU * f64::from(unit(turn))).sin_cos(), self.scales);
            let (right, scale) = (first * cos + second * sin, least + (most - least) * f64::from(unit(size)));
            let linear = Matrix3::from_columns(&[right, up, right.cross(&up)]) * scale;
            (Placement { linear, position: position + up * (self.lift * scale) }, self.body)
        };
        Ok((0..self.count).map(copy).collect())
    }
}
