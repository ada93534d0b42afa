//! The instances, one for each node's index, and the tree over them.

use crate::graph::Body;
use crate::placement::rows;
use crate::{PLAIN, Placement, World, limits};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_bvh::wide::WideBvh;
use tandem_kernels::instance::{Instance, Pose, Shape};
use tandem_kernels::material::{Input, Material};
use tandem_kernels::math::{Rows, splat};
use tandem_tiles::{Tree, shared_array};

/// Nodes in one task.
const CHUNK: usize = 1024;

/// For a node that shows nothing. It is neither in the tree nor among the planes.
const BLANK: Instance = Instance {
    shape: Shape::Plane,
    material: PLAIN,
    flags: 0,
    pose: Pose { to_local: Rows([splat(0.0); 3]), position: splat(0.0), to_world: Rows([splat(0.0); 3]) },
    determinant: 0.0,
    first_light: 0,
};

#[derive(Default)]
pub struct Placed {
    pub instances: Arc<[Instance]>,
    /// Empty for those that are not in the tree.
    pub boxes: Vec<Aabb>,
    pub top: Arc<Tree<u32>>,
    pub planes: Arc<[u32]>,
    /// The instances that have a glowing material.
    pub emitters: Vec<u32>,
}

impl Placed {
    pub fn update(&mut self, world: &World) {
        let count = world.graph.nodes.span() as usize;
        let mut instances = shared_array(count, |_| BLANK);
        let mut boxes = vec![Aabb::EMPTY; count];
        let chunks = Arc::make_mut(&mut instances).par_chunks_mut(CHUNK).zip(boxes.par_chunks_mut(CHUNK));
        let place = |(chunk, (instances, boxes)): (usize, (&mut [Instance], &mut [Aabb]))| {
            let (mut planes, mut emitters) = (Vec::new(), Vec::new());
            for (index, (instance, bounds)) in ((chunk * CHUNK) as u32..).zip(instances.iter_mut().zip(boxes)) {
                let Some(emits) = world.place(index, instance, bounds) else { continue };
                planes.extend((instance.shape == Shape::Plane).then_some(index));
                emitters.extend(emits.then_some(index));
            }
            (planes, emitters)
        };
        let (planes, emitters): (Vec<_>, Vec<_>) =
            chunks.enumerate().map(place).collect::<Vec<_>>().into_iter().unzip();
        if boxes != self.boxes {
            self.top = Arc::new(Tree::new(WideBvh::over_instances(&boxes)));
        }
        (self.instances, self.boxes, self.planes, self.emitters) =
            (instances, boxes, planes.concat().into(), emitters.concat());
    }
}

/// Those that an instance has for showing this material.
#[inline]
pub fn instance_flags(material: &Material) -> u32 {
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    flag(material.is_cutout(), Instance::CUTOUTS)
        | flag(material.is(Material::PANE), Instance::PANES)
        | flag(material.is(Material::ONE_SIDED), Instance::ONE_SIDED)
        | flag(material.map(Input::Emission).is_some(), Instance::EMISSION_MAPS)
}

impl World {
    /// Writes a node's instance and box, and says whether it glows; `None` if it shows nothing or is past the limits.
    #[inline]
    fn place(&self, index: u32, instance: &mut Instance, bounds: &mut Aabb) -> Option<bool> {
        let (body @ Body { shape, material, .. }, map) =
            self.graph.nodes.get(index).filter(|node| node.is_shown)?.placed_body()?;
        let map = Placement { position: map.position - self.origin, ..map };
        let (inverse, rough) = (map.inverse()?, self.rough_bounds(shape, &map));
        if !limits::is_within_reach(&map, &rough) {
            return None;
        }
        let (flags, emits) = (self.materials_of(&body))
            .fold((0, false), |(flags, emits), material| (flags | instance_flags(material), emits || material.emits()));
        *instance = Instance {
            pose: Pose {
                to_local: rows(inverse),
                to_world: rows(map.linear),
                position: self.anchored(shape, map).position.map(|x| x as f32),
            },
            determinant: map.linear.determinant().abs() as f32,
            shape,
            material,
            flags,
            first_light: 0,
        };
        // A ray that is taken into the shape's space rounds at that space's scale, which may be the larger.
        let size = match shape {
            Shape::Mesh(mesh) => self.meshes[mesh].bounds.magnitude(),
            Shape::Figure(figure) => self.figures[figure as usize].bounds.magnitude(),
            _ => 1.0,
        };
        let stretch = instance.pose.to_world.0.iter().map(|row| row.abs().sum()).fold(0.0, f32::max);
        if !rough.is_empty() {
            *bounds = rough.grown(4.0 * f32::EPSILON * size * stretch);
        }
        Some(emits)
    }
}
