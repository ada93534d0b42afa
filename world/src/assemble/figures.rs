//! Height fields, blends, landscapes and rules.

use super::Assembly;
use super::shapes::solid;
use crate::figures::rules::{Copy, Rules, Target, Written};
use crate::figures::{Figure, heights};
use crate::graph::Body;
use crate::images::{self, Role};
use crate::memory::Cost;
use crate::placement::rows;
use crate::problem::quoted;
use crate::scene_file::{self as file, Combination, Located, Named, Source, vector};
use crate::{Placement, Problem, limits};
use nalgebra::Vector3;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::figure::{Band, Blend, Bounds, Form, Kind, Landscape, Lump, Rule};
use tandem_kernels::material::Material;
use tandem_tiles::FigureData;

const USUAL_DEPTH: u32 = 3;

/// A height field that has its index among the figures, but no heights yet.
pub struct PendingHeights {
    figure: usize,
    source: HeightSource,
    mention: Problem,
}

enum HeightSource {
    Image(PathBuf),
    Noise { cells: u32, hills: f32, octaves: u32, seed: u32 },
}

fn past_limit(what: &str, most: impl std::fmt::Display) -> String {
    format!("it is past the limit of {most} {what}")
}

/// Also gives a box around it.
fn lump(own: &file::Lump, smoothness: f64) -> Result<(Lump, Aabb), String> {
    let Some((form @ (Form::Ball | Form::Box | Form::Cylinder | Form::Torus(_)), size)) = solid(&own.shape)? else {
        return Err("a part of a blend is a `Sphere`, a `Box`, a `Cylinder` or a `Torus`".into());
    };
    let (ring, half) = match form {
        Form::Cylinder => (0.0, size),
        Form::Torus(tube) => (size.x * f64::from(1.0 - tube), size * f64::from(tube)),
        _ => (-1.0, size),
    };
    let rounding = if matches!(form, Form::Ball | Form::Torus(_)) { half.x } else { own.rounding.0.min(half.min()) };
    let placement = Placement::from_parts(vector(own.position), vector(own.rotation), Vector3::repeat(1.0));
    let lump = Lump {
        to_local: rows(placement.linear.transpose()),
        position: placement.position.cast(),
        half: half.add_scalar(-rounding).cast(),
        rounding: rounding as f32,
        ring: ring as f32,
        smoothness: own.smoothness.map_or(smoothness, |it| it.0).max(1e-6 * size.max()) as f32,
        signs: match own.mode {
            Combination::Add => [1.0, 1.0],
            Combination::Cut => [-1.0, 1.0],
            Combination::Intersect => [-1.0, -1.0],
        },
    };
    let reach = Vector3::new(size.x, half.y, size.z).cast::<f32>();
    Ok((lump, placement.around_box(Aabb { min: (-reach).into(), max: reach.into() })))
}

fn blend<'s>(
    source: Source<'s>,
    parts: &[Located<'s, file::Lump<'s>>],
    smoothness: f64,
) -> Result<FigureData, Problem> {
    let (mut lumps, mut bounds, mut swelling) = (Vec::new(), Aabb::EMPTY, 0f32);
    for located in parts {
        let own = source.parse(located)?;
        let (lump, around) = lump(&own, smoothness).map_err(|why| source.problem(located, why))?;
        if own.mode == Combination::Add {
            // Where parts meet they swell, but however many do, by less than this.
            (bounds, swelling) = (bounds.union(around), swelling.max(lump.smoothness));
        } else if lumps.is_empty() {
            return Err(source.problem(located, "the first part of a blend must be one that is added"));
        }
        lumps.push(lump);
    }
    let bounds = bounds.grown(swelling + 1e-3 * Vector3::from(bounds.extent()).max());
    let figure =
        FigureData::new(Kind::Blend(Blend::of(&lumps)), Bounds { min: bounds.min.into(), max: bounds.max.into() });
    Ok(FigureData { lumps: lumps.into(), ..figure })
}

impl Assembly<'_> {
    /// Traversal passes a whole instance by if it has any thin glass.
    fn material_for_figure(&self, name: &String) -> Result<u32, String> {
        let material = self.material_named(name)?;
        if self.world.materials[material].is(Material::PANE) {
            return Err(format!("{} is thin glass, which cannot be mixed into a rule or a landscape", quoted(name)));
        }
        Ok(material)
    }

    pub(super) fn add_rules<'s>(
        &mut self,
        source: Source<'s>,
        Named(rules): &Named<'s, file::RuleText<'s>>,
    ) -> Result<(), Problem> {
        let copy = |located: &Located<'s, file::Copy<'s>>| {
            let (own, fault) = (source.parse(located)?, |why: String| source.problem(located, why));
            let (target, size) = match (solid(&own.shape).map_err(fault)?, own.shape) {
                (Some((form, size)), _) => (Target::Solid(form.into()), size),
                (None, file::Shape::Rule { name, depth, seed: None }) => {
                    let rule = rules.iter().position(|(known, _)| *known == name);
                    let rule = rule.ok_or_else(|| fault(format!("unknown rule {}", quoted(&name))))?;
                    (Target::Rule(rule, depth.map(|depth| depth.0)), Vector3::repeat(1.0))
                }
                _ => return Err(fault("a copy is a `Rule` with no `seed`, or a `Sphere`, `Box`, `Cylinder`, `Cone`, `Disc`, `Prism` or `Torus`".into())),
            };
            let (scale, when) = (
                own.scale.map_or([1.0; 3], |it| it.map(|it| it.0)),
                own.when.map_or([0.0, 1.0], |it| it.map(|it| it.0 as f32)),
            );
            if when[0] > when[1] {
                return Err(fault("`when` runs from its lower number to its higher".into()));
            }
            Ok(Copy {
                target,
                placement: Placement::from_parts(vector(own.position), vector(own.rotation), scale.into()).sized(size),
                material: own.material.map_or(Ok(NONE), |name| self.material_for_figure(&name)).map_err(fault)?,
                when,
                chance: own.chance.map_or(1.0, |chance| chance.0 as f32),
                mention: fault(String::new()),
            })
        };
        let written = |(number, (name, located)): (usize, &(String, Located<'s, file::RuleText<'s>>))| {
            let (own, fault) = (source.parse(located)?, |why: String| {
                Err(source.problem(located, format!("the rule {}: {why}", quoted(name))))
            });
            if number >= limits::RULES {
                return fault(past_limit("rules", limits::RULES));
            } else if rules[..number].iter().any(|(known, _)| known == name) {
                return fault("there is another of that name".into());
            } else if own.copies.len().max(own.end.len()) > Rule::MOST_PARTS as usize {
                return fault(past_limit("copies", Rule::MOST_PARTS));
            }
            let [copies, end] = [own.copies, own.end].map(|list| list.iter().map(copy).collect::<Result<_, _>>());
            Ok(Written { name: name.clone(), copies: copies?, end: end? })
        };
        self.rules = Rules::new(rules.iter().enumerate().map(written).collect::<Result<_, _>>()?)?;
        Ok(())
    }

    fn band<'s>(&self, source: Source<'s>, located: &Located<'s, file::Band>, cell: f64) -> Result<Band, Problem> {
        let file::Band { material: name, share, above, below } = source.parse(located)?;
        let material = self.material_for_figure(&name).map_err(|why| source.problem(located, why))?;
        if self.world.materials[material].has_inside() {
            return Err(source.problem(located, format!("{} is glass, and a landscape has no inside", quoted(&name))));
        }
        let heights =
            [above.map_or(f32::MIN, |it| (it.0 / cell) as f32), below.map_or(f32::MAX, |it| (it.0 / cell) as f32)];
        if heights[0] > heights[1] {
            return Err(source.problem(located, "no prism is both that far `above` and that far `below`"));
        }
        Ok(Band { material, share: share.map_or(1.0, |share| share.0 as f32), heights })
    }

    pub(super) fn make_height_fields(&mut self) -> Result<(), Problem> {
        for PendingHeights { figure, source, mention } in std::mem::take(&mut self.height_fields) {
            let data = match source {
                HeightSource::Image(path) => self.store.remember(format!("heights {path:?}"), &[&path], |_| {
                    let image = images::load(&path, Role::Data, &self.store.memory)?;
                    heights::from_image(&image).map_err(|why| mention.saying(why))
                })?,
                HeightSource::Noise { cells, hills, octaves, seed } => {
                    let key = format!("heights {:?}", (cells, hills, octaves, seed));
                    self.store.remember(key, &[], |_| Ok(heights::from_noise(cells, hills, octaves, seed)))?
                }
            };
            let Kind::HeightField(field) = data.kind else { unreachable!("it has just been made") };
            self.world.figures[figure] = Figure::new(data, f64::from(field.columns * field.rows));
        }
        Ok(())
    }

    /// The shape must be one of those four.
    pub(super) fn figure<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        shape: file::Shape<'s>,
        material: u32,
    ) -> Result<Body, Problem> {
        let (fault, mut size) = (|why: String| source.problem(located, why), Vector3::repeat(1.0));
        let (data, primitives) = match shape {
            file::Shape::HeightField { size: own, file, noise } => {
                size = own.map_or([1.0, 0.2, 1.0], |size| size.map(|side| side.0)).into();
                let (heights, corners) = match (file, noise) {
                    (Some(_), Some(_)) => return Err(fault("a height field has a `file` or `noise`, not both".into())),
                    (Some(name), None) => {
                        let path = self.find(source, located, "image", &name)?;
                        let (pixels, _) = images::measure(&path, Role::Data);
                        (HeightSource::Image(path), pixels)
                    }
                    (None, noise) => {
                        let file::HeightNoise { cells, hills, octaves, seed } = noise.unwrap_or_default();
                        let cells = cells.map_or(512, |it| it.0);
                        let noise = HeightSource::Noise {
                            cells,
                            hills: hills.map_or(3.0, |it| it.0 as f32),
                            octaves: octaves.map_or(7, |it| it.0),
                            seed: seed.map_or(0, |it| it.0),
                        };
                        (noise, (cells as usize + 1).pow(2))
                    }
                };
                source.reserve(located, Cost::height_field(corners), "this height field")?;
                let figure = self.world.figures.len();
                self.height_fields.push(PendingHeights { figure, source: heights, mention: fault(String::new()) });
                // It stands in until `make_height_fields`.
                (heights::from_noise(1, 1.0, 1, 0), 1.0)
            }
            file::Shape::Blend { parts, .. } if parts.is_empty() => return Err(fault("the blend has no parts".into())),
            file::Shape::Blend { parts, .. } if parts.len() > limits::LUMPS => {
                return Err(fault(past_limit("parts", limits::LUMPS)));
            }
            file::Shape::Blend { parts, smoothness } => {
                (blend(source, &parts, smoothness.map_or(0.0, |it| it.0))?, 1.0)
            }
            file::Shape::Landscape { materials, .. } if materials.len() > limits::BANDS => {
                return Err(fault(past_limit("materials", limits::BANDS)));
            }
            file::Shape::Landscape { depth, size: width, seed, relief, jitter, materials } => {
                let (cells, seed) = (f64::from(1 << depth.0), seed.map_or(0, |seed| seed.0));
                size *= width.map_or(1.0, |width| width.0 / cells);
                let (relief, jitter) = (relief.map_or(0.1, |it| it.0 as f32), jitter.map_or(0.5, |it| it.0 as f32));
                let landscape = Landscape { depth: depth.0, seed, relief, jitter, anchor: [0; 3] };
                let bands = materials.iter().map(|band| self.band(source, band, size.x)).collect::<Result<_, _>>()?;
                if self.world.materials[material].has_inside() {
                    return Err(fault("its material is glass, and a landscape has no inside".into()));
                }
                (
                    FigureData { bands, ..FigureData::new(Kind::Landscape(landscape), landscape.bounds()) },
                    2.0 * cells * cells,
                )
            }
            file::Shape::Rule { name, depth, seed } => {
                let rule =
                    self.rules.index_of(&name).ok_or_else(|| fault(format!("unknown rule {}", quoted(&name))))?;
                let depth = depth.map_or(USUAL_DEPTH, |it| it.0);
                let (mut data, primitives) = match self.made_rules.entry((rule, depth)) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => {
                        let made = self.rules.figure(rule, depth);
                        let made = made.map_err(|why| fault(format!("the rule {}: {why}", quoted(&name))))?;
                        source.reserve(located, Cost::array(&made.0.parts), "this rule")?;
                        new.insert(made).clone()
                    }
                };
                if let Kind::Rule(rule) = &mut data.kind {
                    rule.seed = seed.map_or(0, |it| it.0);
                }
                (data, primitives)
            }
            _ => unreachable!("it is no figure"),
        };
        if self.world.materials[material].is(Material::PANE) && matches!(data.kind, Kind::Landscape(_) | Kind::Rule(_))
        {
            return Err(fault("its material is thin glass, which a rule or a landscape cannot be".into()));
        }
        Ok(Body { shape: self.world.add_figure(data, primitives), size, material })
    }
}
