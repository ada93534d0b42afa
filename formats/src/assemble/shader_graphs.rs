//! Compiles a scene file's shader graphs, and makes textures of them once their images have been read.

use super::WorldBuilder;
use crate::diagnostic::{missing_texture_warning, quoted, suggestion};
use crate::images::{self, Role};
use crate::scene_file::{Dimensions, GraphNode, ImageData, Located, Named, Operand, Source, VoronoiOutput, vector};
use crate::{AssetCache, Diagnostic};
use nalgebra::Vector3;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use tandem_world::description::Input;
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::math::splat;
use tandem_world::memory::Cost;
use tandem_world::shader_graph::{self, GraphBuilder, ShaderGraph, Transform, Value, VoronoiOptions, input};
use tandem_world::texture::{Format, TextureData};
use tandem_world::{World, limits};

/// A sky is baked as wide as its widest image, within these limits.
const SKY_WIDTHS: [u32; 2] = [1024, 8192];

/// A `Graph` among the scene's `textures`.
pub struct NamedGraph {
    pub code: ShaderGraph,
    /// The box that it is baked in, as a volume's texture.
    pub bounds: Option<[Vector3<f64>; 2]>,
    pub location: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GraphUse {
    Surface,
    Volume,
    Sky,
}

/// A graph that waits for its images. Until then its texture is a placeholder.
pub struct PendingGraph {
    graph: Arc<NamedGraph>,
    usage: GraphUse,
    texture: u32,
}

/// The values of a graph's nodes so far.
#[derive(Default)]
struct NamedValues<'a>(HashMap<&'a String, Value>);

impl NamedValues<'_> {
    fn get(&self, operand: &Operand) -> Result<Value, String> {
        match operand {
            Operand::Constant(components) => Ok(Value::constant(*components)),
            Operand::Name(name) => self.0.get(name).copied().ok_or_else(|| {
                format!("no earlier node is named {}{}", quoted(name), suggestion(name, self.0.keys().copied()))
            }),
        }
    }
}

/// `find_image` gives the texture index of an image file, unless that is missing.
fn add_node(
    graph: &mut GraphBuilder,
    node: &GraphNode,
    values: &NamedValues,
    find_image: impl FnOnce(&str, Role) -> Option<u32>,
) -> Result<Value, String> {
    let of = |operand| values.get(operand);
    let count = |dimensions: &Option<Dimensions>| dimensions.map_or(3, |dimensions| dimensions.0);
    Ok(match node {
        GraphNode::Position => Value::input(input::POINT),
        GraphNode::WorldPosition => graph.world_position(),
        GraphNode::Origin => graph.origin(),
        GraphNode::Normal => graph.world_normal(input::SHADING_NORMAL),
        GraphNode::GeometricNormal => graph.world_normal(input::GEOMETRIC_NORMAL),
        GraphNode::Tangent => graph.world_tangent(input::TANGENT),
        GraphNode::Bitangent => graph.world_tangent(input::BITANGENT),
        GraphNode::Direction => Value::input(input::DIRECTION),
        GraphNode::Distance => Value::scalar_input(input::DISTANCE),
        GraphNode::Random => Value::scalar_input(input::RANDOM),
        GraphNode::Uv(set) => graph.uv(set.0),
        GraphNode::VertexColor => graph.vertex_color(),
        GraphNode::VertexAlpha => graph.vertex_alpha(),
        GraphNode::Attribute(index) => graph.node_attribute(index.0),

        GraphNode::Constant(a) => of(a)?,
        GraphNode::Vector(x, y, z) => Value::from_components([of(x)?, of(y)?, of(z)?]),
        GraphNode::X(a) => of(a)?.component(0),
        GraphNode::Y(a) => of(a)?.component(1),
        GraphNode::Z(a) => of(a)?.component(2),
        GraphNode::Add(a, b) => graph.add(of(a)?, of(b)?),
        GraphNode::Subtract(a, b) => graph.subtract(of(a)?, of(b)?),
        GraphNode::Multiply(a, b) => graph.multiply(of(a)?, of(b)?),
        GraphNode::Divide(a, b) => graph.divide(of(a)?, of(b)?),
        GraphNode::Min(a, b) => graph.min(of(a)?, of(b)?),
        GraphNode::Max(a, b) => graph.max(of(a)?, of(b)?),
        GraphNode::Less(a, b) => graph.less(of(a)?, of(b)?),
        GraphNode::Atan2(y, x) => graph.atan2(of(y)?, of(x)?),
        GraphNode::Select(test, a, b) => graph.select(of(test)?, of(a)?, of(b)?),
        GraphNode::Mix(a, b, t) => graph.mix(of(a)?, of(b)?, of(t)?),
        GraphNode::Floor(a) => graph.floor(of(a)?),
        GraphNode::Sqrt(a) => graph.sqrt(of(a)?),
        GraphNode::Log(a) => graph.log(of(a)?),
        GraphNode::Exp(a) => graph.exp(of(a)?),
        GraphNode::Sin(a) => graph.sin(of(a)?),
        GraphNode::Cos(a) => graph.cos(of(a)?),

        GraphNode::Dot(a, b) => graph.dot(of(a)?, of(b)?),
        GraphNode::Cross(a, b) => graph.cross(of(a)?, of(b)?),
        GraphNode::Normalize(a) => graph.normalize(of(a)?),
        GraphNode::ToWorld(a) => graph.transform(Transform::TO_WORLD, of(a)?),
        GraphNode::ToObject(a) => graph.transform(Transform::TO_OBJECT, of(a)?),
        GraphNode::NormalToWorld(a) => graph.transform(Transform::NORMAL_TO_WORLD, of(a)?),
        GraphNode::NormalToObject(a) => graph.transform(Transform::NORMAL_TO_OBJECT, of(a)?),
        GraphNode::Gradient(a) => graph.gradient(of(a)?),

        GraphNode::Table { values, .. } if values.is_empty() => return Err("a table needs at least one value".into()),
        GraphNode::Table { at, values, nearest } => {
            graph.table(of(at)?, &Vec::from_iter(values.iter().map(|&value| vector(value).cast())), !nearest)
        }
        GraphNode::Image { file, at, read, wrap, nearest } => {
            let at = of(at)?;
            let role = match read {
                ImageData::Color => Role::Color,
                ImageData::Premultiplied => Role::Premultiplied,
                ImageData::Data => Role::Data,
                ImageData::Alpha => Role::Alpha { threshold: None },
            };
            let look_up = |texture| graph.image(texture, at, wrap.map(Into::into), *nearest);
            find_image(file, role).map_or(Value::number(1.0), look_up)
        }
        GraphNode::Noise { at, w, dimensions } => graph.noise(count(dimensions), of(at)?, of(w)?),
        GraphNode::Hash { at, w, dimensions } => graph.hash(count(dimensions), of(at)?, of(w)?),
        GraphNode::BrickHash(column, row) => graph.brick_hash(of(column)?, of(row)?),
        GraphNode::Voronoi {
            at,
            w,
            dimensions,
            feature,
            metric,
            output,
            lookup3,
            randomness,
            smoothness,
            exponent,
        } => {
            let or_else = |operand: &Option<Operand>, default| {
                operand.as_ref().map_or(Ok(Value::number(default)), |operand| values.get(operand))
            };
            let options = VoronoiOptions {
                dimensions: count(dimensions),
                feature: (*feature).into(),
                metric: (*metric).into(),
                uses_lookup3: *lookup3,
                randomness: or_else(randomness, 1.0)?,
                smoothness: or_else(smoothness, 0.5)?,
                exponent: or_else(exponent, 0.5)?,
            };
            let outputs = graph.voronoi(of(at)?, of(w)?, &options);
            match output {
                VoronoiOutput::Distance => outputs.distance,
                VoronoiOutput::Color => outputs.color,
                VoronoiOutput::Position => outputs.position,
                VoronoiOutput::W => outputs.w,
            }
        }
    })
}

impl WorldBuilder<'_> {
    /// Also requests the images that it reads. Its result is the last node's value.
    pub(super) fn compile_graph<'s, T>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, T>,
        nodes: &Named<'s, GraphNode>,
    ) -> Result<ShaderGraph, Diagnostic> {
        let mut graph = GraphBuilder::default();
        let mut values = NamedValues::default();
        let mut result = None;
        for (name, node) in &nodes.0 {
            let find_image = |file: &str, role| {
                let image = source.find_image(file);
                if image.is_none() {
                    self.warnings.push(source.error(node, missing_texture_warning(file)));
                }
                Some(self.images.index_of(image?, role))
            };
            let value = add_node(&mut graph, &source.parse(node)?, &values, find_image)
                .map_err(|why| source.error(node, why))?;
            if values.0.insert(name, value).is_some() {
                return Err(source.error(node, format!("there is already a node named {}", quoted(name))));
            }
            if graph.operation_count() > limits::GRAPH_OPERATIONS {
                let limit = limits::GRAPH_OPERATIONS;
                return Err(source.error(node, format!("the graph is past the limit of {limit} operations")));
            }
            result = Some(value);
        }
        source.reserve(located, Cost::bytes(128 * graph.operation_count() as u64), "this graph")?;
        let result = result.ok_or_else(|| source.error(located, "a graph needs at least one node"))?;
        graph.compile(result).map_err(|why| source.error(located, why))
    }

    /// The index that the graph's texture will have.
    pub(super) fn graph_texture(&mut self, graph: &Arc<NamedGraph>, usage: GraphUse) -> u32 {
        let key = (Arc::as_ptr(graph).addr(), usage as u32);
        *self.graph_textures.entry(key).or_insert_with(|| {
            let texture = self.images.add(images::constant(splat(1.0)));
            self.pending_graphs.push(PendingGraph { graph: graph.clone(), usage, texture });
            texture
        })
    }
}

impl PendingGraph {
    /// Replaces its placeholder among the scene's textures.
    pub fn finish(self, textures: &mut [TextureData], cache: &AssetCache) -> Result<(), Diagnostic> {
        let NamedGraph { code, bounds, location } = &*self.graph;
        let graph = code.texture(textures);
        let images = || code.images().map(|image| &textures[image as usize]);
        let key = || {
            let addresses = Vec::from_iter(images().map(|image| image.words.as_ptr()));
            format!("{:?}", (self.usage, &graph.words, addresses, bounds))
        };
        // The cache keeps the images with what is baked from them, so that their addresses are not reused.
        let with_images = |baked| (baked, Vec::from_iter(images().cloned()));
        let baked = match self.usage {
            GraphUse::Surface => {
                textures[self.texture as usize] = shader_graph::with_mean_color(graph, textures);
                return Ok(());
            }
            GraphUse::Volume => {
                bounds.ok_or("a graph needs `bounds` to be a volume's texture".into()).and_then(|bounds| {
                    let bake =
                        |_: &mut _| shader_graph::bake_grid(&graph, textures, bounds, &cache.memory).map(with_images);
                    cache
                        .get_or_load(key(), &[], bake)
                        .inspect(|(grid, _)| cache.memory.record(Cost::array(&grid.words)))
                })
            }
            GraphUse::Sky => {
                let width = images().map(|image| image.width).fold(SKY_WIDTHS[0], u32::max).min(SKY_WIDTHS[1]);
                let pixels = (width * width / 2) as usize;
                let cost = Cost::bytes(12 * pixels as u64) + Cost::sky_distribution(pixels);
                let bake = |_: &mut _| Ok(with_images(shader_graph::bake_sky(&graph, textures, width)));
                cache.memory.reserve(cost, "this sky").and_then(|()| cache.get_or_load(key(), &[], bake))
            }
        };
        textures[self.texture as usize] = baked.map_err(|why: String| location.with_message(why))?.0;
        Ok(())
    }
}

/// One warning for each material whose opacity is a graph that cannot apply: traversal evaluates it only on meshes, and
/// not for thin glass.
pub(super) fn opacity_warnings(world: &World, path: &Path) -> Vec<Diagnostic> {
    let has_graph = |material: u32| {
        let binding = world.materials[material].texture(Input::Opacity);
        binding.is_some_and(|binding| world.textures[binding.texture].format == Format::Graph)
    };
    let is_ignored = |it: &Renderable| it.mesh().is_none() || world.materials[it.material].is_thin_glass();
    let uses =
        world.renderables().filter(|it| it.material != OWN_MATERIALS && has_graph(it.material) && is_ignored(it));
    let warning = |material: u32| {
        let name = quoted(world.outline.materials.get(&material)?);
        let why = format!("the material {name} has a graph as its opacity, which needs a mesh that is not thin glass");
        Some(Diagnostic::in_file(path, why))
    };
    BTreeSet::from_iter(uses.map(|it| it.material)).into_iter().filter_map(warning).collect()
}
