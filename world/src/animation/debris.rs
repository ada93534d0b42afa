//! Ballistic motion of fracture shards, in closed form, so that any frame can be rendered without the ones before it.
//! Shards collide only with a horizontal floor, not with each other or with the scene.

use super::fracture::{Piece, Shards};
use super::rng::Rng;
use crate::Affine;
use crate::geometry::vertex_bounds;
use nalgebra::{Matrix3, Rotation3, Unit, Vector3};
use rayon::prelude::*;
use std::f64::consts::TAU;
use tandem_bvh::Aabb;
use tandem_kernels::scene::Vertex;

const BOUNCES: usize = 4;
/// Fraction of its vertical speed that a shard keeps at a bounce.
const RESTITUTION: f64 = 0.35;
/// Fraction of its horizontal speed and spin that a shard keeps at a bounce.
const SLIDE_RETENTION: f64 = 0.5;
/// In revolutions per second.
const MAX_SPIN: f64 = 2.0;
/// Lifetime of shards that never land, in seconds.
const DEFAULT_LIFETIME: f64 = 10.0;
/// The final fraction of the lifetime, over which shards shrink to nothing.
const FADE_FRACTION: f64 = 0.25;

/// How a shape fractures. Lengths are in world units, and gravity acts along -Y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FractureParams {
    pub pieces: u32,
    pub speed: f64,
    pub gravity: f64,
    pub floor: Option<f64>,
    pub lifetime: Option<f64>,
    pub seed: u32,
}

impl FractureParams {
    pub const DEFAULT: Self = Self { pieces: 100, speed: 3.0, gravity: 9.81, floor: None, lifetime: None, seed: 0 };

    /// The floor's height, if there is a floor and gravity pulls shards onto it.
    fn landing_height(&self) -> Option<f64> {
        if self.gravity > 0.0 { self.floor } else { None }
    }

    fn lifetime(&self) -> Option<f64> {
        self.lifetime.or(self.landing_height().is_none().then_some(DEFAULT_LIFETIME))
    }
}

/// The trajectories of all shards of one fracture.
pub struct DebrisMotion {
    params: FractureParams,
    /// The shape's object-to-world transform at the moment of fracture.
    pub launch_transform: Affine,
    /// The world-space centroid of the shards. Trajectories are relative to it.
    origin: Vector3<f64>,
    trajectories: Vec<Trajectory>,
    pub duration: f64,
}

struct Trajectory {
    start: Vector3<f64>,
    velocity: Vector3<f64>,
    axis: Unit<Vector3<f64>>,
    /// Radians per second of `travel_time`.
    spin: f64,
    /// The height of the shard's centre when it rests on the floor.
    resting_height: Option<f64>,
}

struct TrajectoryState {
    height: f64,
    /// Time weighted by the slowdown at each bounce, so that the horizontal offset is `velocity * travel_time`.
    travel_time: f64,
    flight_time: f64,
}

impl Trajectory {
    fn state_at(&self, gravity: f64, time: f64) -> TrajectoryState {
        let mut vertical_speed = self.velocity.y;
        let mut speed_factor = 1.0;
        let mut state = TrajectoryState { height: self.start.y, travel_time: 0.0, flight_time: 0.0 };
        for _ in 0..BOUNCES {
            let time_to_impact = self.resting_height.map_or(time, |floor| {
                (vertical_speed
                    + (vertical_speed * vertical_speed + 2.0 * gravity * (state.height - floor).max(0.0)).sqrt())
                    / gravity
            });
            let step = time_to_impact.min(time - state.flight_time);
            state.height += (vertical_speed - 0.5 * gravity * step) * step;
            state.travel_time += speed_factor * step;
            state.flight_time += step;
            vertical_speed = RESTITUTION * (gravity * time_to_impact - vertical_speed);
            speed_factor *= SLIDE_RETENTION;
        }
        state
    }
}

/// How far a shard extends below its centre, once transformed by `linear`.
fn extent_below_center(piece: &Piece, rest: &[Vertex], linear: &Matrix3<f64>) -> f64 {
    let down = -linear.row(1).transpose();
    rest[piece.vertices.clone()]
        .iter()
        .map(|vertex| down.dot(&(vertex.position.cast() - piece.centre)))
        .fold(0.0, f64::max)
}

impl DebrisMotion {
    pub fn new(params: FractureParams, shards: &Shards, to_world: Affine) -> Self {
        let centroid =
            shards.pieces.iter().map(|piece| piece.centre).sum::<Vector3<f64>>() / shards.pieces.len().max(1) as f64;
        let origin = to_world.transform_point(centroid);
        let mut rng = Rng::new(!params.seed);
        let mut duration = 0f64;
        let normal_matrix = to_world.inverse_linear().unwrap_or_default().transpose();
        let make_trajectory = |piece: &Piece| {
            let start = to_world.linear * (piece.centre - centroid);
            let heading = start.try_normalize(0.0).unwrap_or_default() + 0.5 * (rng.unit_vector() + Vector3::y());
            let mut trajectory = Trajectory {
                start,
                velocity: heading * (params.speed * (0.4 + 0.6 * rng.uniform())),
                axis: Unit::new_unchecked(rng.unit_vector()),
                spin: TAU * MAX_SPIN * rng.uniform(),
                resting_height: None,
            };
            if let Some(floor) = params.landing_height() {
                // Adjust the spin so that the shard comes to rest lying flat.
                let facing = normal_matrix * piece.area_vector;
                let lay_flat =
                    Rotation3::rotation_between(&facing, &(Vector3::y() * facing.y.signum())).unwrap_or_default();
                let final_rotation = Rotation3::new(Vector3::y() * (TAU * rng.uniform())) * lay_flat;
                let (axis, angle) = final_rotation
                    .axis_angle()
                    .filter(|(_, angle)| angle.is_finite())
                    .unwrap_or((trajectory.axis, 0.0));
                let final_linear = Rotation3::from_axis_angle(&axis, angle) * to_world.linear;
                trajectory.resting_height =
                    Some(floor - origin.y + extent_below_center(piece, &shards.geometry.vertices, &final_linear));
                let end = trajectory.state_at(params.gravity, f64::INFINITY);
                let whole_turns = (trajectory.spin * end.travel_time / TAU).floor();
                trajectory.axis = axis;
                trajectory.spin = (angle + TAU * whole_turns) / end.travel_time.max(1e-9);
                duration = duration.max(end.flight_time);
            }
            trajectory
        };
        let trajectories = shards.pieces.iter().map(make_trajectory).collect();
        Self {
            params,
            launch_transform: to_world,
            origin,
            trajectories,
            duration: params.lifetime().unwrap_or(duration),
        }
    }

    /// The world transform of the vertices that `pose` writes. It mirrors if the shape was mirrored, to preserve the
    /// winding.
    pub fn transform(&self) -> Affine {
        Affine {
            linear: Matrix3::identity() * self.launch_transform.linear.determinant().signum(),
            position: self.origin,
        }
    }

    /// The shards' scale at `time`, which falls from 1 to 0 as they fade.
    pub fn fade_scale(&self, time: f64) -> f64 {
        self.params.lifetime().map_or(1.0, |lifetime| ((1.0 - time / lifetime) / FADE_FRACTION).clamp(0.0, 1.0))
    }

    /// Writes the shards' vertices at `time` seconds after the fracture, and returns their bounds.
    pub fn pose(&self, shards: &Shards, time: f64, vertices: &mut [Vertex]) -> Aabb {
        let rest = &shards.geometry.vertices;
        let sign = self.transform().linear[0];
        let normal_matrix = self.launch_transform.inverse_linear().unwrap_or_default().transpose();
        let mut remaining = vertices;
        let piece_vertices: Vec<_> =
            shards.pieces.iter().filter_map(|piece| remaining.split_off_mut(..piece.vertices.len())).collect();
        piece_vertices
            .into_par_iter()
            .zip(&shards.pieces)
            .zip(&self.trajectories)
            .with_min_len(64)
            .map(|((posed, piece), trajectory)| {
                let state = trajectory.state_at(self.params.gravity, time);
                let rotation = Rotation3::from_axis_angle(&trajectory.axis, trajectory.spin * state.travel_time);
                let linear = rotation * self.launch_transform.linear * self.fade_scale(time);
                let mut centre = trajectory.start + trajectory.velocity * state.travel_time;
                centre.y = state.height;
                if let Some(floor) = self.params.landing_height() {
                    centre.y = centre.y.max(floor - self.origin.y + extent_below_center(piece, rest, &linear));
                }
                let clamp = |x: f64| x.clamp(-crate::limits::MAGNITUDE, crate::limits::MAGNITUDE) as f32;
                let linear = (linear * sign).cast::<f32>();
                let normal_matrix = (rotation * normal_matrix * sign).cast::<f32>();
                let rest_center = piece.centre.cast::<f32>();
                let posed_center = (centre * sign).map(clamp);
                for (vertex, rest) in posed.iter_mut().zip(&rest[piece.vertices.clone()]) {
                    vertex.position = linear * (rest.position - rest_center) + posed_center;
                    vertex.normal = normal_matrix * rest.normal;
                }
                vertex_bounds(posed)
            })
            .reduce(|| Aabb::EMPTY, Aabb::union)
    }
}
