//! glTF meshes. The primitives of a mesh are merged into one triangle mesh.

use super::materials::MeshRequirements;
use super::{ReadResult, Reader, extension, valid};
use crate::asset::saturate;
use crate::diagnostic::quoted;
use gltf::json::mesh::{Mesh, Mode, Primitive, Semantic};
use gltf::json::validation::Checked::Valid;
use nalgebra::Vector3;
use tandem_world::geometry::points::{self, Point};
use tandem_world::geometry::{Influence, MeshBuilder, MorphDelta, near_origin};
use tandem_world::math::Rgb;

impl Reader<'_> {
    pub(super) fn add_mesh(&mut self, source: &Mesh, requirements: &[MeshRequirements]) -> ReadResult {
        let mut mesh = MeshBuilder::default();
        mesh.origin = self.origin_of(source);
        for primitive in &source.primitives {
            if matches!(primitive.mode, Valid(Mode::Lines | Mode::LineLoop | Mode::LineStrip)) {
                self.warn(format!("mesh {}: lines are not drawn", quoted(source.name.as_deref().unwrap_or_default())));
                continue;
            }
            let default_material = requirements.len() - 1;
            match self.material_of(primitive) {
                Some(index) if index >= default_material => return Err(format!("there is no material {index}")),
                index => {
                    let material = index.unwrap_or(default_material);
                    self.add_primitive(primitive, material as u32, &requirements[material], &mut mesh)?;
                }
            }
        }
        self.asset.meshes.push(mesh.finish());
        Ok(())
    }

    /// An origin near the bounds that the file gives for the mesh. Skinning needs the positions as they are.
    fn origin_of(&self, mesh: &Mesh) -> Vector3<f64> {
        let corners = |primitive: &Primitive| {
            let is_skinned = primitive.attributes.contains_key(&Valid(Semantic::Joints(0)));
            let positions = primitive.attributes.get(&Valid(Semantic::Positions));
            let accessor = positions.and_then(|index| self.root.accessors.get(index.value()));
            let accessor = accessor.filter(|accessor| !is_skinned && !accessor.normalized);
            let corner = |bound: Option<&serde_json::Value>| {
                Vector3::from_fn(|axis, _| bound.and_then(|bound| bound[axis].as_f64()).unwrap_or(0.0))
            };
            [corner(accessor.and_then(|it| it.min.as_ref())), corner(accessor.and_then(|it| it.max.as_ref()))]
        };
        near_origin(mesh.primitives.iter().flat_map(corners))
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
        requirements: &MeshRequirements,
        mesh: &mut MeshBuilder,
    ) -> ReadResult {
        let mode = valid(&source.mode, "mode")?;
        let find = |semantic| source.attributes.get(&Valid(semantic)).copied();
        let Some(positions) = find(Semantic::Positions) else { return Ok(()) };
        let compressed_indices = self.decompress(source)?;
        let mut positions = self.buffers.vectors::<3>(positions, None)?;
        for position in &mut positions {
            *position = (Vector3::from(*position).cast() - mesh.origin).cast().into();
        }
        let first = mesh.vertices.len();
        let count = positions.len();
        let normals = find(Semantic::Normals).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
        let normal_at = |vertex: usize| normals.as_ref().map_or([0.0; 3], |all| all[vertex]);
        let colors =
            find(Semantic::Colors(0)).map(|it| self.buffers.colors(it, count)).transpose()?.unwrap_or_default();
        let rgb = |&[red, green, blue, _]: &[f32; 4]| Rgb::new(red, green, blue).map(saturate);
        if let Ok(Some(desc)) = &mut self.asset.materials[material as usize].desc {
            desc.uses_vertex_colors |= !colors.is_empty();
        }
        if mode == Mode::Points {
            self.buffers.charge_bytes(points::cost(count).resident)?;
            let point = |(vertex, position): (usize, [f32; 3])| Point {
                position: position.into(),
                normal: normal_at(vertex).into(),
                color: colors.get(vertex).map(rgb),
            };
            return mesh.add_points(positions.into_iter().enumerate().map(point).collect(), material);
        }

        let read_uvs = |&set: &u32| {
            let uvs = find(Semantic::TexCoords(set)).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
            // In glTF, `v` points down.
            Ok(Vec::from_iter(uvs.into_iter().flatten().map(|[u, v]| [u, 1.0 - v])))
        };
        let mut uv_sets = requirements.uv_sets.all(&0).map(read_uvs).collect::<ReadResult<Vec<_>>>()?.into_iter();
        let uvs = uv_sets.next().unwrap_or_default();
        for (vertex, position) in positions.into_iter().enumerate() {
            mesh.add_vertex(position, normal_at(vertex), uvs.get(vertex).copied().unwrap_or_default())?;
        }
        for (set, uvs) in (1..).zip(uv_sets) {
            mesh.set_uvs(set, first, uvs);
        }
        if let Some(tangents) = find(Semantic::Tangents).filter(|_| requirements.needs_tangents && normals.is_some()) {
            mesh.set_tangents(first, self.buffers.vectors(tangents, Some(count))?);
        }
        mesh.set_colors(first, colors.iter().map(rgb));
        if colors.iter().any(|color| color[3] < 1.0) && self.use_vertex_alpha(material as usize) {
            mesh.set_alphas(first, colors.iter().map(|color| saturate(color[3])));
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

        let mode = if compressed_indices.is_some() { Mode::Triangles } else { mode };
        let indices = match (compressed_indices, source.indices) {
            (Some(indices), _) => indices,
            (None, Some(accessor)) => self.buffers.indices(accessor)?,
            (None, None) => (0..count as u32).collect(),
        };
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
