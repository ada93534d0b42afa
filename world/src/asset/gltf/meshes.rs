//! Meshes. The primitives of one become one part.

use super::materials::{Finish, Layout};
use super::{Outcome, Reader, valid};
use crate::animation::skin::{Influence, Offset};
use crate::asset::part::Builder;
use crate::asset::share;
use gltf::json::mesh::{Mesh, Mode, Primitive, Semantic};
use gltf::json::validation::Checked::Valid;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Rgb, splat};

impl Reader<'_> {
    pub(super) fn add_mesh(&mut self, source: &Mesh, finishes: &[Finish]) -> Outcome {
        let mut mesh = Builder::default();
        for primitive in &source.primitives {
            let unspecified = finishes.len() - 1;
            match primitive.material.map(|index| index.value()) {
                Some(index) if index >= unspecified => return Err(format!("there is no material {index}")),
                index => {
                    let material = index.unwrap_or(unspecified);
                    self.add_primitive(primitive, material as u32, finishes[material], &mut mesh)?;
                }
            }
        }
        self.asset.parts.push(mesh.finish());
        Ok(())
    }

    fn add_primitive(&mut self, source: &Primitive, material: u32, finish: Finish, mesh: &mut Builder) -> Outcome {
        let (mode, find) = (valid(&source.mode, "mode")?, |semantic| source.attributes.get(&Valid(semantic)).copied());
        let (Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan, Some(positions)) =
            (mode, find(Semantic::Positions))
        else {
            self.warn("points and lines are not drawn");
            return Ok(());
        };
        let positions = self.buffers.vectors(positions, None)?;
        let (first, count, layout) = (mesh.vertices.len(), positions.len(), finish.layout.unwrap_or(Layout::PLAIN));
        let normals = find(Semantic::Normals).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
        let uvs = find(Semantic::TexCoords(layout.set)).map(|it| self.buffers.vectors(it, Some(count))).transpose()?;
        for (at, position) in positions.into_iter().enumerate() {
            let uv = layout.apply(uvs.as_ref().map_or([0.0; 2], |all| all[at]));
            mesh.add_vertex(position, normals.as_ref().map_or([0.0; 3], |all| all[at]), uv)?;
        }
        if let Some(uvs) = find(Semantic::TexCoords(1)) {
            mesh.add_second_uvs(
                first,
                self.buffers.vectors(uvs, Some(count))?.into_iter().map(|uv| Layout::PLAIN.apply(uv)),
            );
        }
        if let Some(colors) = find(Semantic::Colors(0)) {
            mesh.colors.resize(first, splat(1.0));
            mesh.colors.extend(
                self.buffers.vectors(colors, Some(count))?.into_iter().map(|color| Rgb::from(color.map(share))),
            );
            self.asset.materials[material as usize].1.flags |= Material::VERTEX_COLORS;
        }
        for (joints, weights) in (0..).map_while(|set| find(Semantic::Joints(set)).zip(find(Semantic::Weights(set)))) {
            let (joints, weights) =
                (self.buffers.vectors::<4>(joints, Some(count))?, self.buffers.vectors::<4>(weights, Some(count))?);
            mesh.influences.resize(first + count, Influence::default());
            for (influence, (joints, weights)) in
                mesh.influences[first..].iter_mut().zip(joints.into_iter().zip(weights))
            {
                joints.into_iter().zip(weights).for_each(|(joint, weight)| influence.add(joint as u16, share(weight)));
            }
        }
        for (number, target) in source.targets.iter().flatten().enumerate() {
            let read = |index: Option<_>| {
                index.map_or_else(|| Ok(Vec::new()), |index| self.buffers.vectors(index, Some(count)))
            };
            let (positions, normals) = (read(target.positions)?, read(target.normals)?);
            let at = |all: &[[f32; 3]], at: usize| all.get(at).copied().unwrap_or_default();
            let offsets = (0..positions.len().max(normals.len()))
                .filter_map(|it| Offset::new(first + it, at(&positions, it), at(&normals, it)));
            mesh.targets.resize(mesh.targets.len().max(number + 1), Vec::new());
            mesh.targets[number].extend(offsets);
        }

        let indices =
            source.indices.map_or_else(|| Ok((0..count as u32).collect()), |index| self.buffers.indices(index))?;
        if let Some(index) = indices.iter().find(|&&index| index as usize >= count) {
            return Err(format!("a face names vertex {index}, and there are only {count}"));
        }
        let first_triangle = mesh.triangles.len();
        for at in (0..indices.len().saturating_sub(2)).step_by(if mode == Mode::Triangles { 3 } else { 1 }) {
            let corners = match mode {
                Mode::TriangleFan => [0, at + 1, at + 2],
                Mode::TriangleStrip if at % 2 == 1 => [at, at + 2, at + 1],
                _ => [at, at + 1, at + 2],
            };
            mesh.add_face(&corners.map(|corner| first as u32 + indices[corner]), material)?;
        }
        if finish.shines_both_ways {
            mesh.add_backs(first_triangle);
        }
        Ok(())
    }
}
