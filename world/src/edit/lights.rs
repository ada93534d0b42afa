//! Editing lights, the sky and the camera.

use super::{EditResult, find};
use crate::punctual::PunctualLight;
use crate::skies::ProceduralSky;
use crate::view::CameraSource;
use crate::{Handle, View, World};
use std::mem::replace;
use tandem_kernels::light::{LightKind, SkySettings};
use tandem_kernels::math::splat;
use tandem_tiles::TextureData;

impl World {
    pub fn lights(&self) -> Vec<Handle> {
        self.punctual_lights.iter().filter_map(|(index, _)| self.punctual_lights.handle(index)).collect()
    }

    fn new_light(&self, node: Option<Handle>, sources: Vec<LightKind>) -> EditResult<PunctualLight> {
        Ok(PunctualLight { node: node.map(|node| self.node_index(node)).transpose()?, sources })
    }

    pub fn add_light(&mut self, node: Option<Handle>, sources: Vec<LightKind>) -> EditResult<Handle> {
        let punctual = self.new_light(node, sources)?;
        self.commit_state.invalidate();
        Ok(self.punctual_lights.insert(punctual))
    }

    pub fn set_light(&mut self, light: Handle, node: Option<Handle>, sources: Vec<LightKind>) -> EditResult {
        let index = find(&self.punctual_lights, light, "light")?;
        let punctual = self.new_light(node, sources)?;
        if replace(&mut self.punctual_lights[index], punctual.clone()) != punctual {
            self.commit_state.invalidate();
        }
        Ok(())
    }

    pub fn remove_light(&mut self, light: Handle) -> EditResult {
        self.punctual_lights.remove(find(&self.punctual_lights, light, "light")?);
        self.commit_state.invalidate();
        Ok(())
    }

    pub fn set_sky(&mut self, sky: SkySettings) {
        let old = replace(&mut self.sky, sky);
        if old != sky {
            self.commit_state.invalidate();
        }
        if old.texture != sky.texture && replace(&mut self.owns_sky_texture, false) {
            self.textures.remove(old.texture);
        }
        self.procedural_sky = None;
    }

    /// Sets the sky to an image that the sky owns. `rotation` is in turns.
    pub fn set_owned_sky(&mut self, image: TextureData, strength: f32, rotation: f32) {
        let texture = self.add_texture(image).index;
        self.set_sky(SkySettings { color: splat(strength), texture, rotation });
        self.owns_sky_texture = true;
    }

    pub fn set_procedural_sky(&mut self, sky: ProceduralSky) {
        if self.procedural_sky != Some(sky) {
            self.set_generated_sky(sky, sky.image());
        }
    }

    /// Sets a procedural sky whose `image` has already been generated.
    pub(crate) fn set_generated_sky(&mut self, sky: ProceduralSky, image: TextureData) {
        match sky {
            ProceduralSky::Gradient(_) => self.set_owned_sky(image, 1.0, 0.0),
            ProceduralSky::Daylight(daylight) => {
                self.set_owned_sky(image, daylight.strength, (-daylight.azimuth / 360.0).rem_euclid(1.0))
            }
        }
        self.procedural_sky = Some(sky);
    }

    /// Sets a fixed camera, discarding any camera animation.
    pub fn set_view(&mut self, view: View) {
        self.camera = Some(CameraSource::Fixed(view));
        self.camera_path = None;
        self.lens_override = None;
    }
}
