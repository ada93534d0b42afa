//! Scattered copies, mosaics and long texts, which are laid once the meshes have been read.

use super::Assembly;
use crate::graph::Body;
use crate::images::{self, Role};
use crate::lettering::Layout;
use crate::memory::Cost;
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source};
use crate::specks::mosaic::{Mosaic, read_photos};
use crate::specks::scatter::Scatter;
use crate::{PLAIN, Problem, World, files, limits};
use nalgebra::Vector3;
use std::collections::BTreeMap;
use tandem_kernels::NONE;
use tandem_kernels::figure::Form;

enum Kind {
    Scatter(Scatter),
    Mosaic(Mosaic),
    Glyphs { layout: Layout, material: u32 },
}

pub struct Crowd {
    node: u32,
    kind: Kind,
    mention: Problem,
}

impl Assembly<'_> {
    fn add_crowd(&mut self, node: u32, kind: Kind, count: u64, material: u32, mention: Problem) -> Result<(), Problem> {
        self.specks += count;
        if self.specks > limits::SPECKS.into() {
            return Err(
                mention.saying(format!("the scene is past the limit of {} scattered copies and tiles", limits::SPECKS))
            );
        }
        let reserved = self.store.memory.reserve(Cost::nodes(count as usize), format_args!("these {count} copies"));
        reserved.map_err(|why| mention.saying(why))?;
        self.note_crowd_material(node, material);
        self.crowds.push(Crowd { node, kind, mention });
        Ok(())
    }

    fn note_crowd_material(&mut self, node: u32, material: u32) {
        if self.store.is_keeping() && ![NONE, PLAIN].contains(&material) {
            self.world.outline.crowd_materials.entry(node).or_default().push(material);
        }
    }

    pub(super) fn add_glyphs(&mut self, node: u32, layout: Layout, material: u32, mention: Problem) {
        self.note_crowd_material(node, material);
        self.crowds.push(Crowd { node, kind: Kind::Glyphs { layout, material }, mention });
    }

    fn speck<'s>(
        &mut self,
        source: Source<'s>,
        shape: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
    ) -> Result<Body, Problem> {
        let body = self
            .body(source, shape, material, None)?
            .filter(|body| body.shape != tandem_kernels::instance::Shape::Plane);
        body.ok_or_else(|| source.problem(shape, "a `Plane` is endless, and cannot be one of many"))
    }

    pub(super) fn add_scatters<'s>(
        &mut self,
        source: Source<'s>,
        node: u32,
        all: &[Located<'s, file::Scatter<'s>>],
    ) -> Result<(), Problem> {
        for (number, located) in (0..).zip(all) {
            let own = source.parse(located)?;
            let material =
                own.material.map(|name| self.material_named(&name).map_err(|why| source.problem(located, why)));
            let scatter = Scatter {
                body: self.speck(source, &own.shape, material.transpose()?)?,
                count: own.count.0,
                seed: own.seed.map_or(number, |seed| seed.0),
                scales: own.scale.map_or([1.0; 2], |scales| scales.map(|scale| scale.0)),
                lift: own.lift.0,
                is_upright: own.upright,
                steepest: own.steepest.map_or(180.0, |angle| angle.0),
            };
            let material = scatter.body.material;
            self.add_crowd(node, Kind::Scatter(scatter), own.count.0.into(), material, source.problem(located, ""))?;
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
    ) -> Result<(), Problem> {
        let file::Shape::Mosaic { file, width, columns, tile, gap, relief, photos } = shape else {
            unreachable!("it is no mosaic")
        };
        let (path, material) = (self.find(source, located, "picture", &file)?, material.unwrap_or(PLAIN));
        if gap.is_some_and(|gap| gap.0 >= 1.0) {
            return Err(source.problem(located, "a gap of 1 leaves nothing of a tile"));
        }
        let read = |name: String| {
            let photos =
                read_photos(&files::folder_of(source.path).join(name.replace('\\', "/")), self.store, self.warnings);
            photos.map_err(|why| source.problem(located, format!("the folder {} {why}", quoted(&name))))
        };
        let photos = photos.map(read).transpose()?.unwrap_or_default();
        source.reserve(located, images::measure(&path, Role::Color).1, "this picture")?;
        let mosaic = Mosaic {
            picture: self
                .store
                .remember(format!("mosaic {path:?}"), &[&path], |_| images::load_photo(&path, &self.store.memory))?,
            width: width.map_or(1.0, |width| width.0),
            columns: columns.map_or(48, |columns| columns.0),
            tile: match tile {
                Some(tile) => self.speck(source, &tile, Some(material))?,
                None => {
                    let brick = Body::solid(Form::Box, Vector3::new(0.5, 0.2, 0.5), material);
                    self.warn_of_opacity(source, located, &brick);
                    brick
                }
            },
            gap: gap.map_or(0.06, |gap| gap.0),
            relief: relief.0,
            photos,
        };
        let count = u64::from(mosaic.columns) * u64::from(mosaic.rows());
        let material = mosaic.tile.material;
        self.add_crowd(node, Kind::Mosaic(mosaic), count, material, source.problem(located, ""))
    }
}

pub fn lay(world: &mut World, crowds: Vec<Crowd>) -> Result<(), Problem> {
    let mut specks_by_node = BTreeMap::<u32, Vec<_>>::new();
    let mut texts = Vec::new();
    for Crowd { node, kind, mention } in crowds {
        let specks = match kind {
            Kind::Glyphs { layout, material } => {
                texts.push((node, layout, material, mention));
                continue;
            }
            Kind::Mosaic(mosaic) => mosaic.tiles(world),
            Kind::Scatter(scatter) => {
                let fault = |why| mention.saying(format!("cannot scatter over it: {why}"));
                scatter.over(&world.surfaces_of(node).map_err(fault)?).map_err(fault)?
            }
        };
        specks_by_node.entry(node).or_default().extend(specks);
    }
    for (node, specks) in specks_by_node {
        world.set_specks(node, specks);
    }
    // They come last, so that instancing a text does not change the ids of other copies.
    for (node, layout, material, mention) in texts {
        world.set_glyphs(node, layout, material).map_err(|why| mention.saying(why))?;
    }
    Ok(())
}
