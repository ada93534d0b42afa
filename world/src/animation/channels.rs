//! Keyframe channels of imported models (glTF, FBX): translation, rotation and scale (TRS), each with its own keys.

use super::track::{Curve, Repeat, Timing, Track};
use crate::{Affine, limits};
use nalgebra::{Quaternion, UnitQuaternion, Vector3, Vector4};
use std::sync::Arc;

/// Relative to the largest scale, a smaller one than this stands for 0. Maya writes 1e-12.
const ZERO_SCALE: f32 = 1e-8;
/// What takes its place, since rays need the transform's inverse.
const FLATTENED_SCALE: f32 = 1e-4;

#[derive(Clone, Copy)]
pub struct Trs {
    position: [f64; 3],
    /// A quaternion as `[x, y, z, w]`, not necessarily normalised.
    rotation: [f32; 4],
    scale: [f32; 3],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interpolation {
    Step,
    Linear,
    /// A cubic Hermite spline. Each key stores an in-tangent, a value and an out-tangent.
    Cubic,
}

pub struct Channel {
    times: Vec<f32>,
    values: Vec<f32>,
    width: usize,
    interpolation: Interpolation,
    /// What a position's values are relative to, so that they are precise at map coordinates.
    pub origin: Vector3<f64>,
}

/// A scene file's adjustment to a model's node: a translation in the parent's space, and a rotation and scale in the
/// node's own.
#[derive(Clone, Copy)]
pub struct TransformOffset(pub Affine);

pub struct TrsAnimation {
    pub rest: Trs,
    /// Translation, rotation and scale.
    pub channels: [Option<Arc<Channel>>; 3],
    pub period: f64,
    pub offset: TransformOffset,
}

fn check_finite(numbers: &[f32]) -> Result<(), String> {
    let invalid = numbers.iter().find(|number| !(0.0..=limits::MAGNITUDE as f32).contains(&number.abs()));
    invalid.map_or(Ok(()), |number| {
        Err(format!("{number} is not finite, or is past the limit of {:e}", limits::MAGNITUDE))
    })
}

fn unit_quaternion(rotation: [f32; 4]) -> UnitQuaternion<f64> {
    UnitQuaternion::try_new(Quaternion::from(Vector4::from(rotation).cast()), 1e-18).unwrap_or_default()
}

/// Wraps `time` into a looping clip.
pub fn looped(time: f64, period: f64) -> f32 {
    if period > 0.0 { (time % period) as f32 } else { 0.0 }
}

impl Default for Trs {
    fn default() -> Self {
        Self { position: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0], scale: [1.0; 3] }
    }
}

impl Trs {
    pub fn new(position: [f64; 3], rotation: [f32; 4], scale: [f32; 3]) -> Result<Self, String> {
        [&position.map(|coordinate| coordinate as f32)[..], &rotation, &scale]
            .into_iter()
            .try_for_each(check_finite)
            .map(|()| Self { position, rotation, scale })
    }

    /// The axis that it scales to nothing, if there is just one. That flattens a shape, where more would hide it.
    pub fn flattened_axis(&self) -> Option<usize> {
        let scale = Vector3::from(self.scale).abs();
        let mut flattened = (0..3).filter(|&axis| scale[axis] < ZERO_SCALE * scale.max());
        flattened.next().filter(|_| flattened.next().is_none())
    }

    pub fn to_affine(&self) -> Affine {
        let mut scale = Vector3::from(self.scale);
        if let Some(axis) = self.flattened_axis() {
            scale[axis] = FLATTENED_SCALE * scale.amax();
        }
        let linear = unit_quaternion(self.rotation).to_rotation_matrix().into_inner();
        Affine { linear, position: self.position.into() }.prescaled(scale.cast())
    }
}

impl Channel {
    /// `width` is the number of components per value, and must be above 0.
    pub fn new(times: Vec<f32>, values: Vec<f32>, width: usize, interpolation: Interpolation) -> Result<Self, String> {
        let needed = times.len() * width * if interpolation == Interpolation::Cubic { 3 } else { 1 };
        check_finite(&times).and(check_finite(&values))?;
        if !times.is_sorted() {
            return Err("its keys are not in order of time".into());
        }
        if values.len() != needed {
            return Err(format!("its {} keys need {needed} numbers, not {}", times.len(), values.len()));
        }
        Ok(Self { times, values, width, interpolation, origin: Vector3::zeros() })
    }

    /// Shifts the keys so that `start` becomes time 0.
    pub fn starting_at(mut self, start: f64) -> Self {
        for time in &mut self.times {
            *time = (f64::from(*time) - start) as f32;
        }
        self
    }

    pub fn end(&self) -> f64 {
        self.times.last().map_or(0.0, |&last| last.into())
    }

    /// A channel of one number as a stepped track that loops over `period`.
    pub fn to_step_track(&self, period: f64) -> Track<1> {
        let timing = Timing { first: 0.0, last: period, curve: Curve::Step, repeat: Repeat::Loop };
        let key = |&time: &f32| {
            let mut value = [0.0];
            self.sample(time, &mut value);
            (f64::from(time), nalgebra::Vector1::new(f64::from(value[0])))
        };
        Track { timing, keys: self.times.iter().map(key).collect() }
    }

    /// The keys on either side of `time`, and the interpolation parameter between them.
    fn locate(&self, time: f32) -> Option<([usize; 2], f32)> {
        let next = self.times.partition_point(|&key| key <= time);
        let keys @ [from, to] = [next.saturating_sub(1), next.min(self.times.len().checked_sub(1)?)];
        let is_held = from == to || self.interpolation == Interpolation::Step;
        Some((keys, if is_held { 0.0 } else { (time - self.times[from]) / (self.times[to] - self.times[from]) }))
    }

    /// Interpolates the channel into `value`, which is left unchanged if there are no keys.
    pub fn sample(&self, time: f32, value: &mut [f32]) {
        let Some(([from, to], t)) = self.locate(time) else { return };
        for (component, value) in value.iter_mut().enumerate().take(self.width) {
            let row = |row: usize| self.values[row * self.width + component];
            *value = if self.interpolation == Interpolation::Cubic {
                let start = row(3 * from + 1);
                let end = row(3 * to + 1);
                let one_minus_t = 1.0 - t;
                let tangent_term =
                    (row(3 * from + 2) * one_minus_t - row(3 * to) * t) * (self.times[to] - self.times[from]);
                start + (end - start) * t * t * (3.0 - 2.0 * t) + tangent_term * t * one_minus_t
            } else {
                row(from) + (row(to) - row(from)) * t
            };
        }
    }

    /// Like [`Self::sample`], but linear interpolation is a slerp.
    fn sample_rotation(&self, time: f32, rotation: &mut [f32; 4]) {
        self.sample(time, rotation);
        if let (Interpolation::Linear, Some((keys, t))) = (self.interpolation, self.locate(time)) {
            let [from, to] = keys.map(|key| unit_quaternion(self.values.as_chunks().0[key]));
            *rotation = from.try_slerp(&to, t.into(), 1e-9).unwrap_or(from).coords.cast().into();
        }
    }
}

impl TransformOffset {
    pub fn apply(&self, local: Affine) -> Affine {
        Affine { linear: local.linear * self.0.linear, position: local.position + self.0.position }
    }

    pub fn undo(&self, with_offset: Affine) -> Affine {
        let linear = self.0.inverse_linear().map_or(with_offset.linear, |inverse| with_offset.linear * inverse);
        Affine { linear, position: with_offset.position - self.0.position }
    }
}

impl TrsAnimation {
    pub fn at(&self, time: f64) -> Affine {
        let mut trs = self.rest;
        let time = looped(time, self.period);
        let [position, rotation, scale] = &self.channels;
        if let Some(channel) = position.as_ref().filter(|channel| !channel.times.is_empty()) {
            let mut relative = [0.0; 3];
            channel.sample(time, &mut relative);
            trs.position = (channel.origin + Vector3::from(relative).cast()).into();
        }
        if let Some(channel) = rotation {
            channel.sample_rotation(time, &mut trs.rotation);
        }
        if let Some(channel) = scale {
            channel.sample(time, &mut trs.scale);
        }
        self.offset.apply(trs.to_affine())
    }
}
