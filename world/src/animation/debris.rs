//! Shards in flight. Where each is depends only on the time, so any frame can be drawn without those before it.
//! They pass through each other and through the scene, and bounce only on a level floor.

use super::dice::Dice;
use super::shatter::{Piece, Shards};
use crate::Placement;
use crate::mesh::around;
use nalgebra::{Matrix3, Rotation3, Unit, Vector3};
use rayon::prelude::*;
use std::f64::consts::TAU;
use tandem_bvh::Aabb;
use tandem_kernels::scene::Vertex;

const BOUNCES: usize = 4;
/// The share of its speed that a shard keeps at a bounce: upwards, and sideways and in spin.
const RESTITUTION: f64 = 0.35;
const GRIP: f64 = 0.5;
/// In turns a second, at most.
const SPIN: f64 = 2.0;
/// For shards that never land.
const DEFAULT_LIFETIME: f64 = 10.0;
/// The last part of a lifetime, during which shards shrink to nothing.
const FADING: f64 = 0.25;

/// How a shape breaks. Lengths are the world's, and gravity is along -Y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Burst {
    pub pieces: u32,
    pub speed: f64,
    pub gravity: f64,
    pub floor: Option<f64>,
    pub lifetime: Option<f64>,
    pub seed: u32,
}

impl Burst {
    pub const DEFAULT: Self = Self { pieces: 100, speed: 3.0, gravity: 9.81, floor: None, lifetime: None, seed: 0 };

    fn landing(&self) -> Option<f64> {
        self.floor.filter(|_| self.gravity > 0.0)
    }

    fn lifetime(&self) -> Option<f64> {
        self.lifetime.or(self.landing().is_none().then_some(DEFAULT_LIFETIME))
    }
}

/// The shards' courses from where the shape was when it burst.
pub struct Flight {
    burst: Burst,
    /// From the shards' own space to the world.
    pub launched_from: Placement,
    /// The middle of the shape, from which the courses are measured.
    origin: Vector3<f64>,
    courses: Vec<Course>,
    pub duration: f64,
}

struct Course {
    start: Vector3<f64>,
    velocity: Vector3<f64>,
    axis: Unit<Vector3<f64>>,
    /// Radians for each second of travel.
    spin: f64,
    /// Of its centre when it lies on the floor.
    resting_height: Option<f64>,
}

/// How far a shard has come.
struct Progress {
    height: f64,
    /// The seconds in which it would have come as far sideways at its first speed.
    travel: f64,
    flown: f64,
}

impl Course {
    fn progress(&self, gravity: f64, time: f64) -> Progress {
        let (mut rising, mut pace) = (self.velocity.y, 1.0);
        let mut progress = Progress { height: self.start.y, travel: 0.0, flown: 0.0 };
        for _ in 0..BOUNCES {
            let hop = self.resting_height.map_or(time, |floor| {
                (rising + (rising * rising + 2.0 * gravity * (progress.height - floor).max(0.0)).sqrt()) / gravity
            });
            let step = hop.min(time - progress.flown);
            progress.height += (rising - 0.5 * gravity * step) * step;
            (progress.travel, progress.flown) = (progress.travel + pace * step, progress.flown + step);
            (rising, pace) = (RESTITUTION * (gravity * hop - rising), GRIP * pace);
        }
        progress
    }
}

/// How far below its centre a shard reaches.
fn depth(piece: &Piece, rest: &[Vertex], map: &Matrix3<f64>) -> f64 {
    let down = -map.row(1).transpose();
    rest[piece.vertices.clone()]
        .iter()
        .map(|vertex| down.dot(&(vertex.position.cast() - piece.centre)))
        .fold(0.0, f64::max)
}

impl Flight {
    pub fn new(burst: Burst, shards: &Shards, from: Placement) -> Self {
        let middle =
            shards.pieces.iter().map(|piece| piece.centre).sum::<Vector3<f64>>() / shards.pieces.len().max(1) as f64;
        let (origin, mut dice, mut duration) = (from.apply(middle), Dice::new(!burst.seed), 0f64);
        let normal_map = from.inverse().unwrap_or_default().transpose();
        let course = |piece: &Piece| {
            let start = from.linear * (piece.centre - middle);
            let heading = start.try_normalize(0.0).unwrap_or_default() + 0.5 * (dice.direction() + Vector3::y());
            let mut course = Course {
                start,
                velocity: heading * (burst.speed * (0.4 + 0.6 * dice.number())),
                axis: Unit::new_unchecked(dice.direction()),
                spin: TAU * SPIN * dice.number(),
                resting_height: None,
            };
            if let Some(floor) = burst.landing() {
                // Its spin is chosen so that it ends up lying flat.
                let facing = normal_map * piece.facing;
                let flat =
                    Rotation3::rotation_between(&facing, &(Vector3::y() * facing.y.signum())).unwrap_or_default();
                let lying = Rotation3::new(Vector3::y() * (TAU * dice.number())) * flat;
                let (axis, angle) =
                    lying.axis_angle().filter(|(_, angle)| angle.is_finite()).unwrap_or((course.axis, 0.0));
                let lying = Rotation3::from_axis_angle(&axis, angle) * from.linear;
                course.resting_height = Some(floor - origin.y + depth(piece, &shards.surfaces.vertices, &lying));
                let end = course.progress(burst.gravity, f64::INFINITY);
                let whole_turns = (course.spin * end.travel / TAU).floor();
                (course.axis, course.spin) = (axis, (angle + TAU * whole_turns) / end.travel.max(1e-9));
                duration = duration.max(end.flown);
            }
            course
        };
        let courses = shards.pieces.iter().map(course).collect();
        Self { burst, launched_from: from, origin, courses, duration: burst.lifetime().unwrap_or(duration) }
    }

    /// Of the vertices that `pose` writes. It mirrors them if the shape was mirrored, to keep the outside outside.
    pub fn placement(&self) -> Placement {
        Placement {
            linear: Matrix3::identity() * self.launched_from.linear.determinant().signum(),
            position: self.origin,
        }
    }

    /// Of the shards' first size.
    pub fn size(&self, time: f64) -> f64 {
        self.burst.lifetime().map_or(1.0, |lifetime| ((1.0 - time / lifetime) / FADING).clamp(0.0, 1.0))
    }

    pub fn pose(&self, shards: &Shards, time: f64, vertices: &mut [Vertex]) -> Aabb {
        let (rest, sign) = (&shards.surfaces.vertices, self.placement().linear[0]);
        let normal_map = self.launched_from.inverse().unwrap_or_default().transpose();
        let mut left = vertices;
        let runs: Vec<_> =
            shards.pieces.iter().filter_map(|piece| left.split_off_mut(..piece.vertices.len())).collect();
        runs.into_par_iter()
            .zip(&shards.pieces)
            .zip(&self.courses)
            .with_min_len(64)
            .map(|((run, piece), course)| {
                let progress = course.progress(self.burst.gravity, time);
                let turn = Rotation3::from_axis_angle(&course.axis, course.spin * progress.travel);
                let map = turn * self.launched_from.linear * self.size(time);
                let mut centre = course.start + course.velocity * progress.travel;
                centre.y = progress.height;
                if let Some(floor) = self.burst.landing() {
                    centre.y = centre.y.max(floor - self.origin.y + depth(piece, rest, &map));
                }
                let limit = |x: f64| x.clamp(-crate::limits::MAGNITUDE, crate::limits::MAGNITUDE) as f32;
                let (map, normal_map) = ((map * sign).cast::<f32>(), (turn * normal_map * sign).cast::<f32>());
                let (from, to) = (piece.centre.cast::<f32>(), (centre * sign).map(limit));
                for (vertex, rest) in run.iter_mut().zip(&rest[piece.vertices.clone()]) {
                    (vertex.position, vertex.normal) = (map * (rest.position - from) + to, normal_map * rest.normal);
                }
                around(run)
            })
            .reduce(|| Aabb::EMPTY, Aabb::union)
    }
}
