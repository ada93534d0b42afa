//! Turns the paths that a GPU has recorded into the training pass's batches.

use super::training::{Batch, Contributions, SAMPLE_STEP, TILES};
use rayon::prelude::*;
use tandem_kernels::NONE;
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::launch::RecordedVertex;
use tandem_kernels::math::mean;
use tandem_tiles::RecordedPaths;

/// They are in the order of the host's own, whatever that of the vertices.
pub fn batches(recorded: &RecordedPaths) -> Vec<Batch> {
    let RecordedPaths { paths, radiance, vertices, .. } = recorded;
    // For each accumulator that a path has used, the vertex at which it moved on to another.
    let mut next_vertices = vec![NONE; radiance.len()];
    for (index, vertex) in (0..).zip(vertices) {
        next_vertices[vertex.previous as usize] = index;
    }
    let light = |accumulator: usize| mean(radiance[accumulator].into());

    let batch = |index: usize| {
        let tile = index % TILES;
        let first_sample = index / TILES * SAMPLE_STEP as usize;
        let mut batch = Batch::default();
        let mut path_vertices = Vec::new();
        for sample in first_sample..first_sample + SAMPLE_STEP as usize {
            for pixel in 0..TILE_PIXELS {
                let mut accumulator = (sample * TILES + tile) * TILE_PIXELS + pixel;
                let mut sum = light(accumulator);
                while let Some(vertex) = vertices.get(next_vertices[accumulator] as usize) {
                    let first = RecordedVertex::first_accumulator(*paths, next_vertices[accumulator]) as usize;
                    let direct = light(first);
                    sum += direct;
                    let has_shadow_ray = vertex.has_shadow_ray != 0;
                    path_vertices.push((vertex.scatter, Contributions { has_shadow_ray, direct, sum_so_far: sum }));
                    accumulator = first + 1;
                    sum += light(accumulator);
                }
                batch.add_total(pixel, sum);
                batch.add_vertices(tile, pixel, sum, path_vertices.drain(..));
            }
        }
        batch.records.shrink_to_fit();
        batch
    };
    (0..*paths as usize / TILE_PIXELS / SAMPLE_STEP as usize).into_par_iter().map(batch).collect()
}
