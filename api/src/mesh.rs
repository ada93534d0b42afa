//! Triangle meshes.

use crate::check;
use crate::{Error, MaterialId, Result, Scene};

use std::sync::Arc;
use tandem_tiles::shared_array;
use tandem_world::geometry::{Triangle, Vertex};
use tandem_world::math::vec3;
use tandem_world::{DEFAULT_MATERIAL, Handle, MeshGeometry, VERTEX_COLOR_MATERIAL, World, limits, smooth_normals};

/// A handle to a mesh in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MeshId(pub(crate) Handle);

/// An indexed triangle mesh that borrows the caller's arrays. [`Scene::add_mesh`] copies it.
///
/// ```
/// # use tandem::*;
/// let positions = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
/// let uvs = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
/// let mut scene = Scene::new();
/// let square = scene.add_mesh(Mesh::new(&positions, &[[0, 1, 2], [0, 2, 3]]).uvs(&uvs))?;
/// scene.add_node(Node::mesh(square))?;
/// let hit = scene.cast_ray(Ray::new([0.2, 0.8, 3.0], [0.0, 0.0, -1.0])).unwrap();
/// assert_eq!((hit.distance, hit.triangle), (3.0, Some(1)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Mesh<'a> {
    positions: &'a [[f32; 3]],
    triangles: &'a [[u32; 3]],
    normals: Option<&'a [[f32; 3]]>,
    is_smooth: bool,
    uvs: Option<&'a [[f32; 2]]>,
    colors: Option<&'a [[f32; 3]]>,
    materials: Option<&'a [MaterialId]>,
}

impl<'a> Mesh<'a> {
    /// Creates a flat-shaded grey mesh. Each triangle is three indices into `positions`, in anticlockwise order as seen
    /// from the front.
    pub fn new(positions: &'a [[f32; 3]], triangles: &'a [[u32; 3]]) -> Self {
        Self { positions, triangles, normals: None, is_smooth: false, uvs: None, colors: None, materials: None }
    }

    /// Sets the shading normals, one per position.
    pub fn normals(self, normals: &'a [[f32; 3]]) -> Self {
        Self { normals: Some(normals), is_smooth: false, ..self }
    }

    /// Computes smooth shading normals from the triangles that share each position.
    pub fn smooth(self) -> Self {
        Self { normals: None, is_smooth: true, ..self }
    }

    /// Sets the texture coordinates, one per position. `v` is 0 at the bottom edge of a texture.
    pub fn uvs(self, uvs: &'a [[f32; 2]]) -> Self {
        Self { uvs: Some(uvs), ..self }
    }

    /// Sets linear vertex colours, one per position. They are used as the diffuse colour where no material is assigned.
    pub fn colors(self, colors: &'a [[f32; 3]]) -> Self {
        Self { colors: Some(colors), ..self }
    }

    /// Sets the materials, one per triangle. A node's own material overrides them.
    pub fn materials(self, materials: &'a [MaterialId]) -> Self {
        Self { materials: Some(materials), ..self }
    }

    /// Validates the arrays, and copies them into the world's mesh format.
    fn resolve(self, world: &World) -> Result<MeshGeometry> {
        let Self { positions, triangles, normals, uvs, colors, materials, .. } = self;
        if triangles.len() > limits::TRIANGLES || positions.len() > 3 * limits::TRIANGLES {
            return Err(Error::invalid(format!("the mesh is past the limit of {} triangles", limits::TRIANGLES)));
        }
        check_vertices(positions, normals)?;
        if let Some(uvs) = uvs {
            check::length("UVs, one for each position", uvs.len(), positions.len())?;
            check::numbers("a UV", uvs.as_flattened(), check::ANY)?;
        }
        if let Some(colors) = colors {
            check::length("colours, one for each position", colors.len(), positions.len())?;
            check::numbers("a colour", colors.as_flattened(), check::NON_NEGATIVE)?;
        }
        let indices = triangles.as_flattened();
        let vertex_count = positions.len() as u32;
        // Unlike `any`, a fold has no early exit, so it vectorises.
        if indices.iter().fold(false, |any, &index| any | (index >= vertex_count)) {
            let max_index = indices.iter().max().unwrap_or(&0);
            return Err(Error::invalid(format!(
                "a triangle has the index {max_index}, but there are {vertex_count} positions"
            )));
        }

        let material = if colors.is_some() { VERTEX_COLOR_MATERIAL } else { DEFAULT_MATERIAL };
        let mut triangles = shared_array(triangles.len(), |index| Triangle { vertices: triangles[index], material });
        if let Some(materials) = materials {
            check::length("materials, one for each triangle", materials.len(), triangles.len())?;
            for (triangle, material) in Arc::make_mut(&mut triangles).iter_mut().zip(materials) {
                triangle.material = world.material_index(material.0).map_err(Error::edit)?;
            }
        }
        let mut vertices = shared_array(positions.len(), |index| {
            // The default is a reference because a value would be copied through the stack, which is five times slower.
            let [x, y, z] = positions[index];
            let &[nx, ny, nz] = normals.map_or(&[0.0; 3], |normals| &normals[index]);
            Vertex { position: vec3(x, y, z), normal: vec3(nx, ny, nz), uv: uvs.map_or([0.0; 2], |uvs| uvs[index]) }
        });
        if self.is_smooth {
            smooth_normals(&triangles, Arc::make_mut(&mut vertices));
        }
        Ok(MeshGeometry {
            triangles,
            vertices,
            colors: colors.unwrap_or_default().iter().map(|&color| color.into()).collect(),
            ..MeshGeometry::default()
        })
    }
}

fn check_vertices(positions: &[[f32; 3]], normals: Option<&[[f32; 3]]>) -> Result<()> {
    if let Some(normals) = normals {
        check::length("normals, one for each position", normals.len(), positions.len())?;
        check::numbers("a normal", normals.as_flattened(), check::ANY)?;
    }
    check::numbers("a position", positions.as_flattened(), check::ANY)
}

/// # Meshes
impl Scene {
    /// Adds a mesh, which [`Node::mesh`](crate::Node::mesh) can then instance.
    ///
    /// It gets a high-quality BVH, which takes about two seconds per million triangles to build on one core. To add a
    /// mesh quickly during play, add an empty one and fill it with [`set_mesh`](Self::set_mesh).
    pub fn add_mesh(&mut self, mesh: Mesh<'_>) -> Result<MeshId> {
        Ok(MeshId(self.world.add_mesh(mesh.resolve(&self.world)?)))
    }

    /// Replaces a mesh's triangles and vertex data, in every node that instances it. Its BVH is rebuilt with the fast
    /// builder.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let trail = scene.add_mesh(Mesh::new(&[], &[]))?;
    /// scene.set_mesh(trail, Mesh::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], &[[0, 1, 2]]))?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_mesh(&mut self, mesh: MeshId, new: Mesh<'_>) -> Result<()> {
        self.caster = None;
        self.world.replace_mesh(mesh.0, new.resolve(&self.world)?).map_err(Error::edit)
    }

    /// Applies `levels` levels of Loop subdivision to a mesh. Each level splits every triangle into four. Boundary
    /// edges stay sharp, and UVs and colours are interpolated.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let mesh = scene.add_mesh(Mesh::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], &[[0, 1, 2]]))?;
    /// scene.subdivide_mesh(mesh, 2)?;
    /// assert_eq!(scene.positions(mesh)?.len(), 15);
    /// assert!(scene.subdivide_mesh(mesh, 20).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn subdivide_mesh(&mut self, mesh: MeshId, levels: u32) -> Result<()> {
        self.caster = None;
        self.world.subdivide_mesh(mesh.0, levels).map_err(Error::edit)
    }

    /// Moves a mesh's vertices, in every node that instances it. Its BVH is refitted, and is rebuilt once refitting has
    /// degraded it too far.
    ///
    /// If `normals` is `None` and the mesh was created with normals, they are recomputed as by [`Mesh::smooth`].
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let mut scene = Scene::new();
    /// let knot = scene.load_mesh("scenes/data/knot.obj")?;
    /// let mut positions = scene.positions(knot)?;
    /// positions.iter_mut().for_each(|[x, y, _]| *y += 0.1 * x.sin());
    /// scene.set_vertices(knot, &positions, None)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_vertices(&mut self, mesh: MeshId, positions: &[[f32; 3]], normals: Option<&[[f32; 3]]>) -> Result<()> {
        check_vertices(positions, normals)?;
        self.caster = None;
        self.world.deform_mesh(mesh.0, positions, normals).map_err(Error::edit)
    }

    /// Returns a mesh's vertex positions, in the order that [`set_vertices`](Self::set_vertices) expects.
    pub fn positions(&self, mesh: MeshId) -> Result<Vec<[f32; 3]>> {
        self.world.positions(mesh.0).map_err(Error::edit)
    }

    /// Removes a mesh. Fails with [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a node still instances it.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let mesh = scene.add_mesh(Mesh::new(&[], &[]))?;
    /// let node = scene.add_node(Node::mesh(mesh))?;
    /// assert_eq!(scene.remove_mesh(mesh).unwrap_err().kind(), ErrorKind::InUse);
    /// scene.remove_node(node)?;
    /// scene.remove_mesh(mesh)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn remove_mesh(&mut self, mesh: MeshId) -> Result<()> {
        self.world.remove_mesh(mesh.0).map_err(Error::edit)
    }
}
