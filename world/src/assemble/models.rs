//! The meshes that a scene names, and their materials.

use super::Assembly;
use crate::asset::{self, Asset, Part};
use crate::mesh::{Mesh, Surfaces};
use crate::obj::{self, Library, Model};
use crate::problem::quoted;
use crate::subdivide::subdivide;
use crate::{PLAIN, Problem, Store, VERTEX_COLORED, files};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::{Input, Material};
use tandem_kernels::texture::Map;

/// Each mesh once, in the order of the mesh indices.
#[derive(Default)]
pub struct Models {
    list: Vec<Wanted>,
    made: Vec<Surfaces>,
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
    /// Among those that have been made.
    Made(usize),
}

struct Wanted {
    origin: Provenance,
    /// If every node replaces them, its MTL and textures are not read.
    shows_own_materials: bool,
    /// Where the scene first asks for it, if it is subdivided.
    mention: Option<Problem>,
}

impl Models {
    pub fn index_of(&mut self, origin: Provenance, shows_own_materials: bool) -> u32 {
        let identity = if let Provenance::File(path, levels) = &origin {
            Provenance::File(files::identity(path), *levels)
        } else {
            origin.clone()
        };
        *self.by_identity.entry(identity).or_insert_with(|| {
            self.list.push(Wanted { origin, shows_own_materials, mention: None });
            self.list.len() as u32 - 1
        })
    }

    pub fn add_made(&mut self, surfaces: Surfaces) -> u32 {
        self.made.push(surfaces);
        self.index_of(Provenance::Made(self.made.len() - 1), false)
    }

    /// `fault` says what is wrong with the statement that asks for it.
    pub fn index_by_name(
        &mut self,
        folder: &Path,
        key: (String, u32),
        shows_own_materials: bool,
        fault: impl Fn(String) -> Problem,
    ) -> Result<u32, Problem> {
        let (name, levels) = (&key.0, key.1);
        if !self.by_name.contains_key(&key) {
            let path =
                files::find(folder, name).ok_or_else(|| fault(format!("cannot find the mesh {}", quoted(name))))?;
            if !asset::MESHES.contains(&files::extension(&path).as_str()) {
                return Err(fault(format!(
                    "the mesh {} is not an .obj, .ply or .stl file; glTF and FBX are a `Model`",
                    quoted(name)
                )));
            }
            let index = self.index_of(Provenance::File(path, levels), false);
            self.list[index as usize].mention = (levels > 0).then(|| fault(String::new()));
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

fn read_mesh(path: &Path, levels: u32, mention: Option<Problem>, store: &Store) -> Result<MeshFile, Problem> {
    store.remember(format!("{path:?} {levels}"), &[path], |_| {
        let (mut asset, mut obj) = (Asset::default(), None);
        if files::extension(path) == "obj" {
            let mut model = obj::read(path, &mut asset.warnings)?;
            asset.parts.push(std::mem::take(&mut model.geometry).into_part());
            obj = Some(Arc::new(model));
        } else {
            asset = asset::read(path)?;
        }
        let mut part = asset.parts.pop().unwrap_or_default();
        if let Some(mention) = mention {
            let surfaces = subdivide(&part.surfaces, levels).map_err(|message| Problem { message, ..mention })?;
            part = Part { surfaces, ..Part::default() };
        }
        Ok(MeshFile { part, asset: Arc::new(asset), obj })
    })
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
        let read = |Wanted { origin, mention, .. }: &Wanted| match origin {
            Provenance::File(path, levels) => Some(read_mesh(path, *levels, mention.clone(), store)),
            Provenance::Quad { .. } | Provenance::Made(_) => None,
        };
        let files: Vec<_> = wanted.par_iter().map(read).collect();
        for (Wanted { origin, shows_own_materials, .. }, file) in wanted.into_iter().zip(files) {
            if let Provenance::Quad { cells } = origin {
                self.world.quad_mesh(cells);
            } else if let Provenance::Made(number) = origin {
                self.world.meshes.insert(Mesh::new(std::mem::take(&mut self.models.made[number])));
            }
            let Some(MeshFile { part, asset, obj }) = file.transpose()? else { continue };
            self.warnings.extend(asset.warnings.iter().cloned());
            let materials = match obj {
                _ if !shows_own_materials => vec![PLAIN; obj.map_or(1, |model| model.uses.len())],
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
        let library = if needs_library { Library::read(model, self.store, self.warnings)? } else { Library::default() };
        let mut indices = Vec::new();
        for used in &model.uses {
            let (mut index, mut doubt) = (None, None);
            if let Some(used) = used {
                index = self.model_material(&used.name, |Self { world, images, warnings, .. }| {
                    let found = library.material(model, used, world.settings.has_relief, images, warnings)?;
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
