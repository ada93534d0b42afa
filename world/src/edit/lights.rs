//! Lights, the sky and the camera.

use super::{Edit, find};
use crate::lamps::Lamp;
use crate::{Handle, View, World, images};
use std::mem::replace;
use tandem_kernels::light::{SkyLook, Source};
use tandem_kernels::math::{Rgb, splat};

impl World {
    pub fn lights(&self) -> Vec<Handle> {
        self.lamps.iter().filter_map(|(index, _)| self.lamps.handle(index)).collect()
    }

    fn lamp(&self, node: Option<Handle>, source: Source) -> Edit<Lamp> {
        Ok(Lamp { node: node.map(|node| self.node_index(node)).transpose()?, source })
    }

    pub fn add_light(&mut self, node: Option<Handle>, source: Source) -> Edit<Handle> {
        let lamp = self.lamp(node, source)?;
        self.changes.mark();
        Ok(self.lamps.insert(lamp))
    }

    pub fn set_light(&mut self, light: Handle, node: Option<Handle>, source: Source) -> Edit {
        let (index, lamp) = (find(&self.lamps, light, "light")?, self.lamp(node, source)?);
        if replace(&mut self.lamps[index], lamp) != lamp {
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
        self.gradient = None;
    }

    /// From the zenith, by the horizon, to the ground.
    pub fn set_gradient_sky(&mut self, colors: [Rgb; 3]) {
        if self.gradient != Some(colors) {
            let texture = self.add_texture(images::gradient(colors)).index;
            self.set_sky(SkyLook { color: splat(1.0), texture, rotation: 0.0 });
            (self.gradient, self.sky_is_private) = (Some(colors), true);
        }
    }

    /// Its path no longer moves it.
    pub fn set_view(&mut self, view: View) {
        (self.view, self.camera_path) = (Some(view), None);
    }
}
