//! Aims and places lights by points on surfaces.

use super::Editing;
use crate::selection::Item;
use anyhow::{Context, Result, ensure};
use nalgebra::Vector3;
use tandem_formats::document::{DocPath, format_rounded};
use tandem_world::Affine;
use tandem_world::description::LightKind;

impl Editing<'_> {
    /// Returns the light's path and kind, and the transform into its parent's space.
    fn editable_light(&self, light: u32) -> Result<(DocPath, LightKind, Affine)> {
        let item = Item::Light(light);
        ensure!(item.owner(self.world).is_none(), "a model's light is moved with its part");
        let from_world = self.world.to_world(item.parent(self.world)).try_inverse();
        let kind = self.world.scene_lights[light].desc.kind;
        Ok((item.path(self.world), kind, from_world.context("its parent has no size at this time")?))
    }

    pub fn aim_light(&mut self, light: u32, target: Vector3<f64>) -> Result<()> {
        let (path, kind, from_world) = self.editable_light(light)?;
        ensure!(!matches!(kind, LightKind::Point | LightKind::Sun), "only a spot or an area light is aimed at a point");
        self.remove(&path.field("up"))?;
        let magnitude = self.world.initial_radius().into();
        self.set(&path.field("look_at"), &format_rounded(from_world.transform_point(target).as_slice(), magnitude))
    }

    /// Moves a light along `towards_light` from a point, at the distance that it had, and aims it there.
    pub fn place_light(&mut self, light: u32, point: Vector3<f64>, towards_light: Vector3<f64>) -> Result<()> {
        let (path, kind, from_world) = self.editable_light(light)?;
        if kind == LightKind::Sun {
            let direction = -(from_world.linear * towards_light).normalize();
            return self.set(&path.field("direction"), &format_rounded(direction.as_slice(), 1.0));
        }
        let radius = f64::from(self.world.initial_radius());
        let distance = (self.world.light_position(light).context("the light is hidden")? - point).norm();
        let position = from_world.transform_point(point + distance.max(0.1 * radius) * towards_light);
        self.set(&path.field("position"), &format_rounded(position.as_slice(), radius))?;
        if kind == LightKind::Point { Ok(()) } else { self.aim_light(light, point) }
    }
}
