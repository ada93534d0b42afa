//! The meshes that a scene names, and their materials.

use super::Assembly;
use crate::asset::{self, Asset, Part};
use crate::finder::Finder;
use crate::lettering::Layout;
use crate::memory::Cost;
use crate::mesh::{Mesh, Surfaces};
use crate::obj::{self, Library, Model};
use crate::problem::quoted;
use crate::{PLAIN, Problem, Store, VERTEX_COLORED, files, shapes, subdivide};
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::{Input, Material};
use tandem_kernels::texture::Map;

/// Each mesh once, in the order of the mesh indices.
#[derive(Default)]
pub struct Models {
    list: Vec<Wanted>,
    texts: Vec<Layout>,
    by_identity: HashMap<Provenance, u32>,
    /// Spares the file system a search for each instance.
    by_name: HashMap<(String, u32), u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Provenance {
    /// Subdivided so many times.
    File(PathBuf, u32),
    Quad {
        cells: [u32; 2],
    },
    /// Its index among the texts.
    Text(usize),
}

struct Wanted {
    origin: Provenance,
    /// If every node replaces them, its MTL and textures are not read.
    shows_own_materials: bool,
    /// Where the scene first asks for it.
    mention: Problem,
}

impl Models {
    pub fn index_of(
        &mut self,
        origin: Provenance,
        shows_own_materials: bool,
        mention: impl FnOnce() -> Problem,
    ) -> u32 {
        let identity = if let Provenance::File(path, levels) = &origin {
            Provenance::File(files::identity(path), *levels)
        } else {
            origin.clone()
        };
        *self.by_identity.entry(identity).or_insert_with(|| {
            self.list.push(Wanted { origin, shows_own_materials, mention: mention() });
            self.list.len() as u32 - 1
        })
    }

    pub fn add_text(&mut self, layout: Layout, mention: Problem) -> u32 {
        self.texts.push(layout);
        self.index_of(Provenance::Text(self.texts.len() - 1), false, || mention)
    }

    /// `fault` says what is wrong with the statement that asks for it.
    pub fn index_by_name(
        &mut self,
        finder: &Finder,
        folder: &Path,
        key: (String, u32),
        shows_own_materials: bool,
        fault: impl Fn(String) -> Problem,
    ) -> Result<u32, Problem> {
        let (name, levels) = (&key.0, key.1);
        if !self.by_name.contains_key(&key) {
            let path =
                finder.find(folder, name).ok_or_else(|| fault(format!("cannot find the mesh {}", quoted(name))))?;
            if !asset::MESHES.contains(&files::extension(&path).as_str()) {
                return Err(fault(format!(
                    "the mesh {} is not an .obj, .ply or .stl file; glTF and FBX are a `Model`",
                    quoted(name)
                )));
            }
            let index = self.index_of(Provenance::File(path, levels), false, || fault(String::new()));
            self.by_name.insert(key.clone(), index);
        }
        let index = self.by_name[&key];
        self.list[index as usize].shows_own_materials |= shows_own_materials;
        Ok(index)
    }
}

/// A file that is one mesh. An OBJ's materials are still to be looked up.
#[derive(Clone)]
struct MeshFile {
    part: Part,
    asset: Arc<Asset>,
    obj: Option<Arc<Model>>,
}

/// Counts the mesh as it will be after `levels` of subdivision, but does not subdivide it yet.
fn read_mesh(path: &Path, levels: u32, mention: &Problem, store: &Store) -> Result<MeshFile, Problem> {
    let file = store.remember(format!("{path:?} {levels}"), &[path], |_| {
        let (mut asset, mut obj) = (Asset::default(), None);
        if files::extension(path) == "obj" {
            let mut model = obj::read(path, &store.memory, &mut asset.warnings)?;
            asset.parts.push(std::mem::take(&mut model.geometry).into_part());
            obj = Some(Arc::new(model));
        } else {
            asset = asset::read(path, store)?;
        }
        Ok(MeshFile { part: asset.parts.pop().unwrap_or_default(), asset: Arc::new(asset), obj })
    })?;
    let surfaces = &file.part.surfaces;
    let reserved = if levels > 0 {
        subdivide::reserve(surfaces, levels, &store.memory)
    } else {
        store
            .memory
            .reserve(Cost::surfaces(surfaces), format_args!("this mesh of {} triangles", surfaces.triangles.len()))
    };
    reserved.map(|()| file).map_err(|why| mention.saying(why))
}

fn subdivided(path: &Path, part: Part, levels: u32, store: &Store) -> Part {
    if levels == 0 {
        return part;
    }
    let refine = |_: &mut _| Ok::<_, Infallible>(subdivide::subdivide(&part.surfaces, levels));
    store.expect(1);
    let Ok(surfaces) = store.remember(format!("{path:?} subdivided {levels}"), &[path], refine);
    Part { surfaces, ..Part::default() }
}

/// With the world's materials in place of the file's.
pub fn with_materials(mut surfaces: Surfaces, materials: &[u32]) -> Surfaces {
    Arc::make_mut(&mut surfaces.triangles).iter_mut().for_each(|it| it.material = materials[it.material as usize]);
    surfaces
}

impl Assembly<'_> {
    pub(super) fn read_meshes(&mut self) -> Result<(), Problem> {
        let (wanted, store) = (std::mem::take(&mut self.models.list), self.store);
        store.expect(wanted.iter().filter(|it| matches!(it.origin, Provenance::File(..))).count());
        for Wanted { origin, mention, .. } in &wanted {
            if let Provenance::Quad { cells } = origin {
                let [triangles, vertices] = shapes::grid_size(*cells);
                let reserved = store
                    .memory
                    .reserve(Cost::mesh(triangles, vertices), format_args!("this quad of {triangles} triangles"));
                reserved.map_err(|why| mention.saying(why))?;
            }
        }
        let scratch = |wanted: &Wanted| match &wanted.origin {
            Provenance::File(path, _) => asset::MESH_FILE_FACTOR * files::size(path),
            Provenance::Quad { .. } | Provenance::Text(_) => 0,
        };
        let read = |Wanted { origin, mention, .. }: &Wanted| match origin {
            Provenance::File(path, levels) => read_mesh(path, *levels, mention, store).map(Some),
            Provenance::Quad { .. } | Provenance::Text(_) => Ok(None),
        };
        let files = store.memory.map(&wanted, scratch, read).into_iter().collect::<Result<Vec<_>, _>>()?;

        for (Wanted { origin, shows_own_materials, mention }, file) in wanted.into_iter().zip(files) {
            let MeshFile { part, asset, obj } = match origin {
                Provenance::Quad { cells } => {
                    self.world.quad_mesh(cells);
                    continue;
                }
                Provenance::Text(index) => {
                    let surfaces = self.models.texts[index].mesh().map_err(|why| mention.saying(why))?;
                    self.world.meshes.insert(Mesh::new(surfaces));
                    continue;
                }
                Provenance::File(path, levels) => {
                    let file = file.expect("it was read above");
                    MeshFile { part: subdivided(&path, file.part, levels, store), ..file }
                }
            };
            self.warnings.extend(asset.warnings.iter().cloned());
            let materials = match obj {
                Some(model) if !shows_own_materials => {
                    Library::record_files(&model, store, &mut self.mtl_cache);
                    vec![PLAIN; model.uses.len()]
                }
                None if !shows_own_materials => vec![PLAIN],
                Some(model) => self.add_materials_of(&model, !part.surfaces.colors.is_empty())?,
                None => vec![self.asset_material(&asset, 0)?],
            };
            self.add_part(part, &materials);
        }
        Ok(())
    }

    pub(super) fn add_part(&mut self, part: Part, materials: &[u32]) -> u32 {
        let mut mesh = Mesh::new(with_materials(part.surfaces, materials));
        mesh.degenerate_triangles = part.degenerate_triangles;
        self.world.meshes.insert(mesh).index
    }

    pub(super) fn asset_material(&mut self, asset: &Asset, index: usize) -> Result<u32, Problem> {
        let (name, own) = &asset.materials[index];
        let read = |assembly: &mut Self| {
            let mut material: Material = *own;
            if !assembly.world.settings.has_relief {
                material = material.with_map(Input::Normals, Map::NONE);
            }
            for map in material.all_maps().filter(|map| map.is_some()) {
                let (picture, role) = asset.images[map.texture as usize].clone();
                map.texture = assembly.images.index_of(picture, role);
            }
            Ok(Some(material))
        };
        Ok(self.model_material(name, read)?.unwrap_or(PLAIN))
    }

    /// The index of the material for each of the model's `uses`.
    fn add_materials_of(&mut self, model: &Model, has_colors: bool) -> Result<Vec<u32>, Problem> {
        let needs_library =
            model.uses.iter().flatten().any(|used| !self.world.named_materials.contains_key(&used.name));
        let library = if needs_library {
            Library::read(model, self.store, &mut self.mtl_cache, self.warnings)?
        } else {
            Library::record_files(model, self.store, &mut self.mtl_cache);
            Library::default()
        };
        let mut indices = Vec::new();
        for used in &model.uses {
            let (mut index, mut doubt) = (None, None);
            if let Some(used) = used {
                index = self.model_material(&used.name, |Self { world, images, warnings, store, .. }| {
                    let found =
                        library.material(model, used, world.settings.has_relief, &store.finder, images, warnings)?;
                    doubt = found.and_then(|(_, doubt)| doubt);
                    Ok(found.map(|(material, _)| material))
                })?;
            }
            self.doubtful_bumps.extend(index.zip(doubt));
            indices.push(index.unwrap_or(if has_colors { VERTEX_COLORED } else { PLAIN }));
        }
        Ok(indices)
    }
}
