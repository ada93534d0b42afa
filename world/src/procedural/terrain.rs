//! Landscapes: fractal terrains of prisms, which are never stored.

use super::{ProceduralShape, past_limit};
use crate::description::{ParamSet, shape};
use crate::limits;
use tandem_kernels::procedural::{MaterialBand, ProceduralKind, Terrain};
use tandem_tiles::ProceduralData;

/// A material that some of the prisms within a range of heights have.
#[derive(Clone, Copy, Debug)]
pub struct Band<M = u32> {
    pub material: M,
    /// Where bands overlap, a prism picks one in proportion to this.
    pub weight: f32,
    pub above: Option<f64>,
    pub below: Option<f64>,
}

/// The width of one cell of a landscape with these parameters.
pub fn cell_size(params: &ParamSet) -> f64 {
    params.given(&shape::LANDSCAPE_SIZE).map_or(1.0, |size| size.scalar() / cells(params))
}

fn cells(params: &ParamSet) -> f64 {
    f64::from(1 << params.integer(&shape::LANDSCAPE_DEPTH))
}

/// Builds a terrain whose cells are one unit wide. `params` are those of a `Landscape`. An error comes with the index of
/// the band that it is about, if it is about one.
pub fn build(params: &ParamSet, bands: &[Band]) -> Result<ProceduralShape, (Option<usize>, String)> {
    if bands.len() > limits::BANDS {
        return Err((None, past_limit("materials", limits::BANDS)));
    }
    let in_cells = |height: f64| (height / cell_size(params)) as f32;
    let mut records = Vec::new();
    for (index, band) in bands.iter().enumerate() {
        let heights = [band.above.map_or(f32::MIN, in_cells), band.below.map_or(f32::MAX, in_cells)];
        if heights[0] > heights[1] {
            return Err((Some(index), "no prism is both that far `above` and that far `below`".into()));
        }
        records.push(MaterialBand { material: band.material, weight: band.weight, heights });
    }
    let terrain = Terrain {
        depth: params.integer(&shape::LANDSCAPE_DEPTH),
        seed: params.integer(&shape::SEED),
        relief: params.scalar(&shape::RELIEF) as f32,
        jitter: params.scalar(&shape::JITTER) as f32,
        anchor: [0; 3],
    };
    let data = ProceduralData::new(ProceduralKind::Terrain(terrain), terrain.bounds());
    Ok(ProceduralShape::new(ProceduralData { bands: records.into(), ..data }, 2.0 * cells(params).powi(2)))
}
