//! glTF meshes. The primitives of a mesh are merged into one triangle mesh.

use super::materials::{MeshRequirements, UvLayout};
use super::{ReadResult, Reader, extension, valid};
use crate::asset::saturate;
use gltf::json::mesh::{Mesh, Mode, Primitive, Semantic};
use gltf::json::validation::Checked::Valid;
use tandem_world::geometry::MeshBuilder;
use tandem_world::geometry::{Influence, MorphDelta};

use tandem_world::math::{Rgb, splat};

impl Reader<'_> {
    pub(super) fn add_mesh(&mut self, source: &Mesh, requirements: &[MeshRequirements]) -> ReadResult {
        let mut mesh = MeshBuilder::default();
        for primitive in &source.primitives {
            let default_material = requirements.len() - 1;
            match self.material_of(primitive) {
                Some(index) if index >= default_material => return Err(format!("there is no material {index}")),
                index => {
                    let material = index.unwrap_or(default_material);
                    self.add_primitive(primitive, material as u32, requirements[material], &mut mesh)?;
                }
            }
        }
        self.asset.meshes.push(mesh.finish());
        Ok(())
    }

    /// The index of the primitive's material in the chosen variant, or else of its own.
    fn material_of(&self, primitive: &Primitive) -> Option<usize> {
        let mut mappings = extension!(primitive, "KHR_materials_variants")["mappings"].as_array().into_iter().flatten();
        let is_chosen = |variant: &serde_json::Value| self.variant.is_some() && variant.as_u64() == self.variant;
        let mapping =
            mappings.find(|mapping| mapping["variants"].as_array().is_some_and(|all| all.iter().any(is_chosen)));
        let in_variant = mapping.and_then(|mapping| mapping["material"].as_u64());
        in_variant.map(|index| index as usize).or(primitive.material.map(|index| index.value()))
    }

    fn add_primitive(
        &mut self,
        source: &Primitive,
        material: u32,
        requirements: MeshRequirements,
        mesh: &mut MeshBuilder,
    ) -> ReadResult {
        let mode = valid(&source.mode, "mode")?;
        let find = |semantic| source.attributes.get(&Valid(semantic)).copied();
        let (Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan, Some(positions)) =
            (mode, find(Semantic::Positions))
        else {
            self.warn("points and lines are not drawn");
            return Ok(());
        };
        let positions = self.buffers.vectors(positions, None)?;
        let first = mesh.vertices.len();
        let count = positions.len();
        let layout = requirements.uv_layout.unwrap_or(UvLayout::IDENTITY);
        let normals = find(Semantic::Normals).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
        let uvs = find(Semantic::TexCoords(layout.set)).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
        for (vertex, position) in positions.into_iter().enumerate() {
            let uv = layout.apply(uvs.as_ref().map_or([0.0; 2], |all| all[vertex]));
            mesh.add_vertex(position, normals.as_ref().map_or([0.0; 3], |all| all[vertex]), uv)?;
        }
        if let Some(uvs) = find(Semantic::TexCoords(1)) {
            mesh.add_second_uvs(
                first,
                self.buffers.vectors(uvs, Some(count))?.into_iter().map(|uv| UvLayout::IDENTITY.apply(uv)),
            );
        }
        if let Some(colors) = find(Semantic::Colors(0)) {
            mesh.colors.resize(first, splat(1.0));
            mesh.colors.extend(
                self.buffers.vectors(colors, Some(count))?.into_iter().map(|color| Rgb::from(color.map(saturate))),
            );
            if let Ok(Some(desc)) = &mut self.asset.materials[material as usize].desc {
                desc.uses_vertex_colors = true;
            }
        }
        for (joints, weights) in (0..).map_while(|set| find(Semantic::Joints(set)).zip(find(Semantic::Weights(set)))) {
            let joints = self.buffers.vectors::<4>(joints, Some(count))?;
            let weights = self.buffers.vectors::<4>(weights, Some(count))?;
            mesh.influences.resize(first + count, Influence::default());
            for (influence, (joints, weights)) in
                mesh.influences[first..].iter_mut().zip(joints.into_iter().zip(weights))
            {
                for (joint, weight) in joints.into_iter().zip(weights) {
                    influence.add(joint as u16, saturate(weight));
                }
            }
        }
        for (target_index, target) in source.targets.iter().flatten().enumerate() {
            let read = |index: Option<_>| {
                index.map_or_else(|| Ok(Vec::new()), |index| self.buffers.vectors(index, Some(count)))
            };
            let positions = read(target.positions)?;
            let normals = read(target.normals)?;
            let get = |offsets: &[[f32; 3]], index: usize| offsets.get(index).copied().unwrap_or_default();
            let offsets = (0..positions.len().max(normals.len()))
                .filter_map(|vertex| MorphDelta::new(first + vertex, get(&positions, vertex), get(&normals, vertex)));
            mesh.morph_targets.resize(mesh.morph_targets.len().max(target_index + 1), Vec::new());
            mesh.morph_targets[target_index].extend(offsets);
        }

        let indices =
            source.indices.map_or_else(|| Ok((0..count as u32).collect()), |index| self.buffers.indices(index))?;
        if let Some(index) = indices.iter().find(|&&index| index as usize >= count) {
            return Err(format!("a face names vertex {index}, and there are only {count}"));
        }
        let first_triangle = mesh.triangles.len();
        for start in (0..indices.len().saturating_sub(2)).step_by(if mode == Mode::Triangles { 3 } else { 1 }) {
            let corners = match mode {
                Mode::TriangleFan => [0, start + 1, start + 2],
                Mode::TriangleStrip if start % 2 == 1 => [start, start + 2, start + 1],
                _ => [start, start + 1, start + 2],
            };
            mesh.add_face(&corners.map(|corner| first as u32 + indices[corner]), material)?;
        }
        if requirements.emits_both_sides {
            mesh.add_back_faces(first_triangle);
        }
        Ok(())
    }
}
