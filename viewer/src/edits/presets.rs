//! The library of materials, which is the scene `presets.ron`.

use tandem_formats::document::{DocPath, Element, SceneText, format_rounded};
use tandem_world::description::MaterialKind;

pub const SCENE: &str = include_str!("presets.ron");

#[derive(Clone)]
pub struct Preset {
    pub name: String,
}

/// A texture that a preset needs.
pub struct PresetTexture {
    /// The material's field that names it.
    pub field: &'static str,
    pub name: String,
    pub text: String,
}

pub fn all() -> Vec<Preset> {
    let scene = SceneText::new(SCENE);
    let materials = scene.get(&DocPath::of("materials")).into_iter().flat_map(Element::members);
    // The last is the previews' floor.
    let mut presets = Vec::from_iter(materials.map(|material| Preset { name: material.name().into() }));
    presets.pop();
    presets
}

/// Multiplies a field of a value by `factor`, if it has that field.
fn scale_field(text: &mut SceneText, field: &'static str, factor: f64) -> Option<()> {
    let Some(numbers) = text.get(&DocPath::of(field)).and_then(Element::numbers) else { return Some(()) };
    let scaled = Vec::from_iter(numbers.iter().map(|number| number * factor));
    text.set(&DocPath::of(field), &format_rounded(&scaled, 10.0 * scaled.iter().copied().fold(0.0, f64::max)))
}

impl Preset {
    /// The material's text and its textures, for an object of this radius.
    pub fn for_radius(&self, radius: f64) -> Option<(String, Vec<PresetTexture>)> {
        let scene = SceneText::new(SCENE);
        let mut material = SceneText::new(scene.get(&DocPath::of("materials").key(&self.name))?.text());
        for (field, factor) in
            [("absorption", radius.recip()), ("scattering", radius.recip()), ("subsurface_scale", radius)]
        {
            scale_field(&mut material, field, factor)?;
        }
        let mut textures = Vec::new();
        for field in MaterialKind::Principled.slots().filter_map(|slot| slot.texture_field) {
            let Some(name) = material.get(&DocPath::of(field)).and_then(Element::string) else { continue };
            let mut texture = SceneText::new(scene.get(&DocPath::of("textures").key(&name))?.text());
            scale_field(&mut texture, "scale", radius.recip())?;
            textures.push(PresetTexture { field, name, text: texture.as_str().into() });
        }
        Some((material.as_str().into(), textures))
    }
}
