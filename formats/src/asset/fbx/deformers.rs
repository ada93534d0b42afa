//! FBX skins and blend shapes.

use super::caches::FrameOffsets;
use super::{affine, vector};
use crate::asset::saturate;
use nalgebra::Vector3;
use std::collections::HashMap;
use tandem_world::Affine;
use tandem_world::geometry::{Influence, MeshBuilder, MorphDelta, MorphTarget};
use tandem_world::math::Vec3;

pub fn blend_channels(mesh: &ufbx::Mesh) -> impl Iterator<Item = &ufbx::BlendChannel> {
    mesh.blend_deformers.iter().flat_map(|deformer| &deformer.channels)
}

/// Every shape of every channel, in-betweens included. Each is a morph target.
pub fn blend_shapes(mesh: &ufbx::Mesh) -> impl Iterator<Item = (&ufbx::BlendShape, &ufbx::BlendKeyframe)> {
    blend_channels(mesh).flat_map(|channel| &channel.keyframes).map(|key| (&*key.shape, key))
}

/// The weight of each of a channel's shapes. `weight` blends the two on either side of it, with the base shape at 0.
pub fn shape_weights(channel: &ufbx::BlendChannel, weight: f64) -> Vec<f32> {
    let shapes = channel.keyframes.iter().enumerate().map(|(index, key)| (key.target_weight, Some(index)));
    let mut stops = Vec::from_iter(shapes.chain([(0.0, None)]));
    stops.sort_by(|a, b| a.0.total_cmp(&b.0));
    let next = stops.partition_point(|stop| stop.0 < weight).clamp(1, stops.len() - 1);
    let [(start, before), (end, after)] = [stops[next - 1], stops[next]];
    let fraction = if end > start { ((weight - start) / (end - start)) as f32 } else { 1.0 };
    let weight_of =
        |index| f32::from(before == Some(index)) * (1.0 - fraction) + f32::from(after == Some(index)) * fraction;
    (0..channel.keyframes.len()).map(weight_of).collect()
}

/// Each joint's node and inverse bind matrix.
pub fn joints(mesh: &ufbx::Mesh, node: &ufbx::Node) -> Vec<(usize, Affine)> {
    let clusters = mesh.skin_deformers.first().into_iter().flat_map(|skin| &skin.clusters);
    let joint = |cluster: &ufbx::SkinCluster| {
        let bone = cluster.bone_node.as_deref().unwrap_or(node);
        // If the bone's children do not inherit its scale, ufbx moves that to a helper.
        (bone.scale_helper.as_deref().unwrap_or(bone).element.typed_id as usize, affine(&cluster.geometry_to_bone))
    };
    clusters.map(joint).collect()
}

/// In Maya a skinned mesh follows its own node as well as its joints. Returns its transform when it was bound, if so.
///
/// Files from other tools often have the mesh and the skeleton under one moving parent, which must count only once.
pub fn bind_transform(scene: &ufbx::Scene, mesh: &ufbx::Mesh, node: &ufbx::Node) -> Option<Affine> {
    let cluster = mesh.skin_deformers.first()?.clusters.first()?;
    let top_of = |node: &ufbx::Node| {
        let ancestors = std::iter::successors(Some(node), |node| node.parent.as_deref());
        ancestors.take_while(|node| !node.is_root).last().map(|top| top.element.typed_id)
    };
    let application = scene.metadata.original_application.name.to_lowercase();
    let may_be_maya = matches!(scene.metadata.exporter, ufbx::Exporter::FbxSdk | ufbx::Exporter::Unknown)
        && (application.is_empty() || application.contains("maya"));
    let transform = affine(&cluster.bind_to_world) * affine(&cluster.geometry_to_bone);
    (may_be_maya && top_of(cluster.bone_node.as_deref()?) != top_of(node) && transform.try_inverse().is_some())
        .then_some(transform)
}

/// How the vertices of a built mesh depend on the control points of the FBX mesh that has the deformers.
pub struct ControlPoints<'a> {
    /// For each vertex, its point in the mesh that was built from.
    pub indices: &'a [u32],
    /// If that mesh is a subdivision, how its points blend the original ones.
    pub subdivision: Option<&'a ufbx::SubdivisionResult>,
}

impl ControlPoints<'_> {
    /// The control points of a vertex, with their weights.
    fn of(&self, vertex: usize) -> impl Iterator<Item = (usize, f64)> {
        let point = self.indices[vertex] as usize;
        let blended = self.subdivision.and_then(|result| {
            let range = result.source_vertex_ranges.get(point)?;
            result.source_vertex_weights.get(range.weight_begin as usize..)?.get(..range.num_weights as usize)
        });
        let own = self.subdivision.is_none().then_some((point, 1.0));
        blended.into_iter().flatten().map(|source| (source.index as usize, source.weight)).chain(own)
    }

    fn influence(&self, skin: &ufbx::SkinDeformer, vertex: usize) -> Influence {
        let mut influence = Influence::default();
        let mut joints = Vec::<(u32, f64)>::new();
        for (point, factor) in self.of(vertex) {
            let Some(skinned) = skin.vertices.get(point) else { continue };
            influence.dual_quaternion_weight += saturate((factor * skinned.dq_weight) as f32);
            for entry in skin.weights.iter().skip(skinned.weight_begin as usize).take(skinned.num_weights as usize) {
                match joints.iter_mut().find(|(joint, _)| *joint == entry.cluster_index) {
                    Some((_, weight)) => *weight += factor * entry.weight,
                    None => joints.push((entry.cluster_index, factor * entry.weight)),
                }
            }
        }
        for (joint, weight) in joints {
            influence.add(joint as u16, saturate(weight as f32));
        }
        influence
    }

    /// Each vertex's blend of `value` at its control points.
    fn blend(&self, value: impl Fn(usize) -> Vector3<f64>) -> Vec<Vec3> {
        let at_vertex =
            |vertex| self.of(vertex).map(|(point, factor)| factor * value(point)).sum::<Vector3<f64>>().cast();
        (0..self.indices.len()).map(at_vertex).collect()
    }
}

/// Computes the normals of a mesh in other poses. Vertices share a normal if they have the same control point and the same
/// stored normal, so that hard edges stay hard and UV seams stay smooth.
struct NormalGroups(Vec<usize>);

impl NormalGroups {
    fn new(mesh: &MeshBuilder, points: &[u32]) -> Self {
        let mut firsts = HashMap::new();
        let group = |(index, point): (usize, &u32)| {
            let normal = mesh.vertices[index].normal.map(|component| (component * 256.0).round() as i32);
            *firsts.entry((*point, normal)).or_insert(index)
        };
        Self(points.iter().enumerate().map(group).collect())
    }

    fn normals(&self, mesh: &MeshBuilder, positions: &[Vec3]) -> Vec<Vec3> {
        let mut sums = vec![Vec3::zeros(); positions.len()];
        for triangle in &mesh.triangles {
            let [a, b, c] = triangle.vertices.map(|vertex| positions[vertex as usize]);
            let area = (b - a).cross(&(c - a));
            for vertex in triangle.vertices {
                sums[self.0[vertex as usize]] += area;
            }
        }
        self.0.iter().map(|&group| sums[group].try_normalize(0.0).unwrap_or_default()).collect()
    }
}

/// The positions in the pose that the file was saved in, in the space of the mesh.
fn saved_pose(source: &ufbx::Mesh, points: &ControlPoints, node: &ufbx::Node) -> Vec<Vec3> {
    let from_world = affine(&node.geometry_to_world).try_inverse().unwrap_or(Affine::IDENTITY);
    let posed = Vec::from_iter(source.vertices.iter().enumerate().map(|(point, &position)| {
        let offsets = source.blend_deformers.iter().map(|blend| vector(ufbx::get_blend_vertex_offset(blend, point)));
        let position = vector(position) + offsets.sum::<Vector3<f64>>();
        let Some(skin) = source.skin_deformers.first().filter(|skin| point < skin.vertices.len()) else {
            return position;
        };
        (from_world * affine(&ufbx::get_skin_vertex_matrix(skin, point, &node.geometry_to_world)))
            .transform_point(position)
    }));
    points.blend(|point| posed.get(point).copied().unwrap_or_default())
}

/// Adds the skin weights and the morph targets of `source`, or else the frames of its `cache`. `reserve` charges memory.
pub fn add(
    mesh: &mut MeshBuilder,
    source: &ufbx::Mesh,
    points: &ControlPoints,
    node: &ufbx::Node,
    cache: Option<Vec<FrameOffsets>>,
    mut reserve: impl FnMut(usize) -> Result<(), String>,
) -> Result<(), String> {
    let rest = Vec::from_iter(mesh.vertices.iter().map(|vertex| vertex.position));
    let groups = NormalGroups::new(mesh, points.indices);
    let rest_normals = groups.normals(mesh, &rest);

    // Maya and 3ds Max store the positions from before the deformers, but the normals from after them.
    let agreement = |normals: &[Vec3]| -> f64 {
        mesh.vertices.iter().zip(normals).map(|(vertex, normal)| f64::from(vertex.normal.dot(normal))).sum()
    };
    let posed_normals = groups.normals(mesh, &saved_pose(source, points, node));
    if agreement(&posed_normals) > agreement(&rest_normals) + 1e-4 * rest.len() as f64 {
        for (vertex, &normal) in mesh.vertices.iter_mut().zip(&rest_normals) {
            vertex.normal = if vertex.normal == Vec3::zeros() { vertex.normal } else { normal };
        }
    }

    let mut targets = Vec::new();
    let mut add_target = |offset_at: &dyn Fn(usize) -> Vector3<f64>| {
        let offsets = points.blend(offset_at);
        let normals =
            groups.normals(mesh, &Vec::from_iter(rest.iter().zip(&offsets).map(|(rest, offset)| rest + offset)));
        let delta = |vertex: usize| {
            let is_flat = mesh.vertices[vertex].normal == Vec3::zeros();
            let turn = if is_flat { Vec3::zeros() } else { normals[vertex] - rest_normals[vertex] };
            MorphDelta::new(vertex, offsets[vertex].into(), turn.into())
        };
        let target: &MorphTarget = targets.push_mut((0..rest.len()).filter_map(delta).collect());
        reserve(size_of_val(&target[..]))
    };
    if let Some(frames) = cache {
        for offsets in frames {
            add_target(&|point| offsets.get(point).copied().unwrap_or_default())?;
        }
    } else {
        for (shape, _) in blend_shapes(source) {
            add_target(&|point| shape_offset(shape, point))?;
        }
        if let Some(skin) = source.skin_deformers.first() {
            mesh.influences = (0..rest.len()).map(|vertex| points.influence(skin, vertex)).collect();
        }
    }
    mesh.morph_targets = targets;
    Ok(())
}

fn shape_offset(shape: &ufbx::BlendShape, point: usize) -> Vector3<f64> {
    let index = ufbx::get_blend_shape_offset_index(shape, point) as usize;
    let offset = shape.position_offsets.get(index).map_or(Vector3::zeros(), |&offset| vector(offset));
    offset * shape.offset_weights.get(index).copied().unwrap_or(1.0)
}
