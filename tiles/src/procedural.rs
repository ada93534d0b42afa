//! Procedural shapes in host memory.

use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_kernels::procedural::{Bounds, GrammarPart, MaterialBand, ProceduralKind, SdfPrimitive};

/// The host's copy of a `Procedural`.
#[derive(Clone)]
pub struct ProceduralData {
    pub sdf_primitives: Arc<[SdfPrimitive]>,
    pub heights: Arc<[f32]>,
    pub bands: Arc<[MaterialBand]>,
    pub parts: Arc<[GrammarPart]>,
    pub bounds: Bounds,
    pub kind: ProceduralKind,
}

impl ProceduralData {
    /// A shape whose arrays are all empty.
    pub fn new(kind: ProceduralKind, bounds: Bounds) -> Self {
        Self {
            sdf_primitives: Arc::default(),
            heights: Arc::default(),
            bands: Arc::default(),
            parts: Arc::default(),
            bounds,
            kind,
        }
    }

    pub fn aabb(&self) -> Aabb {
        Aabb { min: self.bounds.min.into(), max: self.bounds.max.into() }
    }

    /// The materials that the shape uses besides its instance's.
    pub fn materials(&self) -> impl Iterator<Item = u32> {
        let materials = self.bands.iter().map(|band| band.material).chain(self.parts.iter().map(|part| part.material));
        materials.filter(|&material| material != tandem_kernels::NONE)
    }
}
