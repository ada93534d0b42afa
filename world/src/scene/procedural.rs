//! A world's procedural shapes, and the floating origin that follows the camera over a terrain.

use super::World;
use crate::description::{MaterialKind, ShapeDesc, ShapeKind, shape};
use crate::graph::Renderable;
use crate::procedural::{ProceduralShape, terrain};
use crate::{Affine, Handle, View};
use nalgebra::Vector3;
use tandem_kernels::camera::Camera;
use tandem_kernels::instance::Shape;
use tandem_kernels::procedural::ProceduralKind;

/// The origin snaps to a grid of this many terrain cells. Within one step an `f32` resolves 1/50,000 of a cell.
const ORIGIN_STEP: f64 = 256.0;

impl World {
    /// Stores a shape that was built from `desc`, for one node to show.
    pub fn add_procedural(
        &mut self,
        desc: &ShapeDesc,
        built: ProceduralShape,
        material: u32,
    ) -> Result<Renderable, String> {
        if built.mixes_materials() {
            let check = |material| self.check_part_material(material, desc.kind);
            check(material).map_err(|why| format!("its material {why}"))?;
            for &material in &built.materials {
                check(material).map_err(|why| format!("one of its materials {why}"))?;
            }
        }
        let size = match desc.kind {
            ShapeKind::HeightField => desc.params.vector(&shape::HEIGHT_FIELD_SIZE),
            ShapeKind::Landscape => Vector3::repeat(terrain::cell_size(&desc.params)),
            _ => Vector3::repeat(1.0),
        };
        Ok(Renderable {
            shape: Shape::Procedural(self.procedurals.insert(built).index),
            size,
            offset: Vector3::zeros(),
            material,
        })
    }

    /// Replaces the placeholder that a renderable was given by [`Self::add_procedural`].
    pub fn replace_procedural(&mut self, renderable: &Renderable, built: ProceduralShape) {
        if let Shape::Procedural(index) = renderable.shape {
            self.procedurals[index] = built;
            self.commit_state.invalidate_instances();
        }
    }

    /// Checks that a rule or a landscape may have this material. The error completes a sentence about the material.
    pub fn check_part_material(&self, material: u32, kind: ShapeKind) -> Result<(), &'static str> {
        let material = &self.materials[material];
        if kind == ShapeKind::Landscape && material.has_medium() {
            Err("is glass, and a landscape has no inside")
        } else if material.kind == MaterialKind::Volume {
            Err("is a volume, which cannot fill a rule or a landscape")
        } else if material.is_thin_glass() {
            // Traversal would skip the whole instance.
            Err("is thin glass, which cannot be mixed into a rule or a landscape")
        } else {
            Ok(())
        }
    }

    /// The world position that snapshots are relative to. It is zero until [`Self::rebase_for_view`] moves it.
    pub fn origin(&self) -> Vector3<f64> {
        self.origin
    }

    pub fn has_terrain(&self) -> bool {
        !self.terrains.is_empty()
    }

    /// A terrain node's index into `procedurals`, and its transform from the terrain's centre to the world.
    fn terrain(&self, node: Handle) -> Option<(u32, Affine)> {
        let (renderable, transform) = self.graph.nodes[self.graph.nodes.index_of(node)?].placed_renderable()?;
        if let Shape::Procedural(procedural) = renderable.shape { Some((procedural, transform)) } else { None }
    }

    /// Returns the camera for the next snapshot. A terrain has more cells than an `f32` can tell apart, so if there is
    /// one, this first moves the origin close to the camera. Otherwise it is at the world's home.
    pub fn rebase_for_view(&mut self, view: View) -> Camera {
        let terrains = self.terrains.iter().filter_map(|&node| self.terrain(node));
        let step = terrains.map(|(_, transform)| ORIGIN_STEP * transform.linear.column(0).norm()).reduce(f64::min);
        let origin = step
            .filter(|step| step.is_normal())
            .map_or(self.home, |step| view.position.map(|coordinate| (coordinate / step).round() * step));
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
        let ProceduralKind::Terrain(terrain) = self.procedurals[procedural].data.kind else {
            return transform;
        };
        Affine { position: transform.transform_point(Vector3::from(terrain.anchor).cast()), ..transform }
    }
}
