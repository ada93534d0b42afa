//! Materials and textures.

use super::{Edit, EditError, find};
use crate::{Handle, World};
use std::mem::replace;
use tandem_kernels::material::Material;
use tandem_tiles::TextureData;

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
