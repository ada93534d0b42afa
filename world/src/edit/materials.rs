//! Editing materials and textures.

use super::{EditError, EditResult, find};
use crate::commit::instance_flags;
use crate::images::{self, Role};
use crate::{Diagnostic, Handle, World};
use std::mem::replace;
use std::path::Path;
use tandem_kernels::material::Material;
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

    pub fn add_material(&mut self, material: Material) -> Handle {
        self.commit_state.invalidate();
        self.materials.insert(material)
    }

    pub fn set_material(&mut self, handle: Handle, material: Material) -> EditResult {
        let index = self.material_index(handle)?;
        let old = replace(&mut self.materials[index], material);
        if (old.emits(), instance_flags(&old)) != (material.emits(), instance_flags(&material)) {
            self.commit_state.invalidate_instances();
        } else if old != material {
            self.commit_state.invalidate();
        }
        Ok(())
    }

    pub fn remove_material(&mut self, material: Handle) -> EditResult {
        let material = self.material_index(material)?;
        if self.renderables().any(|renderable| renderable.material == material) {
            return Err(EditError::InUse("material", "a node"));
        }
        if self.meshes.values().any(|mesh| mesh.materials.contains(&material)) {
            return Err(EditError::InUse("material", "a mesh"));
        }
        self.commit_state.invalidate();
        self.materials.remove(material);
        Ok(())
    }

    pub fn add_texture(&mut self, texture: TextureData) -> Handle {
        self.commit_state.invalidate();
        self.textures.insert(texture)
    }

    pub fn load_texture(&mut self, path: &Path, role: Role) -> Result<Handle, Diagnostic> {
        let memory = self.memory_budget();
        memory
            .reserve(images::estimate(path, role).1, "this image")
            .map_err(|message| Diagnostic::in_file(path, message))?;
        let texture = images::load(path, role, &memory)?;
        self.add_input_file(path);
        Ok(self.add_texture(texture))
    }

    pub fn set_texture(&mut self, texture: Handle, data: TextureData) -> EditResult {
        let index = self.texture_index(texture)?;
        if self.textures[index].format.is_pattern() != data.format.is_pattern() {
            return Err(EditError::Invalid("an image cannot become a pattern, nor a pattern an image".into()));
        }
        self.textures[index] = data;
        self.commit_state.invalidate_texture(texture);
        Ok(())
    }

    /// The texture's index and data, for uses that need an image. Fails for a procedural pattern.
    pub fn image(&self, texture: Handle) -> EditResult<(u32, &TextureData)> {
        let index = self.texture_index(texture)?;
        let image = &self.textures[index];
        if image.format.is_pattern() {
            return Err(EditError::Invalid("this needs an image, not a pattern".into()));
        }
        Ok((index, image))
    }

    /// Downscales the largest textures until all of them fit in the budget.
    pub fn fit_textures(&mut self, mebibytes: u32) {
        let bytes = |texture: &TextureData| (texture.texel_count() * TextureData::texel_bytes(texture.format)) as u64;
        let halvings = images::plan_halvings(self.textures.slots().map(|it| it.map_or(0, bytes)).collect(), mebibytes);
        for (index, times) in (0..).zip(halvings).filter(|&(_, times)| times > 0) {
            self.textures[index] = images::shrink(self.textures[index].clone(), times);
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
        if self.materials.values().any(|it| it.maps.iter().chain([&it.opacity_map]).any(|map| map.texture == texture)) {
            return Err(EditError::InUse("texture", "a material"));
        }
        if self.punctual_lights.values().any(|light| light.profiles().any(|profile| profile == texture)) {
            return Err(EditError::InUse("texture", "a light"));
        }
        if self.sky.texture == texture {
            return Err(EditError::InUse("texture", "the sky"));
        }
        self.commit_state.invalidate();
        self.textures.remove(texture);
        Ok(())
    }
}
