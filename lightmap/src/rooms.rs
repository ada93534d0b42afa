//! Finds a level's rooms: the space that has a floor below it and walls around it.

use crate::rays::{RayCaster, r2_point, sphere_direction};
use rayon::prelude::*;
use tandem_kernels::math::Vec3;
use tandem_kernels::sampler::{hash, to_unit_float};

/// The points of the level's bounds that are tried as viewpoints.
const CANDIDATES: u32 = 1024;
/// The horizontal rays that look for walls around a point, and how many of them may find none in a room.
const WALL_RAYS: u32 = 8;
const MAX_OPENINGS: u32 = 2;
/// With more openings than this, a point is clearly in the open.
const OUTDOOR_OPENINGS: u32 = 3;
/// A surface whose normal has a greater vertical component is a slope, and no wall.
const MAX_WALL_SLOPE: f32 = 0.7;
/// The rays that measure a viewpoint's space.
const SURVEY_RAYS: u32 = 24;
/// The rays from each viewpoint that look for a way out on foot, and the points that are tried along each.
const EXIT_RAYS: u32 = 64;
const EXIT_STEPS: u32 = 8;
/// The height of those rays over the floor, as a fraction of the mean free path: above a doorstep, and below a window.
const KNEE_HEIGHT: f32 = 0.12;

/// A point in a room.
#[derive(Clone, Copy)]
pub struct Viewpoint {
    pub position: Vec3,
    /// The mean distance to what it sees.
    pub mean_free_path: f32,
}

fn horizontal(turns: f32) -> Vec3 {
    let (sin, cos) = (std::f32::consts::TAU * turns).sin_cos();
    Vec3::new(cos, 0.0, sin)
}

impl RayCaster<'_> {
    fn has_more_openings_than(&self, point: Vec3, limit: u32) -> bool {
        let is_opening = |&index: &u32| {
            // Off the axes, which walls tend to follow.
            let direction = horizontal((index as f32 + 0.4) / WALL_RAYS as f32);
            self.cast(point, direction, f32::MAX).is_none_or(|found| found.surface.normal.y.abs() > MAX_WALL_SLOPE)
        };
        (0..WALL_RAYS).filter(is_opening).nth(limit as usize).is_some()
    }

    /// Whether a point has a floor and walls, whichever way they face. It needs no roof.
    pub fn is_walled_in(&self, point: Vec3) -> bool {
        self.cast(point, -Vec3::y(), f32::MAX).is_some() && !self.has_more_openings_than(point, MAX_OPENINGS)
    }

    /// `None` unless the point is walled in, mostly by front faces.
    fn viewpoint_at(&self, position: Vec3) -> Option<Viewpoint> {
        if !self.is_walled_in(position) || self.is_in_solid(position) {
            return None;
        }
        let cast = |index| self.cast(position, sphere_direction(r2_point(index, 1)), f32::MAX);
        let hits = Vec::from_iter((0..SURVEY_RAYS).filter_map(cast));
        let fronts = hits.iter().filter(|found| !found.is_backface()).count();
        let mean_free_path = hits.iter().map(|found| found.hit.t).sum::<f32>() / hits.len() as f32;
        (2 * fronts > hits.len()).then_some(Viewpoint { position, mean_free_path })
    }

    /// Points that are spread evenly through the rooms. Cramped spaces, such as cupboards, have none.
    pub fn viewpoints(&self) -> Vec<Viewpoint> {
        let bounds = self.level.bounds;
        let candidate = |index: u32| {
            let [x, z] = r2_point(index, 2);
            let fractions = Vec3::new(x, to_unit_float(index.reverse_bits()) + 0.5 / CANDIDATES as f32, z);
            Vec3::from(bounds.min) + fractions.component_mul(&Vec3::from(bounds.extent()))
        };
        let candidates: Vec<_> = (0..CANDIDATES).map(candidate).chain(self.level.cameras.iter().copied()).collect();
        let mut viewpoints: Vec<_> = candidates.into_par_iter().filter_map(|point| self.viewpoint_at(point)).collect();
        viewpoints.sort_by(|a, b| b.mean_free_path.total_cmp(&a.mean_free_path));
        let median = viewpoints.get(viewpoints.len() / 2).map_or(0.0, |viewpoint| viewpoint.mean_free_path);
        viewpoints.retain(|viewpoint| viewpoint.mean_free_path >= 0.5 * median);
        viewpoints
    }

    /// Whether one could walk from the floor below a viewpoint, in a straight line, to ground that is in the open.
    fn has_exit(&self, viewpoint: &Viewpoint, seed: u32) -> bool {
        let Some(floor) = self.cast(viewpoint.position, -Vec3::y(), f32::MAX) else { return false };
        let knee = KNEE_HEIGHT * viewpoint.mean_free_path;
        let start = floor.surface.position + Vec3::y() * knee.min(floor.hit.t);
        let shift = to_unit_float(hash(seed));
        (0..EXIT_RAYS).any(|index| {
            let direction = horizontal((index as f32 + shift) / EXIT_RAYS as f32);
            let reach = self.level.diagonal();
            let distance = self.cast(start, direction, reach).map_or(reach, |found| found.hit.t);
            (1..EXIT_STEPS).any(|step| {
                let point = start + direction * (distance * step as f32 / EXIT_STEPS as f32);
                // A window sill is in the open too, but has no room to stand on.
                let has_ground =
                    |turns: f32| self.cast(point + horizontal(turns) * knee, -Vec3::y(), 2.0 * knee).is_some();
                [0.0, 0.25, 0.5, 0.75].into_iter().all(has_ground)
                    && self.has_more_openings_than(point, OUTDOOR_OPENINGS)
            })
        })
    }

    /// Whether the level is seen only from within: all its cameras are in rooms, and no room leads out of doors.
    pub fn is_interior(&self) -> bool {
        self.level.cameras.iter().all(|&camera| self.is_walled_in(camera))
            && !self
                .viewpoints()
                .par_iter()
                .enumerate()
                .any(|(index, viewpoint)| self.has_exit(viewpoint, index as u32))
    }
}
