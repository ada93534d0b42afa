//! The animation of a model's nodes: position, rotation and scale, each from its own keys.

use crate::{Placement, limits};
use nalgebra::{Quaternion, UnitQuaternion, Vector3, Vector4};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Pose {
    position: [f32; 3],
    /// A quaternion of any length, with its real part last.
    rotation: [f32; 4],
    scale: [f32; 3],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interpolation {
    Step,
    Linear,
    /// Each key has a slope before it, its value, and a slope after it.
    Cubic,
}

pub struct Channel {
    times: Vec<f32>,
    values: Vec<f32>,
    width: usize,
    interpolation: Interpolation,
}

/// What a scene adds to a model's node: a step in its parent's space, and a turn and a scale in its own.
#[derive(Clone, Copy)]
pub struct Nudge(pub Placement);

pub struct Rig {
    pub rest: Pose,
    /// Position, rotation and scale.
    pub channels: [Option<Arc<Channel>>; 3],
    pub period: f64,
    pub nudge: Nudge,
}

fn check(numbers: &[f32]) -> Result<(), String> {
    let unsound = numbers.iter().find(|number| !(0.0..=limits::MAGNITUDE as f32).contains(&number.abs()));
    unsound.map_or(Ok(()), |number| {
        Err(format!("{number} is not finite, or is past the limit of {:e}", limits::MAGNITUDE))
    })
}

fn unit(rotation: [f32; 4]) -> UnitQuaternion<f64> {
    UnitQuaternion::try_new(Quaternion::from(Vector4::from(rotation).cast()), 1e-18).unwrap_or_default()
}

/// The time within a clip that repeats.
pub fn looped(time: f64, period: f64) -> f32 {
    if period > 0.0 { (time % period) as f32 } else { 0.0 }
}

impl Default for Pose {
    fn default() -> Self {
        Self { position: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0], scale: [1.0; 3] }
    }
}

impl Pose {
    pub fn new(position: [f32; 3], rotation: [f32; 4], scale: [f32; 3]) -> Result<Self, String> {
        [&position[..], &rotation, &scale].into_iter().try_for_each(check).map(|()| Self { position, rotation, scale })
    }

    pub fn placement(&self) -> Placement {
        let linear = unit(self.rotation).to_rotation_matrix().into_inner();
        Placement { linear, position: Vector3::from(self.position).cast() }.sized(Vector3::from(self.scale).cast())
    }
}

impl Channel {
    /// `width` is that of a value, and is above 0.
    pub fn new(times: Vec<f32>, values: Vec<f32>, width: usize, interpolation: Interpolation) -> Result<Self, String> {
        let needed = times.len() * width * if interpolation == Interpolation::Cubic { 3 } else { 1 };
        check(&times).and(check(&values))?;
        if !times.is_sorted() {
            return Err("its keys are not in order of time".into());
        }
        if values.len() != needed {
            return Err(format!("its {} keys need {needed} numbers, not {}", times.len(), values.len()));
        }
        Ok(Self { times, values, width, interpolation })
    }

    pub fn end(&self) -> f64 {
        self.times.last().map_or(0.0, |&last| last.into())
    }

    /// The keys on either side, and how far it is from the first to the second.
    fn locate(&self, time: f32) -> Option<([usize; 2], f32)> {
        let next = self.times.partition_point(|&key| key <= time);
        let keys @ [from, to] = [next.saturating_sub(1), next.min(self.times.len().checked_sub(1)?)];
        let is_held = from == to || self.interpolation == Interpolation::Step;
        Some((keys, if is_held { 0.0 } else { (time - self.times[from]) / (self.times[to] - self.times[from]) }))
    }

    /// With no keys, it leaves `value` as it is.
    pub fn sample(&self, time: f32, value: &mut [f32]) {
        let Some(([from, to], along)) = self.locate(time) else { return };
        for (at, value) in value.iter_mut().enumerate().take(self.width) {
            let row = |row: usize| self.values[row * self.width + at];
            *value = if self.interpolation == Interpolation::Cubic {
                let (start, end, rest) = (row(3 * from + 1), row(3 * to + 1), 1.0 - along);
                let bulge = (row(3 * from + 2) * rest - row(3 * to) * along) * (self.times[to] - self.times[from]);
                start + (end - start) * along * along * (3.0 - 2.0 * along) + bulge * along * rest
            } else {
                row(from) + (row(to) - row(from)) * along
            };
        }
    }

    fn turn(&self, time: f32, rotation: &mut [f32; 4]) {
        self.sample(time, rotation);
        if let (Interpolation::Linear, Some((keys, along))) = (self.interpolation, self.locate(time)) {
            let [from, to] = keys.map(|key| unit(self.values.as_chunks().0[key]));
            *rotation = from.try_slerp(&to, along.into(), 1e-9).unwrap_or(from).coords.cast().into();
        }
    }
}

impl Nudge {
    pub fn apply(&self, own: Placement) -> Placement {
        Placement { linear: own.linear * self.0.linear, position: own.position + self.0.position }
    }

    pub fn undo(&self, nudged: Placement) -> Placement {
        let linear = self.0.inverse().map_or(nudged.linear, |inverse| nudged.linear * inverse);
        Placement { linear, position: nudged.position - self.0.position }
    }
}

impl Rig {
    pub fn at(&self, time: f64) -> Placement {
        let (mut pose, time, [position, rotation, scale]) = (self.rest, looped(time, self.period), &self.channels);
        position.iter().for_each(|channel| channel.sample(time, &mut pose.position));
        rotation.iter().for_each(|channel| channel.turn(time, &mut pose.rotation));
        scale.iter().for_each(|channel| channel.sample(time, &mut pose.scale));
        self.nudge.apply(pose.placement())
    }
}
