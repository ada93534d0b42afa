//! A model's mesh that follows its morph targets, and then its joints.

use super::rig::{Channel, Nudge, looped};
use crate::graph::Graph;
use crate::{Handle, Placement, limits};
use nalgebra::Matrix3x4;
use std::sync::Arc;
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::scene::Vertex;

/// The joints that pull a vertex most.
#[derive(Clone, Copy, Default)]
pub struct Influence {
    joints: [u16; 8],
    weights: [f32; 8],
}

/// The vertices that it moves, in order.
pub type Target = Vec<Offset>;

#[derive(Clone, Copy)]
pub struct Offset {
    vertex: u32,
    position: Vec3,
    normal: Vec3,
}

pub struct Skin {
    pub targets: Arc<[Target]>,
    /// At rest; and the channels that set them, each from some target on.
    pub rest_weights: Vec<f32>,
    pub channels: Vec<(usize, Arc<Channel>)>,
    pub influences: Arc<[Influence]>,
    /// Each one's node, and the map from the mesh to that.
    pub joints: Vec<(Option<Handle>, Placement)>,
    pub period: f64,
    /// Joints take the place of its node's own placement, but not of this.
    pub nudge: Nudge,
    /// As `follow` has left them.
    pub weights: Vec<f32>,
    pub matrices: Vec<Matrix3x4<f32>>,
}

impl Influence {
    pub fn add(&mut self, joint: u16, weight: f32) {
        let least = (0..8).fold(0, |least, at| if self.weights[at] < self.weights[least] { at } else { least });
        if weight > self.weights[least] {
            (self.joints[least], self.weights[least]) = (joint, weight);
        }
    }
}

impl Offset {
    /// `None` if it moves nothing.
    pub fn new(vertex: usize, position: [f32; 3], normal: [f32; 3]) -> Option<Self> {
        ([position, normal] != [[0.0; 3]; 2]).then(|| Self {
            vertex: vertex as u32,
            position: position.into(),
            normal: normal.into(),
        })
    }
}

impl Skin {
    /// Finds the weights at that time, and where the joints now are, as seen from the mesh's node.
    pub fn follow(&mut self, graph: &Graph, node: u32, time: f64) {
        self.weights.clone_from(&self.rest_weights);
        for (first, channel) in &self.channels {
            channel.sample(looped(time, self.period), self.weights.get_mut(*first..).unwrap_or_default());
        }
        let above = graph.nodes[node].parent.map_or(Placement::IDENTITY, |parent| graph.nodes[parent].to_world);
        let from_world = (above * self.nudge.undo(graph.nodes[node].local)).undone().unwrap_or(Placement::IDENTITY);
        let matrix = |&(joint, from_mesh): &(Option<Handle>, Placement)| {
            let joint = joint.and_then(|joint| graph.nodes.index_of(joint));
            let map = joint.map_or(Placement::IDENTITY, |joint| from_world * graph.nodes[joint].to_world * from_mesh);
            Matrix3x4::from_fn(
                |row, column| if column < 3 { map.linear[(row, column)] } else { map.position[row] } as f32,
            )
        };
        self.matrices = self.joints.iter().map(matrix).collect();
    }

    /// To the vertices from number `first` on.
    pub fn apply(&self, first: usize, vertices: &mut [Vertex]) {
        for (target, &weight) in self.targets.iter().zip(&self.weights).filter(|(_, weight)| **weight != 0.0) {
            for offset in &target[target.partition_point(|offset| (offset.vertex as usize) < first)..] {
                let Some(vertex) = vertices.get_mut(offset.vertex as usize - first) else { break };
                (vertex.position, vertex.normal) =
                    (vertex.position + weight * offset.position, vertex.normal + weight * offset.normal);
            }
        }
        for (vertex, Influence { joints, weights }) in
            vertices.iter_mut().zip(self.influences.get(first..).unwrap_or_default())
        {
            let pulls = joints.iter().zip(weights).take_while(|(_, weight)| **weight > 0.0);
            let pulls =
                pulls.filter_map(|(&joint, &weight)| Some((self.matrices.get(usize::from(joint))? * weight, weight)));
            let (sum, total) =
                pulls.fold((Matrix3x4::zeros(), 0.0), |(sum, total), (matrix, weight)| (sum + matrix, total + weight));
            if total > 0.0 {
                let ([x, y, z], normal) = ([0, 1, 2].map(|axis| sum.column(axis)), vertex.normal);
                vertex.position = sum * vertex.position.push(1.0) / total;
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
