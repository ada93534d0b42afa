//! Builds the shape of a scene node.

use super::WorldBuilder;
use super::hierarchy::{ModelRequest, NodeOverride};
use super::meshes::MeshSource;
use crate::animation::channels::TransformOffset;
use crate::diagnostic::quoted;
use crate::graph::Renderable;
use crate::instancer::glyphs::{MIN_GLYPHS, suits_instancing};
use crate::memory::Cost;
use crate::scene_file::{self as file, Located, Positive, Source, color, vector};
use crate::text::TextDesc;
use crate::{Affine, DEFAULT_MATERIAL, Diagnostic, asset, files};
use nalgebra::Vector3;
use std::path::PathBuf;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;
use tandem_kernels::procedural::SolidKind;

/// The type and scale of a sphere or other analytic shape. `None` for all other shapes.
pub fn analytic_shape(shape: &file::Shape) -> Result<Option<(SolidKind, Vector3<f64>)>, String> {
    let or_one = |length: Option<Positive>| length.map_or(1.0, |length| length.0);
    let upright_size = |radius, height| Vector3::new(or_one(radius), 0.5 * or_one(height), or_one(radius));
    Ok(Some(match *shape {
        file::Shape::Sphere { radius } => (SolidKind::Sphere, Vector3::repeat(or_one(radius))),
        file::Shape::Box { size } => {
            (SolidKind::Box, Vector3::from_fn(|axis, _| 0.5 * or_one(size.map(|size| size[axis]))))
        }
        file::Shape::Cylinder { radius, height } => (SolidKind::Cylinder, upright_size(radius, height)),
        file::Shape::Cone { radius, height } => (SolidKind::Cone, upright_size(radius, height)),
        file::Shape::Disc { radius } => (SolidKind::Disc, Vector3::repeat(or_one(radius))),
        file::Shape::Prism { sides, radius, height } => {
            (SolidKind::Prism(sides.map_or(6, |it| it.0)), upright_size(radius, height))
        }
        file::Shape::Torus { radius, tube } => {
            let (form, size) = crate::shapes::torus(or_one(radius), tube.map_or(0.25 * or_one(radius), |tube| tube.0))?;
            (form, Vector3::repeat(size))
        }
        _ => return Ok(None),
    }))
}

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
        let scale = part.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
        let material = part.material.map(|name| self.material_named(&name)).transpose();
        Ok(NodeOverride {
            offset: TransformOffset(Affine::from_parts(vector(part.position), vector(part.rotation), scale.into())),
            is_visible: part.visible,
            material: material.map_err(|message| Diagnostic { message, ..location.clone() })?,
            intensity: part.intensity.map(color),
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
    pub(super) fn body<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
        owner: Option<Owner>,
    ) -> Result<Option<Renderable>, Diagnostic> {
        let material_or_default = material.unwrap_or(DEFAULT_MATERIAL);
        let error = |why: String| source.problem(located, why);
        let node = || {
            owner.map(|owner| owner.node).ok_or_else(|| error("a `Model` or a `Mosaic` needs a node of its own".into()))
        };
        let body = match source.parse(located)? {
            file::Shape::Model { file, clip, parts } => {
                let error = |why: &str| source.problem(located, format!("{why} {}", quoted(&file)));
                let path = source.find(located, "model", &file)?;
                if !asset::MODEL_EXTENSIONS.contains(&files::extension(&path).as_str()) {
                    return Err(error("a `Model` is a .gltf, .glb or .fbx file, and the others are a `Mesh`:"));
                }
                let parse_override = |(name, part): (String, _)| {
                    Ok((name, self.node_override(source.parse(&part)?, source.problem(&part, ""))?))
                };
                let overrides = parts.0.into_iter().map(parse_override).collect::<Result<_, Diagnostic>>()?;
                self.model_requests.push(ModelRequest {
                    path,
                    parent: Some(node()?),
                    material,
                    clip,
                    overrides,
                    location: error(""),
                });
                return Ok(None);
            }
            file::Shape::Plane => Renderable::plane(material_or_default),
            file::Shape::Quad { size, cells } => {
                let cells = cells.map_or([1; 2], |cells| cells.map(|count| count.0));
                let size = size.map_or([1.0; 2], |size| size.map(|side| side.0));
                Renderable::quad(
                    self.mesh_requests.index_of(MeshSource::Quad { cells }, false, || error(String::new())),
                    size,
                    material_or_default,
                )
            }
            file::Shape::Mesh { file, subdivide } => {
                let folder = files::folder_of(source.path);
                let key = (file, subdivide.map_or(0, |levels| levels.0));
                let mesh =
                    self.mesh_requests.index_by_name(&self.cache.resolver, folder, key, material.is_none(), |why| {
                        source.problem(located, why)
                    })?;
                Renderable::of_mesh(mesh, material.unwrap_or(NONE))
            }
            file::Shape::Text { text, font, size, depth, bevel, align } => {
                let bytes =
                    font.as_ref().map(|name| self.read_font(self.find(source, located, "font", name)?)).transpose()?;
                let size = size.map_or(1.0, |it| it.0 as f32);
                let depth = depth.map(|it| it.0 as f32);
                let bevel = bevel.map_or(0.0, |it| it.0 as f32);
                let name = font.map_or("the built-in font".into(), |name| format!("the font {}", quoted(&name)));
                let layout = TextDesc { text: &text, font: bytes.as_deref(), size, depth, bevel, align }.lay_out(&name);
                let layout = layout.map_err(error)?;
                self.glyph_count += layout.glyph_count();
                if let Some(Owner { node, needs_mesh: false }) = owner
                    && self.glyph_count >= MIN_GLYPHS
                    && layout.glyph_count() > 0
                    && suits_instancing(&self.world.materials[material_or_default])
                {
                    let mut cost = layout.instances_cost();
                    for (key, glyph) in layout.glyphs() {
                        if self.counted_glyphs.insert(key) {
                            cost = cost + layout.glyph_cost(glyph);
                        }
                    }
                    source.reserve(located, cost, "this text")?;
                    self.add_glyphs(node, layout, material_or_default, error(String::new()));
                    return Ok(None);
                }
                source.reserve(located, layout.mesh_cost(), "this text")?;
                Renderable::of_mesh(self.mesh_requests.add_text(layout, error(String::new())), material_or_default)
            }
            mosaic @ file::Shape::Mosaic { .. } => {
                return self.add_mosaic(source, located, mosaic, material, node()?).map(|()| None);
            }
            other => match analytic_shape(&other).map_err(error)? {
                Some((SolidKind::Sphere, size)) => Renderable::sphere(size.x, material_or_default),
                Some((form, size)) => Renderable::solid(form, size, material_or_default),
                None => self.procedural_shape(source, located, other, material_or_default)?,
            },
        };
        self.warn_if_opacity_ignored(source, located, &body);
        Ok(Some(body))
    }

    pub(super) fn warn_if_opacity_ignored<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        body: &Renderable,
    ) {
        let is_alpha_cutout = |material: &Material| material.is_cutout() && !material.has_flag(Material::THIN_GLASS);
        if !matches!(body.shape, Shape::Mesh(_)) && self.world.materials_of(body).any(is_alpha_cutout) {
            let why =
                "this shape stays solid: only a `Mesh`, a `Model`, a `Quad` or `Text` shows its material's opacity";
            self.warnings.push(source.problem(located, why));
        }
    }
}
