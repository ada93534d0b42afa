//! What a node shows.

use super::Assembly;
use super::hierarchy::{Change, Request};
use super::models::Provenance;
use crate::animation::rig::Nudge;
use crate::graph::Body;
use crate::lettering::Lettering;
use crate::memory::Cost;
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Positive, Source, color, vector};
use crate::specks::glyphs::{MIN_GLYPHS, suits_instancing};
use crate::{PLAIN, Placement, Problem, asset, files};
use nalgebra::Vector3;
use std::path::PathBuf;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::figure::Form;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;

/// Its form and what that is scaled by, if it is a sphere or a solid.
pub fn solid(shape: &file::Shape) -> Result<Option<(Form, Vector3<f64>)>, String> {
    let or_one = |length: Option<Positive>| length.map_or(1.0, |length| length.0);
    let standing = |radius, height| Vector3::new(or_one(radius), 0.5 * or_one(height), or_one(radius));
    Ok(Some(match *shape {
        file::Shape::Sphere { radius } => (Form::Ball, Vector3::repeat(or_one(radius))),
        file::Shape::Box { size } => (Form::Box, Vector3::from_fn(|axis, _| 0.5 * or_one(size.map(|size| size[axis])))),
        file::Shape::Cylinder { radius, height } => (Form::Cylinder, standing(radius, height)),
        file::Shape::Cone { radius, height } => (Form::Cone, standing(radius, height)),
        file::Shape::Disc { radius } => (Form::Disc, Vector3::repeat(or_one(radius))),
        file::Shape::Prism { sides, radius, height } => {
            (Form::Prism(sides.map_or(6, |it| it.0)), standing(radius, height))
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
pub struct Holder {
    pub node: u32,
    /// It is deformed, burst or scattered over.
    pub needs_mesh: bool,
}

impl Assembly<'_> {
    /// For a file that is read at once: the store is told of it.
    pub(super) fn find<'s, T>(
        &self,
        source: Source<'s>,
        located: &Located<'s, T>,
        kind: &str,
        name: &str,
    ) -> Result<PathBuf, Problem> {
        source.find(located, kind, name).inspect(|path| self.store.note(path))
    }

    fn change(&self, part: file::Part, mention: Problem) -> Result<Change, Problem> {
        let scale = part.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
        let material = part.material.map(|name| self.material_named(&name)).transpose();
        Ok(Change {
            nudge: Nudge(Placement::from_parts(vector(part.position), vector(part.rotation), scale.into())),
            is_visible: part.visible,
            material: material.map_err(|message| Problem { message, ..mention.clone() })?,
            intensity: part.intensity.map(color),
            mention,
        })
    }

    fn read_font(&mut self, path: PathBuf) -> Result<Arc<[u8]>, Problem> {
        if let Some(known) = self.fonts.get(&path) {
            return Ok(known.clone());
        }
        files::check_memory(&path, 2, &self.store.memory)?;
        let bytes: Arc<[u8]> = files::read(&path)?.into();
        self.store.memory.count(Cost::array(&bytes));
        self.fonts.insert(path, bytes.clone());
        Ok(bytes)
    }

    /// A model, a mosaic or a long text is no body, but will put nodes below its holder. The first two need one.
    pub(super) fn body<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
        holder: Option<Holder>,
    ) -> Result<Option<Body>, Problem> {
        let (plain, fault) = (material.unwrap_or(PLAIN), |why: String| source.problem(located, why));
        let node = || {
            holder
                .map(|holder| holder.node)
                .ok_or_else(|| fault("a `Model` or a `Mosaic` needs a node of its own".into()))
        };
        let body = match source.parse(located)? {
            file::Shape::Model { file, clip, parts } => {
                let fault = |why: &str| source.problem(located, format!("{why} {}", quoted(&file)));
                let path = source.find(located, "model", &file)?;
                if !asset::MODELS.contains(&files::extension(&path).as_str()) {
                    return Err(fault("a `Model` is a .gltf, .glb or .fbx file, and the others are a `Mesh`:"));
                }
                let change = |(name, part): (String, _)| {
                    Ok((name, self.change(source.parse(&part)?, source.problem(&part, ""))?))
                };
                let changes = parts.0.into_iter().map(change).collect::<Result<_, Problem>>()?;
                self.hierarchies.push(Request {
                    path,
                    parent: Some(node()?),
                    material,
                    clip,
                    changes,
                    mention: fault(""),
                });
                return Ok(None);
            }
            file::Shape::Plane => Body::plane(plain),
            file::Shape::Quad { size, cells } => {
                let cells = cells.map_or([1; 2], |cells| cells.map(|count| count.0));
                let size = size.map_or([1.0; 2], |size| size.map(|side| side.0));
                Body::quad(
                    self.models.index_of(Provenance::Quad { cells }, false, || fault(String::new())),
                    size,
                    plain,
                )
            }
            file::Shape::Mesh { file, subdivide } => {
                let (folder, key) = (files::folder_of(source.path), (file, subdivide.map_or(0, |levels| levels.0)));
                let mesh = self.models.index_by_name(&self.store.finder, folder, key, material.is_none(), |why| {
                    source.problem(located, why)
                })?;
                Body::of_mesh(mesh, material.unwrap_or(NONE))
            }
            file::Shape::Text { text, font, size, depth, bevel, align } => {
                let bytes =
                    font.as_ref().map(|name| self.read_font(self.find(source, located, "font", name)?)).transpose()?;
                let (size, depth) = (size.map_or(1.0, |it| it.0 as f32), depth.map(|it| it.0 as f32));
                let bevel = bevel.map_or(0.0, |it| it.0 as f32);
                let name = font.map_or("the built-in font".into(), |name| format!("the font {}", quoted(&name)));
                let layout =
                    Lettering { text: &text, font: bytes.as_deref(), size, depth, bevel, align }.lay_out(&name);
                let layout = layout.map_err(fault)?;
                self.glyph_count += layout.glyph_count();
                if let Some(Holder { node, needs_mesh: false }) = holder
                    && self.glyph_count >= MIN_GLYPHS
                    && layout.glyph_count() > 0
                    && suits_instancing(&self.world.materials[plain])
                {
                    let mut cost = layout.instances_cost();
                    for (key, glyph) in layout.glyphs() {
                        if self.counted_glyphs.insert(key) {
                            cost = cost + layout.glyph_cost(glyph);
                        }
                    }
                    source.reserve(located, cost, "this text")?;
                    self.add_glyphs(node, layout, plain, fault(String::new()));
                    return Ok(None);
                }
                source.reserve(located, layout.mesh_cost(), "this text")?;
                Body::of_mesh(self.models.add_text(layout, fault(String::new())), plain)
            }
            mosaic @ file::Shape::Mosaic { .. } => {
                return self.add_mosaic(source, located, mosaic, material, node()?).map(|()| None);
            }
            other => match solid(&other).map_err(fault)? {
                Some((Form::Ball, size)) => Body::sphere(size.x, plain),
                Some((form, size)) => Body::solid(form, size, plain),
                None => self.figure(source, located, other, plain)?,
            },
        };
        self.warn_of_opacity(source, located, &body);
        Ok(Some(body))
    }

    pub(super) fn warn_of_opacity<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        body: &Body,
    ) {
        let has_holes = |material: &Material| material.is_cutout() && !material.is(Material::PANE);
        if !matches!(body.shape, Shape::Mesh(_)) && self.world.materials_of(body).any(has_holes) {
            let why =
                "this shape stays solid: only a `Mesh`, a `Model`, a `Quad` or `Text` shows its material's opacity";
            self.warnings.push(source.problem(located, why));
        }
    }
}
