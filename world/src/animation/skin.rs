//! Morph targets followed by linear blend skinning, for the meshes of imported models.

use super::channels::{Channel, TransformOffset, looped};
use crate::geometry::{Influence, MorphDelta, MorphTarget};
use crate::graph::SceneGraph;
use crate::{Affine, Handle, limits};
use nalgebra::Matrix3x4;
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
    pub period: f64,
    /// The scene file's adjustment to the node. Skinning overrides the node's own transform, but not this.
    pub offset: TransformOffset,
    /// The morph weights and skinning matrices from the last `update`.
    pub weights: Vec<f32>,
    pub matrices: Vec<Matrix3x4<f32>>,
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
        self.weights.clone_from(&self.rest_weights);
        for (first, channel) in &self.channels {
            channel.sample(looped(time, self.period), self.weights.get_mut(*first..).unwrap_or_default());
        }
        let parent_to_world = graph.nodes[node].parent.map_or(Affine::IDENTITY, |parent| graph.nodes[parent].to_world);
        let from_world =
            (parent_to_world * self.offset.undo(graph.nodes[node].local)).try_inverse().unwrap_or(Affine::IDENTITY);
        let matrix = |&(joint, inverse_bind): &(Option<Handle>, Affine)| {
            let joint = joint.and_then(|joint| graph.nodes.index_of(joint));
            let transform =
                joint.map_or(Affine::IDENTITY, |joint| from_world * graph.nodes[joint].to_world * inverse_bind);
            Matrix3x4::from_fn(
                |row, column| if column < 3 { transform.linear[(row, column)] } else { transform.position[row] } as f32,
            )
        };
        self.matrices = self.joints.iter().map(matrix).collect();
    }

    /// Deforms the chunk of the mesh's vertices that starts at index `first`.
    pub fn apply(&self, first: usize, vertices: &mut [Vertex]) {
        for (target, &weight) in self.targets.iter().zip(&self.weights).filter(|(_, weight)| **weight != 0.0) {
            for delta in &target[target.partition_point(|delta| (delta.vertex as usize) < first)..] {
                let Some(vertex) = vertices.get_mut(delta.vertex as usize - first) else { break };
                vertex.position += weight * delta.position;
                vertex.normal += weight * delta.normal;
            }
        }
        for (vertex, Influence { joints, weights }) in
            vertices.iter_mut().zip(self.influences.get(first..).unwrap_or_default())
        {
            let terms = joints.iter().zip(weights).take_while(|(_, weight)| **weight > 0.0);
            let terms =
                terms.filter_map(|(&joint, &weight)| Some((self.matrices.get(usize::from(joint))? * weight, weight)));
            let (sum, total) =
                terms.fold((Matrix3x4::zeros(), 0.0), |(sum, total), (matrix, weight)| (sum + matrix, total + weight));
            if total > 0.0 {
                let [x, y, z] = [0, 1, 2].map(|axis| sum.column(axis));
                let normal = vertex.normal;
                vertex.position = sum * vertex.position.push(1.0) / total;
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
