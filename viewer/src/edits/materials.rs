//! Adds, copies and assigns materials, and binds their textures.

use super::presets::Preset;
use super::{BROKEN_TEXT, Editing, unused_name};
use crate::selection::{Item, Selection};
use anyhow::{Context, Result, ensure};
use nalgebra::Vector3;
use std::collections::HashSet;
use std::path::Path;
use tandem_formats::document::{DocPath, Element, SceneText, format_numbers, format_rounded, format_string};
use tandem_formats::outline::ADJUSTED;
use tandem_world::World;
use tandem_world::description::material::Slot;
use tandem_world::description::{Input, MaterialKind};
use tandem_world::texture::approximate_mean;

/// The kinds of procedural texture.
pub const PATTERNS: [&str; 4] = ["Checker", "Marble", "Turbulence", "Wood"];
/// How many times a new pattern repeats over its object's radius.
const PATTERN_FREQUENCY: f64 = 4.0;

#[derive(Clone)]
pub enum TextureChoice {
    /// An image, by its name in the scene.
    File(String),
    Pattern(&'static str),
    /// An entry of the scene's `textures`.
    Named(String),
    None,
    /// Whatever the model has.
    Own,
}

/// The entry of the scene's `materials` through which the selected material is edited. It may not exist yet.
pub struct MaterialEntry {
    /// In the world.
    pub index: u32,
    pub name: String,
    /// The node that the entry has to be assigned to, if its faces have no named material.
    unassigned_node: Option<DocPath>,
}

fn is_material_name(name: &str, text: &SceneText, world: &World) -> bool {
    text.get(&DocPath::of("materials").key(name)).is_some() || world.outline.material_names.contains(name)
}

impl MaterialEntry {
    pub fn of(selection: &Selection, text: &SceneText, world: &World) -> Option<Self> {
        let index = selection.material()?;
        if let Some(name) = world.outline.materials.get(&index) {
            return Some(Self { index, name: name.clone(), unassigned_node: None });
        }
        let node = selection.active()?;
        let path = node.path(world);
        // The text is ahead of the world until that has been reloaded.
        if let Some(name) = text.get(&path.field("material")).and_then(Element::string) {
            return Some(Self { index, name, unassigned_node: None });
        }
        // A new material would be assigned to the whole node, and so would hide any others.
        let instanced_count = world.materials_of_instances(node.node()?).len();
        let name = unused_name(node.name(world), |name| is_material_name(name, text, world));
        (selection.materials().len() <= 1 + instanced_count).then_some(Self {
            index,
            name,
            unassigned_node: Some(path),
        })
    }

    pub fn path(&self) -> DocPath {
        DocPath::of("materials").key(&self.name)
    }

    /// The variant that it starts as, which changes nothing.
    pub fn initial_variant(&self) -> &'static str {
        if self.unassigned_node.is_some() { MaterialKind::Diffuse.name() } else { ADJUSTED }
    }

    /// The values to set before it can be edited.
    pub fn missing_values(&self, text: &SceneText) -> Vec<(DocPath, String)> {
        let entry = text.get(&self.path()).is_none().then(|| (self.path(), format!("{}()", self.initial_variant())));
        let assignment = self.unassigned_node.as_ref().map(|node| (node.field("material"), format_string(&self.name)));
        entry.into_iter().chain(assignment).collect()
    }
}

impl Editing<'_> {
    /// Returns its name, which is `stem` if that is free.
    pub(super) fn add_material(&mut self, stem: &str, material: &str) -> Result<String> {
        let name = unused_name(stem, |name| is_material_name(name, self.text, self.world));
        self.set(&DocPath::of("materials").key(&name), material).map(|()| name)
    }

    /// Returns its name. An entry with the same text is reused.
    pub(super) fn add_texture(&mut self, stem: &str, texture: &str) -> Result<String> {
        let path_of = |name: &str| DocPath::of("textures").key(name);
        let name = unused_name(stem, |name| self.get(&path_of(name)).is_some_and(|other| other.text() != texture));
        self.set(&path_of(&name), texture).map(|()| name)
    }

    fn selected_entry(&mut self, selection: &Selection) -> Result<MaterialEntry> {
        let entry =
            MaterialEntry::of(selection, self.text, self.world).context("select an object that has a material")?;
        for (path, value) in entry.missing_values(self.text) {
            self.set(&path, &value)?;
        }
        Ok(entry)
    }

    fn radius_of_active(&self, selection: &Selection) -> f64 {
        let bounds = self.world.bounds_of(selection.active().and_then(Item::node));
        let radius = 0.5 * Vector3::from(bounds.extent()).max();
        if radius.is_normal() && radius > 0.0 { radius.into() } else { self.world.initial_radius().into() }
    }

    fn assign(&mut self, selection: &Selection, name: &str) -> Result<()> {
        let has_shape = |&node: &u32| {
            let path = Item::Node(node).path(self.world);
            self.get(&path.field("shape")).is_some() || !self.world.materials_of_node(node).is_empty()
        };
        let nodes = Vec::from_iter(selection.items().iter().filter_map(|item| item.node()).filter(has_shape));
        ensure!(!nodes.is_empty(), "select an object, or a part of a model, that has a shape");
        for node in nodes {
            self.set(&Item::Node(node).path(self.world).field("material"), &format_string(name))?;
        }
        Ok(())
    }

    /// Adds a copy of the scene's or a model's material, with its textures, and returns its name.
    fn copy_material(&mut self, name: &str, stem: &str) -> Result<String> {
        let original = self.get(&DocPath::of("materials").key(name)).map(Element::text_with_comments);
        let copy = SceneText::new(original.unwrap_or(format!("{ADJUSTED}()")));
        let root = copy.root().context(BROKEN_TEXT)?;
        let copy_name = self.add_material(stem, root.text())?;
        if root.variant() == ADJUSTED && root.field("from").is_none() {
            self.set(&DocPath::of("materials").key(&copy_name).field("from"), &format_string(name))?;
        }
        Ok(copy_name)
    }

    fn active_name(&self, selection: &Selection) -> Result<String> {
        Ok(selection.active().context("select an object")?.name(self.world).into())
    }

    pub fn assign_new_material(&mut self, selection: &Selection) -> Result<()> {
        let name = self.add_material(&self.active_name(selection)?, "Principled()")?;
        self.assign(selection, &name)
    }

    /// A node can name only the scene's materials, so a model's is copied.
    pub fn assign_material(&mut self, selection: &Selection, name: &str) -> Result<()> {
        let name =
            if self.world.named_materials.contains_key(name) { name.into() } else { self.copy_material(name, name)? };
        self.assign(selection, &name)
    }

    /// Gives the selection a copy of its material that nothing else uses.
    pub fn make_material_own(&mut self, selection: &Selection) -> Result<()> {
        ensure!(selection.materials().len() <= 1, "this has several materials; click again to select one part of it");
        let entry =
            MaterialEntry::of(selection, self.text, self.world).context("select an object that has a material")?;
        if entry.unassigned_node.is_some() {
            return self.selected_entry(selection).map(drop);
        }
        let name = self.copy_material(&entry.name, &self.active_name(selection)?)?;
        self.assign(selection, &name)
    }

    /// Replaces the selected material, wherever it is used.
    pub fn apply_preset(&mut self, selection: &Selection, preset: &Preset) -> Result<()> {
        let path = self.selected_entry(selection)?.path();
        let (material, textures) = preset.for_radius(self.radius_of_active(selection)).context(BROKEN_TEXT)?;
        self.set(&path, &material)?;
        for texture in textures {
            let name = self.add_texture(&texture.name, &texture.text)?;
            self.set(&path.field(texture.field), &format_string(&name))?;
        }
        Ok(())
    }

    pub fn set_texture(&mut self, selection: &Selection, slot: Slot, choice: &TextureChoice) -> Result<()> {
        let entry = self.selected_entry(selection)?;
        let field = entry.path().field(slot.texture_field.context("this input takes no texture")?);
        let value_field = entry.path().field(slot.param.name);
        let name = match choice {
            TextureChoice::Named(name) => name.clone(),
            TextureChoice::File(file) => {
                let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
                let kind = if slot.input.is_volumetric() { "Grid" } else { "Image" };
                self.add_texture(&stem, &format!("{kind}(file: {})", format_string(file)))?
            }
            TextureChoice::Pattern(kind) => {
                let scale = super::round_length(PATTERN_FREQUENCY / self.radius_of_active(selection));
                self.add_texture(&kind.to_lowercase(), &format!("{kind}(scale: {})", format_numbers(&[scale])))?
            }
            TextureChoice::Own => {
                self.remove(&value_field)?;
                return self.remove(&field);
            }
            TextureChoice::None => return self.remove_texture(&entry, slot, &field),
        };
        // A value would multiply the texture.
        if !slot.param.is_required && !slot.input.is_volumetric() {
            self.remove(&value_field)?;
        }
        self.set(&field, &format_string(&name))
    }

    /// A colour or a roughness takes the texture's mean, so that the material looks much the same.
    fn remove_texture(&mut self, entry: &MaterialEntry, slot: Slot, field: &DocPath) -> Result<()> {
        let desc = &self.world.materials[entry.index];
        let image = desc.texture(slot.input).filter(|binding| self.world.textures[binding.texture].format.is_image());
        if let (Some(binding), Input::Color | Input::Roughness | Input::Metallic) = (image, slot.input) {
            let mean = approximate_mean(&self.world.textures[binding.texture], |texel| texel).cast::<f64>();
            let mean = if slot.input == Input::Color { mean } else { Vector3::repeat(mean[binding.channel as usize]) };
            let value = mean.component_mul(&desc.value(slot.input).vector()).map(|channel| channel.min(1.0));
            let components = &value.as_slice()[..slot.param.param_type.components()];
            self.set(&entry.path().field(slot.param.name), &format_rounded(components, 1.0))?;
        }
        let is_adjustment = self.get(&entry.path()).is_some_and(|entry| entry.variant() == ADJUSTED);
        if is_adjustment { self.set(field, "None") } else { self.remove(field) }
    }

    /// Removes the scene's materials that nothing uses, and then its textures. Returns how many that was.
    pub fn remove_unused_materials(&mut self) -> Result<usize> {
        let mut count = 0;
        for map in [DocPath::of("materials"), DocPath::of("textures")] {
            let used = strings_in(self.text);
            let names = self.get(&map).into_iter().flat_map(Element::members).map(|entry| entry.name().to_string());
            let is_used = |name: &String| used.contains(name) || self.world.outline.material_names.contains(name);
            for name in Vec::from_iter(names.filter(|name| !is_used(name))) {
                self.remove(&map.key(&name))?;
                count += 1;
            }
        }
        Ok(count)
    }
}

/// All the strings in a scene that could refer to a material or a texture.
fn strings_in(text: &SceneText) -> HashSet<String> {
    let mut strings = HashSet::new();
    let mut pending = Vec::from_iter(text.root());
    while let Some(element) = pending.pop() {
        if element.name() != "name" {
            strings.extend(element.text().ends_with(['"', '#']).then(|| element.string()).flatten());
        }
        pending.extend(element.members());
    }
    strings
}
