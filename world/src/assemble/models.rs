//! The meshes that a scene names, and their materials.

use super::Draft;
use crate::mesh::Mesh;
use crate::obj::{self, Library, Model};
use crate::problem::quoted;
use crate::subdivide::subdivide;
use crate::{PLAIN, Problem, VERTEX_COLORED, files};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Each mesh once, in the order of the mesh indices.
#[derive(Default)]
pub struct Models {
    list: Vec<Wanted>,
    by_identity: HashMap<Origin, u32>,
    /// Spares the file system a search for each instance.
    by_name: HashMap<(String, u32), u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Subdivided so many times.
    File(PathBuf, u32),
    Quad {
        cells: [u32; 2],
    },
}

struct Wanted {
    origin: Origin,
    /// If every node replaces them, its MTL and textures are not read.
    shows_own_materials: bool,
    /// Where the scene first asks for it, if it is subdivided.
    mention: Option<Problem>,
}

impl Models {
    pub fn index_of(&mut self, origin: Origin, shows_own_materials: bool) -> u32 {
        let identity = if let Origin::File(path, levels) = &origin {
            Origin::File(files::identity(path), *levels)
        } else {
            origin.clone()
        };
        *self.by_identity.entry(identity).or_insert_with(|| {
            self.list.push(Wanted { origin, shows_own_materials, mention: None });
            self.list.len() as u32 - 1
        })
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
            if files::extension(&path) != "obj" {
                return Err(fault(format!("the mesh {} is not an .obj file", quoted(name))));
            }
            let index = self.index_of(Origin::File(path, levels), false);
            self.list[index as usize].mention = (levels > 0).then(|| fault(String::new()));
            self.by_name.insert(key.clone(), index);
        }
        let index = self.by_name[&key];
        self.list[index as usize].shows_own_materials |= shows_own_materials;
        Ok(index)
    }
}

impl Draft<'_> {
    pub(super) fn read_models(&mut self) -> Result<(), Problem> {
        let wanted = std::mem::take(&mut self.models.list);
        let read = |Wanted { origin, .. }: &Wanted| {
            let mut warnings = Vec::new();
            (if let Origin::File(path, _) = origin { Some(obj::read(path, &mut warnings)) } else { None }, warnings)
        };
        let models: Vec<_> = wanted.par_iter().map(read).collect();
        for (Wanted { origin, shows_own_materials, mention }, (model, warnings)) in wanted.into_iter().zip(models) {
            if let Origin::Quad { cells } = origin {
                self.world.quad_mesh(cells);
            }
            let Some(mut model) = model.transpose()? else { continue };
            self.warnings.extend(warnings);
            let materials =
                if shows_own_materials { self.add_materials_of(&model)? } else { vec![PLAIN; model.uses.len()] };
            let geometry = &mut model.geometry;
            geometry
                .triangles
                .iter_mut()
                .for_each(|triangle| triangle.material = materials[triangle.material as usize]);
            let mut mesh = model.geometry.into_mesh();
            if let (Origin::File(_, levels), Some(mention)) = (origin, mention) {
                mesh =
                    Mesh::new(subdivide(&mesh.surfaces(), levels).map_err(|message| Problem { message, ..mention })?);
            }
            self.world.meshes.insert(mesh);
        }
        Ok(())
    }

    /// The index of the material for each of the model's `uses`.
    fn add_materials_of(&mut self, model: &Model) -> Result<Vec<u32>, Problem> {
        let fallback = if model.geometry.colors.is_empty() { PLAIN } else { VERTEX_COLORED };
        let needs_library =
            model.uses.iter().flatten().any(|used| !self.world.named_materials.contains_key(&used.name));
        let library = if needs_library { Library::read(model, self.warnings)? } else { Library::default() };
        let mut indices = Vec::new();
        for used in &model.uses {
            let mut index =
                used.as_ref().and_then(|used| self.world.named_materials.get(&used.name)).map(|named| named.index);
            if let (None, Some(used)) = (index, used)
                && let Some((material, doubt)) =
                    library.material(model, used, self.world.settings.has_relief, &mut self.images, self.warnings)?
            {
                index = Some(self.world.materials.insert(material).index);
                self.doubtful_bumps.extend(index.zip(doubt));
            }
            indices.push(index.unwrap_or(fallback));
        }
        Ok(indices)
    }
}
