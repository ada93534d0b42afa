use super::triple;
use crate::animation::skin::{Influence, Offset};
use crate::asset::part::Builder;
use crate::asset::{Asset, share};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use tandem_kernels::math::Rgb;
use tandem_tiles::srgb_to_linear;

/// The parts that have been made, by mesh and by the materials that a node gives it.
#[derive(Default)]
pub struct Parts(HashMap<(u32, Vec<u32>), usize>);

pub fn blend_channels(mesh: &ufbx::Mesh) -> impl Iterator<Item = &ufbx::BlendChannel> {
    mesh.blend_deformers.iter().flat_map(|deformer| &deformer.channels)
}

impl Parts {
    /// The asset's last two materials are for faces that have none: plain, and with vertex colours.
    pub fn index_of(&mut self, asset: &mut Asset, node: &ufbx::Node, mesh: &ufbx::Mesh) -> Result<usize, String> {
        let materials = node.materials.iter().map(|material| material.element.typed_id).collect();
        match self.0.entry((mesh.element.typed_id, materials)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => {
                let usual = asset.materials.len() as u32 - 2 + u32::from(mesh.vertex_color.exists);
                asset.parts.push(build(mesh, &new.key().1, usual)?.finish());
                Ok(*new.insert(asset.parts.len() - 1))
            }
        }
    }
}

fn build(source: &ufbx::Mesh, materials: &[u32], usual: u32) -> Result<Builder, String> {
    // Each vertex that is made has one of the file's points.
    let (mut mesh, mut made, mut points, mut corners) = (Builder::default(), HashMap::new(), Vec::new(), Vec::new());
    for (number, face) in source.faces.iter().enumerate() {
        corners.clear();
        for at in face.index_begin as usize..(face.index_begin + face.num_indices) as usize {
            let normal = if source.vertex_normal.exists { triple(source.vertex_normal[at]) } else { [0.0; 3] };
            let uv =
                source.vertex_uv.exists.then(|| source.vertex_uv[at]).map_or([0.0; 2], |uv| [uv.x as f32, uv.y as f32]);
            let second_uv = source.uv_sets.get(1).filter(|set| set.vertex_uv.exists).map(|set| set.vertex_uv[at]);
            let second_uv = second_uv.map(|uv| [uv.x as f32, uv.y as f32]);
            let color = source
                .vertex_color
                .exists
                .then(|| source.vertex_color[at])
                .map(|it| [it.x, it.y, it.z].map(|it| share(it as f32)));
            let key = (
                source.vertex_indices[at],
                normal.map(f32::to_bits),
                [uv, second_uv.unwrap_or_default()].map(|uv| uv.map(f32::to_bits)),
                color.map(|it| it.map(f32::to_bits)),
            );
            let vertex = *made.entry(key).or_insert(points.len() as u32);
            if vertex as usize == points.len() {
                points.push(key.0 as usize);
                mesh.add_vertex(triple(source.vertex_position[at]), normal, uv)?;
                mesh.add_second_uvs(vertex as usize, second_uv.into_iter());
                mesh.colors.extend(color.map(|color| Rgb::from(color.map(srgb_to_linear))));
            }
            corners.push(vertex);
        }
        let slot = source.face_material.get(number).copied().unwrap_or(0);
        mesh.add_face(&corners, materials.get(slot as usize).copied().unwrap_or(usual))?;
    }
    if let Some(skin) = source.skin_deformers.first() {
        let influence = |&point: &usize| {
            let (own, mut influence) = (skin.vertices.get(point), Influence::default());
            let weights =
                own.and_then(|own| skin.weights.get(own.weight_begin as usize..)?.get(..own.num_weights as usize));
            weights
                .into_iter()
                .flatten()
                .for_each(|it| influence.add(it.cluster_index as u16, share(it.weight as f32)));
            influence
        };
        mesh.influences = points.iter().map(influence).collect();
    }
    for channel in blend_channels(source) {
        let offsets = |shape| {
            let moved = move |point| triple(ufbx::get_blend_shape_vertex_offset(shape, point));
            points.iter().enumerate().filter_map(move |(vertex, &point)| Offset::new(vertex, moved(point), [0.0; 3]))
        };
        mesh.targets.push(channel.target_shape.as_deref().into_iter().flat_map(offsets).collect());
    }
    Ok(mesh)
}
