//! Analytic shapes, and procedural shapes, which the kernels evaluate along each ray. Like a mesh's BVH, a procedural
//! shape's data is built once and then shared by every snapshot.

mod analytic;
pub mod grammar;
pub mod height_field;
pub mod sdf;
pub mod terrain;

pub use analytic::Analytic;

use crate::memory::Cost;
use tandem_bvh::Aabb;
use tandem_kernels::procedural::ProceduralKind;
use tandem_tiles::ProceduralData;

#[derive(Clone)]
pub struct ProceduralShape {
    pub(crate) data: ProceduralData,
    /// Object-space bounds. Unlike those in `data`, they do not shift with a terrain's anchor.
    pub(crate) bounds: Aabb,
    /// The materials of its parts, besides that of its node.
    pub(crate) materials: Vec<u32>,
    /// The number of primitives that it is equivalent to; the expected number if it is stochastic.
    pub(crate) primitives: f64,
}

impl ProceduralShape {
    fn new(data: ProceduralData, primitives: f64) -> Self {
        let mut materials = Vec::from_iter(data.materials());
        materials.sort_unstable();
        materials.dedup();
        Self { bounds: data.aabb(), data, materials, primitives }
    }

    /// A flat height field of one cell, to stand in for a shape that is not built yet or has been removed.
    pub fn placeholder() -> Self {
        height_field::with_heights([1, 1], vec![0.0; 4])
    }

    pub fn cost(&self) -> Cost {
        Cost::array(&self.data.heights) + Cost::array(&self.data.parts)
    }

    pub(crate) fn is_terrain(&self) -> bool {
        matches!(self.data.kind, ProceduralKind::Terrain(_))
    }

    /// Whether its parts may have materials of their own.
    pub(crate) fn mixes_materials(&self) -> bool {
        matches!(self.data.kind, ProceduralKind::Terrain(_) | ProceduralKind::Grammar(_))
    }
}

fn past_limit(what: &str, max: impl std::fmt::Display) -> String {
    format!("it is past the limit of {max} {what}")
}
