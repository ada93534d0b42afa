//! Procedural shapes, which rays evaluate without their ever being stored as triangles.

use crate::node::Shape;
use crate::{Error, MaterialId, Node, Result, TextureId, check};
use std::ops::RangeInclusive;
use tandem_world::description::{ParamSet, ShapeDesc, ShapeKind, shape};
use tandem_world::memory::Cost;
use tandem_world::procedural::grammar::{RuleDef, RuleItem, RuleSet, Target};
use tandem_world::procedural::sdf::{self, Combination, SdfPart};
use tandem_world::procedural::terrain::{self, Band};
use tandem_world::procedural::{Analytic, ProceduralShape, height_field};
use tandem_world::{NodeShape, World};

/// A shape for [`Node::procedural`]: what a scene file calls a `HeightField`, a `Blend`, a `Landscape` or a `Rule`, with
/// the same defaults. An option that does not apply to the kind of shape makes adding the node fail.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let snow = scene.add_material(Material::diffuse([0.9; 3]))?;
/// let land = Procedural::landscape(12).seed(7).band(snow, 1.0, 50.0..=f32::INFINITY);
/// scene.add_node(Node::procedural(land))?;
///
/// let ball = |x| Part::shape(Node::sphere(1.0).transform(Transform::at([x, 900.0, 0.0])));
/// let bitten = scene.add_node(Node::procedural(Procedural::blend([ball(0.0), ball(1.5).cut()]).smoothness(0.2)))?;
/// let hit = scene.cast_ray(Ray::new([0.0, 905.0, 0.0], [0.0, -1.0, 0.0]));
/// assert_eq!(hit.map(|hit| hit.node), Some(bitten));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Procedural {
    desc: ShapeDesc,
    contents: Contents,
    bands: Vec<Band<MaterialId>>,
}

#[derive(Clone, Debug)]
enum Contents {
    Image(TextureId),
    Noise(ParamSet),
    Blend(Vec<Part>),
    Landscape,
    Rules(Vec<Rule>),
}

/// One part of a [blend](Procedural::blend), or one copy in a [`Rule`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Part {
    node: Node,
    rule: Option<usize>,
    combination: Combination,
    rounding: f32,
    smoothness: Option<f32>,
    chance: f32,
    when: [f32; 2],
}

/// A rule of a shape grammar: it stands for its copies, which are shapes and other rules.
///
/// ```
/// # use tandem::*;
/// let half = |x| Part::rule(0, Node::group().transform(Transform::IDENTITY.scaled([0.4; 3]).moved([x, 0.0, 0.0])));
/// let dust = Rule::new([half(-0.3), half(0.3)]).end([Part::shape(Node::cuboid([1.0; 3]))]);
/// let mut scene = Scene::new();
/// scene.add_node(Node::procedural(Procedural::rules([dust], 4)))?;
/// assert!(scene.cast_ray(Ray::new([0.0, 0.0, 5.0], [0.0, 0.0, -1.0])).is_none());
/// assert!(scene.cast_ray(Ray::new([5.0, 0.0, 0.0], [-1.0, 0.0, 0.0])).is_some());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rule {
    copies: Vec<Part>,
    end: Vec<Part>,
}

impl Procedural {
    fn new(desc: ShapeDesc, contents: Contents) -> Self {
        Self { desc, contents, bands: Vec::new() }
    }

    /// Creates a height field of this size, centred in X and Z. The red channel of each texel is the height of one grid
    /// vertex, as a fraction of the size along Y. The heights are copied when the node is added.
    pub fn height_field(size: [f32; 3], image: TextureId) -> Self {
        Self::new(ShapeDesc::new(ShapeKind::HeightField).with(&shape::HEIGHT_FIELD_SIZE, size), Contents::Image(image))
    }

    /// Creates a height field of fractal noise, with `cells` each way and about so many `hills` across.
    pub fn hills(size: [f32; 3], cells: u32, hills: f32, octaves: u32) -> Self {
        let noise = ParamSet::default()
            .with(&shape::NOISE_CELLS, cells)
            .with(&shape::HILLS, hills)
            .with(&shape::OCTAVES, octaves);
        Self::new(ShapeDesc::new(ShapeKind::HeightField).with(&shape::HEIGHT_FIELD_SIZE, size), Contents::Noise(noise))
    }

    /// Creates a smooth combination of spheres, boxes, cylinders and tori, as signed distance fields.
    pub fn blend(parts: impl IntoIterator<Item = Part>) -> Self {
        Self::new(ShapeDesc::new(ShapeKind::Blend), Contents::Blend(Vec::from_iter(parts)))
    }

    /// Creates a fractal terrain of prisms, with `2^depth` cells each way.
    pub fn landscape(depth: u32) -> Self {
        Self::new(ShapeDesc::new(ShapeKind::Landscape).with(&shape::LANDSCAPE_DEPTH, depth), Contents::Landscape)
    }

    /// Creates the expansion of the first of these rules. A rule that names itself expands `depth` times.
    pub fn rules(rules: impl IntoIterator<Item = Rule>, depth: u32) -> Self {
        Self::new(
            ShapeDesc::new(ShapeKind::Rule).with(&shape::RULE_DEPTH, depth),
            Contents::Rules(Vec::from_iter(rules)),
        )
    }

    /// Sets the random seed of hills, a landscape or rules. The default is 0.
    pub fn seed(mut self, seed: u32) -> Self {
        match &mut self.contents {
            Contents::Noise(noise) => noise.set(&shape::SEED, seed),
            _ => self.desc.params.set(&shape::SEED, seed),
        }
        self
    }

    /// Sets the distance over which a blend's parts merge. The default is 0.
    pub fn smoothness(self, distance: f32) -> Self {
        Self { desc: self.desc.with(&shape::SMOOTHNESS, distance), ..self }
    }

    /// Sets a landscape's width. By default each cell is one unit wide.
    pub fn width(self, width: f32) -> Self {
        Self { desc: self.desc.with(&shape::LANDSCAPE_SIZE, width), ..self }
    }

    /// Sets how mountainous a landscape is, from 0 to 0.24, and how far its prisms' heights vary at random, in cells. The
    /// defaults are 0.1 and 0.5.
    pub fn relief(self, relief: f32, jitter: f32) -> Self {
        Self { desc: self.desc.with(&shape::RELIEF, relief).with(&shape::JITTER, jitter), ..self }
    }

    /// Gives this material to the prisms of a landscape within a range of heights, which may be infinite. Where bands
    /// overlap, each prism picks one in proportion to `weight`.
    pub fn band(mut self, material: MaterialId, weight: f32, heights: RangeInclusive<f32>) -> Self {
        let above = (*heights.start() != f32::NEG_INFINITY).then_some(f64::from(*heights.start()));
        let below = (*heights.end() != f32::INFINITY).then_some(f64::from(*heights.end()));
        self.bands.push(Band { material, weight, above, below });
        self
    }

    pub(crate) fn build(self, world: &World) -> Result<NodeShape> {
        let Self { desc, contents, bands } = self;
        desc.check().map_err(Error::invalid)?;
        if desc.kind != ShapeKind::Landscape && !bands.is_empty() {
            return Err(Error::invalid("only a landscape has bands"));
        }
        let reserve = |vertices| {
            world.memory_budget().reserve(Cost::height_field(vertices), "this height field").map_err(Error::invalid)
        };
        let built = match contents {
            Contents::Image(image) => {
                let (_, image) = world.image(image.0).map_err(Error::edit)?;
                reserve(image.texel_count())?;
                height_field::from_image(image).map_err(Error::invalid)?
            }
            Contents::Noise(noise) => {
                noise.check(shape::NOISE_PARAMS, "HeightField").map_err(Error::invalid)?;
                reserve((noise.integer(&shape::NOISE_CELLS) as usize + 1).pow(2))?;
                height_field::from_noise(&noise)
            }
            Contents::Blend(parts) => {
                let parts = parts.iter().map(Part::to_sdf_part).collect::<Result<Vec<_>>>()?;
                sdf::build(&desc.params, &parts).map_err(|(_, why)| Error::invalid(why))?
            }
            Contents::Landscape => {
                let bands = bands.iter().map(|band| resolve_band(band, world)).collect::<Result<Vec<_>>>()?;
                terrain::build(&desc.params, &bands).map_err(|(_, why)| Error::invalid(why))?
            }
            Contents::Rules(rules) => expand_first(&rules, &desc.params, world)?,
        };
        Ok(NodeShape::Procedural(desc, built))
    }
}

fn resolve_band(&Band { material, weight, above, below }: &Band<MaterialId>, world: &World) -> Result<Band> {
    check::number("a band's weight", weight, f32::MIN_POSITIVE..=check::MAX_MAGNITUDE)?;
    for height in [above, below].into_iter().flatten() {
        check::number("a band's height", height as f32, check::ANY)?;
    }
    Ok(Band { material: world.material_index(material.0).map_err(Error::edit)?, weight, above, below })
}

fn expand_first(rules: &[Rule], params: &ParamSet, world: &World) -> Result<ProceduralShape> {
    if rules.is_empty() {
        return Err(Error::invalid("there is no rule to expand"));
    }
    let items = |parts: &[Part]| parts.iter().map(|part| part.to_rule_item(rules.len(), world)).collect::<Result<_>>();
    let mut definitions = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        definitions.push(RuleDef {
            name: index.to_string(),
            items: items(&rule.copies)?,
            terminal_items: items(&rule.end)?,
        });
    }
    let rules = RuleSet::new(definitions).map_err(|error| Error::invalid(error.message))?;
    let expanded = rules
        .expand(0, params.integer(&shape::RULE_DEPTH))
        .map_err(|why| Error::invalid(format!("the rule `0`: {why}")))?;
    Ok(expanded.with_seed(params.integer(&shape::SEED)))
}

impl Rule {
    /// Creates a rule from its copies.
    pub fn new(copies: impl IntoIterator<Item = Part>) -> Self {
        Self { copies: Vec::from_iter(copies), end: Vec::new() }
    }

    /// Sets what a rule that names itself stands for when the depth runs out.
    pub fn end(self, copies: impl IntoIterator<Item = Part>) -> Self {
        Self { end: Vec::from_iter(copies), ..self }
    }
}

impl Part {
    /// Creates a part from a node's analytic shape and transform. In a rule its material counts too. In a blend it has
    /// none, and is not scaled.
    pub fn shape(node: Node) -> Self {
        Self {
            node,
            rule: None,
            combination: Combination::Add,
            rounding: 0.0,
            smoothness: None,
            chance: 1.0,
            when: [0.0, 1.0],
        }
    }

    /// Creates a copy of the rule with this index, with the transform and the material of a [group](Node::group).
    pub fn rule(index: usize, group: Node) -> Self {
        Self { rule: Some(index), ..Self::shape(group) }
    }

    /// In a blend: cuts the part out of those before it.
    pub fn cut(self) -> Self {
        Self { combination: Combination::Cut, ..self }
    }

    /// In a blend: keeps only what the part has in common with those before it.
    pub fn intersect(self) -> Self {
        Self { combination: Combination::Intersect, ..self }
    }

    /// In a blend: rounds the part's edges with this radius.
    pub fn rounding(self, radius: f32) -> Self {
        Self { rounding: radius, ..self }
    }

    /// In a blend: overrides [`Procedural::smoothness`] for this part.
    pub fn smoothness(self, distance: f32) -> Self {
        Self { smoothness: Some(distance), ..self }
    }

    /// In a rule: keeps the copy with this probability.
    pub fn chance(self, probability: f32) -> Self {
        Self { chance: probability, ..self }
    }

    /// In a rule: keeps the copy if a random number from 0 to 1, which all of the rule's copies share, is in this range.
    pub fn when(self, range: RangeInclusive<f32>) -> Self {
        Self { when: [*range.start(), *range.end()], ..self }
    }

    fn analytic_desc(&self) -> Result<&ShapeDesc> {
        match (&self.node.shape, self.rule) {
            (Some(Shape::Simple(desc)), None) => desc.check().map(|()| desc).map_err(Error::invalid),
            _ => Err(Error::invalid(NOT_ANALYTIC)),
        }
    }

    fn to_sdf_part(&self) -> Result<SdfPart> {
        let transform = self.node.transform.to_affine()?;
        let is_rigid = transform.linear.is_orthogonal(1e-4);
        if !is_rigid || self.node.material.is_some() || self.chance != 1.0 || self.when != [0.0, 1.0] {
            return Err(Error::invalid("a part of a blend has no scale, material or chance"));
        }
        let length = |name, length| check::number(name, length, check::NON_NEGATIVE);
        Ok(SdfPart {
            shape: self.analytic_desc()?.clone(),
            transform,
            rounding: length("a rounding", self.rounding)?,
            smoothness: self.smoothness.map(|distance| length("a smoothness", distance)).transpose()?,
            combination: self.combination,
        })
    }

    fn to_rule_item(&self, rule_count: usize, world: &World) -> Result<RuleItem> {
        if self.combination != Combination::Add || self.rounding != 0.0 || self.smoothness.is_some() {
            return Err(Error::invalid("only a part of a blend is cut, intersected, rounded or smoothed"));
        }
        check::numbers("a copy's chance", &[self.chance, self.when[0], self.when[1]], 0.0..=1.0)?;
        let target = match self.rule {
            Some(rule) if rule >= rule_count => return Err(Error::invalid(format!("there is no rule {rule}"))),
            Some(rule) if self.node.shape.is_none() => Target::Rule(rule, None),
            _ => {
                let analytic = Analytic::of(self.analytic_desc()?).map_err(Error::invalid)?;
                Target::Shape(analytic.ok_or_else(|| Error::invalid(NOT_ANALYTIC))?)
            }
        };
        let material = self.node.material.map(|material| world.material_index(material.0));
        Ok(RuleItem {
            target,
            transform: self.node.transform.to_affine()?,
            material: material.transpose().map_err(Error::edit)?,
            when: self.when,
            probability: self.chance,
        })
    }
}

const NOT_ANALYTIC: &str =
    "a part is a sphere, a box, a cylinder, a cone, a disc, a prism or a torus; or in a rule, a rule";
