//! Instancers: scattered copies, mosaics and long texts. Their instances are generated after the meshes are loaded.

use super::WorldBuilder;
use crate::diagnostic::quoted;
use crate::images::{self, Role, read_photos};
use crate::scene_file::{self as file, Located, Source};
use crate::{Diagnostic, files};
use std::collections::BTreeMap;
use tandem_world::description::{ShapeDesc, ShapeKind, shape};
use tandem_world::geometry::text::Layout;
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::instancer::mosaic::Mosaic;
use tandem_world::instancer::scatter::Scatter;
use tandem_world::memory::Cost;
use tandem_world::{DEFAULT_MATERIAL, World, limits};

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

impl Instancer {
    /// The shape that it makes copies of.
    pub fn renderable_mut(&mut self) -> Option<&mut Renderable> {
        match &mut self.kind {
            Kind::Scatter(scatter) => Some(&mut scatter.renderable),
            Kind::Mosaic(mosaic) => Some(&mut mosaic.tile),
            Kind::Glyphs { .. } => None,
        }
    }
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
        if self.cache.is_retaining() && ![OWN_MATERIALS, DEFAULT_MATERIAL].contains(&material) {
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
        let renderable = self.renderable(source, shape, material, None)?.filter(|renderable| !renderable.is_plane());
        renderable.ok_or_else(|| source.error(shape, "a `Plane` is endless, and cannot be one of many"))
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
                desc.material.map(|name| self.material_named(&name).map_err(|why| source.error(located, why)));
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
            self.add_instancer(node, Kind::Scatter(scatter), desc.count.0.into(), material, source.error(located, ""))?;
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
        let params = &shape.desc.params;
        let path = self.find(source, located, "picture", shape.file_name())?;
        let material = material.unwrap_or(DEFAULT_MATERIAL);
        if params.scalar(&shape::GAP) >= 1.0 {
            return Err(source.error(located, "a gap of 1 leaves nothing of a tile"));
        }
        let read = |name: String| {
            let photos =
                read_photos(&files::folder_of(source.path).join(name.replace('\\', "/")), self.cache, self.warnings);
            photos.map_err(|why| source.error(located, format!("the folder {} {why}", quoted(&name))))
        };
        let photos = shape.photos.map(read).transpose()?.unwrap_or_default();
        source.reserve(located, images::estimate(&path, Role::Color).1, "this picture")?;
        let mosaic = Mosaic {
            image: self
                .cache
                .get_or_load(format!("mosaic {path:?}"), &[&path], |_| images::load_photo(&path, &self.cache.memory))?,
            width: params.scalar(&shape::MOSAIC_WIDTH),
            columns: params.integer(&shape::COLUMNS),
            tile: match shape.tile {
                Some(tile) => self.prototype(source, &tile, Some(material))?,
                None => {
                    let brick = ShapeDesc::new(ShapeKind::Box).with(&shape::BOX_SIZE, [1.0, 0.4, 1.0]);
                    self.world.simple_shape(&brick, material).map_err(|why| source.error(located, why))?
                }
            },
            gap: params.scalar(&shape::GAP),
            height_scale: params.scalar(&shape::MOSAIC_RELIEF),
            photos,
        };
        let count = u64::from(mosaic.columns) * u64::from(mosaic.rows());
        let material = mosaic.tile.material;
        self.world.outline.material_uses.mosaics.insert(material);
        self.add_instancer(node, Kind::Mosaic(mosaic), count, material, source.error(located, ""))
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
            Kind::Mosaic(mosaic) => mosaic.tiles(&mut world.materials, &mut world.textures),
            Kind::Scatter(scatter) => {
                let error = |why| location.with_message(format!("cannot scatter over it: {why}"));
                let mut copies = scatter.distribute(&world.tessellate(node).map_err(error)?).map_err(error)?;
                let offset = world.graph.nodes[node].renderable.map(|surface| surface.offset).unwrap_or_default();
                for (transform, _) in &mut copies {
                    transform.position += offset;
                }
                copies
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
