//! Editing lights and the sky.

use super::{EditError, EditResult, find};
use crate::description::{LightDesc, SkyDesc, SkyKind};
use crate::scene::{SceneLight, World};
use crate::{Handle, skies};
use std::mem::replace;
use tandem_tiles::TextureData;

impl World {
    pub fn lights(&self) -> Vec<Handle> {
        self.scene_lights.iter().filter_map(|(index, _)| self.scene_lights.handle(index)).collect()
    }

    fn new_light(&self, node: Option<Handle>, desc: LightDesc<Handle>) -> EditResult<SceneLight> {
        desc.check().map_err(EditError::Invalid)?;
        let index_of = |texture: Option<Handle>| texture.map(|texture| Ok(self.image(texture)?.0)).transpose();
        let profile = index_of(desc.profile)?;
        let ies = index_of(desc.ies)?;
        let node = node.map(|node| self.node_index(node)).transpose()?;
        Ok(SceneLight { node, desc: desc.with_textures(profile, ies) })
    }

    pub fn add_light(&mut self, node: Option<Handle>, desc: LightDesc<Handle>) -> EditResult<Handle> {
        let light = self.new_light(node, desc)?;
        self.commit_state.invalidate_lights();
        Ok(self.scene_lights.insert(light))
    }

    pub fn set_light(&mut self, light: Handle, node: Option<Handle>, desc: LightDesc<Handle>) -> EditResult {
        let index = find(&self.scene_lights, light, "light")?;
        let light = self.new_light(node, desc)?;
        self.replace_light(index, light);
        Ok(())
    }

    /// `light` must have been checked.
    pub fn replace_light(&mut self, index: u32, light: SceneLight) {
        if self.scene_lights[index] != light {
            self.scene_lights[index] = light;
            self.commit_state.invalidate_lights();
        }
    }

    pub fn remove_light(&mut self, light: Handle) -> EditResult {
        self.scene_lights.remove(find(&self.scene_lights, light, "light")?);
        self.commit_state.invalidate_lights();
        Ok(())
    }

    pub fn sky(&self) -> &SkyDesc {
        &self.sky
    }

    /// Makes snapshots hold a copy of the sky's image that is blurred over this angle, in degrees.
    pub fn set_background_blur(&mut self, degrees: f32) {
        if replace(&mut self.background_blur, degrees) != degrees {
            self.commit_state.invalidate();
        }
    }

    /// Sets a uniform or a procedural sky, which must have been checked.
    pub fn set_sky(&mut self, sky: SkyDesc) {
        if sky != self.sky {
            match skies::generate(&sky) {
                Some(image) => self.set_sky_with_image(sky, image),
                None => self.replace_sky(sky, None),
            }
        }
    }

    /// Like [`Self::set_sky`], but keeps the environment map's index. An image or a cube, which must be the kind of
    /// the current sky, keeps the map itself.
    pub fn update_sky(&mut self, sky: SkyDesc) {
        let own_texture = if self.owns_sky_texture { self.sky_texture } else { None };
        let Some(texture) = own_texture.and_then(|texture| self.textures.handle(texture)) else {
            return self.set_sky(sky);
        };
        if sky.kind == SkyKind::Uniform {
            return self.set_sky(sky);
        }
        if !skies::have_same_image(&sky, &self.sky)
            && let Some(image) = skies::generate(&sky)
        {
            self.textures[texture.index] = image;
            self.commit_state.invalidate_texture(texture);
        }
        self.replace_sky(sky, Some(texture.index));
    }

    /// Sets a sky and its environment map, which is removed with it.
    pub fn set_sky_with_image(&mut self, sky: SkyDesc, image: TextureData) {
        let texture = self.add_texture(image).index;
        self.set_sky_with_own_texture(sky, texture);
    }

    /// Like [`Self::set_sky_with_image`], for an image that has been added already.
    pub fn set_sky_with_own_texture(&mut self, sky: SkyDesc, texture: u32) {
        self.replace_sky(sky, Some(texture));
        self.owns_sky_texture = true;
    }

    /// Sets a sky whose environment map stays in the world when the sky is replaced.
    pub fn set_sky_with_shared_texture(&mut self, sky: SkyDesc, texture: Handle) -> EditResult {
        let (texture, _) = self.image(texture)?;
        self.replace_sky(sky, Some(texture));
        Ok(())
    }

    fn replace_sky(&mut self, sky: SkyDesc, texture: Option<u32>) {
        let old_texture = replace(&mut self.sky_texture, texture);
        if sky != self.sky || texture != old_texture {
            self.commit_state.invalidate();
        }
        self.sky = sky;
        if texture != old_texture {
            self.sky_background = None;
        }
        if texture != old_texture
            && replace(&mut self.owns_sky_texture, false)
            && let Some(old_texture) = old_texture
        {
            self.textures.remove(old_texture);
        }
    }
}
