//! Changing a world through handles. The numbers handed in must be within the limits. An edit that fails, or that
//! sets what is there already, changes nothing.

use crate::animation::Cue;
use crate::arena::Arena;
use crate::graph::Body;
use crate::lamps::Lamp;
use crate::mesh::{Mesh, Surfaces, pose_in_parallel, smooth_normals};
use crate::{Burst, Handle, PLAIN, Placement, Problem, View, World, assemble, images};
use std::mem::replace;
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::{SkyLook, Source};
use tandem_kernels::material::Material;
use tandem_kernels::math::{Rgb, Vec3, splat, vec3};
use tandem_kernels::scene::Vertex;
use tandem_tiles::TextureData;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("the {0} has been removed, or is another scene's")]
    Stale(&'static str),
    #[error("the {0} cannot be removed while {1} uses it")]
    InUse(&'static str, &'static str),
    #[error("{0}")]
    Invalid(String),
}

type Edit<T = ()> = Result<T, EditError>;

/// A shape for a new node.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Mesh(Handle),
    Sphere { radius: f64 },
    Quad { size: [f64; 2] },
    Plane,
}

#[derive(Clone, Copy, Debug)]
pub enum Control {
    Pause,
    Resume,
    Restart,
}

fn find<T>(arena: &Arena<T>, handle: Handle, kind: &'static str) -> Edit<u32> {
    arena.index_of(handle).ok_or(EditError::Stale(kind))
}

/// Nodes.
impl World {
    fn node_index(&self, node: Handle) -> Edit<u32> {
        find(&self.graph.nodes, node, "node")
    }

    pub fn node_named(&self, name: &str) -> Option<Handle> {
        self.named_nodes.get(name).copied().filter(|&node| self.node_index(node).is_ok())
    }

    pub fn add_node(
        &mut self,
        parent: Option<Handle>,
        local: Placement,
        form: Option<Form>,
        material: Option<Handle>,
    ) -> Edit<Handle> {
        let parent = parent.map(|parent| self.node_index(parent)).transpose()?;
        let material = material.map(|material| self.material_index(material)).transpose()?;
        let plain = material.unwrap_or(PLAIN);
        let body = match form {
            None if material.is_some() => return Err(no_shape()),
            None => None,
            Some(Form::Mesh(mesh)) => Some(Body::of_mesh(self.mesh_index(mesh)?, material.unwrap_or(NONE))),
            Some(Form::Sphere { radius }) => Some(Body::sphere(radius, plain)),
            Some(Form::Plane) => Some(Body::plane(plain)),
            Some(Form::Quad { size }) => Some(Body::quad(self.quad_mesh([1, 1]), size, plain)),
        };
        self.changes.mark_nodes();
        Ok(self.graph.add(parent, local, true, body))
    }

    /// With all below it, and their lights.
    pub fn remove_node(&mut self, node: Handle) -> Edit {
        for member in self.graph.remove(self.node_index(node)?) {
            self.motions
                .remove(&member)
                .iter()
                .flat_map(|motion| motion.meshes())
                .for_each(|mesh| _ = self.meshes.remove(mesh));
        }
        self.lamps.retain(|lamp| lamp.node.is_none_or(|node| self.graph.nodes.get(node).is_some()));
        self.changes.mark_nodes();
        Ok(())
    }

    /// Relative to its parent, and in the world.
    pub fn placements(&self, node: Handle) -> Edit<[Placement; 2]> {
        let node = &self.graph.nodes[self.node_index(node)?];
        Ok([node.local, node.to_world])
    }

    /// Its keys and spin no longer move it.
    pub fn set_placement(&mut self, node: Handle, local: Placement) -> Edit {
        let node = self.node_index(node)?;
        if let Some(motion) = self.motions.get_mut(&node) {
            motion.is_placed = true;
        }
        if self.graph.set_local(node, local) {
            self.changes.mark_nodes();
        }
        Ok(())
    }

    /// Its keys no longer hide or show it.
    pub fn set_visible(&mut self, node: Handle, is_visible: bool) -> Edit {
        let node = self.node_index(node)?;
        if let Some(motion) = self.motions.get_mut(&node) {
            motion.is_switched = true;
        }
        if self.graph.set_visible(node, is_visible) {
            self.changes.mark_nodes();
            self.pose(&self.graph.family(node));
        }
        Ok(())
    }

    pub fn is_visible(&self, node: Handle) -> Edit<bool> {
        Ok(self.graph.nodes[self.node_index(node)?].is_visible)
    }

    pub fn parent(&self, node: Handle) -> Edit<Option<Handle>> {
        Ok(self.graph.nodes[self.node_index(node)?].parent.and_then(|parent| self.graph.nodes.handle(parent)))
    }

    pub fn children(&self, node: Handle) -> Edit<Vec<Handle>> {
        let children = &self.graph.nodes[self.node_index(node)?].children;
        Ok(children.iter().filter_map(|&child| self.graph.nodes.handle(child)).collect())
    }

    pub fn set_parent(&mut self, node: Handle, parent: Option<Handle>) -> Edit {
        let (node, parent) = (self.node_index(node)?, parent.map(|parent| self.node_index(parent)).transpose()?);
        let family = self.graph.family(node);
        if parent.is_some_and(|parent| family.contains(&parent)) {
            return Err(EditError::Invalid("a node cannot be put below itself".into()));
        }
        if self.graph.set_parent(node, parent) {
            self.changes.mark_nodes();
            self.pose(&family);
        }
        Ok(())
    }

    pub fn set_node_material(&mut self, node: Handle, material: Option<Handle>) -> Edit {
        let (node, material) = (self.node_index(node)?, material.map(|it| self.material_index(it)).transpose()?);
        let body = self.graph.nodes[node].body.as_mut().ok_or_else(no_shape)?;
        let material = material.unwrap_or(if matches!(body.shape, Shape::Mesh(_)) { NONE } else { PLAIN });
        if replace(&mut body.material, material) != material {
            self.changes.mark_nodes();
        }
        Ok(())
    }

    /// `None` unless it shows a mesh that is free to be edited: not a quad's, nor one that its animation writes.
    pub fn mesh_of(&self, node: Handle) -> Edit<Option<Handle>> {
        let node = self.node_index(node)?;
        let Some(Body { shape: Shape::Mesh(mesh), .. }) = self.graph.nodes[node].body else { return Ok(None) };
        let is_animated = self.motions.get(&node).is_some_and(|motion| motion.deformer.is_some());
        Ok(self.meshes.handle(mesh).filter(|_| !is_animated && !self.quads.values().any(|&quad| quad == mesh)))
    }

    /// Of a node and all below it.
    pub fn control_animation(&mut self, node: Handle, control: Control) -> Edit {
        let family = self.graph.family(self.node_index(node)?);
        for member in &family {
            let Some(motion) = self.motions.get_mut(member) else { continue };
            match (control, motion.paused_at) {
                (Control::Pause, _) => motion.paused_at = Some(motion.own_time(self.time)),
                (Control::Resume, None) => {}
                (Control::Resume, Some(own_time)) => (motion.start, motion.paused_at) = (self.time - own_time, None),
                (Control::Restart, _) => {
                    (motion.start, motion.paused_at, motion.is_placed, motion.is_switched) =
                        (self.time, None, false, false);
                }
            }
        }
        self.pose(&family);
        Ok(())
    }

    /// Bursts it at the present time, or makes it whole.
    pub fn set_burst(&mut self, node: Handle, burst: Option<Burst>) -> Edit {
        let node = self.node_index(node)?;
        match burst {
            Some(burst) => {
                self.add_breakage(node, Cue::Scene(self.time), burst)
                    .map_err(|why| EditError::Invalid(format!("cannot burst it: {why}")))?;
            }
            None => self.mend(node),
        }
        self.pose(&[node]);
        Ok(())
    }
}

fn no_shape() -> EditError {
    EditError::Invalid("a node with no shape has no material, and children do not inherit one".into())
}

/// Meshes.
impl World {
    fn mesh_index(&self, mesh: Handle) -> Edit<u32> {
        find(&self.meshes, mesh, "mesh")
    }

    pub fn add_mesh(&mut self, surfaces: Surfaces) -> Handle {
        self.changes.mark();
        self.meshes.insert(Mesh::new(surfaces))
    }

    /// With the materials and textures that its file names.
    pub fn load_mesh(&mut self, path: &Path, warnings: &mut Vec<Problem>) -> Result<Handle, Problem> {
        let other = assemble::unlit_model(path, warnings)?;
        let textures: Vec<_> = other.textures.values().map(|texture| self.add_texture(texture.clone())).collect();
        let (mut indices, mut belongings) = (Vec::from_iter(0..crate::BUILT_IN_MATERIALS), textures.clone());
        for mut material in other.materials.values().skip(indices.len()).copied() {
            for map in [&mut material.color_map, &mut material.opacity_map] {
                map.texture = textures.get(map.texture as usize).map_or(NONE, |texture| texture.index);
            }
            let material = self.add_material(material);
            indices.push(material.index);
            belongings.push(material);
        }
        let mut surfaces = other.meshes[0].surfaces();
        for triangle in std::sync::Arc::make_mut(&mut surfaces.triangles) {
            triangle.material = indices[triangle.material as usize];
        }
        let mesh = self.add_mesh(surfaces);
        self.meshes[mesh.index].belongings = belongings;
        Ok(mesh)
    }

    pub fn replace_mesh(&mut self, mesh: Handle, surfaces: Surfaces) -> Edit {
        let mesh = self.mesh_index(mesh)?;
        self.changes.mark_nodes();
        self.meshes[mesh].replace(surfaces);
        Ok(())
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

    fn bodies(&self) -> impl Iterator<Item = Body> {
        self.graph.nodes.values().filter_map(|node| node.body)
    }
}

/// Materials and textures.
impl World {
    pub fn material_index(&self, material: Handle) -> Edit<u32> {
        find(&self.materials, material, "material")
    }

    pub fn texture_index(&self, texture: Handle) -> Edit<u32> {
        find(&self.textures, texture, "texture")
    }

    pub fn material_named(&self, name: &str) -> Option<Handle> {
        self.named_materials.get(name).copied().filter(|&material| self.material_index(material).is_ok())
    }

    pub fn add_material(&mut self, material: Material) -> Handle {
        self.changes.mark();
        self.materials.insert(material)
    }

    pub fn set_material(&mut self, handle: Handle, material: Material) -> Edit {
        let index = self.material_index(handle)?;
        let old = replace(&mut self.materials[index], material);
        if (old.emits(), old.is_cutout()) != (material.emits(), material.is_cutout()) {
            self.changes.mark_nodes();
        } else if old != material {
            self.changes.mark();
        }
        Ok(())
    }

    pub fn remove_material(&mut self, material: Handle) -> Edit {
        let material = self.material_index(material)?;
        if self.bodies().any(|body| body.material == material) {
            return Err(EditError::InUse("material", "a node"));
        }
        if self.meshes.values().any(|mesh| mesh.materials.contains(&material)) {
            return Err(EditError::InUse("material", "a mesh"));
        }
        self.changes.mark();
        self.materials.remove(material);
        Ok(())
    }

    pub fn add_texture(&mut self, texture: TextureData) -> Handle {
        self.changes.mark();
        self.textures.insert(texture)
    }

    pub fn set_texture(&mut self, texture: Handle, data: TextureData) -> Edit {
        let index = self.texture_index(texture)?;
        self.textures[index] = data;
        self.changes.mark_texture(texture);
        Ok(())
    }

    pub fn remove_texture(&mut self, texture: Handle) -> Edit {
        let texture = self.texture_index(texture)?;
        if self.materials.values().any(|it| [it.color_map, it.opacity_map].iter().any(|map| map.texture == texture)) {
            return Err(EditError::InUse("texture", "a material"));
        }
        if self.sky.texture == texture {
            return Err(EditError::InUse("texture", "the sky"));
        }
        self.changes.mark();
        self.textures.remove(texture);
        Ok(())
    }
}

/// Lights, the sky and the camera.
impl World {
    pub fn lights(&self) -> Vec<Handle> {
        self.lamps.iter().filter_map(|(index, _)| self.lamps.handle(index)).collect()
    }

    fn lamp(&self, node: Option<Handle>, source: Source) -> Edit<Lamp> {
        Ok(Lamp { node: node.map(|node| self.node_index(node)).transpose()?, source })
    }

    pub fn add_light(&mut self, node: Option<Handle>, source: Source) -> Edit<Handle> {
        let lamp = self.lamp(node, source)?;
        self.changes.mark();
        Ok(self.lamps.insert(lamp))
    }

    pub fn set_light(&mut self, light: Handle, node: Option<Handle>, source: Source) -> Edit {
        let (index, lamp) = (find(&self.lamps, light, "light")?, self.lamp(node, source)?);
        if replace(&mut self.lamps[index], lamp) != lamp {
            self.changes.mark();
        }
        Ok(())
    }

    pub fn remove_light(&mut self, light: Handle) -> Edit {
        self.lamps.remove(find(&self.lamps, light, "light")?);
        self.changes.mark();
        Ok(())
    }

    pub fn set_sky(&mut self, sky: SkyLook) {
        let old = replace(&mut self.sky, sky);
        if old != sky {
            self.changes.mark();
        }
        if old.texture != sky.texture && replace(&mut self.sky_is_private, false) {
            self.textures.remove(old.texture);
        }
        self.gradient = None;
    }

    /// From the zenith, by the horizon, to the ground.
    pub fn set_gradient_sky(&mut self, colors: [Rgb; 3]) {
        if self.gradient != Some(colors) {
            let texture = self.add_texture(images::gradient(colors)).index;
            self.set_sky(SkyLook { color: splat(1.0), texture, rotation: 0.0 });
            (self.gradient, self.sky_is_private) = (Some(colors), true);
        }
    }

    /// Its path no longer moves it.
    pub fn set_view(&mut self, view: View) {
        (self.view, self.camera_path) = (Some(view), None);
    }
}
