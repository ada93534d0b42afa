//! Builds a scene file's procedural shapes: height fields, SDF blends, fractal terrain and grammar rules.

use super::WorldBuilder;
use super::shapes::analytic_shape;
use crate::affine::to_mat3;
use crate::diagnostic::quoted;
use crate::graph::Renderable;
use crate::images::{self, Role};
use crate::memory::Cost;
use crate::procedural::grammar::{RuleDef, RuleItem, RuleSet, Target};
use crate::procedural::{ProceduralShape, height_field};
use crate::scene_file::{self as file, Combination, Located, Named, Source, vector};
use crate::{Affine, Diagnostic, limits};
use nalgebra::Vector3;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::material::Material;
use tandem_kernels::procedural::{
    Bounds, Grammar, MaterialBand, ProceduralKind, Sdf, SdfPrimitive, SolidKind, Terrain,
};
use tandem_tiles::ProceduralData;

const DEFAULT_RULE_DEPTH: u32 = 3;

/// A height field that has a slot among the procedural shapes, but whose heights are not loaded yet.
pub struct PendingHeightField {
    index: usize,
    source: HeightSource,
    location: Diagnostic,
}

enum HeightSource {
    Image(PathBuf),
    Noise { cells: u32, hills: f32, octaves: u32, seed: u32 },
}

fn past_limit(what: &str, max: impl std::fmt::Display) -> String {
    format!("it is past the limit of {max} {what}")
}

/// Converts one part of a `Blend` to an SDF primitive and its bounding box.
fn sdf_primitive(desc: &file::Lump, smoothness: f64) -> Result<(SdfPrimitive, Aabb), String> {
    let Some((form @ (SolidKind::Sphere | SolidKind::Box | SolidKind::Cylinder | SolidKind::Torus(_)), size)) =
        analytic_shape(&desc.shape)?
    else {
        return Err("a part of a blend is a `Sphere`, a `Box`, a `Cylinder` or a `Torus`".into());
    };
    let (ring_radius, half_extent) = match form {
        SolidKind::Cylinder => (0.0, size),
        SolidKind::Torus(tube) => (size.x * f64::from(1.0 - tube), size * f64::from(tube)),
        _ => (-1.0, size),
    };
    let rounding = if matches!(form, SolidKind::Sphere | SolidKind::Torus(_)) {
        half_extent.x
    } else {
        desc.rounding.0.min(half_extent.min())
    };
    let transform = Affine::from_parts(vector(desc.position), vector(desc.rotation), Vector3::repeat(1.0));
    let primitive = SdfPrimitive {
        to_local: to_mat3(transform.linear.transpose()),
        position: transform.position.cast(),
        half_extents: half_extent.add_scalar(-rounding).cast(),
        rounding: rounding as f32,
        revolve_radius: ring_radius as f32,
        smoothness: desc.smoothness.map_or(smoothness, |it| it.0).max(1e-6 * size.max()) as f32,
        signs: match desc.mode {
            Combination::Add => [1.0, 1.0],
            Combination::Cut => [-1.0, 1.0],
            Combination::Intersect => [-1.0, -1.0],
        },
    };
    let half_bounds = Vector3::new(size.x, half_extent.y, size.z).cast::<f32>();
    Ok((primitive, transform.transform_bounds(Aabb { min: (-half_bounds).into(), max: half_bounds.into() })))
}

fn build_sdf<'s>(
    source: Source<'s>,
    parts: &[Located<'s, file::Lump<'s>>],
    smoothness: f64,
) -> Result<ProceduralData, Diagnostic> {
    let mut primitives = Vec::new();
    let mut bounds = Aabb::EMPTY;
    let mut max_bulge = 0f32;
    for located in parts {
        let desc = source.parse(located)?;
        let (primitive, part_bounds) = sdf_primitive(&desc, smoothness).map_err(|why| source.problem(located, why))?;
        if desc.mode == Combination::Add {
            // A smooth union bulges where parts meet, but by less than the max smoothness, however many parts meet.
            bounds = bounds.union(part_bounds);
            max_bulge = max_bulge.max(primitive.smoothness);
        } else if primitives.is_empty() {
            return Err(source.problem(located, "the first part of a blend must be one that is added"));
        }
        primitives.push(primitive);
    }
    let bounds = bounds.expanded(max_bulge + 1e-3 * Vector3::from(bounds.extent()).max());
    let data = ProceduralData::new(
        ProceduralKind::Sdf(Sdf::new(&primitives)),
        Bounds { min: bounds.min.into(), max: bounds.max.into() },
    );
    Ok(ProceduralData { sdf_primitives: primitives.into(), ..data })
}

impl WorldBuilder<'_> {
    /// Looks up a material for a rule or a terrain band. Thin glass is rejected, because traversal skips a whole
    /// instance that has any.
    fn procedural_material(&self, name: &String) -> Result<u32, String> {
        let material = self.material_named(name)?;
        if self.world.materials[material].has_flag(Material::THIN_GLASS) {
            return Err(format!("{} is thin glass, which cannot be mixed into a rule or a landscape", quoted(name)));
        }
        Ok(material)
    }

    /// Parses and validates the scene's grammar rules.
    pub(super) fn add_rules<'s>(
        &mut self,
        source: Source<'s>,
        Named(rules): &Named<'s, file::RuleText<'s>>,
    ) -> Result<(), Diagnostic> {
        let parse_copy = |located: &Located<'s, file::Copy<'s>>| {
            let desc = source.parse(located)?;
            let error = |why: String| source.problem(located, why);
            let (target, size) = match (analytic_shape(&desc.shape).map_err(error)?, desc.shape) {
                (Some((form, size)), _) => (Target::Solid(form.into()), size),
                (None, file::Shape::Rule { name, depth, seed: None }) => {
                    let rule = rules.iter().position(|(known, _)| *known == name);
                    let rule = rule.ok_or_else(|| error(format!("unknown rule {}", quoted(&name))))?;
                    (Target::Rule(rule, depth.map(|depth| depth.0)), Vector3::repeat(1.0))
                }
                _ => return Err(error("a copy is a `Rule` with no `seed`, or a `Sphere`, `Box`, `Cylinder`, `Cone`, `Disc`, `Prism` or `Torus`".into())),
            };
            let scale = desc.scale.map_or([1.0; 3], |it| it.map(|it| it.0));
            let when = desc.when.map_or([0.0, 1.0], |it| it.map(|it| it.0 as f32));
            if when[0] > when[1] {
                return Err(error("`when` runs from its lower number to its higher".into()));
            }
            Ok(RuleItem {
                target,
                transform: Affine::from_parts(vector(desc.position), vector(desc.rotation), scale.into())
                    .prescaled(size),
                material: desc.material.map_or(Ok(NONE), |name| self.procedural_material(&name)).map_err(error)?,
                when,
                probability: desc.chance.map_or(1.0, |chance| chance.0 as f32),
                location: error(String::new()),
            })
        };
        let parse_rule = |(index, (name, located)): (usize, &(String, Located<'s, file::RuleText<'s>>))| {
            let desc = source.parse(located)?;
            let error = |why: String| Err(source.problem(located, format!("the rule {}: {why}", quoted(name))));
            if index >= limits::RULES {
                return error(past_limit("rules", limits::RULES));
            } else if rules[..index].iter().any(|(known, _)| known == name) {
                return error("there is another of that name".into());
            } else if desc.copies.len().max(desc.end.len()) > Grammar::MAX_PARTS as usize {
                return error(past_limit("copies", Grammar::MAX_PARTS));
            }
            let [copies, end] =
                [desc.copies, desc.end].map(|list| list.iter().map(parse_copy).collect::<Result<_, _>>());
            Ok(RuleDef { name: name.clone(), items: copies?, terminal_items: end? })
        };
        self.rules = RuleSet::new(rules.iter().enumerate().map(parse_rule).collect::<Result<_, _>>()?)?;
        Ok(())
    }

    /// Parses one of a terrain's material bands, converting its heights to units of `cell`.
    fn band<'s>(
        &self,
        source: Source<'s>,
        located: &Located<'s, file::Band>,
        cell: f64,
    ) -> Result<MaterialBand, Diagnostic> {
        let file::Band { material: name, share: weight, above, below } = source.parse(located)?;
        let material = self.procedural_material(&name).map_err(|why| source.problem(located, why))?;
        if self.world.materials[material].has_medium() {
            return Err(source.problem(located, format!("{} is glass, and a landscape has no inside", quoted(&name))));
        }
        let heights =
            [above.map_or(f32::MIN, |it| (it.0 / cell) as f32), below.map_or(f32::MAX, |it| (it.0 / cell) as f32)];
        if heights[0] > heights[1] {
            return Err(source.problem(located, "no prism is both that far `above` and that far `below`"));
        }
        Ok(MaterialBand { material, weight: weight.map_or(1.0, |weight| weight.0 as f32), heights })
    }

    pub(super) fn make_height_fields(&mut self) -> Result<(), Diagnostic> {
        for PendingHeightField { index, source, location } in std::mem::take(&mut self.height_fields) {
            let data = match source {
                HeightSource::Image(path) => self.cache.get_or_load(format!("heights {path:?}"), &[&path], |_| {
                    let image = images::load(&path, Role::Data, &self.cache.memory)?;
                    height_field::from_image(&image).map_err(|why| location.with_message(why))
                })?,
                HeightSource::Noise { cells, hills, octaves, seed } => {
                    let key = format!("heights {:?}", (cells, hills, octaves, seed));
                    self.cache.get_or_load(key, &[], |_| Ok(height_field::from_noise(cells, hills, octaves, seed)))?
                }
            };
            let ProceduralKind::HeightField(field) = data.kind else { unreachable!("it has just been made") };
            self.world.procedurals[index] = ProceduralShape::new(data, f64::from(field.columns * field.rows));
        }
        Ok(())
    }

    /// Builds a `HeightField`, `Blend`, `Landscape` or `Rule`. Panics on any other shape.
    pub(super) fn procedural_shape<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        shape: file::Shape<'s>,
        material: u32,
    ) -> Result<Renderable, Diagnostic> {
        let error = |why: String| source.problem(located, why);
        let mut size = Vector3::repeat(1.0);
        let (data, primitive_count) = match shape {
            file::Shape::HeightField { size: extent, file, noise } => {
                size = extent.map_or([1.0, 0.2, 1.0], |size| size.map(|side| side.0)).into();
                let (heights, corners) = match (file, noise) {
                    (Some(_), Some(_)) => return Err(error("a height field has a `file` or `noise`, not both".into())),
                    (Some(name), None) => {
                        let path = self.find(source, located, "image", &name)?;
                        let (pixels, _) = images::estimate(&path, Role::Data);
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
                let index = self.world.procedurals.len();
                self.height_fields.push(PendingHeightField { index, source: heights, location: error(String::new()) });
                // A placeholder until `make_height_fields` runs.
                (height_field::from_noise(1, 1.0, 1, 0), 1.0)
            }
            file::Shape::Blend { parts, .. } if parts.is_empty() => return Err(error("the blend has no parts".into())),
            file::Shape::Blend { parts, .. } if parts.len() > limits::SDF_PRIMITIVES => {
                return Err(error(past_limit("parts", limits::SDF_PRIMITIVES)));
            }
            file::Shape::Blend { parts, smoothness } => {
                (build_sdf(source, &parts, smoothness.map_or(0.0, |it| it.0))?, 1.0)
            }
            file::Shape::Landscape { materials, .. } if materials.len() > limits::BANDS => {
                return Err(error(past_limit("materials", limits::BANDS)));
            }
            file::Shape::Landscape { depth, size: width, seed, relief, jitter, materials } => {
                let cells = f64::from(1 << depth.0);
                let seed = seed.map_or(0, |seed| seed.0);
                size *= width.map_or(1.0, |width| width.0 / cells);
                let relief = relief.map_or(0.1, |it| it.0 as f32);
                let jitter = jitter.map_or(0.5, |it| it.0 as f32);
                let landscape = Terrain { depth: depth.0, seed, relief, jitter, anchor: [0; 3] };
                let bands = materials.iter().map(|band| self.band(source, band, size.x)).collect::<Result<_, _>>()?;
                if self.world.materials[material].has_medium() {
                    return Err(error("its material is glass, and a landscape has no inside".into()));
                }
                (
                    ProceduralData {
                        bands,
                        ..ProceduralData::new(ProceduralKind::Terrain(landscape), landscape.bounds())
                    },
                    2.0 * cells * cells,
                )
            }
            file::Shape::Rule { name, depth, seed } => {
                let rule =
                    self.rules.index_of(&name).ok_or_else(|| error(format!("unknown rule {}", quoted(&name))))?;
                let depth = depth.map_or(DEFAULT_RULE_DEPTH, |it| it.0);
                let (mut data, primitive_count) = match self.rule_cache.entry((rule, depth)) {
                    Entry::Occupied(cached) => cached.get().clone(),
                    Entry::Vacant(new) => {
                        let expanded = self.rules.expand(rule, depth);
                        let expanded = expanded.map_err(|why| error(format!("the rule {}: {why}", quoted(&name))))?;
                        source.reserve(located, Cost::array(&expanded.0.parts), "this rule")?;
                        new.insert(expanded).clone()
                    }
                };
                if let ProceduralKind::Grammar(rule) = &mut data.kind {
                    rule.seed = seed.map_or(0, |it| it.0);
                }
                (data, primitive_count)
            }
            _ => unreachable!("it is no figure"),
        };
        if self.world.materials[material].has_flag(Material::THIN_GLASS)
            && matches!(data.kind, ProceduralKind::Terrain(_) | ProceduralKind::Grammar(_))
        {
            return Err(error("its material is thin glass, which a rule or a landscape cannot be".into()));
        }
        Ok(Renderable { shape: self.world.add_procedural(data, primitive_count), size, material })
    }
}
