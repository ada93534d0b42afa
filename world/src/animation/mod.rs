//! Animation: keyframes, deformers and fracture. Every pose is a function of the time alone, never of earlier frames.

pub mod camera;
pub mod channels;
pub mod debris;
pub mod deform;
pub mod fracture;
mod rng;
pub mod skin;
pub mod track;

use crate::Affine;
use crate::memory::Cost;
use channels::TrsAnimation;
use debris::{DebrisMotion, FractureParams};
use deform::Deformer;
use fracture::Shards;
use nalgebra::{Rotation3, Vector3};
use track::Track;

/// All the animation of one node. Its local time counts from the scene time `start`.
#[derive(Default)]
pub struct NodeAnimation {
    pub start: f64,
    /// The local time at which it was paused.
    pub paused_at: Option<f64>,
    /// A scene file's node may have a `keyed_transform`, and an imported model's node a `trs_animation`.
    pub keyed_transform: Option<KeyedTransform>,
    pub trs_animation: Option<Box<TrsAnimation>>,
    pub visibility: Option<Track<1>>,
    /// Whether the application has set the node's transform, which disables the animation of it.
    pub overrides_transform: bool,
    /// Whether the application has set the node's visibility, which disables the animation of it.
    pub overrides_visibility: bool,
    pub deformer: Option<Deformer>,
    pub fracture: Option<Box<Fracture>>,
}

pub struct KeyedTransform {
    /// Position, rotation (Euler angles in degrees) and scale, each with the value to use if it has no keyframes.
    pub tracks: [(Option<Track<3>>, Vector3<f64>); 3],
    /// Angular velocity in radians per second, about the node's local axes.
    pub spin: Vector3<f64>,
}

/// When a node fractures.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// At this local time, as part of the node's animation.
    Local(f64),
    /// At this scene time, even if the node's animation is paused or restarted.
    Scene(f64),
}

pub struct Fracture {
    pub(crate) trigger: Trigger,
    pub(crate) params: FractureParams,
    pub(crate) shards: Shards,
    pub(crate) debris_motion: DebrisMotion,
    /// Index of the node's private mesh, which receives the posed shards.
    pub(crate) mesh: u32,
    pub(crate) posed_at: Option<f64>,
}

impl KeyedTransform {
    pub(crate) fn trs_at(&self, time: f64) -> [Vector3<f64>; 3] {
        self.tracks.each_ref().map(|(track, rest)| track.as_ref().and_then(|track| track.at(time)).unwrap_or(*rest))
    }

    fn first_cycle_end(&self) -> f64 {
        let ends = self.tracks.iter().flat_map(|(track, _)| track).map(|track| track.timing.first_cycle_end());
        let one_turn = if self.spin == Vector3::zeros() { 0.0 } else { std::f64::consts::TAU / self.spin.norm() };
        ends.fold(one_turn, f64::max)
    }

    fn at(&self, time: f64) -> Affine {
        let [position, rotation, scale] = self.trs_at(time);
        let spin = Affine { linear: Rotation3::new(self.spin * time).into_inner(), ..Affine::IDENTITY };
        Affine::from_parts(position, rotation, Vector3::repeat(1.0)) * spin.prescaled(scale)
    }

    fn end(&self) -> f64 {
        let ends = self.tracks.iter().flat_map(|(track, _)| track).map(|track| track.timing.end());
        ends.fold(if self.spin == Vector3::zeros() { 0.0 } else { f64::INFINITY }, f64::max)
    }
}

impl NodeAnimation {
    /// The cost of `count` animated nodes, assuming that the B-tree that holds them is half full.
    pub fn cost(count: usize) -> Cost {
        Cost::each(count, (2 * size_of::<Self>() + size_of::<TrsAnimation>()) as u64)
    }

    pub fn local_time(&self, time: f64) -> f64 {
        self.paused_at.unwrap_or(time - self.start)
    }

    /// The private meshes that were created for this animation.
    pub fn meshes(&self) -> impl Iterator<Item = u32> + use<> {
        let deformed = self.deformer.as_ref().map(|deformer| deformer.mesh);
        deformed.into_iter().chain(self.fracture.as_ref().map(|fracture| fracture.mesh))
    }

    pub(crate) fn transform_at(&self, time: f64) -> Option<Affine> {
        if self.overrides_transform {
            return None;
        }
        let time = self.local_time(time);
        self.keyed_transform
            .as_ref()
            .map(|keyed_transform| keyed_transform.at(time))
            .or_else(|| Some(self.trs_animation.as_ref()?.at(time)))
    }

    /// Assumes that the animation is not paused before the trigger.
    pub(crate) fn scene_time_of(&self, trigger: Trigger) -> f64 {
        match trigger {
            Trigger::Local(time) => self.start + time,
            Trigger::Scene(time) => time,
        }
    }

    /// The time by which all of it has played once. A model's clip is left out.
    pub(crate) fn first_cycle_end(&self) -> f64 {
        let keys = self.keyed_transform.as_ref().map(KeyedTransform::first_cycle_end);
        let deformation = self.deformer.as_ref().map(Deformer::first_cycle_end);
        let end = Some(self.end()).filter(|end| end.is_finite());
        [keys, deformation, end].into_iter().flatten().fold(0.0, f64::max)
    }

    /// The scene time after which the node stops changing.
    pub(crate) fn end(&self) -> f64 {
        let is_playing = self.paused_at.is_none();
        let fracture =
            self.fracture.as_ref().filter(|fracture| is_playing || matches!(fracture.trigger, Trigger::Scene(_)));
        let fracture_time = fracture.map_or(f64::INFINITY, |fracture| self.scene_time_of(fracture.trigger));
        let mut end = 0f64;
        if is_playing {
            let mut local_end = f64::NEG_INFINITY;
            if !self.overrides_transform {
                if let Some(keyed_transform) = &self.keyed_transform {
                    local_end = local_end.max(keyed_transform.end());
                }
                if self.trs_animation.as_ref().is_some_and(|trs_animation| trs_animation.period > 0.0) {
                    local_end = f64::INFINITY;
                }
            }
            if let Some(track) = &self.visibility
                && !self.overrides_visibility
            {
                local_end = local_end.max(track.timing.end());
            }
            if let Some(deformer) = &self.deformer {
                local_end = local_end.max(deformer.end().min(fracture_time - self.start));
            }
            end = end.max(self.start + local_end);
        }
        if let Some(fracture) = fracture {
            end = end.max(fracture_time + fracture.debris_motion.duration);
        }
        end
    }
}
