use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_kernels::figure::{Band, Bounds, Kind, Lump, Part};

/// The host's copy of a `Figure`.
#[derive(Clone)]
pub struct FigureData {
    pub lumps: Arc<[Lump]>,
    pub heights: Arc<[f32]>,
    pub bands: Arc<[Band]>,
    pub parts: Arc<[Part]>,
    pub bounds: Bounds,
    pub kind: Kind,
}

impl FigureData {
    /// With empty arrays.
    pub fn new(kind: Kind, bounds: Bounds) -> Self {
        let (lumps, heights, bands, parts) = Default::default();
        Self { lumps, heights, bands, parts, bounds, kind }
    }

    pub fn aabb(&self) -> Aabb {
        Aabb { min: self.bounds.min.into(), max: self.bounds.max.into() }
    }

    /// Those that it has besides its instance's.
    pub fn materials(&self) -> impl Iterator<Item = u32> {
        let all = self.bands.iter().map(|band| band.material).chain(self.parts.iter().map(|part| part.material));
        all.filter(|&material| material != tandem_kernels::NONE)
    }
}
