//! Loads the meshes that a scene references, and their materials.

use super::WorldBuilder;
use crate::asset::{self, Asset, AssetMesh};
use crate::diagnostic::quoted;
use crate::memory::Cost;
use crate::mesh::{Mesh, MeshGeometry};
use crate::obj::{self, Library, Model};
use crate::path_resolver::PathResolver;
use crate::text::Layout;
use crate::{AssetCache, DEFAULT_MATERIAL, Diagnostic, VERTEX_COLOR_MATERIAL, files, shapes, subdivide};
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::{Input, Material};
use tandem_kernels::texture::TextureMap;

/// The meshes to load, without duplicates, in order of mesh index.
#[derive(Default)]
pub struct MeshRequests {
    list: Vec<MeshRequest>,
    texts: Vec<Layout>,
    by_identity: HashMap<MeshSource, u32>,
    /// Keyed by file name and subdivision level. Saves a file system lookup for each instance.
    by_name: HashMap<(String, u32), u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum MeshSource {
    /// A mesh file and its subdivision level.
    File(PathBuf, u32),
    Quad {
        cells: [u32; 2],
    },
    /// An index into `MeshRequests::texts`.
    Text(usize),
}

struct MeshRequest {
    source: MeshSource,
    /// False if every node overrides the materials, in which case the MTL and its textures are not loaded.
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
        let identity = if let MeshSource::File(path, levels) = &source {
            MeshSource::File(files::canonical_path(path), *levels)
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
        key: (String, u32),
        uses_file_materials: bool,
        error: impl Fn(String) -> Diagnostic,
    ) -> Result<u32, Diagnostic> {
        let name = &key.0;
        let levels = key.1;
        if !self.by_name.contains_key(&key) {
            let path =
                resolver.find(folder, name).ok_or_else(|| error(format!("cannot find the mesh {}", quoted(name))))?;
            if !asset::MESH_EXTENSIONS.contains(&files::extension(&path).as_str()) {
                return Err(error(format!(
                    "the mesh {} is not an .obj, .ply or .stl file; glTF and FBX are a `Model`",
                    quoted(name)
                )));
            }
            let index = self.index_of(MeshSource::File(path, levels), false, || error(String::new()));
            self.by_name.insert(key.clone(), index);
        }
        let index = self.by_name[&key];
        self.list[index as usize].uses_file_materials |= uses_file_materials;
        Ok(index)
    }
}

/// A loaded single-mesh file. An OBJ's materials are not resolved yet.
#[derive(Clone)]
struct MeshFile {
    mesh: AssetMesh,
    asset: Arc<Asset>,
    obj: Option<Arc<Model>>,
}

/// Reads a mesh file and reserves memory for it at `levels` of subdivision, without subdividing it yet.
fn read_mesh(path: &Path, levels: u32, location: &Diagnostic, cache: &AssetCache) -> Result<MeshFile, Diagnostic> {
    let file = cache.get_or_load(format!("{path:?} {levels}"), &[path], |_| {
        let mut asset = Asset::default();
        let mut obj = None;
        if files::extension(path) == "obj" {
            let mut model = obj::read(path, &cache.memory, &mut asset.warnings)?;
            asset.meshes.push(std::mem::take(&mut model.geometry).into_mesh());
            obj = Some(Arc::new(model));
        } else {
            asset = asset::read(path, cache)?;
        }
        Ok(MeshFile { mesh: asset.meshes.pop().unwrap_or_default(), asset: Arc::new(asset), obj })
    })?;
    let surfaces = &file.mesh.geometry;
    let reserved = if levels > 0 {
        subdivide::reserve(surfaces, levels, &cache.memory)
    } else {
        cache
            .memory
            .reserve(Cost::geometry(surfaces), format_args!("this mesh of {} triangles", surfaces.triangles.len()))
    };
    reserved.map(|()| file).map_err(|why| location.with_message(why))
}

fn subdivided(path: &Path, mesh: AssetMesh, levels: u32, cache: &AssetCache) -> AssetMesh {
    if levels == 0 {
        return mesh;
    }
    let refine = |_: &mut _| Ok::<_, Infallible>(subdivide::subdivide(&mesh.geometry, levels));
    cache.expect_files(1);
    let Ok(geometry) = cache.get_or_load(format!("{path:?} subdivided {levels}"), &[path], refine);
    AssetMesh { geometry, ..AssetMesh::default() }
}

/// Remaps the triangles' material indices from the file's to the world's.
pub fn with_materials(mut surfaces: MeshGeometry, materials: &[u32]) -> MeshGeometry {
    for triangle in Arc::make_mut(&mut surfaces.triangles) {
        triangle.material = materials[triangle.material as usize];
    }
    surfaces
}

impl WorldBuilder<'_> {
    /// Loads and adds all requested meshes. Memory is reserved for all of them before any is subdivided or tessellated.
    pub(super) fn read_meshes(&mut self) -> Result<(), Diagnostic> {
        let requests = std::mem::take(&mut self.mesh_requests.list);
        let cache = self.cache;
        cache.expect_files(requests.iter().filter(|it| matches!(it.source, MeshSource::File(..))).count());
        for MeshRequest { source, location, .. } in &requests {
            if let MeshSource::Quad { cells } = source {
                let [triangles, vertices] = shapes::grid_size(*cells);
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
            MeshSource::File(path, levels) => read_mesh(path, *levels, location, cache).map(Some),
            MeshSource::Quad { .. } | MeshSource::Text(_) => Ok(None),
        };
        let files = cache.memory.map(&requests, scratch, read).into_iter().collect::<Result<Vec<_>, _>>()?;

        for (MeshRequest { source, uses_file_materials, location }, file) in requests.into_iter().zip(files) {
            let MeshFile { mesh, asset, obj } = match source {
                MeshSource::Quad { cells } => {
                    self.world.quad_mesh(cells);
                    continue;
                }
                MeshSource::Text(index) => {
                    let surfaces = self.mesh_requests.texts[index].mesh().map_err(|why| location.with_message(why))?;
                    self.world.meshes.insert(Mesh::new(surfaces));
                    continue;
                }
                MeshSource::File(path, levels) => {
                    let file = file.expect("it was read above");
                    MeshFile { mesh: subdivided(&path, file.mesh, levels, cache), ..file }
                }
            };
            self.warnings.extend(asset.warnings.iter().cloned());
            let materials = match obj {
                Some(model) if !uses_file_materials => {
                    Library::record_files(&model, cache, &mut self.mtl_cache);
                    vec![DEFAULT_MATERIAL; model.material_refs.len()]
                }
                None if !uses_file_materials => vec![DEFAULT_MATERIAL],
                Some(model) => self.add_materials_of(&model, !mesh.geometry.colors.is_empty())?,
                None => vec![self.asset_material(&asset, 0)?],
            };
            self.add_mesh(mesh, &materials);
        }
        Ok(())
    }

    pub(super) fn add_mesh(&mut self, asset_mesh: AssetMesh, materials: &[u32]) -> u32 {
        let mut mesh = Mesh::new(with_materials(asset_mesh.geometry, materials));
        mesh.degenerate_triangles = asset_mesh.degenerate_triangles;
        self.world.meshes.insert(mesh).index
    }

    pub(super) fn asset_material(&mut self, asset: &Asset, index: usize) -> Result<u32, Diagnostic> {
        let (name, asset_material) = &asset.materials[index];
        let read = |builder: &mut Self| {
            let mut material: Material = *asset_material;
            if !builder.world.settings.normal_maps() {
                material = material.with_map(Input::Normal, TextureMap::NONE);
            }
            for map in material.all_maps().filter(|map| map.is_some()) {
                let (image, role) = asset.images[map.texture as usize].clone();
                map.texture = builder.images.index_of(image, role);
            }
            Ok(Some(material))
        };
        Ok(self.model_material(name, read)?.unwrap_or(DEFAULT_MATERIAL))
    }

    /// Adds an OBJ's materials, and returns the world index for each of its `material_refs`.
    fn add_materials_of(&mut self, model: &Model, has_colors: bool) -> Result<Vec<u32>, Diagnostic> {
        let needs_library = model
            .material_refs
            .iter()
            .flatten()
            .any(|material_ref| !self.world.named_materials.contains_key(&material_ref.text));
        let library = if needs_library {
            Library::read(model, self.cache, &mut self.mtl_cache, self.warnings)?
        } else {
            Library::record_files(model, self.cache, &mut self.mtl_cache);
            Library::default()
        };
        let mut indices = Vec::new();
        for material_ref in &model.material_refs {
            let mut index = None;
            let mut normal_strength = None;
            if let Some(material_ref) = material_ref {
                index =
                    self.model_material(&material_ref.text, |Self { world, images, warnings, cache, .. }| {
                        let found = library.material(
                            model,
                            material_ref,
                            world.settings.normal_maps(),
                            &cache.resolver,
                            images,
                            warnings,
                        )?;
                        normal_strength = found.and_then(|(_, normal_strength)| normal_strength);
                        Ok(found.map(|(material, _)| material))
                    })?;
            }
            self.ambiguous_bump_maps.extend(index.zip(normal_strength));
            indices.push(index.unwrap_or(if has_colors { VERTEX_COLOR_MATERIAL } else { DEFAULT_MATERIAL }));
        }
        Ok(indices)
    }
}
