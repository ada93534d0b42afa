//! Meshes.

use super::{Edit, EditError, find};
use crate::asset::Builder;
use crate::graph::Body;
use crate::lettering::Lettering;
use crate::memory::{Cost, MemoryBudget};
use crate::mesh::{Mesh, Surfaces, pose_in_parallel, smooth_normals};
use crate::{Handle, Loading, Placement, Problem, World, assemble, subdivide};
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::{Vec3, vec3};
use tandem_kernels::scene::Vertex;

impl World {
    pub(super) fn mesh_index(&self, mesh: Handle) -> Edit<u32> {
        find(&self.meshes, mesh, "mesh")
    }

    pub fn add_mesh(&mut self, surfaces: Surfaces) -> Handle {
        self.changes.mark();
        self.meshes.insert(Mesh::new(surfaces))
    }

    pub fn add_text(&mut self, text: &Lettering) -> Edit<Handle> {
        let layout = text.lay_out("the font").map_err(EditError::Invalid)?;
        self.memory_budget().reserve(layout.mesh_cost(), "this text").map_err(EditError::Invalid)?;
        Ok(self.add_mesh(layout.mesh().map_err(EditError::Invalid)?))
    }

    /// With the materials and textures that its file names. A hierarchy becomes one mesh, as it stands at time 0.
    pub fn load_mesh(&mut self, path: &Path, warnings: &mut Vec<Problem>) -> Result<Handle, Problem> {
        let memory = self.memory_budget();
        let loading = Loading {
            relief: Some(self.settings.has_relief),
            texture_memory: Some(self.settings.texture_memory),
            memory_in_use: memory.used(),
            ..Loading::default()
        };
        let other = loading.run(path, || assemble::unlit_model(path, &loading, warnings))?;
        let mut surfaces = other.as_one_mesh(&memory).map_err(|why| Problem::in_file(path, why))?;
        self.input_files.extend(other.input_files.iter().cloned());
        let textures: Vec<_> = other.textures.values().map(|texture| self.add_texture(texture.clone())).collect();
        let (mut indices, mut belongings) = (Vec::from_iter(0..crate::BUILT_IN_MATERIALS), textures.clone());
        for mut material in other.materials.values().skip(indices.len()).copied() {
            for map in material.all_maps() {
                map.texture = textures.get(map.texture as usize).map_or(NONE, |texture| texture.index);
            }
            let material = self.add_material(material);
            indices.push(material.index);
            belongings.push(material);
        }
        for triangle in std::sync::Arc::make_mut(&mut surfaces.triangles) {
            triangle.material = indices[triangle.material as usize];
        }
        let mesh = self.add_mesh(surfaces);
        self.meshes[mesh.index].belongings = belongings;
        Ok(mesh)
    }

    /// All that it shows, which is meshes with their own materials.
    fn as_one_mesh(&self, memory: &MemoryBudget) -> Result<Surfaces, String> {
        let mut cost = Cost::default();
        for (body, _) in self.shown_bodies() {
            if let Shape::Mesh(mesh) = body.shape {
                cost = cost + Cost::surfaces(&self.meshes[mesh].surfaces());
            }
        }
        memory.reserve(cost, "all of its instances as one mesh")?;
        let mut whole = Builder::default();
        for (body, map) in self.shown_bodies() {
            let (Shape::Mesh(mesh), Some(inverse)) = (body.shape, map.inverse()) else { continue };
            let (own, first) = (self.meshes[mesh].surfaces(), whole.vertices.len());
            if self.graph.nodes.len() == 1 && map == Placement::IDENTITY {
                return Ok(own);
            }
            for Vertex { position, normal, uv } in own.vertices.iter() {
                whole.add_vertex(
                    map.apply(position.cast()).cast().into(),
                    inverse.tr_mul(&normal.cast()).cast().into(),
                    *uv,
                )?;
            }
            if !own.colors.is_empty() {
                whole.colors.resize(first, vec3(1.0, 1.0, 1.0));
                whole.colors.extend(own.colors.iter());
            }
            whole.add_second_uvs(first, own.second_uvs.iter().copied());
            for triangle in own.triangles.iter() {
                let [a, b, c] = triangle.vertices.map(|vertex| first as u32 + vertex);
                whole.add_face(&if inverse.determinant() < 0.0 { [a, c, b] } else { [a, b, c] }, triangle.material)?;
            }
        }
        Ok(whole.finish().surfaces)
    }

    pub fn replace_mesh(&mut self, mesh: Handle, surfaces: Surfaces) -> Edit {
        let mesh = self.mesh_index(mesh)?;
        self.changes.mark_nodes();
        self.meshes[mesh].replace(surfaces);
        Ok(())
    }

    pub fn subdivide_mesh(&mut self, mesh: Handle, levels: u32) -> Edit {
        let coarse = self.meshes[self.mesh_index(mesh)?].surfaces();
        subdivide::reserve(&coarse, levels, &self.memory_budget()).map_err(EditError::Invalid)?;
        let fine = subdivide::subdivide(&coarse, levels);
        if levels == 0 { Ok(()) } else { self.replace_mesh(mesh, fine) }
    }

    pub fn positions(&self, mesh: Handle) -> Edit<Vec<[f32; 3]>> {
        Ok(self.meshes[self.mesh_index(mesh)?].data().vertices.iter().map(|vertex| vertex.position.into()).collect())
    }

    /// Without normals, a mesh that was made with some gets them from its faces.
    pub fn deform_mesh(&mut self, mesh: Handle, positions: &[[f32; 3]], normals: Option<&[[f32; 3]]>) -> Edit {
        let mesh = self.mesh_index(mesh)?;
        let (mesh, given) = (&mut self.meshes[mesh], [Some(positions), normals].into_iter().flatten());
        let (count, is_smooth) = (mesh.data().vertices.len(), mesh.is_smooth);
        if let Some(wrong) = given.map(<[_]>::len).find(|&len| len != count) {
            return Err(EditError::Invalid(format!("the mesh has {count} vertices, not {wrong}")));
        }
        let is_as_it_is = |given: &[[f32; 3]], field: fn(&Vertex) -> Vec3| {
            given.iter().zip(&*mesh.data().vertices).all(|(&new, vertex)| field(vertex) == Vec3::from(new))
        };
        let has_these_normals =
            normals.map_or(mesh.has_derived_normals, |normals| is_as_it_is(normals, |it| it.normal));
        if has_these_normals && is_as_it_is(positions, |it| it.position) {
            return Ok(());
        }
        self.changes.mark_nodes();
        mesh.has_derived_normals = normals.is_none();
        mesh.deform(|triangles, vertices| {
            let bounds = pose_in_parallel(vertices, |first, vertices| {
                for (index, (vertex, &[x, y, z])) in (first..).zip(vertices.iter_mut().zip(&positions[first..])) {
                    let &[a, b, c] = normals.map_or(&[0.0; 3], |all| &all[index]);
                    (vertex.position, vertex.normal) = (vec3(x, y, z), vec3(a, b, c));
                }
            });
            if is_smooth && normals.is_none() {
                smooth_normals(triangles, vertices);
            }
            bounds
        });
        Ok(())
    }

    pub fn remove_mesh(&mut self, mesh: Handle) -> Edit {
        let mesh = self.mesh_index(mesh)?;
        if self.bodies().any(|body| body.shape == Shape::Mesh(mesh)) {
            return Err(EditError::InUse("mesh", "a node"));
        }
        self.changes.mark();
        // Materials come after the textures that they use.
        for belonging in self.meshes.remove(mesh).belongings.into_iter().rev() {
            let _ = self.remove_material(belonging).or_else(|_| self.remove_texture(belonging));
        }
        Ok(())
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = Body> {
        self.graph.nodes.values().filter_map(|node| node.body)
    }
}
