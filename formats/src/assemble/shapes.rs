//! Builds the shape of a scene node.

use super::WorldBuilder;
use super::hierarchy::{ModelRequest, NodeOverride, part_offset};
use super::meshes::{MeshSource, Subdivision};
use crate::diagnostic::quoted;
use crate::scene_file::{self as file, Located, Source, color};
use crate::{Diagnostic, asset, files};
use std::path::PathBuf;
use std::sync::Arc;
use tandem_world::DEFAULT_MATERIAL;
use tandem_world::description::ShapeKind;
use tandem_world::geometry::text::TextDesc;
use tandem_world::glyphs::{MIN_GLYPHS, suits_instancing};
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::memory::Cost;
use tandem_world::procedural::Analytic;

/// The node that a shape belongs to.
#[derive(Clone, Copy)]
pub struct Owner {
    pub node: u32,
    /// The node is deformed, burst or scattered over, so its text cannot be instanced.
    pub needs_mesh: bool,
}

impl WorldBuilder<'_> {
    /// Resolves a file that is read immediately, and records it in the asset cache as a dependency.
    pub(super) fn find<'s, T>(
        &self,
        source: Source<'s>,
        located: &Located<'s, T>,
        kind: &str,
        name: &str,
    ) -> Result<PathBuf, Diagnostic> {
        source.find(located, kind, name).inspect(|path| self.cache.track_file(path))
    }

    fn node_override(&self, part: file::Part, location: Diagnostic) -> Result<NodeOverride, Diagnostic> {
        let material = part.material.as_ref().map(|name| self.material_named(name)).transpose();
        Ok(NodeOverride {
            offset: part_offset(&part),
            is_visible: part.visible,
            ray_visibility: part.ray_visibility(),
            lightmap_scale: part.lightmap_scale(),
            material: material.map_err(|message| Diagnostic { message, ..location.clone() })?,
            intensity: part.intensity.map(color),
            light_group: part.light_group.map(|name| name.0),
            location,
        })
    }

    fn read_font(&mut self, path: PathBuf) -> Result<Arc<[u8]>, Diagnostic> {
        if let Some(cached) = self.fonts.get(&path) {
            return Ok(cached.clone());
        }
        files::check_memory(&path, 2, &self.cache.memory)?;
        let bytes: Arc<[u8]> = files::read(&path)?.into();
        self.cache.memory.record(Cost::array(&bytes));
        self.fonts.insert(path, bytes.clone());
        Ok(bytes)
    }

    /// Builds a shape. Returns `None` for a model, a mosaic or an instanced text, which add child nodes to `owner`
    /// later. A model or a mosaic without an owner is an error.
    pub(super) fn renderable<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
        owner: Option<Owner>,
    ) -> Result<Option<Renderable>, Diagnostic> {
        let material_or_default = material.unwrap_or(DEFAULT_MATERIAL);
        let error = |why: String| source.error(located, why);
        let node = || {
            owner.map(|owner| owner.node).ok_or_else(|| error("a `Model` or a `Mosaic` needs a node of its own".into()))
        };
        let shape = source.parse(located)?;
        let desc = &shape.desc;
        self.world.outline.material_uses.has_rules_or_landscapes |= desc.kind == ShapeKind::Landscape;
        let renderable = match desc.kind {
            ShapeKind::Model => {
                self.request_model(source, located, shape, material, node()?)?;
                return Ok(None);
            }
            ShapeKind::Mosaic => {
                self.add_mosaic(source, located, shape, material, node()?)?;
                return Ok(None);
            }
            ShapeKind::Text => return self.text(source, located, &shape, material_or_default, owner),
            ShapeKind::Plane => Renderable::plane(material_or_default),
            ShapeKind::Quad => {
                let cells = desc.quad_cells();
                let mesh = self.mesh_requests.index_of(MeshSource::Quad { cells }, false, || error(String::new()));
                Renderable::quad(mesh, desc, material_or_default)
            }
            ShapeKind::Mesh => {
                let folder = files::folder_of(source.path);
                let key = (shape.file_name().into(), Subdivision::of(desc));
                let mesh =
                    self.mesh_requests.index_by_name(&self.cache.resolver, folder, key, material.is_none(), error)?;
                Renderable::of_mesh(mesh, material.unwrap_or(OWN_MATERIALS))
            }
            _ => match Analytic::of(desc).map_err(error)? {
                Some(analytic) => Renderable::analytic(analytic, material_or_default),
                None => self.procedural_shape(source, located, shape, material_or_default)?,
            },
        };

        Ok(Some(renderable))
    }

    fn request_model<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        shape: file::Shape<'s>,
        material: Option<u32>,
        node: u32,
    ) -> Result<(), Diagnostic> {
        let path = source.find(located, "model", shape.file_name())?;
        let quoted_name = quoted(shape.file_name());
        let error = |why: &str| source.error(located, format!("{why} {quoted_name}"));
        if !asset::MODEL_EXTENSIONS.contains(&files::extension(&path).as_str()) {
            return Err(error("a `Model` is a .gltf, .glb or .fbx file, and the others are a `Mesh`:"));
        }
        let mut request = ModelRequest {
            parent: Some(node),
            material,
            clip: shape.clip,
            variant: shape.variant,
            ..ModelRequest::new(path, error(""))
        };
        for (name, part) in shape.model_parts.0 {
            request.overrides.insert(name, self.node_override(source.parse(&part)?, source.error(&part, ""))?);
        }
        self.model_requests.push(request);
        Ok(())
    }

    /// `None` if the text is instanced.
    fn text<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        shape: &file::Shape<'s>,
        material: u32,
        owner: Option<Owner>,
    ) -> Result<Option<Renderable>, Diagnostic> {
        let location = source.error(located, "");
        let font =
            shape.font.as_ref().map(|name| self.read_font(self.find(source, located, "font", name)?)).transpose()?;
        let font_name =
            shape.font.as_ref().map_or("the built-in font".into(), |name| format!("the font {}", quoted(name)));
        let text = TextDesc::new(&shape.text, font.as_deref(), &shape.desc.params, shape.align);
        let layout = text.lay_out(&font_name).map_err(|why| location.with_message(why))?;
        self.glyph_count += layout.glyph_count();
        if self.glyph_count >= MIN_GLYPHS {
            self.world.outline.material_uses.long_texts.insert(material);
        }
        if let Some(Owner { node, needs_mesh: false }) = owner
            && self.glyph_count >= MIN_GLYPHS
            && layout.glyph_count() > 0
            && suits_instancing(&self.world.materials[material])
        {
            let mut cost = layout.instances_cost();
            for (key, glyph) in layout.glyphs() {
                if self.counted_glyphs.insert(key) {
                    cost += layout.glyph_cost(glyph);
                }
            }
            source.reserve(located, cost, "this text")?;
            self.add_glyphs(node, layout, material, location);
            return Ok(None);
        }
        source.reserve(located, layout.mesh_cost(), "this text")?;
        Ok(Some(Renderable::of_mesh(self.mesh_requests.add_text(layout, location), material)))
    }
}
