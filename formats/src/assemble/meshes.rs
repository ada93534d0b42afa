//! Loads the meshes that a scene references, and their materials.

use super::WorldBuilder;
use super::instancers::Instancer;
use crate::asset::{self, Asset, Importer};
use crate::diagnostic::quoted;
use crate::path_resolver::PathResolver;
use crate::{AssetCache, Diagnostic, files};
use nalgebra::Vector3;
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::description::{ShapeDesc, shape};
use tandem_world::geometry::text::Layout;
use tandem_world::geometry::{DEFAULT_MATERIAL, Mesh, MeshGeometry, SourceMesh, catmull_clark, subdivide, tessellate};
use tandem_world::memory::Cost;

/// The meshes to load, without duplicates, in order of mesh index.
#[derive(Default)]
pub struct MeshRequests {
    list: Vec<MeshRequest>,
    texts: Vec<Layout>,
    by_identity: HashMap<MeshSource, u32>,
    /// Keyed by file name and subdivision. Saves a file system lookup for each instance.
    by_name: HashMap<(String, Subdivision), u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subdivision {
    levels: u32,
    is_catmull_clark: bool,
}

impl Subdivision {
    pub const NONE: Self = Self { levels: 0, is_catmull_clark: false };

    pub fn of(ShapeDesc { params, .. }: &ShapeDesc) -> Self {
        let is_catmull_clark = params.scalar(&shape::CATMULL_CLARK) > 0.0;
        Self { levels: params.integer(&shape::SUBDIVIDE).max(is_catmull_clark.into()), is_catmull_clark }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum MeshSource {
    File(PathBuf, Subdivision),
    Quad {
        cells: [u32; 2],
    },
    /// An index into `MeshRequests::texts`.
    Text(usize),
}

struct MeshRequest {
    source: MeshSource,
    /// False if every node overrides the materials, in which case their textures are not loaded.
    uses_file_materials: bool,
    /// The first reference in the scene file, for diagnostics.
    location: Diagnostic,
}

impl MeshRequests {
    pub fn index_of(
        &mut self,
        source: MeshSource,
        uses_file_materials: bool,
        location: impl FnOnce() -> Diagnostic,
    ) -> u32 {
        let identity = if let MeshSource::File(path, subdivision) = &source {
            MeshSource::File(files::canonical_path(path), *subdivision)
        } else {
            source.clone()
        };
        *self.by_identity.entry(identity).or_insert_with(|| {
            self.list.push(MeshRequest { source, uses_file_materials, location: location() });
            self.list.len() as u32 - 1
        })
    }

    pub fn add_text(&mut self, layout: Layout, location: Diagnostic) -> u32 {
        self.texts.push(layout);
        self.index_of(MeshSource::Text(self.texts.len() - 1), false, || location)
    }

    /// Resolves a mesh file by name and requests it. `error` attaches a message to the referencing line.
    pub fn index_by_name(
        &mut self,
        resolver: &PathResolver,
        folder: &Path,
        key: (String, Subdivision),
        uses_file_materials: bool,
        error: impl Fn(String) -> Diagnostic,
    ) -> Result<u32, Diagnostic> {
        let name = &key.0;
        let subdivision = key.1;
        if !self.by_name.contains_key(&key) {
            let path =
                resolver.find(folder, name).ok_or_else(|| error(format!("cannot find the mesh {}", quoted(name))))?;
            if !asset::MESH_EXTENSIONS.contains(&files::extension(&path).as_str()) {
                return Err(error(format!(
                    "the mesh {} is not an .obj, .ply or .stl file; glTF and FBX are a `Model`",
                    quoted(name)
                )));
            }
            let index = self.index_of(MeshSource::File(path, subdivision), false, || error(String::new()));
            self.by_name.insert(key.clone(), index);
        }
        let index = self.by_name[&key];
        self.list[index as usize].uses_file_materials |= uses_file_materials;
        Ok(index)
    }
}

/// A file that holds one mesh. The mesh has been taken out of the asset, so that it can be changed without a copy.
struct MeshFile {
    mesh: SourceMesh,
    asset: Asset,
}

/// Reads a mesh file and reserves memory for its subdivision, without subdividing it yet.
fn read_mesh(
    importer: &Importer,
    cache: &AssetCache,
    path: &Path,
    Subdivision { levels, is_catmull_clark }: Subdivision,
    location: &Diagnostic,
) -> Result<MeshFile, Diagnostic> {
    let mut asset = Arc::unwrap_or_clone(importer.read(path, None)?);
    let file = MeshFile { mesh: asset.meshes.pop().unwrap_or_default(), asset };
    let geometry = &file.mesh.geometry;
    let reserved = if levels > 0 {
        let first_level = if is_catmull_clark {
            catmull_clark::first_level_triangles(&file.mesh)
        } else {
            4 * geometry.triangles.len()
        };
        subdivide::reserve(geometry, first_level, levels, &cache.memory)
    } else {
        cache.memory.reserve(geometry.cost(), format_args!("this mesh of {} triangles", geometry.triangles.len()))
    };
    reserved.map(|()| file).map_err(|why| location.with_message(why))
}

fn subdivided(path: &Path, mesh: SourceMesh, subdivision: Subdivision, cache: &AssetCache) -> SourceMesh {
    let Subdivision { levels, is_catmull_clark } = subdivision;
    if levels == 0 || mesh.points.points > 0 {
        return mesh;
    }
    let refine = |_: &mut _| {
        let geometry = if is_catmull_clark {
            catmull_clark::subdivide(&mesh, levels)
        } else {
            subdivide::subdivide(&mesh.geometry, levels)
        };
        Ok::<_, Infallible>(geometry)
    };
    cache.expect_files(1);
    let Ok(geometry) = cache.get_or_load(format!("{path:?} {subdivision:?}"), &[path], refine);
    SourceMesh { geometry, origin: mesh.origin, ..SourceMesh::default() }
}

/// Remaps the triangles' material indices from the file's to the world's.
pub fn with_materials(mut geometry: MeshGeometry, materials: &[u32]) -> MeshGeometry {
    for triangle in Arc::make_mut(&mut geometry.triangles) {
        triangle.material = materials[triangle.material as usize];
    }
    geometry
}

impl WorldBuilder<'_> {
    /// Loads and adds all requested meshes. Memory is reserved for all of them before any is subdivided or tessellated.
    pub(super) fn read_meshes(&mut self) -> Result<(), Diagnostic> {
        let requests = std::mem::take(&mut self.mesh_requests.list);
        let cache = self.cache;
        cache.expect_files(requests.iter().filter(|it| matches!(it.source, MeshSource::File(..))).count());
        for MeshRequest { source, location, .. } in &requests {
            if let MeshSource::Quad { cells } = source {
                let [triangles, vertices] = tessellate::grid_size(*cells);
                let reserved = cache
                    .memory
                    .reserve(Cost::mesh(triangles, vertices), format_args!("this quad of {triangles} triangles"));
                reserved.map_err(|why| location.with_message(why))?;
            }
        }
        let scratch = |request: &MeshRequest| match &request.source {
            MeshSource::File(path, _) => asset::MESH_FILE_MEMORY_FACTOR * files::size(path),
            MeshSource::Quad { .. } | MeshSource::Text(_) => 0,
        };
        let read = |MeshRequest { source, location, .. }: &MeshRequest| match source {
            MeshSource::File(path, subdivision) => {
                read_mesh(&self.importer, cache, path, *subdivision, location).map(Some)
            }
            MeshSource::Quad { .. } | MeshSource::Text(_) => Ok(None),
        };
        let files = cache.memory.map(&requests, scratch, read).into_iter().collect::<Result<Vec<_>, _>>()?;

        let mut origins = HashMap::new();
        for (MeshRequest { source, uses_file_materials, location }, file) in requests.into_iter().zip(files) {
            let MeshFile { mesh, asset } = match source {
                MeshSource::Quad { cells } => {
                    self.world.quad_mesh(cells);
                    continue;
                }
                MeshSource::Text(index) => {
                    let geometry = self.mesh_requests.texts[index].mesh().map_err(|why| location.with_message(why))?;
                    self.world.meshes.insert(Mesh::new(geometry));
                    continue;
                }
                MeshSource::File(path, subdivision) => {
                    let file = file.expect("it was read above");
                    MeshFile { mesh: subdivided(&path, file.mesh, subdivision, cache), ..file }
                }
            };
            self.warnings.extend(asset.warnings.iter().cloned());
            self.note_material_names(&asset);
            let mut materials = vec![DEFAULT_MATERIAL; asset.materials.len()];
            for (index, material) in materials.iter_mut().enumerate() {
                let name = asset.materials[index].name.as_ref();
                if uses_file_materials || name.is_some_and(|name| self.copied_materials.contains_key(name)) {
                    *material = self.asset_material(&asset, index, !mesh.geometry.colors.is_empty())?;
                }
            }
            let origin = mesh.origin;
            let index = self.add_mesh(mesh, &materials);
            if origin != Vector3::zeros() {
                origins.insert(index, origin);
            }
        }
        // The nodes were made before their meshes had been read.
        let in_nodes = self.world.graph.nodes.values_mut().filter_map(|node| node.renderable.as_mut());
        for renderable in in_nodes.chain(self.instancers.iter_mut().filter_map(Instancer::renderable_mut)) {
            if let Some(&origin) = renderable.mesh().and_then(|mesh| origins.get(&mesh)) {
                renderable.offset = origin;
            }
        }
        Ok(())
    }

    pub(super) fn add_mesh(&mut self, asset_mesh: SourceMesh, materials: &[u32]) -> u32 {
        let mut mesh = Mesh::new(with_materials(asset_mesh.geometry, materials));
        mesh.degenerate_triangles = asset_mesh.degenerate_triangles;
        mesh.points = asset_mesh.points;
        self.world.meshes.insert(mesh).index
    }
}
