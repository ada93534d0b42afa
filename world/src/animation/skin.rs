//! Morph targets followed by linear or dual quaternion skinning, for the meshes of imported models.

use super::channels::{Channel, TransformOffset, looped};
use crate::geometry::{Influence, MorphDelta, MorphTarget};
use crate::graph::SceneGraph;
use crate::{Affine, Handle, limits};
use nalgebra::{
    DualQuaternion, Matrix3, Matrix3x4, Quaternion, Rotation3, UnitDualQuaternion, UnitQuaternion, Vector3,
};
use std::sync::Arc;
use tandem_kernels::math::splat;
use tandem_kernels::scene::Vertex;

pub struct Skin {
    pub targets: Arc<[MorphTarget]>,
    /// Morph weights in the rest pose.
    pub rest_weights: Vec<f32>,
    /// Animation of the morph weights. Each channel sets consecutive weights, starting at its index.
    pub channels: Vec<(usize, Arc<Channel>)>,
    pub influences: Arc<[Influence]>,
    /// Each joint's node and inverse bind matrix.
    pub joints: Vec<(Option<Handle>, Affine)>,
    /// If the skin follows the mesh's own node too: the model's root, and the mesh's transform from there when it was bound.
    pub bind_space: Option<(Handle, Affine)>,
    pub period: f64,
    /// The scene file's adjustment to the node. Skinning overrides the node's own transform, but not this.
    pub offset: TransformOffset,
    pub pose: Pose,
}

/// The morph weights and the joints' transforms from the last `update`.
#[derive(Default)]
pub struct Pose {
    weights: Vec<f32>,
    matrices: Vec<Matrix3x4<f32>>,
    /// Each matrix as a scale and then a rigid motion, with the world's axes. In the mesh's, an uneven scale of its node
    /// would shear them.
    decomposed: Vec<(Vector3<f32>, DualQuaternion<f32>)>,
    from_world_axes: Matrix3<f32>,
}

/// Any shear is lost.
fn decompose(matrix: &Matrix3x4<f32>) -> (Vector3<f32>, DualQuaternion<f32>) {
    let linear = matrix.fixed_columns::<3>(0);
    let mut scale = Vector3::from_fn(|axis, _| linear.column(axis).norm().max(f32::MIN_POSITIVE));
    scale.x *= linear.determinant().signum();
    let rotation =
        Rotation3::from_matrix_unchecked(Matrix3::from_fn(|row, column| linear[(row, column)] / scale[column]));
    let real = UnitQuaternion::from_rotation_matrix(&rotation).into_inner();
    (scale, DualQuaternion::from_real_and_dual(real, Quaternion::from_imag(0.5 * matrix.column(3)) * real))
}

impl Pose {
    /// The weighted mean of the joints' transforms, or `None` if no joint moves the vertex.
    fn blend(&self, influence: &Influence) -> Option<Matrix3x4<f32>> {
        let joints = influence.joints.iter().map(|&joint| usize::from(joint)).zip(influence.weights);
        let joints = joints.take_while(|&(_, weight)| weight > 0.0).filter(|&(joint, _)| joint < self.matrices.len());
        let mut linear = Matrix3x4::zeros();
        let mut total = 0.0;
        for (joint, weight) in joints.clone() {
            linear += self.matrices[joint] * weight;
            total += weight;
        }
        if total == 0.0 {
            return None;
        }
        let fraction = influence.dual_quaternion_weight;
        if fraction == 0.0 {
            return Some(linear / total);
        }
        // Kavan et al., "Geometric Skinning with Approximate Dual Quaternion Blending" (2008).
        let mut scale = Vector3::zeros();
        let mut motion = DualQuaternion::from_real(Quaternion::from_real(0.0));
        for (joint, weight) in joints {
            let (joint_scale, joint_motion) = self.decomposed[joint];
            scale += joint_scale * (weight / total);
            motion += joint_motion * if motion.real.dot(&joint_motion.real) < 0.0 { -weight } else { weight };
        }
        let rigid = UnitDualQuaternion::new_normalize(motion).to_homogeneous().prepend_nonuniform_scaling(&scale);
        Some(linear * ((1.0 - fraction) / total) + self.from_world_axes * rigid.fixed_rows::<3>(0) * fraction)
    }
}

impl MorphDelta {
    /// Returns `None` if both deltas are zero.
    pub fn new(vertex: usize, position: [f32; 3], normal: [f32; 3]) -> Option<Self> {
        ([position, normal] != [[0.0; 3]; 2]).then(|| Self {
            vertex: vertex as u32,
            position: position.into(),
            normal: normal.into(),
        })
    }
}

impl Skin {
    /// Samples the morph weights at `time`, and computes the skinning matrices in the space of the mesh's node from the
    /// joints' current transforms.
    pub fn update(&mut self, graph: &SceneGraph, node: u32, time: f64) {
        self.pose.weights.clone_from(&self.rest_weights);
        for (first, channel) in &self.channels {
            channel.sample(looped(time, self.period), self.pose.weights.get_mut(*first..).unwrap_or_default());
        }
        let parent_to_world = graph.nodes[node].parent.map_or(Affine::IDENTITY, |parent| graph.nodes[parent].to_world);
        let to_world = match self.bind_space.and_then(|(root, bind)| Some((graph.nodes.index_of(root)?, bind))) {
            Some((root, bind)) => graph.nodes[root].to_world * bind,
            None => parent_to_world * self.offset.undo(graph.nodes[node].local),
        };
        let from_world = to_world.try_inverse().unwrap_or(Affine::IDENTITY);
        let matrix = |&(joint, inverse_bind): &(Option<Handle>, Affine)| {
            let joint = joint.and_then(|joint| graph.nodes.index_of(joint));
            let transform =
                joint.map_or(Affine::IDENTITY, |joint| from_world * graph.nodes[joint].to_world * inverse_bind);
            Matrix3x4::from_fn(
                |row, column| if column < 3 { transform.linear[(row, column)] } else { transform.position[row] } as f32,
            )
        };
        self.pose.matrices = self.joints.iter().map(matrix).collect();
        self.pose.decomposed =
            self.pose.matrices.iter().map(|matrix| decompose(&(to_world.linear.cast() * matrix))).collect();
        self.pose.from_world_axes = from_world.linear.cast();
    }

    /// Deforms the chunk of the mesh's vertices that starts at index `first`.
    pub fn apply(&self, first: usize, vertices: &mut [Vertex]) {
        for (target, &weight) in self.targets.iter().zip(&self.pose.weights).filter(|(_, weight)| **weight != 0.0) {
            for delta in &target[target.partition_point(|delta| (delta.vertex as usize) < first)..] {
                let Some(vertex) = vertices.get_mut(delta.vertex as usize - first) else { break };
                vertex.position += weight * delta.position;
                vertex.normal += weight * delta.normal;
            }
        }
        for (vertex, influence) in vertices.iter_mut().zip(self.influences.get(first..).unwrap_or_default()) {
            if let Some(matrix) = self.pose.blend(influence) {
                let [x, y, z] = [0, 1, 2].map(|axis| matrix.column(axis));
                let normal = vertex.normal;
                vertex.position = matrix * vertex.position.push(1.0);
                // Transform the normal by the cofactor matrix.
                vertex.normal = y.cross(&z) * normal.x + z.cross(&x) * normal.y + x.cross(&y) * normal.z;
            }
        }
        for vertex in
            vertices.iter_mut().filter(|vertex| !vertex.position.iter().all(|x| x.abs() <= limits::MAGNITUDE as f32))
        {
            vertex.position = splat(0.0);
        }
    }
}
