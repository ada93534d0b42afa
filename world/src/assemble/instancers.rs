//! Instancers: scattered copies, mosaics and long texts. Their instances are generated after the meshes are loaded.

use super::WorldBuilder;
use crate::diagnostic::quoted;
use crate::graph::Renderable;
use crate::images::{self, Role};
use crate::instancer::mosaic::{Mosaic, read_photos};
use crate::instancer::scatter::Scatter;
use crate::memory::Cost;
use crate::scene_file::{self as file, Located, Source};
use crate::text::Layout;
use crate::{DEFAULT_MATERIAL, Diagnostic, World, files, limits};
use nalgebra::Vector3;
use std::collections::BTreeMap;
use tandem_kernels::NONE;
use tandem_kernels::procedural::SolidKind;

enum Kind {
    Scatter(Scatter),
    Mosaic(Mosaic),
    Glyphs { layout: Layout, material: u32 },
}

/// An instancer that is queued until the meshes are loaded.
pub struct Instancer {
    node: u32,
    kind: Kind,
    location: Diagnostic,
}

impl WorldBuilder<'_> {
    fn add_instancer(
        &mut self,
        node: u32,
        kind: Kind,
        count: u64,
        material: u32,
        location: Diagnostic,
    ) -> Result<(), Diagnostic> {
        self.instance_count += count;
        if self.instance_count > limits::INSTANCES.into() {
            return Err(location.with_message(format!(
                "the scene is past the limit of {} scattered copies and tiles",
                limits::INSTANCES
            )));
        }
        let reserved = self.cache.memory.reserve(Cost::nodes(count as usize), format_args!("these {count} copies"));
        reserved.map_err(|why| location.with_message(why))?;
        self.record_instancer_material(node, material);
        self.instancers.push(Instancer { node, kind, location });
        Ok(())
    }

    fn record_instancer_material(&mut self, node: u32, material: u32) {
        if self.cache.is_retaining() && ![NONE, DEFAULT_MATERIAL].contains(&material) {
            self.world.outline.instancer_materials.entry(node).or_default().push(material);
        }
    }

    pub(super) fn add_glyphs(&mut self, node: u32, layout: Layout, material: u32, location: Diagnostic) {
        self.record_instancer_material(node, material);
        self.instancers.push(Instancer { node, kind: Kind::Glyphs { layout, material }, location });
    }

    /// Builds the shape that an instancer copies.
    fn prototype<'s>(
        &mut self,
        source: Source<'s>,
        shape: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
    ) -> Result<Renderable, Diagnostic> {
        let body = self
            .body(source, shape, material, None)?
            .filter(|body| body.shape != tandem_kernels::instance::Shape::Plane);
        body.ok_or_else(|| source.problem(shape, "a `Plane` is endless, and cannot be one of many"))
    }

    pub(super) fn add_scatters<'s>(
        &mut self,
        source: Source<'s>,
        node: u32,
        scatters: &[Located<'s, file::Scatter<'s>>],
    ) -> Result<(), Diagnostic> {
        for (index, located) in (0..).zip(scatters) {
            let desc = source.parse(located)?;
            let material =
                desc.material.map(|name| self.material_named(&name).map_err(|why| source.problem(located, why)));
            let scatter = Scatter {
                renderable: self.prototype(source, &desc.shape, material.transpose()?)?,
                count: desc.count.0,
                seed: desc.seed.map_or(index, |seed| seed.0),
                scale_range: desc.scale.map_or([1.0; 2], |scales| scales.map(|scale| scale.0)),
                lift: desc.lift.0,
                is_upright: desc.upright,
                max_slope: desc.steepest.map_or(180.0, |angle| angle.0),
            };
            let material = scatter.renderable.material;
            self.add_instancer(
                node,
                Kind::Scatter(scatter),
                desc.count.0.into(),
                material,
                source.problem(located, ""),
            )?;
        }
        Ok(())
    }

    pub(super) fn add_mosaic<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        shape: file::Shape<'s>,
        material: Option<u32>,
        node: u32,
    ) -> Result<(), Diagnostic> {
        let file::Shape::Mosaic { file, width, columns, tile, gap, relief, photos } = shape else {
            unreachable!("it is no mosaic")
        };
        let path = self.find(source, located, "picture", &file)?;
        let material = material.unwrap_or(DEFAULT_MATERIAL);
        if gap.is_some_and(|gap| gap.0 >= 1.0) {
            return Err(source.problem(located, "a gap of 1 leaves nothing of a tile"));
        }
        let read = |name: String| {
            let photos =
                read_photos(&files::folder_of(source.path).join(name.replace('\\', "/")), self.cache, self.warnings);
            photos.map_err(|why| source.problem(located, format!("the folder {} {why}", quoted(&name))))
        };
        let photos = photos.map(read).transpose()?.unwrap_or_default();
        source.reserve(located, images::estimate(&path, Role::Color).1, "this picture")?;
        let mosaic = Mosaic {
            image: self
                .cache
                .get_or_load(format!("mosaic {path:?}"), &[&path], |_| images::load_photo(&path, &self.cache.memory))?,
            width: width.map_or(1.0, |width| width.0),
            columns: columns.map_or(48, |columns| columns.0),
            tile: match tile {
                Some(tile) => self.prototype(source, &tile, Some(material))?,
                None => {
                    let brick = Renderable::solid(SolidKind::Box, Vector3::new(0.5, 0.2, 0.5), material);
                    self.warn_if_opacity_ignored(source, located, &brick);
                    brick
                }
            },
            gap: gap.map_or(0.06, |gap| gap.0),
            height_scale: relief.0,
            photos,
        };
        let count = u64::from(mosaic.columns) * u64::from(mosaic.rows());
        let material = mosaic.tile.material;
        self.add_instancer(node, Kind::Mosaic(mosaic), count, material, source.problem(located, ""))
    }
}

/// Generates the instances of all queued instancers.
pub fn instantiate(world: &mut World, instancers: Vec<Instancer>) -> Result<(), Diagnostic> {
    let mut instances_by_node = BTreeMap::<u32, Vec<_>>::new();
    let mut texts = Vec::new();
    for Instancer { node, kind, location } in instancers {
        let instances = match kind {
            Kind::Glyphs { layout, material } => {
                texts.push((node, layout, material, location));
                continue;
            }
            Kind::Mosaic(mosaic) => mosaic.tiles(world),
            Kind::Scatter(scatter) => {
                let error = |why| location.with_message(format!("cannot scatter over it: {why}"));
                scatter.distribute(&world.tessellate(node).map_err(error)?).map_err(error)?
            }
        };
        instances_by_node.entry(node).or_default().extend(instances);
    }
    for (node, instances) in instances_by_node {
        world.set_instances(node, instances);
    }
    // Texts come last, so that whether a text is instanced does not affect the ids of other instances.
    for (node, layout, material, location) in texts {
        world.set_instanced_text(node, layout, material).map_err(|why| location.with_message(why))?;
    }
    Ok(())
}
