//! Finds where a scene's casters are, and divides that space into disjoint cells.

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::Vec3;
use tandem_kernels::scene::Triangle;
use tandem_tiles::{MeshData, Snapshot};

/// About how many boxes bound the casting triangles of one mesh.
const BOXES_PER_MESH: usize = 64;
/// With more casting instances than this, each gets only one box.
const MAX_DETAILED_INSTANCES: usize = 256;
/// A cell is split a little off its middle, where symmetrical models have faces.
const SPLIT_FRACTION: f32 = 0.4871;

/// Boxes, each with the material of the triangles in it.
type MaterialBoxes = Arc<[(u32, Aabb)]>;

/// The boxes around the triangles of static meshes, by material, in object space.
#[derive(Default)]
pub struct CasterCache(HashMap<usize, (Weak<MeshData>, MaterialBoxes)>);

/// Boxes around runs of consecutive triangles that have one material. Those are mostly close together.
fn boxes_by_material(mesh: &MeshData) -> MaterialBoxes {
    let mut groups = HashMap::<u32, Vec<&[Triangle]>>::new();
    for run in mesh.triangles.chunk_by(|a, b| a.material == b.material) {
        groups.entry(run[0].material).or_default().push(run);
    }
    let mut boxes = Vec::new();
    for (material, runs) in groups {
        let triangles_per_box = runs.iter().map(|run| run.len()).sum::<usize>().div_ceil(BOXES_PER_MESH);
        let mut triangles = runs.into_iter().flatten().peekable();
        while triangles.peek().is_some() {
            let corners = triangles.by_ref().take(triangles_per_box).flat_map(|triangle| triangle.vertices);
            boxes.push((
                material,
                Aabb::from_points(corners.map(|vertex| mesh.vertices[vertex as usize].position.into())),
            ));
        }
    }
    // The order of a hash map must not reach the image.
    boxes.sort_by_key(|&(material, _)| material);
    boxes.into()
}

fn to_world(instance: &Instance, bounds: Aabb) -> Aabb {
    let transform = &instance.transform;
    Aabb::from_points(
        bounds.corners().map(|corner| (transform.to_world.apply(corner.into()) + transform.position).into()),
    )
}

impl CasterCache {
    /// World-space boxes that hold every caster that a photon can hit first. An infinite plane is cut off well outside
    /// `region`.
    pub fn boxes(&mut self, snapshot: &Snapshot, region: Aabb) -> Vec<Aabb> {
        self.0.retain(|_, (mesh, _)| mesh.strong_count() > 0);
        let casting = Vec::from_iter(snapshot.materials.iter().map(|material| material.may_cast_caustics()));
        let casts = |material: u32| material != NONE && casting[material as usize];
        let is_candidate = |instance: &&Instance| {
            let has_own_materials = instance.material == NONE || matches!(instance.shape, Shape::Procedural(_));
            (has_own_materials || casts(instance.material)) && !instance.has(Instance::HIDDEN_FROM_SHADOW_RAYS)
        };
        let candidates = Vec::from_iter(snapshot.instances.iter().filter(is_candidate));

        let mut boxes = Vec::new();
        let mut deforming_meshes = HashMap::new();
        for &instance in &candidates {
            let is_whole = match instance.shape {
                Shape::Mesh(index) if snapshot.meshes[index as usize].is_static => {
                    let parts = self.mesh_boxes(&snapshot.meshes[index as usize]);
                    let parts = parts
                        .iter()
                        .filter(|&&(material, _)| casts(instance.material_or(material)))
                        .map(|&(_, bounds)| bounds);
                    if candidates.len() <= MAX_DETAILED_INSTANCES {
                        boxes.extend(parts.map(|bounds| to_world(instance, bounds)));
                    } else {
                        boxes.extend(parts.reduce(Aabb::union).map(|bounds| to_world(instance, bounds)));
                    }
                    false
                }
                Shape::Mesh(index) => {
                    let triangles = &snapshot.meshes[index as usize].triangles;
                    let has_casters = || triangles.iter().any(|triangle| casts(triangle.material));
                    instance.material != NONE || *deforming_meshes.entry(index).or_insert_with(has_casters)
                }
                Shape::Procedural(index) => {
                    casts(instance.material) || snapshot.procedurals[index as usize].materials().any(casts)
                }
                Shape::Sphere | Shape::Solid(_) => true,
                Shape::Plane => false,
            };
            if is_whole {
                boxes.push(snapshot.instance_bounds(instance));
            }
        }
        let planes = snapshot.planes.iter().map(|&plane| &snapshot.instances[plane as usize]);
        boxes.extend(planes.filter(is_candidate).map(|plane| plane_bounds(plane, region)));
        boxes.retain(|bounds| !bounds.is_empty());
        boxes
    }

    fn mesh_boxes(&mut self, mesh: &Arc<MeshData>) -> MaterialBoxes {
        let entry = self.0.entry(Arc::as_ptr(mesh).addr());
        entry.or_insert_with(|| (Arc::downgrade(mesh), boxes_by_material(mesh))).1.clone()
    }
}

/// A square of the plane that is centred under `region`, and several times as wide.
fn plane_bounds(plane: &Instance, region: Aabb) -> Aabb {
    let transform = &plane.transform;
    let local = Aabb::from_points(
        region.corners().map(|corner| transform.to_local.apply(Vec3::from(corner) - transform.position).into()),
    );
    let [x, height, z] = local.centre();
    let reach = 4.0 * (Vec3::from(local.extent()).norm() + height.abs());
    to_world(plane, Aabb { min: [x - reach, 0.0, z - reach], max: [x + reach, 0.0, z + reach] })
}

fn intersection(a: Aabb, b: Aabb) -> Option<Aabb> {
    let overlap =
        Aabb { min: from_fn(|axis| a.min[axis].max(b.min[axis])), max: from_fn(|axis| a.max[axis].min(b.max[axis])) };
    (0..3).all(|axis| overlap.min[axis] <= overlap.max[axis]).then_some(overlap)
}

/// A leaf of a k-d tree over the casters' boxes.
#[derive(Clone)]
pub struct Cell {
    /// Its share of space, which no other leaf has.
    space: Aabb,
    /// The parts of the boxes that are in that space.
    boxes: Arc<[Aabb]>,
    /// The bounds of those, padded so that flat casters are well inside.
    pub bounds: Aabb,
}

impl Cell {
    pub fn around(boxes: &[Aabb]) -> Option<Self> {
        Self::new(Aabb { min: [f32::NEG_INFINITY; 3], max: [f32::INFINITY; 3] }, boxes)
    }

    fn new(space: Aabb, boxes: &[Aabb]) -> Option<Self> {
        let boxes: Arc<[Aabb]> = boxes.iter().filter_map(|&bounds| intersection(bounds, space)).collect();
        let tight = boxes.iter().copied().reduce(Aabb::union)?;
        let padding = 1e-3 * Vec3::from(tight.extent()).amax() + 1e-5 * tight.max_abs_coordinate();
        Some(Self { space, boxes, bounds: intersection(tight.expanded(padding), space)? })
    }

    /// Its halves that hold any caster.
    pub fn split(&self) -> impl Iterator<Item = Self> {
        let extent = Vec3::from(self.bounds.extent());
        let axis = extent.imax();
        let mut halves = [self.space; 2];
        halves[0].max[axis] = self.bounds.min[axis] + SPLIT_FRACTION * extent[axis];
        halves[1].min[axis] = halves[0].max[axis];
        halves.into_iter().filter_map(|space| Self::new(space, &self.boxes))
    }

    /// Whether it is still large compared with the precision of its coordinates.
    pub fn can_split(&self) -> bool {
        Vec3::from(self.bounds.extent()).amax() > 1e-3 * self.bounds.max_abs_coordinate()
    }

    pub fn centre(&self) -> Vec3 {
        self.bounds.centre().into()
    }

    pub fn radius(&self) -> f32 {
        0.5 * Vec3::from(self.bounds.extent()).norm()
    }

    pub fn distance_to(&self, point: Vec3) -> f32 {
        (point - point.sup(&self.bounds.min.into()).inf(&self.bounds.max.into())).norm()
    }
}
