//! Turns the texels' samples into atlases: denoises them, fixes leaks, dilates the charts and stitches the seams.

use crate::accumulator::{DIRECT, SCATTERED, TexelAccumulator};
use crate::denoise::{Signal, TOLERANCES, denoise, resolve_directions};
use crate::dilate::dilate;
use crate::grid::TexelGrid;
use crate::leaks::fix_leaks;
use crate::links::Links;
use crate::rays::RayCaster;
use crate::seams::{ErrorMetric, Seams};
use crate::{Layout, Lighting, Settings, oidn};
use std::f32::consts::PI;
use tandem_kernels::math::{Rgb, Vec3};
use tandem_renderer::Oidn;

pub struct Resolver<'a> {
    pub rays: &'a RayCaster<'a>,
    pub layout: &'a Layout,
    pub grid: &'a TexelGrid,
    pub accumulator: &'a TexelAccumulator,
    pub settings: &'a Settings,
    /// Whether the scattered light comes from a preview's irradiance cache, and so is smooth already.
    pub is_interpolated: bool,
    pub oidn: Option<&'a Oidn>,
}

/// See [`Baked`](crate::Baked).
pub struct Atlases {
    pub light: Vec<Rgb>,
    pub directions: Vec<Vec3>,
}

fn add(first: &[Signal], second: &[Signal]) -> Vec<Signal> {
    let sum = |(a, b): (&Signal, &Signal)| Signal { light: a.light + b.light, variance: a.variance + b.variance };
    first.iter().zip(second).map(sum).collect()
}

impl Resolver<'_> {
    pub fn resolve(&self, warnings: &mut Vec<String>) -> Atlases {
        let &Self { rays, layout, grid, settings, .. } = self;
        let links = Links::new(grid, rays);
        let scale = if matches!(settings.lighting, Lighting::Occlusion(_)) { 1.0 } else { PI };
        let light = Vec::from_iter(self.texel_light(&links, warnings).into_iter().map(|light| light * scale));
        let light = fix_leaks(grid, rays, light);

        let seams = Seams::find(rays, layout, grid);
        let atlases = |values: &[Vec3], error_metric: ErrorMetric| {
            let mut atlases = dilate(grid, layout, values);
            seams.stitch(&mut atlases, error_metric);
            atlases
        };
        let mut directions = Vec::new();
        if settings.is_directional {
            let sums = (0..grid.texels.len()).map(|texel| self.accumulator.weighted_direction(texel)).collect();
            directions =
                atlases(&resolve_directions(&links, &grid.texels, sums, settings.denoises), ErrorMetric::Absolute);
        }
        Atlases { light: atlases(&light, ErrorMetric::Relative), directions }
    }

    fn signals(&self, component: usize) -> Vec<Signal> {
        (0..self.grid.texels.len()).map(|texel| self.accumulator.signal(texel, component)).collect()
    }

    /// The radiance that each texel would reflect if it were white.
    fn texel_light(&self, links: &Links, warnings: &mut Vec<String>) -> Vec<Rgb> {
        let filtered = |component: usize| {
            let is_noisy = component == DIRECT || !self.is_interpolated;
            let tolerances = if self.settings.denoises && is_noisy { TOLERANCES[component] } else { &[] };
            denoise(links, self.signals(component), tolerances)
        };
        let smooth = Vec::from_iter(add(&filtered(SCATTERED), &filtered(DIRECT)).iter().map(|signal| signal.light));
        let Some(library) = self.oidn.filter(|_| !self.is_interpolated) else { return smooth };
        let noisy = add(&self.signals(SCATTERED), &self.signals(DIRECT));
        oidn::denoise(library, links, &noisy, &smooth).unwrap_or_else(|reason| {
            warnings.push(format!("Open Image Denoise failed, so the built-in denoiser was used: {reason}"));
            smooth
        })
    }
}
