//! Builds a scene file's procedural shapes: height fields, SDF blends, fractal terrain and grammar rules.

use super::WorldBuilder;
use crate::Diagnostic;
use crate::diagnostic::quoted;
use crate::images::{self, Role};
use crate::scene_file::{self as file, Located, Named, Source, vector};
use nalgebra::Vector3;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use tandem_world::Affine;
use tandem_world::description::{ParamSet, ShapeKind, shape};
use tandem_world::graph::Renderable;
use tandem_world::memory::Cost;
use tandem_world::procedural::grammar::{RuleDef, RuleItem, RuleSet, Target};
use tandem_world::procedural::sdf::{self, SdfPart};
use tandem_world::procedural::terrain::{self, Band};
use tandem_world::procedural::{Analytic, ProceduralShape, height_field};

type LocatedShape<'s> = Located<'s, file::Shape<'s>>;

/// A height field that has a placeholder in the world, until its heights are loaded.
pub struct PendingHeightField {
    renderable: Renderable,
    source: HeightSource,
    location: Diagnostic,
}

enum HeightSource {
    Image(PathBuf),
    Noise(ParamSet),
}

/// Reports an error at the item of a shape's list that it is about, or else at the shape.
fn error_in_list<'s, T>(
    source: Source<'s>,
    shape: &LocatedShape<'s>,
    list: &[Located<'s, T>],
    (index, why): (Option<usize>, String),
) -> Diagnostic {
    match index {
        Some(index) => source.error(&list[index], why),
        None => source.error(shape, why),
    }
}

fn blend<'s>(
    source: Source<'s>,
    located: &LocatedShape<'s>,
    shape: &file::Shape<'s>,
) -> Result<ProceduralShape, Diagnostic> {
    let mut parts = Vec::new();
    for part in &shape.blend_parts {
        let part = source.parse(part)?;
        parts.push(SdfPart {
            shape: part.shape.desc,
            transform: Affine::from_parts(vector(part.position), vector(part.rotation), Vector3::repeat(1.0)),
            rounding: part.rounding.0,
            smoothness: part.smoothness.map(|smoothness| smoothness.0),
            combination: part.mode,
        });
    }
    sdf::build(&shape.desc.params, &parts).map_err(|error| error_in_list(source, located, &shape.blend_parts, error))
}

impl WorldBuilder<'_> {
    /// Looks up a material for a part of a rule or a landscape.
    fn part_material(&self, name: &String, kind: ShapeKind) -> Result<u32, String> {
        let material = self.material_named(name)?;
        self.world.check_part_material(material, kind).map_err(|why| format!("{} {why}", quoted(name)))?;
        Ok(material)
    }

    /// Parses and validates the scene's grammar rules.
    pub(super) fn add_rules<'s>(
        &mut self,
        source: Source<'s>,
        Named(rules): &Named<'s, file::RuleText<'s>>,
    ) -> Result<(), Diagnostic> {
        let mut indices = std::collections::HashMap::new();
        for (index, (name, _)) in rules.iter().enumerate() {
            indices.entry(name.as_str()).or_insert(index);
        }
        let mut definitions = Vec::new();
        let mut item_locations = Vec::new();
        for (name, located) in rules {
            let file::RuleText { copies, end } = source.parse(located)?;
            let items_of = |list: &[Located<'s, file::Copy<'s>>]| {
                let item = |copy| {
                    self.rule_item(source.parse(copy)?, |name| indices.get(name).copied())
                        .map_err(|why| source.error(copy, why))
                };
                list.iter().map(item).collect::<Result<Vec<_>, _>>()
            };
            definitions.push(RuleDef {
                name: name.clone(),
                items: items_of(&copies)?,
                terminal_items: items_of(&end)?,
            });
            item_locations.push(Vec::from_iter(copies.into_iter().chain(end)));
        }
        self.rules = RuleSet::new(definitions).map_err(|error| match error.item {
            Some(item) => source.error(&item_locations[error.rule][item], error.message),
            None => source.error(&rules[error.rule].1, error.message),
        })?;
        Ok(())
    }

    fn rule_item(&self, copy: file::Copy, rule_named: impl Fn(&str) -> Option<usize>) -> Result<RuleItem, String> {
        let desc = &copy.shape.desc;
        let target = if let Some(analytic) = Analytic::of(desc)? {
            Target::Shape(analytic)
        } else if desc.kind == ShapeKind::Rule && desc.params.given(&shape::SEED).is_none() {
            let rule =
                rule_named(&copy.shape.rule).ok_or_else(|| format!("unknown rule {}", quoted(&copy.shape.rule)))?;
            Target::Rule(rule, desc.params.given(&shape::RULE_DEPTH).map(|depth| depth.scalar() as u32))
        } else {
            let shapes = "`Sphere`, `Box`, `Cylinder`, `Cone`, `Disc`, `Prism` or `Torus`";
            return Err(format!("a copy is a `Rule` with no `seed`, or a {shapes}"));
        };
        let scale = copy.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
        Ok(RuleItem {
            target,
            transform: Affine::from_parts(vector(copy.position), vector(copy.rotation), scale.into()),
            material: copy.material.map(|name| self.part_material(&name, ShapeKind::Rule)).transpose()?,
            when: copy.when.map_or([0.0, 1.0], |when| when.map(|bound| bound.0 as f32)),
            probability: copy.chance.map_or(1.0, |chance| chance.0 as f32),
        })
    }

    fn rule<'s>(
        &mut self,
        source: Source<'s>,
        located: &LocatedShape<'s>,
        shape: &file::Shape<'s>,
    ) -> Result<ProceduralShape, Diagnostic> {
        let error = |why: String| source.error(located, why);
        let name = quoted(&shape.rule);
        let rule = self.rules.index_of(&shape.rule).ok_or_else(|| error(format!("unknown rule {name}")))?;
        let depth = shape.desc.params.integer(&shape::RULE_DEPTH);
        let expanded = match self.rule_cache.entry((rule, depth)) {
            Entry::Occupied(cached) => cached.get().clone(),
            Entry::Vacant(new) => {
                let expanded =
                    self.rules.expand(rule, depth).map_err(|why| error(format!("the rule {name}: {why}")))?;
                source.reserve(located, expanded.cost(), "this rule")?;
                new.insert(expanded).clone()
            }
        };
        Ok(expanded.with_seed(shape.desc.params.integer(&shape::SEED)))
    }

    fn landscape<'s>(
        &self,
        source: Source<'s>,
        located: &LocatedShape<'s>,
        shape: &file::Shape<'s>,
    ) -> Result<ProceduralShape, Diagnostic> {
        let mut bands = Vec::new();
        for band in &shape.bands {
            let file::Band { material, share, above, below } = source.parse(band)?;
            bands.push(Band {
                material: self.part_material(&material, ShapeKind::Landscape).map_err(|why| source.error(band, why))?,
                weight: share.map_or(1.0, |share| share.0 as f32),
                above: above.map(|height| height.0),
                below: below.map(|height| height.0),
            });
        }
        terrain::build(&shape.desc.params, &bands).map_err(|error| error_in_list(source, located, &shape.bands, error))
    }

    /// Finds where a height field's heights come from, and reserves their memory.
    fn height_source<'s>(
        &self,
        source: Source<'s>,
        located: &LocatedShape<'s>,
        shape: &file::Shape<'s>,
    ) -> Result<HeightSource, Diagnostic> {
        let (heights, vertices) = match (&shape.file, &shape.noise) {
            (Some(_), Some(_)) => return Err(source.error(located, "a height field has a `file` or `noise`, not both")),
            (Some(name), None) => {
                let path = self.find(source, located, "image", name)?;
                let (pixels, _) = images::estimate(&path, Role::Data);
                (HeightSource::Image(path), pixels)
            }
            (None, noise) => {
                let params = noise.as_ref().map(|noise| noise.0.clone()).unwrap_or_default();
                let cells = params.integer(&shape::NOISE_CELLS) as usize;
                (HeightSource::Noise(params), (cells + 1).pow(2))
            }
        };
        source.reserve(located, Cost::height_field(vertices), "this height field")?;
        Ok(heights)
    }

    pub(super) fn make_height_fields(&mut self) -> Result<(), Diagnostic> {
        for PendingHeightField { renderable, source, location } in std::mem::take(&mut self.height_fields) {
            let built = match source {
                HeightSource::Image(path) => self.cache.get_or_load(format!("heights {path:?}"), &[&path], |_| {
                    let image = images::load(&path, Role::Data, &self.cache.memory)?;
                    height_field::from_image(&image).map_err(|why| location.with_message(why))
                })?,
                HeightSource::Noise(params) => self
                    .cache
                    .get_or_load(format!("heights {params:?}"), &[], |_| Ok(height_field::from_noise(&params)))?,
            };
            self.world.replace_procedural(&renderable, built);
        }
        Ok(())
    }

    /// Builds a `HeightField`, `Blend`, `Landscape` or `Rule`.
    pub(super) fn procedural_shape<'s>(
        &mut self,
        source: Source<'s>,
        located: &LocatedShape<'s>,
        shape: file::Shape<'s>,
        material: u32,
    ) -> Result<Renderable, Diagnostic> {
        let built = match shape.desc.kind {
            ShapeKind::Blend => blend(source, located, &shape)?,
            ShapeKind::Landscape => self.landscape(source, located, &shape)?,
            ShapeKind::Rule => self.rule(source, located, &shape)?,
            _ => ProceduralShape::placeholder(),
        };
        let location = source.error(located, "");
        let renderable =
            self.world.add_procedural(&shape.desc, built, material).map_err(|why| location.with_message(why))?;
        if shape.desc.kind == ShapeKind::HeightField {
            let source = self.height_source(source, located, &shape)?;
            self.height_fields.push(PendingHeightField { renderable, source, location });
        }
        Ok(renderable)
    }
}
