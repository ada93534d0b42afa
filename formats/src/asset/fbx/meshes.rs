//! FBX meshes, with their skin weights and blend shapes.

use super::triple;
use crate::asset::{Asset, saturate};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use tandem_world::geometry::MeshBuilder;
use tandem_world::geometry::{Influence, MorphDelta};
use tandem_world::math::Rgb;
use tandem_world::math::srgb_to_linear;

/// Indices of the meshes built so far, keyed by ufbx mesh and the materials that a node assigns to it.
#[derive(Default)]
pub struct MeshCache(HashMap<(u32, Vec<u32>), usize>);

pub fn blend_channels(mesh: &ufbx::Mesh) -> impl Iterator<Item = &ufbx::BlendChannel> {
    mesh.blend_deformers.iter().flat_map(|deformer| &deformer.channels)
}

impl MeshCache {
    /// Returns the index of the node's mesh, building it on first use. The asset's last two materials must be the
    /// defaults, without and with vertex colours.
    pub fn index_of(&mut self, asset: &mut Asset, node: &ufbx::Node, mesh: &ufbx::Mesh) -> Result<usize, String> {
        let materials = node.materials.iter().map(|material| material.element.typed_id).collect();
        match self.0.entry((mesh.element.typed_id, materials)) {
            Entry::Occupied(cached) => Ok(*cached.get()),
            Entry::Vacant(new) => {
                let default_material = asset.materials.len() as u32 - 2 + u32::from(mesh.vertex_color.exists);
                asset.meshes.push(build(mesh, &new.key().1, default_material)?.finish());
                Ok(*new.insert(asset.meshes.len() - 1))
            }
        }
    }
}

fn build(source: &ufbx::Mesh, materials: &[u32], default_material: u32) -> Result<MeshBuilder, String> {
    // Corners with identical attributes share a vertex. `control_points` maps each vertex back to its FBX control
    // point.
    let mut mesh = MeshBuilder::default();
    let mut vertex_indices = HashMap::new();
    let mut control_points = Vec::new();
    let mut corners = Vec::new();
    for (face_index, face) in source.faces.iter().enumerate() {
        corners.clear();
        for corner in face.index_begin as usize..(face.index_begin + face.num_indices) as usize {
            let normal = if source.vertex_normal.exists { triple(source.vertex_normal[corner]) } else { [0.0; 3] };
            let uv = source
                .vertex_uv
                .exists
                .then(|| source.vertex_uv[corner])
                .map_or([0.0; 2], |uv| [uv.x as f32, uv.y as f32]);
            let second_uv = source.uv_sets.get(1).filter(|set| set.vertex_uv.exists).map(|set| set.vertex_uv[corner]);
            let second_uv = second_uv.map(|uv| [uv.x as f32, uv.y as f32]);
            let color = source
                .vertex_color
                .exists
                .then(|| source.vertex_color[corner])
                .map(|it| [it.x, it.y, it.z].map(|it| saturate(it as f32)));
            let key = (
                source.vertex_indices[corner],
                normal.map(f32::to_bits),
                [uv, second_uv.unwrap_or_default()].map(|uv| uv.map(f32::to_bits)),
                color.map(|it| it.map(f32::to_bits)),
            );
            let vertex = *vertex_indices.entry(key).or_insert(control_points.len() as u32);
            if vertex as usize == control_points.len() {
                control_points.push(key.0 as usize);
                mesh.add_vertex(triple(source.vertex_position[corner]), normal, uv)?;
                mesh.add_second_uvs(vertex as usize, second_uv.into_iter());
                mesh.colors.extend(color.map(|color| Rgb::from(color.map(srgb_to_linear))));
            }
            corners.push(vertex);
        }
        let slot = source.face_material.get(face_index).copied().unwrap_or(0);
        mesh.add_face(&corners, materials.get(slot as usize).copied().unwrap_or(default_material))?;
    }
    if let Some(skin) = source.skin_deformers.first() {
        let influence = |&point: &usize| {
            let skin_vertex = skin.vertices.get(point);
            let mut influence = Influence::default();
            let weights = skin_vertex.and_then(|skin_vertex| {
                skin.weights.get(skin_vertex.weight_begin as usize..)?.get(..skin_vertex.num_weights as usize)
            });
            for entry in weights.unwrap_or_default() {
                influence.add(entry.cluster_index as u16, saturate(entry.weight as f32));
            }
            influence
        };
        mesh.influences = control_points.iter().map(influence).collect();
    }
    for channel in blend_channels(source) {
        let offsets = |shape| {
            let offset_at = move |point| triple(ufbx::get_blend_shape_vertex_offset(shape, point));
            control_points
                .iter()
                .enumerate()
                .filter_map(move |(vertex, &point)| MorphDelta::new(vertex, offset_at(point), [0.0; 3]))
        };
        mesh.morph_targets.push(channel.target_shape.as_deref().into_iter().flat_map(offsets).collect());
    }
    Ok(mesh)
}
