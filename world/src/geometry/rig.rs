//! Per-vertex data for skinning and morphing.

use crate::math::Vec3;

/// The eight joints with the largest weights on a vertex.
#[derive(Clone, Copy, Default)]
pub struct Influence {
    pub joints: [u16; 8],
    pub weights: [f32; 8],
    /// How far it is skinned by dual quaternions rather than linearly, from 0 to 1.
    pub dual_quaternion_weight: f32,
}

impl Influence {
    pub fn add(&mut self, joint: u16, weight: f32) {
        let weakest =
            (0..8).fold(0, |weakest, slot| if self.weights[slot] < self.weights[weakest] { slot } else { weakest });
        if weight > self.weights[weakest] {
            self.joints[weakest] = joint;
            self.weights[weakest] = weight;
        }
    }
}

/// A sparse morph target, sorted by vertex index.
pub type MorphTarget = Vec<MorphDelta>;

#[derive(Clone, Copy)]
pub struct MorphDelta {
    pub vertex: u32,
    pub position: Vec3,
    pub normal: Vec3,
}
