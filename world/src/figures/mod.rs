//! Shapes that the kernels work out along each ray; and the origin that follows the camera over a landscape.

pub mod heights;
pub mod rules;

use crate::{Handle, Placement, View, World};
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_kernels::camera::Camera;
use tandem_kernels::figure::Kind;
use tandem_kernels::instance::Shape;
use tandem_tiles::FigureData;

/// In a landscape's cells: the grid that the origin keeps to. Within it a float resolves a 50,000th of a cell.
const ORIGIN_STEP: f64 = 256.0;

pub struct Figure {
    pub data: FigureData,
    /// Unlike the data's, they do not move with a landscape's anchor.
    pub bounds: Aabb,
    pub materials: Vec<u32>,
    /// That it stands for; where they are left to chance, as many as are to be expected.
    pub primitives: f64,
}

impl Figure {
    pub fn new(data: FigureData, primitives: f64) -> Self {
        let mut materials = Vec::from_iter(data.materials());
        materials.sort_unstable();
        materials.dedup();
        Self { bounds: data.aabb(), data, materials, primitives }
    }
}

impl World {
    pub(crate) fn add_figure(&mut self, data: FigureData, primitives: f64) -> Shape {
        self.figures.push(Figure::new(data, primitives));
        Shape::Figure(self.figures.len() as u32 - 1)
    }

    /// What snapshots are measured from. It is 0 until [`Self::look_from`] moves it.
    pub fn origin(&self) -> Vector3<f64> {
        self.origin
    }

    pub fn has_landscape(&self) -> bool {
        !self.landscapes.is_empty()
    }

    /// A landscape's figure, and the map from its middle to the world.
    fn landscape(&self, node: Handle) -> Option<(usize, Placement)> {
        let (body, map) = self.graph.nodes[self.graph.nodes.index_of(node)?].placed_body()?;
        if let Shape::Figure(figure) = body.shape { Some((figure as usize, map)) } else { None }
    }

    /// The camera for the next snapshot. A landscape has more cells than a float has values, so where there is one, that
    /// snapshot is measured from near the camera.
    pub fn look_from(&mut self, view: View) -> Camera {
        let placed = self.landscapes.iter().filter_map(|&node| self.landscape(node));
        let step = placed.map(|(_, map)| ORIGIN_STEP * map.linear.column(0).norm()).reduce(f64::min);
        let origin = step
            .filter(|step| step.is_normal())
            .map_or(Vector3::zeros(), |step| view.position.map(|at| (at / step).round() * step));
        self.set_origin(origin);
        View { position: view.position - origin, ..view }.camera()
    }

    pub fn set_origin(&mut self, origin: Vector3<f64>) {
        let placed = Vec::from_iter(self.landscapes.iter().filter_map(|&node| self.landscape(node)));
        let mut has_moved = std::mem::replace(&mut self.origin, origin) != origin;
        for (figure, map) in placed {
            let Figure { data, bounds, .. } = &mut self.figures[figure];
            let (Kind::Landscape(landscape), Some(to_local)) = (&mut data.kind, map.undone()) else { continue };
            let anchor = [0, 1, 2].map(|axis| {
                to_local.apply(origin)[axis].clamp(bounds.min[axis].into(), bounds.max[axis].into()) as i32
            });
            has_moved |= std::mem::replace(&mut landscape.anchor, anchor) != anchor;
            data.bounds = landscape.bounds();
        }
        if has_moved {
            self.changes.mark_nodes();
        }
    }

    /// From a shape's map to the world, to that of its instance.
    #[inline]
    pub(crate) fn anchored(&self, shape: Shape, map: Placement) -> Placement {
        let Shape::Figure(figure) = shape else { return map };
        let Kind::Landscape(landscape) = self.figures[figure as usize].data.kind else { return map };
        Placement { position: map.apply(Vector3::from(landscape.anchor).cast()), ..map }
    }
}
