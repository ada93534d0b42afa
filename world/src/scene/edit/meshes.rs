//! Editing meshes.

use super::{EditError, EditResult, find};
use crate::geometry::text::TextDesc;
use crate::geometry::{
    Mesh, MeshBuilder, MeshGeometry, TriangleTangents, VERTEX_COLOR_MATERIAL, pose_in_parallel, smooth_normals,
    subdivide, tangents,
};
use crate::graph::Renderable;
use crate::memory::{Cost, MemoryBudget};
use crate::scene::World;
use crate::{Affine, Handle};
use tandem_kernels::instance::Shape;
use tandem_kernels::math::{Vec3, vec3};
use tandem_kernels::scene::Vertex;

impl World {
    pub(super) fn mesh_index(&self, mesh: Handle) -> EditResult<u32> {
        find(&self.meshes, mesh, "mesh")
    }

    pub fn add_mesh(&mut self, geometry: MeshGeometry) -> Handle {
        self.commit_state.invalidate();
        self.meshes.insert(Mesh::new(geometry))
    }

    pub fn add_text(&mut self, text: &TextDesc) -> EditResult<Handle> {
        let layout = text.lay_out("the font").map_err(EditError::Invalid)?;
        self.memory_budget().reserve(layout.mesh_cost(), "this text").map_err(EditError::Invalid)?;
        Ok(self.add_mesh(layout.mesh().map_err(EditError::Invalid)?))
    }

    /// Adds all that `model` shows as one mesh, which owns its materials and textures. Nothing must have been removed
    /// from the model's materials or textures.
    pub fn add_flattened(&mut self, model: &World) -> Result<Handle, String> {
        let mut geometry = model.flatten(&self.memory_budget())?;
        self.input_files.extend(model.input_files.iter().cloned());
        let textures: Vec<_> = model.textures.values().map(|texture| self.add_texture(texture.clone())).collect();
        // The built-in materials are the same in every world.
        let mut indices = Vec::from_iter(0..=VERTEX_COLOR_MATERIAL);
        let mut owned_resources = textures.clone();
        for material in model.materials.values().skip(indices.len()) {
            let material = self.insert_material(material.map_textures(|&texture| textures[texture as usize].index));
            indices.push(material.index);
            owned_resources.push(material);
        }
        for triangle in std::sync::Arc::make_mut(&mut geometry.triangles) {
            triangle.material = indices[triangle.material as usize];
        }
        let mesh = self.add_mesh(geometry);
        self.meshes[mesh.index].owned_resources = owned_resources;
        Ok(mesh)
    }

    /// Merges all shown instances into one world-space mesh. They must be meshes with per-triangle materials.
    fn flatten(&self, memory: &MemoryBudget) -> Result<MeshGeometry, String> {
        let mut cost = Cost::default();
        for (renderable, _) in self.shown_renderables() {
            if let Shape::Mesh(mesh) = renderable.shape {
                cost += self.meshes[mesh].geometry().cost();
            }
        }
        memory.reserve(cost, "all of its instances as one mesh")?;
        let mut builder = MeshBuilder::default();
        let mut all_tangents = Vec::new();
        for (renderable, to_world) in self.shown_renderables() {
            let (Shape::Mesh(mesh), Some(inverse)) = (renderable.shape, to_world.inverse_linear()) else { continue };
            let geometry = self.meshes[mesh].geometry();
            let first = builder.vertices.len();
            if self.graph.nodes.len() == 1 && to_world == Affine::IDENTITY {
                return Ok(geometry);
            }
            for Vertex { position, normal, uv } in geometry.vertices.iter() {
                builder.add_vertex(
                    to_world.transform_point(position.cast()).cast().into(),
                    inverse.tr_mul(&normal.cast()).cast().into(),
                    *uv,
                )?;
            }
            builder.set_colors(first, geometry.colors.iter().copied());
            builder.set_alphas(first, geometry.alphas.iter().copied());
            for (set, uvs) in (1..).zip(geometry.extra_uv_sets()) {
                builder.set_uvs(set, first, uvs.iter().copied());
            }
            let is_mirrored = inverse.determinant() < 0.0;
            for (index, triangle) in geometry.triangles.iter().enumerate() {
                let [a, b, c] = triangle.vertices.map(|vertex| first as u32 + vertex);
                let count = builder.triangles.len();
                builder.add_face(&if is_mirrored { [a, c, b] } else { [a, b, c] }, triangle.material)?;
                if let Some(&own) = geometry.tangents.get(index).filter(|_| builder.triangles.len() > count) {
                    all_tangents.resize(count, TriangleTangents::NONE);
                    all_tangents.push(if is_mirrored { tangents::mirrored(own) } else { own });
                }
            }
        }
        if !all_tangents.is_empty() {
            all_tangents.resize(builder.triangles.len(), TriangleTangents::NONE);
        }
        Ok(MeshGeometry { tangents: all_tangents.into(), ..builder.finish().geometry })
    }

    pub fn replace_mesh(&mut self, mesh: Handle, geometry: MeshGeometry) -> EditResult {
        let mesh = self.mesh_index(mesh)?;
        self.commit_state.invalidate_instances();
        self.meshes[mesh].replace(geometry);
        Ok(())
    }

    pub fn subdivide_mesh(&mut self, mesh: Handle, levels: u32) -> EditResult {
        let coarse = self.meshes[self.mesh_index(mesh)?].geometry();
        subdivide::reserve(&coarse, 4 * coarse.triangles.len(), levels, &self.memory_budget())
            .map_err(EditError::Invalid)?;
        let fine = subdivide::subdivide(&coarse, levels);
        if levels == 0 { Ok(()) } else { self.replace_mesh(mesh, fine) }
    }

    pub fn positions(&self, mesh: Handle) -> EditResult<Vec<[f32; 3]>> {
        Ok(self.meshes[self.mesh_index(mesh)?].data().vertices.iter().map(|vertex| vertex.position.into()).collect())
    }

    /// Moves a mesh's vertices. If `normals` is `None` and the mesh was created with normals, they are recomputed from
    /// the faces.
    pub fn deform_mesh(&mut self, mesh: Handle, positions: &[[f32; 3]], normals: Option<&[[f32; 3]]>) -> EditResult {
        let mesh = self.mesh_index(mesh)?;
        let mesh = &mut self.meshes[mesh];
        let inputs = [Some(positions), normals].into_iter().flatten();
        let count = mesh.data().vertices.len();
        let is_smooth = mesh.is_smooth;
        if let Some(wrong_len) = inputs.map(<[_]>::len).find(|&len| len != count) {
            return Err(EditError::Invalid(format!("the mesh has {count} vertices, not {wrong_len}")));
        }
        let is_unchanged = |values: &[[f32; 3]], field: fn(&Vertex) -> Vec3| {
            values.iter().zip(&*mesh.data().vertices).all(|(&new, vertex)| field(vertex) == Vec3::from(new))
        };
        let normals_unchanged =
            normals.map_or(mesh.has_derived_normals, |normals| is_unchanged(normals, |it| it.normal));
        if normals_unchanged && is_unchanged(positions, |it| it.position) {
            return Ok(());
        }
        self.commit_state.invalidate_instances();
        mesh.has_derived_normals = normals.is_none();
        mesh.deform(|triangles, vertices| {
            let bounds = pose_in_parallel(vertices, |first, vertices| {
                for (index, (vertex, &[x, y, z])) in (first..).zip(vertices.iter_mut().zip(&positions[first..])) {
                    let &[a, b, c] = normals.map_or(&[0.0; 3], |new_normals| &new_normals[index]);
                    vertex.position = vec3(x, y, z);
                    vertex.normal = vec3(a, b, c);
                }
            });
            if is_smooth && normals.is_none() {
                smooth_normals(triangles, vertices);
            }
            bounds
        });
        Ok(())
    }

    pub fn remove_mesh(&mut self, mesh: Handle) -> EditResult {
        let mesh = self.mesh_index(mesh)?;
        if self.renderables().any(|renderable| renderable.shape == Shape::Mesh(mesh)) {
            return Err(EditError::InUse("mesh", "a node"));
        }
        self.commit_state.invalidate();
        // Go in reverse, so that materials are removed before the textures that they use. Anything still in use stays.
        for resource in self.meshes.remove(mesh).owned_resources.into_iter().rev() {
            let _ = self.remove_material(resource).or_else(|_| self.remove_texture(resource));
        }
        Ok(())
    }

    pub fn renderables(&self) -> impl Iterator<Item = Renderable> {
        self.graph.nodes.values().filter_map(|node| node.renderable)
    }
}
