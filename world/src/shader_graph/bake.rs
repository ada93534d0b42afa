//! Evaluates a shader graph ahead of time. A sky's sampling and a volume's majorants need all of its values.

use crate::Affine;
use crate::grid::GridSource;
use crate::math::{Rgb, Vec3, vec3};
use crate::memory::MemoryBudget;
use crate::skies::equirectangular;
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_kernels::texture::Format;
use tandem_tiles::{HostGraph, TextureData};

/// About 128 voxels cubed.
const GRID_VOXELS: f64 = 2e6;
const MAX_GRID_SIDE: f64 = 1024.0;

/// An equirectangular image. In each of these functions, `textures` are all of the scene's.
pub fn bake_sky(graph: &TextureData, textures: &[TextureData], width: u32) -> TextureData {
    let graph = HostGraph::new(graph, textures);
    equirectangular([width, width / 2], Format::Float, |direction| graph.evaluate(direction))
}

/// A grid of the graph's first component, which covers the box from `low` to `high`.
pub fn bake_grid(
    graph: &TextureData,
    textures: &[TextureData],
    [low, high]: [Vector3<f64>; 2],
    memory: &MemoryBudget,
) -> Result<TextureData, String> {
    let extent = high - low;
    if extent.min() <= 0.0 {
        return Err("the graph's `bounds` are empty".into());
    }
    let voxel = (extent.product() / GRID_VOXELS).cbrt().max(extent.max() / MAX_GRID_SIDE);
    // The outermost voxels' centres are on the bounds, so that the grid does not fade out within them.
    let size @ [width, height, _] = extent.map(|side| (side / voxel).ceil() as usize + 1).into();
    let transform = Affine { linear: Matrix3::identity() * voxel, position: low };
    let graph = HostGraph::new(graph, textures);
    let value_at = |index: usize| {
        let coordinates = Vector3::new(index % width, index / width % height, index / (width * height));
        graph.evaluate(transform.transform_point(coordinates.cast()).cast()).x
    };
    let values: Vec<_> = (0..size.iter().product()).into_par_iter().map(value_at).collect();
    GridSource { transform, ..GridSource::dense(size, &values) }.build(None, memory)
}

/// Stores a rough mean in the graph's header, for what cannot evaluate it.
pub fn with_mean_color(mut graph: TextureData, textures: &[TextureData]) -> TextureData {
    const POINTS: u16 = 32;
    // A Kronecker sequence.
    let point =
        |index: u16| -> Vec3 { (vec3(0.819_172_5, 0.671_043_6, 0.549_700_5) * f32::from(index)).map(f32::fract) };
    let evaluator = HostGraph::new(&graph, textures);
    let mean = (0..POINTS).map(|index| evaluator.evaluate(point(index))).sum::<Rgb>() / f32::from(POINTS);
    Arc::make_mut(&mut graph.words)[..3].copy_from_slice(mean.map(f32::to_bits).as_slice());
    graph
}
