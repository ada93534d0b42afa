//! Keyframe channels of imported models (glTF, FBX): translation, rotation and scale (TRS), each with its own keys.

use crate::{Affine, limits};
use nalgebra::{Quaternion, UnitQuaternion, Vector3, Vector4};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Trs {
    position: [f32; 3],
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
    pub fn new(position: [f32; 3], rotation: [f32; 4], scale: [f32; 3]) -> Result<Self, String> {
        [&position[..], &rotation, &scale].into_iter().try_for_each(check_finite).map(|()| Self {
            position,
            rotation,
            scale,
        })
    }

    pub fn to_affine(&self) -> Affine {
        let linear = unit_quaternion(self.rotation).to_rotation_matrix().into_inner();
        Affine { linear, position: Vector3::from(self.position).cast() }.prescaled(Vector3::from(self.scale).cast())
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
        Ok(Self { times, values, width, interpolation })
    }

    pub fn end(&self) -> f64 {
        self.times.last().map_or(0.0, |&last| last.into())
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
        if let Some(channel) = position {
            channel.sample(time, &mut trs.position);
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
