//! Editing materials and textures.

use super::{EditError, EditResult, find};
use crate::Handle;
use crate::description::{MaterialDesc, TextureKind};
use crate::scene::World;
use crate::texture::{plan_halvings, shrink};
use std::mem::replace;
use tandem_tiles::TextureData;

impl World {
    pub fn material_index(&self, material: Handle) -> EditResult<u32> {
        find(&self.materials, material, "material")
    }

    pub fn texture_index(&self, texture: Handle) -> EditResult<u32> {
        find(&self.textures, texture, "texture")
    }

    pub fn material_named(&self, name: &str) -> Option<Handle> {
        self.named_materials.get(name).copied().filter(|&material| self.material_index(material).is_ok())
    }

    pub fn set_material_name(&mut self, material: Handle, name: &str) -> EditResult {
        if let Some(old) = self.outline.materials.insert(self.material_index(material)?, name.into())
            && self.named_materials.get(&old) == Some(&material)
        {
            self.named_materials.remove(&old);
        }
        if self.material_named(name).is_none() {
            self.named_materials.insert(name.into(), material);
        }
        Ok(())
    }

    /// Checks a material, and looks up its textures.
    fn new_material(&self, desc: &MaterialDesc<Handle>) -> EditResult<MaterialDesc> {
        desc.check().map_err(EditError::Invalid)?;
        desc.try_map_textures(|input, binding| {
            let texture = self.texture_index(binding.texture)?;
            binding.check(input, TextureKind::of(&self.textures[texture])).map_err(EditError::Invalid)?;
            Ok(texture)
        })
    }

    pub fn add_material(&mut self, desc: &MaterialDesc<Handle>) -> EditResult<Handle> {
        Ok(self.insert_material(self.new_material(desc)?))
    }

    /// `material` must have been checked.
    pub fn insert_material(&mut self, material: MaterialDesc) -> Handle {
        self.commit_state.invalidate_materials();
        self.materials.insert(material)
    }

    pub fn set_material(&mut self, material: Handle, desc: &MaterialDesc<Handle>) -> EditResult {
        self.replace_material(self.material_index(material)?, self.new_material(desc)?);
        Ok(())
    }

    /// `material` must have been checked.
    pub fn replace_material(&mut self, index: u32, material: MaterialDesc) {
        if self.materials[index] != material {
            self.materials[index] = material;
            self.commit_state.invalidate_materials();
        }
    }

    pub fn remove_material(&mut self, material: Handle) -> EditResult {
        let material = self.material_index(material)?;
        if self.renderables().any(|renderable| renderable.material == material) {
            return Err(EditError::InUse("material", "a node"));
        }
        if self.meshes.values().any(|mesh| mesh.materials.contains(&material)) {
            return Err(EditError::InUse("material", "a mesh"));
        }
        if self.procedurals.values().any(|procedural| procedural.materials.contains(&material)) {
            return Err(EditError::InUse("material", "a node"));
        }
        self.commit_state.invalidate_materials();
        self.materials.remove(material);
        self.outline.materials.remove(&material);
        Ok(())
    }

    pub fn add_texture(&mut self, texture: TextureData) -> Handle {
        self.commit_state.invalidate();
        self.textures.insert(texture)
    }

    pub fn set_texture(&mut self, texture: Handle, data: TextureData) -> EditResult {
        let index = self.texture_index(texture)?;
        if TextureKind::of(&self.textures[index]) != TextureKind::of(&data) {
            return Err(EditError::Invalid(
                "an image, a pattern or a grid can only be replaced by one of its own kind".into(),
            ));
        }
        self.textures[index] = data;
        self.commit_state.invalidate_texture(texture);
        Ok(())
    }

    /// The texture's index and data, for uses that need an image. Fails for a procedural pattern.
    pub fn image(&self, texture: Handle) -> EditResult<(u32, &TextureData)> {
        let index = self.texture_index(texture)?;
        let image = &self.textures[index];
        if !image.format.is_image() {
            return Err(EditError::Invalid("this needs an image, not a pattern or a grid".into()));
        }
        Ok((index, image))
    }

    /// Downscales the largest textures until all of them fit in the budget.
    pub fn fit_textures(&mut self, mebibytes: u32) {
        let bytes = |texture: &TextureData| (texture.texel_count() * TextureData::texel_bytes(texture.format)) as u64;
        let halvings = plan_halvings(self.textures.slots().map(|it| it.map_or(0, bytes)).collect(), mebibytes);
        for (index, times) in (0..).zip(halvings).filter(|&(_, times)| times > 0) {
            self.textures[index] = shrink(self.textures[index].clone(), times);
            if let Some(texture) = self.textures.handle(index) {
                self.commit_state.invalidate_texture(texture);
            }
        }
    }

    /// From now on, commits generate mip maps for the images that materials use.
    pub fn enable_mipmaps(&mut self) {
        if !replace(&mut self.has_mipmaps, true) {
            self.commit_state.invalidate();
        }
    }

    pub fn remove_texture(&mut self, texture: Handle) -> EditResult {
        let texture = self.texture_index(texture)?;
        if self.materials.values().any(|material| material.textures().any(|(_, binding)| binding.texture == texture)) {
            return Err(EditError::InUse("texture", "a material"));
        }
        if self.scene_lights.values().any(|light| [light.desc.profile, light.desc.ies].contains(&Some(texture))) {
            return Err(EditError::InUse("texture", "a light"));
        }
        if self.grid_sequences.uses(texture) {
            return Err(EditError::InUse("texture", "a sequence of grids"));
        }
        if self.sky_texture == Some(texture) {
            return Err(EditError::InUse("texture", "the sky"));
        }
        self.commit_state.invalidate();
        self.textures.remove(texture);
        Ok(())
    }
}
