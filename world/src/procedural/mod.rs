//! Procedural shapes, which the kernels evaluate along each ray, and the floating origin that follows the camera over a
//! terrain.

pub mod grammar;
pub mod height_field;

use crate::{Affine, Handle, View, World};
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_kernels::camera::Camera;
use tandem_kernels::instance::Shape;
use tandem_kernels::procedural::ProceduralKind;
use tandem_tiles::ProceduralData;

/// The origin snaps to a grid of this many terrain cells. Within one step an `f32` resolves 1/50,000 of a cell.
const ORIGIN_STEP: f64 = 256.0;

pub struct ProceduralShape {
    pub data: ProceduralData,
    /// Object-space bounds. Unlike those in `data`, they do not shift with a terrain's anchor.
    pub bounds: Aabb,
    pub materials: Vec<u32>,
    /// The number of primitives that it is equivalent to; the expected number if it is stochastic.
    pub primitives: f64,
}

impl ProceduralShape {
    pub fn new(data: ProceduralData, primitives: f64) -> Self {
        let mut materials = Vec::from_iter(data.materials());
        materials.sort_unstable();
        materials.dedup();
        Self { bounds: data.aabb(), data, materials, primitives }
    }
}

impl World {
    pub(crate) fn add_procedural(&mut self, data: ProceduralData, primitives: f64) -> Shape {
        self.procedurals.push(ProceduralShape::new(data, primitives));
        Shape::Procedural(self.procedurals.len() as u32 - 1)
    }

    /// The world position that snapshots are relative to. It is zero until [`Self::rebase_for_view`] moves it.
    pub fn origin(&self) -> Vector3<f64> {
        self.origin
    }

    pub fn has_terrain(&self) -> bool {
        !self.terrains.is_empty()
    }

    /// A terrain node's index into `procedurals`, and its transform from the terrain's centre to the world.
    fn terrain(&self, node: Handle) -> Option<(usize, Affine)> {
        let (renderable, transform) = self.graph.nodes[self.graph.nodes.index_of(node)?].placed_renderable()?;
        if let Shape::Procedural(procedural) = renderable.shape { Some((procedural as usize, transform)) } else { None }
    }

    /// Returns the camera for the next snapshot. A terrain has more cells than an `f32` can tell apart, so if there is
    /// one, this first moves the origin close to the camera.
    pub fn rebase_for_view(&mut self, view: View) -> Camera {
        let terrains = self.terrains.iter().filter_map(|&node| self.terrain(node));
        let step = terrains.map(|(_, transform)| ORIGIN_STEP * transform.linear.column(0).norm()).reduce(f64::min);
        let origin = step
            .filter(|step| step.is_normal())
            .map_or(Vector3::zeros(), |step| view.position.map(|coordinate| (coordinate / step).round() * step));
        self.set_origin(origin);
        View { position: view.position - origin, ..view }.camera()
    }

    pub fn set_origin(&mut self, origin: Vector3<f64>) {
        let terrains = Vec::from_iter(self.terrains.iter().filter_map(|&node| self.terrain(node)));
        let mut has_moved = std::mem::replace(&mut self.origin, origin) != origin;
        for (procedural, transform) in terrains {
            let ProceduralShape { data, bounds, .. } = &mut self.procedurals[procedural];
            let (ProceduralKind::Terrain(terrain), Some(to_local)) = (&mut data.kind, transform.try_inverse()) else {
                continue;
            };
            let anchor = [0, 1, 2].map(|axis| {
                to_local.transform_point(origin)[axis].clamp(bounds.min[axis].into(), bounds.max[axis].into()) as i32
            });
            has_moved |= std::mem::replace(&mut terrain.anchor, anchor) != anchor;
            data.bounds = terrain.bounds();
        }
        if has_moved {
            self.commit_state.invalidate_instances();
        }
    }

    /// Turns a shape's transform into that of its instance: a terrain's object space is centred on its anchor.
    #[inline]
    pub(crate) fn anchored(&self, shape: Shape, transform: Affine) -> Affine {
        let Shape::Procedural(procedural) = shape else { return transform };
        let ProceduralKind::Terrain(terrain) = self.procedurals[procedural as usize].data.kind else {
            return transform;
        };
        Affine { position: transform.transform_point(Vector3::from(terrain.anchor).cast()), ..transform }
    }
}
