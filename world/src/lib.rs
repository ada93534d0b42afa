//! Internal to tandem: the scene graph, the files that it is read from, and its commit to flat buffers.

mod assemble;
mod commit;
mod files;
mod images;
pub mod limits;
mod materials;
mod measure;
mod mesh;
mod obj;
mod problem;
mod scene_file;
mod text;
mod view;

pub use measure::Summary;
pub use problem::Problem;
pub use scene_file::Device;
pub use view::View;

use mesh::Mesh;
use nalgebra::{Affine3, Vector3};
use std::path::Path;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::{SkyLook, Source};
use tandem_kernels::material::Material;
use tandem_tiles::TextureData;

pub struct World {
    pub settings: Settings,
    /// Without one, the camera frames the scene.
    view: Option<View>,
    /// Parents come before their children.
    nodes: Vec<Node>,
    meshes: Vec<Mesh>,
    materials: Vec<Material>,
    textures: Vec<TextureData>,
    sky: SkyLook,
    /// Points, spots and suns. The other lights are found from the materials.
    lights: Vec<Source>,
}

/// How the scene asks to be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub size: [u32; 2],
    pub spp: Option<u32>,
    pub bounces: u32,
    pub device: Device,
}

struct Node {
    parent: Option<usize>,
    /// Relative to the parent.
    transform: Affine3<f64>,
    body: Option<Body>,
}

/// What a node shows.
#[derive(Clone, Copy)]
struct Body {
    shape: Shape,
    /// Scales the shape, but not the node's children: a sphere's radius, or a quad's size.
    size: Vector3<f64>,
    /// As in an `Instance`.
    material: u32,
}

impl World {
    /// Reads a `.ron` scene, or a model, which it lights. Faults that have a sensible default go into `warnings`.
    pub fn load(path: &Path, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        match files::extension(path).as_str() {
            "ron" => Self::parse(path, &text::read(path)?, warnings),
            "obj" => assemble::model(path, warnings),
            _ if !path.exists() => Err(Problem::in_file(path, "no such file")),
            _ => Err(Problem::in_file(
                path,
                "not a kind of file that tandem opens: expected a .ron scene or an .obj model",
            )),
        }
    }

    /// Reads a scene as if `text` were in the file `path`.
    pub fn parse(path: &Path, text: &str, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        // Parsing recurses for each level of nodes, and the caller's stack may be small.
        let parser = std::thread::Builder::new().stack_size(64 << 20);
        std::thread::scope(|scope| match parser.spawn_scoped(scope, || assemble::scene(path, text, warnings)) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(Problem::in_file(path, format!("cannot start a thread to read it: {error}"))),
        })
    }

    /// The scene's camera, or else one that frames it in a picture of this size.
    pub fn view(&self, size: [u32; 2]) -> View {
        self.view.unwrap_or_else(|| View::framing(self.bounds_to_view(), size, self.has_emitters()))
    }

    /// A view from within, for a building that [`World::view`] shows only the outside of.
    pub fn view_from_inside(&self) -> View {
        View::inside(self.bounds_to_view())
    }

    /// Each node that shows something: its index, its body and the map from its shape to the world.
    fn bodies(&self) -> Vec<(usize, Body, Affine3<f64>)> {
        let mut to_world: Vec<Affine3<f64>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            to_world.push(node.parent.map_or(node.transform, |parent| to_world[parent] * node.transform));
        }
        let sized = |body: Body, map: Affine3<f64>| {
            Affine3::from_matrix_unchecked(map.matrix().prepend_nonuniform_scaling(&body.size))
        };
        let nodes = self.nodes.iter().zip(to_world).enumerate();
        nodes.filter_map(|(index, (node, map))| node.body.map(|body| (index, body, sized(body, map)))).collect()
    }

    /// The materials that a body shows.
    fn materials_of<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Material> {
        let indices = match body.shape {
            Shape::Mesh(mesh) if body.material == tandem_kernels::NONE => &self.meshes[mesh as usize].materials[..],
            _ => std::slice::from_ref(&body.material),
        };
        indices.iter().map(|&index| &self.materials[index as usize])
    }

    fn has_emitters(&self) -> bool {
        self.nodes.iter().flat_map(|node| &node.body).any(|body| self.materials_of(body).any(Material::emits))
    }
}
