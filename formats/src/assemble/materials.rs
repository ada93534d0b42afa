//! Adds a scene file's materials and textures, and the materials of its assets.

use super::WorldBuilder;
use super::grids::GridFile;
use super::shader_graphs::{GraphUse, NamedGraph};
use crate::Diagnostic;
use crate::asset::Asset;
use crate::diagnostic::{ENERGY_GAIN_WARNING, missing_texture_warning, quoted, suggestion};
use crate::images::Role;
use crate::scene_file::{self as file, Located, Source, color, vector};
use std::sync::Arc;
use tandem_world::description::material::Adjustment;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, NamedMetal, TextureBinding, TextureKind};
use tandem_world::memory::Cost;
use tandem_world::outline::{MaterialSource, TextureFixup};
use tandem_world::texture::{PatternDesc, PatternKind};
use tandem_world::{DEFAULT_MATERIAL, VERTEX_COLOR_MATERIAL, World};

/// An entry of the scene's `textures`.
#[derive(Clone)]
pub struct NamedTexture {
    binding: TextureBinding<TextureSource>,
    /// Normal map strength or bump height.
    strength: Option<f32>,
}

#[derive(Clone)]
enum TextureSource {
    /// An image is loaded only if a material uses it, and is decoded for that use.
    File {
        name: String,
        premultiply: bool,
    },
    /// A texture index.
    Pattern(u32),
    Grid(GridFile),
    Graph(Arc<NamedGraph>),
}

impl NamedTexture {
    pub fn as_graph(&self) -> Option<Arc<NamedGraph>> {
        if let TextureSource::Graph(graph) = &self.binding.texture { Some(graph.clone()) } else { None }
    }
}

/// An `Adjusted` material, which waits for the models to be read.
pub struct PendingAdjustment {
    adjustment: Adjustment,
    texture_names: Vec<(Input, String)>,
    base_name: Option<String>,
    location: Diagnostic,
    pub is_used: bool,
}

/// Gives a metal the optical constants that its `name` stands for.
pub fn with_metal(desc: MaterialDesc, metal: Option<NamedMetal>) -> Result<MaterialDesc, &'static str> {
    if desc.kind != MaterialKind::Metal {
        return Ok(desc);
    }
    match (metal, desc.given(Input::Eta), desc.given(Input::K)) {
        (Some(metal), None, None) => {
            let [eta, k] = metal.complex_ior();
            Ok(desc.with(Input::Eta, eta).with(Input::K, k))
        }
        (None, Some(_), Some(_)) => Ok(desc),
        _ => Err("a metal has either a `name`, such as Gold, or both `eta` and `k`"),
    }
}

/// Applies a fixup to a material, and records it so that a live edit can apply it again.
pub fn fix_texture(world: &mut World, material: u32, fixup: TextureFixup) {
    fixup.apply(&mut world.materials[material]);
    if let Some(source) = world.outline.material_sources.get_mut(&material) {
        source.fixups.push(fixup);
    }
}

impl WorldBuilder<'_> {
    pub(super) fn add_texture<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Texture<'s>>,
    ) -> Result<(), Diagnostic> {
        let texture = self.named_texture(source, located)?;
        if self.textures.insert(name.into(), texture).is_some() {
            return Err(source.error(located, format!("there is already a texture named {}", quoted(name))));
        }
        Ok(())
    }

    fn named_texture<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Texture<'s>>,
    ) -> Result<NamedTexture, Diagnostic> {
        let (kind, colors, scale, relief, octaves, distortion) = match source.parse(located)? {
            file::Texture::Image {
                file,
                scale,
                rotation,
                offset,
                wrap,
                nearest,
                uv_set,
                channel,
                triplanar,
                premultiply,
                relief,
            } => {
                source.record_input(&file);
                let mut binding = TextureBinding::new(TextureSource::File { name: file, premultiply });
                binding.scale = scale.map_or(binding.scale, |scale| scale.map(|factor| factor.0 as f32));
                binding.offset = offset.map(|offset| offset.0 as f32);
                binding.rotation = rotation.0 as f32;
                binding.wrap = wrap.map(Into::into);
                binding.is_nearest = nearest;
                binding.uv_set = uv_set;
                binding.channel = channel as u32;
                binding.is_triplanar = triplanar;
                return Ok(NamedTexture { binding, strength: relief.map(|relief| relief.0 as f32) });
            }
            file::Texture::Grid { file, name, fps, fit } => {
                source.record_input(&file);
                let grid = GridFile { file, name, fps: fps.map(|fps| fps.0), is_fitted: fit.unwrap_or(true) };
                return Ok(NamedTexture { binding: TextureBinding::new(TextureSource::Grid(grid)), strength: None });
            }
            file::Texture::Graph { nodes, bounds } => {
                let code = self.compile_graph(source, located, &nodes)?;
                let is_triplanar = !code.reads_tangents();
                let bounds = bounds.map(|corners| corners.map(vector));
                let graph = Arc::new(NamedGraph { code, bounds, location: source.error(located, "") });
                let binding = TextureBinding { is_triplanar, ..TextureBinding::new(TextureSource::Graph(graph)) };
                return Ok(NamedTexture { binding, strength: None });
            }
            file::Texture::Checker { colors, scale, relief } => {
                (PatternKind::Checker, colors, scale, relief, None, None)
            }
            file::Texture::Turbulence { colors, scale, relief, octaves } => {
                (PatternKind::Turbulence, colors, scale, relief, octaves, None)
            }
            file::Texture::Marble { colors, scale, relief, octaves, distortion } => {
                (PatternKind::Marble, colors, scale, relief, octaves, distortion)
            }
            file::Texture::Wood { colors, scale, relief, octaves, distortion } => {
                (PatternKind::Wood, colors, scale, relief, octaves, distortion)
            }
        };
        let mut pattern = PatternDesc::new(kind);
        pattern.colors = colors.map_or(pattern.colors, |colors| colors.map(color));
        pattern.octaves = octaves.map_or(pattern.octaves, |octaves| octaves.0);
        pattern.distortion = distortion.map_or(pattern.distortion, |distortion| distortion.0 as f32);
        let mut binding = TextureBinding::new(TextureSource::Pattern(self.images.add(pattern.texture())));
        binding.scale = scale.map_or(binding.scale, |scale| [scale.0 as f32; 2]);
        Ok(NamedTexture { binding, strength: relief.map(|relief| relief.0 as f32) })
    }

    /// Adds a named scene material and requests its textures. An `Adjusted` material is applied later, by
    /// [`Self::asset_material`] or [`Self::finish_adjustments`].
    pub(super) fn add_material<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Material>,
    ) -> Result<(), Diagnostic> {
        let error = |why: &str| source.error(located, why);
        if self.world.named_materials.contains_key(name) || self.adjustments.contains_key(name) {
            return Err(error(&format!("there is already a material named {}", quoted(name))));
        }
        let file::Material { mut desc, texture_names, is_adjustment, base_name, removed_textures, metal } =
            source.parse(located)?;
        for (input, texture_name) in texture_names.iter().cloned() {
            self.bind_texture(source, located, &mut desc, input, texture_name)?;
        }
        if is_adjustment {
            let pending = PendingAdjustment {
                adjustment: Adjustment { overrides: desc, removed_textures },
                texture_names: texture_names.clone(),
                base_name: base_name.clone(),
                location: error(""),
                is_used: false,
            };
            self.adjustments.insert(name.into(), pending);
            let Some(base_name) = base_name else { return Ok(()) };
            self.copied_materials.insert(base_name, None);
            // Nodes need the copy's index before the model has been read.
            desc = MaterialDesc::grey();
        }
        let desc = with_metal(desc, metal).map_err(error)?;
        if desc.gains_energy() {
            self.warnings.push(error(ENERGY_GAIN_WARNING));
        }
        source.reserve(located, Cost::materials(1), "this material")?;
        let handle = self.world.materials.insert(desc);
        self.world.named_materials.insert(name.into(), handle);
        self.unused_materials.get_mut().insert(name.into(), error(""));
        self.add_to_outline(handle.index, name, texture_names);
        Ok(())
    }

    /// Records a material's name and, for the editor, its description as it is now.
    fn add_to_outline(&mut self, index: u32, name: &str, texture_names: Vec<(Input, String)>) {
        self.world.outline.materials.insert(index, name.into());
        if self.cache.is_retaining() {
            let base = self.world.materials[index].clone();
            let source = MaterialSource { base, texture_names, adjustment: None, base_name: None, fixups: Vec::new() };
            self.world.outline.material_sources.insert(index, source);
        }
    }

    /// Makes the material at `index` an adjustment of `base`.
    fn adjust(&mut self, index: u32, base: MaterialDesc, pending: &PendingAdjustment) {
        self.world.materials[index] = pending.adjustment.apply(base.clone());
        if let Some(source) = self.world.outline.material_sources.get_mut(&index) {
            source.base = base;
            source.texture_names.clone_from(&pending.texture_names);
            source.adjustment = Some(pending.adjustment.clone());
            source.base_name.clone_from(&pending.base_name);
        }
    }

    /// Fills in the copies of the models' materials, and warns of each adjustment that has found no material. That is
    /// no error, because exporting a model again can easily rename one.
    pub(super) fn finish_adjustments(&mut self) {
        for (name, pending) in std::mem::take(&mut self.adjustments) {
            let base_name = pending.base_name.as_ref().unwrap_or(&name);
            let base = pending.base_name.as_ref().and_then(|name| self.copied_materials.get(name)?.clone());
            if let Some(base) = base {
                self.adjust(self.world.named_materials[&name].index, base, &pending);
            } else if !pending.is_used {
                let hint = suggestion(base_name, &self.world.outline.material_names);
                let why = format!("no model has a material named {} to adjust{hint}", quoted(base_name));
                self.warnings.push(pending.location.with_message(why));
            }
        }
    }

    /// `name` is an entry of the scene's `textures`, or else a file.
    fn bind_texture<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Material>,
        material: &mut MaterialDesc,
        input: Input,
        name: String,
    ) -> Result<(), Diagnostic> {
        if self.ignores(input) {
            source.record_input(&name);
            return Ok(());
        }
        let NamedTexture { binding, strength } = match self.textures.get(&name) {
            Some(named) => named.clone(),
            None => {
                let file = match GridFile::named_directly(&name) {
                    Some(grid) => TextureSource::Grid(grid),
                    None => TextureSource::File { name, premultiply: false },
                };
                NamedTexture { binding: TextureBinding::new(file), strength: None }
            }
        };
        let kind = match binding.texture {
            TextureSource::File { .. } => TextureKind::Image,
            TextureSource::Pattern(_) => TextureKind::Pattern,
            TextureSource::Grid(_) => TextureKind::Grid,
            TextureSource::Graph(_) => TextureKind::Graph,
        };
        binding.check(input, kind).map_err(|why| source.error(located, why))?;
        if kind == TextureKind::Graph && input == Input::Opacity && material.is_thin_walled() {
            return Err(source.error(located, "a thin wall's opacity cannot be a graph; its `transmission` can"));
        }
        let texture = match &binding.texture {
            TextureSource::Pattern(index) => *index,
            TextureSource::Grid(grid) => self.grid_texture(source, located, grid, input)?,
            TextureSource::Graph(graph) => {
                self.graph_texture(graph, if input.is_volumetric() { GraphUse::Volume } else { GraphUse::Surface })
            }
            TextureSource::File { name: file, premultiply } => {
                let Some(image) = source.find_image(file) else {
                    self.warnings.push(source.error(located, missing_texture_warning(file)));
                    return Ok(());
                };
                let role = if *premultiply && input.is_color() { Role::Premultiplied } else { Role::of(input) };
                self.images.index_of(image, role)
            }
        };
        material.set_texture(input, Some(binding.with_texture(texture)));
        if let Some(strength) = strength
            && input.perturbs_normal()
        {
            material.set(input, strength);
        }
        Ok(())
    }

    /// Notes the names in a model that the scene's materials could have matched.
    pub(super) fn note_material_names(&mut self, asset: &Asset) {
        let listed = &asset.materials[..asset.materials.len() - asset.unlisted_materials];
        self.world.outline.material_names.extend(listed.iter().filter_map(|material| material.name.clone()));
    }

    /// A material that nothing refers to was probably meant to replace one in a model.
    pub(super) fn warn_of_unmatched_materials(&mut self) {
        let known = &self.world.outline.material_names;
        for (name, location) in self.unused_materials.take() {
            if !known.is_empty() && !known.contains(&name) {
                let why = format!("no node uses the material {}, and no model has one of that name", quoted(&name));
                self.warnings.push(location.with_message(why + &suggestion(&name, known)));
            }
        }
    }

    /// Whether the settings say not to load textures for this input.
    fn ignores(&self, input: Input) -> bool {
        input.perturbs_normal() && !self.world.settings.normal_maps()
    }

    /// The world's index for one of an asset's materials. A scene material of the same name takes its place, and an
    /// `Adjusted` one overrides its values. Faces whose material is undefined get a built-in one.
    pub(super) fn asset_material(
        &mut self,
        asset: &Asset,
        index: usize,
        has_vertex_colors: bool,
    ) -> Result<u32, Diagnostic> {
        let built_in = if has_vertex_colors { VERTEX_COLOR_MATERIAL } else { DEFAULT_MATERIAL };
        let material = &asset.materials[index];
        let Some(name) = &material.name else { return Ok(built_in) };
        let replacement = self.world.named_materials.get(name).map(|scene_material| scene_material.index);
        if let Some(replacement) = replacement.filter(|_| !self.copied_materials.contains_key(name)) {
            return Ok(replacement);
        }
        for file in &asset.material_files {
            self.cache.track_file(file);
        }
        for warning in asset.material_warnings.iter().chain(&material.warnings) {
            if self.material_warnings.insert(warning.clone()) {
                self.warnings.push(warning.clone());
            }
        }
        let Some(mut desc) = material.desc.clone()? else { return Ok(replacement.unwrap_or(built_in)) };
        for input in [Input::Normal, Input::Bump, Input::CoatNormal] {
            if self.ignores(input) {
                desc.set_texture(input, None);
            }
        }
        let desc = desc.map_textures(|&image| {
            let (source, role) = asset.images[image as usize].clone();
            self.images.index_of(source, role)
        });
        if let Some(first @ None) = self.copied_materials.get_mut(name) {
            *first = Some(desc.clone());
        }
        if let Some(replacement) = replacement {
            return Ok(replacement);
        }
        let world_index = self.world.materials.insert(desc.clone()).index;
        self.add_to_outline(world_index, name, Vec::new());
        if let Some(pending) = self.adjustments.remove(name) {
            self.adjust(world_index, desc, &pending);
            self.adjustments.insert(name.clone(), PendingAdjustment { is_used: true, ..pending });
        }
        if let Some(strength) = material.bump_as_normal_strength {
            self.ambiguous_bump_maps.push((world_index, strength));
        }
        Ok(world_index)
    }
}
