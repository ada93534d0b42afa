//! Turns the [`Layer`]s for compositing into the renderer's passes, and names what comes back.

use super::Layer;
use crate::error::{Error, Result};
use std::sync::Arc;
use tandem_renderer::{Compositing, MatteSource, RenderOutput};
use tandem_world::World;
use tandem_world::settings::{Choice, Mode, Settings};

/// Each light group costs a render of its own.
const MAX_LIGHT_GROUPS: usize = 64;
/// In the renderer's order.
pub const COMPONENTS: [Layer; 3] = [Layer::Emitted, Layer::Direct, Layer::Indirect];

/// The names that go with a picture's passes. A part stores them, so the fields' names must not change.
#[derive(Clone, Default)]
#[cfg_attr(feature = "formats", derive(serde::Serialize, serde::Deserialize))]
pub struct PassNames {
    pub light_groups: Vec<String>,
    /// For each of [`matte_layers`], the name of each id from 1 on.
    pub mattes: Vec<Vec<String>>,
}

/// The Cryptomatte layers among `layers`, in the renderer's order.
pub fn matte_layers(layers: &[Layer]) -> impl Iterator<Item = Layer> {
    [Layer::CryptoObject, Layer::CryptoMaterial].into_iter().filter(|layer| layers.contains(layer))
}

pub fn has_components(layers: &[Layer]) -> bool {
    COMPONENTS.iter().any(|layer| layers.contains(layer))
}

/// Emitted, direct or indirect light, if the image has it.
pub fn component(image: &RenderOutput, layer: Layer) -> Option<&[[f32; 3]]> {
    let components = image.passes.light.last_chunk::<3>()?;
    Some(&components[COMPONENTS.iter().position(|&component| component == layer)?])
}

/// The passes that provide these layers of this world, or why it cannot have them.
pub fn plan(layers: &[Layer], world: &World, settings: &Settings) -> Result<(Compositing, Arc<PassNames>)> {
    let has_light_groups = layers.contains(&Layer::LightGroups);
    let mut compositing = Compositing { has_components: has_components(layers), ..Compositing::default() };
    let mode = settings.mode();
    if (has_light_groups || compositing.has_components) && !matches!(mode, Mode::Paths | Mode::Whitted) {
        return Err(Error::invalid(format!("layers of light do not work with the mode `{}`", mode.name())));
    }
    if has_light_groups {
        compositing.light_groups = world.light_groups(settings.background.is_some());
        if compositing.light_groups.iter().all(|group| group.is_default()) {
            return Err(Error::invalid(
                "the scene has no light groups: give a light, an emissive material or the sky a `light_group`",
            ));
        }
        let count = compositing.light_groups.len();
        if count > MAX_LIGHT_GROUPS {
            return Err(Error::invalid(format!("{count} light groups are past the limit of {MAX_LIGHT_GROUPS}")));
        }
    }
    let light_groups = compositing.light_groups.iter().map(|group| group.name().into()).collect();
    let mut names = PassNames { light_groups, mattes: Vec::new() };
    for layer in matte_layers(layers) {
        let (matte, source): (_, fn(_) -> _) = match layer {
            Layer::CryptoObject => (world.object_matte_names(), MatteSource::Instances),
            _ => (world.material_matte_names(), MatteSource::Materials),
        };
        compositing.mattes.push(source(matte.ids.into()));
        names.mattes.push(matte.names);
    }
    Ok((compositing, Arc::new(names)))
}

/// The passes that a merge of parts with these names fills. `None` if the names do not go with the layers.
#[cfg(feature = "formats")]
pub fn plan_merge(layers: &[Layer], names: &PassNames) -> Option<Compositing> {
    let mut compositing = Compositing { has_components: has_components(layers), ..Compositing::default() };
    if layers.contains(&Layer::LightGroups) {
        let groups = names.light_groups.iter().map(|name| tandem_world::description::LightGroup::new(name).ok());
        compositing.light_groups = groups.collect::<Option<_>>()?;
        let is_in_order = compositing.light_groups.is_sorted_by(|a, b| a < b);
        if !is_in_order || !(1..=MAX_LIGHT_GROUPS).contains(&compositing.light_groups.len()) {
            return None;
        }
    }
    // A merge casts no rays, so it needs no ids.
    compositing.mattes = matte_layers(layers).map(|_| MatteSource::Instances(Arc::default())).collect();
    (compositing.mattes.len() <= names.mattes.len()).then_some(compositing)
}
