//! Lights, the sky and the camera.

use super::{Edit, find};
use crate::lamps::Lamp;
use crate::skies::Recipe;
use crate::view::Viewpoint;
use crate::{Handle, View, World};
use std::mem::replace;
use tandem_kernels::light::{SkyLook, Source};
use tandem_kernels::math::splat;
use tandem_tiles::TextureData;

impl World {
    pub fn lights(&self) -> Vec<Handle> {
        self.lamps.iter().filter_map(|(index, _)| self.lamps.handle(index)).collect()
    }

    fn lamp(&self, node: Option<Handle>, sources: Vec<Source>) -> Edit<Lamp> {
        Ok(Lamp { node: node.map(|node| self.node_index(node)).transpose()?, sources })
    }

    pub fn add_light(&mut self, node: Option<Handle>, sources: Vec<Source>) -> Edit<Handle> {
        let lamp = self.lamp(node, sources)?;
        self.changes.mark();
        Ok(self.lamps.insert(lamp))
    }

    pub fn set_light(&mut self, light: Handle, node: Option<Handle>, sources: Vec<Source>) -> Edit {
        let (index, lamp) = (find(&self.lamps, light, "light")?, self.lamp(node, sources)?);
        if replace(&mut self.lamps[index], lamp.clone()) != lamp {
            self.changes.mark();
        }
        Ok(())
    }

    pub fn remove_light(&mut self, light: Handle) -> Edit {
        self.lamps.remove(find(&self.lamps, light, "light")?);
        self.changes.mark();
        Ok(())
    }

    pub fn set_sky(&mut self, sky: SkyLook) {
        let old = replace(&mut self.sky, sky);
        if old != sky {
            self.changes.mark();
        }
        if old.texture != sky.texture && replace(&mut self.sky_is_private, false) {
            self.textures.remove(old.texture);
        }
        self.sky_recipe = None;
    }

    /// With an image that nothing else uses. `rotation` is in turns.
    pub fn set_own_sky(&mut self, image: TextureData, strength: f32, rotation: f32) {
        let texture = self.add_texture(image).index;
        self.set_sky(SkyLook { color: splat(strength), texture, rotation });
        self.sky_is_private = true;
    }

    pub fn make_sky(&mut self, recipe: Recipe) {
        if self.sky_recipe != Some(recipe) {
            self.set_made_sky(recipe, recipe.image());
        }
    }

    pub(crate) fn set_made_sky(&mut self, recipe: Recipe, image: TextureData) {
        match recipe {
            Recipe::Gradient(_) => self.set_own_sky(image, 1.0, 0.0),
            Recipe::Daylight(day) => self.set_own_sky(image, day.strength, (-day.azimuth / 360.0).rem_euclid(1.0)),
        }
        self.sky_recipe = Some(recipe);
    }

    /// Its path no longer moves it.
    pub fn set_view(&mut self, view: View) {
        (self.view, self.camera_path, self.lens) = (Some(Viewpoint::Fixed(view)), None, None);
    }
}
