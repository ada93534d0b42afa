//! Validates a job's frame and resources.

use super::{Checked, Invalid, ensure, is_valid_index, is_valid_threaded_bvh};
use crate::{GuidingData, IrradianceCacheData, Job, PhotonData, PreviousPoseData, Snapshot, TexelData};
use tandem_kernels::NONE;
use tandem_kernels::frame::{Frame, Mode};
use tandem_kernels::guiding::{KdNode, LEAF_FLAG, WORDS_PER_CELL};
use tandem_kernels::instance::Shape;
use tandem_kernels::irradiance_cache::GRID_SIZE;
use tandem_kernels::texels::TexelPiece;

const MAX_SIDE: u32 = 1 << 24;
const MAX_PIXELS: usize = 1 << 28;
const MAX_BOUNCES: u32 = 1024;
const MAX_TOTAL_SAMPLES: u32 = 1 << 25;
const MAX_PIECES: u32 = 64;
const MAX_CANDIDATES: u32 = 127;

/// Includes the padding to whole tiles.
fn has_valid_size(frame: &Frame) -> bool {
    let [width, height] = frame.size().map(|side| side as usize + 16);
    frame.width.max(frame.height) <= MAX_SIDE && width * height <= 2 * MAX_PIXELS
}

impl Job {
    /// Checks a frame's size and bounce limit. Only a frame that passes can have its tiles counted.
    pub fn validate_limits(frame: &Frame) -> Result<(), Invalid> {
        ensure(
            has_valid_size(frame)
                && frame.max_bounces <= MAX_BOUNCES
                && frame.glass_bounces <= Frame::MAX_GLASS_BOUNCES
                && frame.medium_bounces <= Frame::MAX_MEDIUM_BOUNCES,
            "the picture is past the limits",
        )
    }

    /// Checks that the kernels can run this job, given that its snapshot is valid.
    pub fn validate(&self) -> Result<(), Invalid> {
        let Self { snapshot, resources, frame, tiles, samples, .. } = self;
        Self::validate_limits(frame)?;
        let has_medium = frame.medium == NONE || is_valid_index(frame.medium, &snapshot.materials);
        ensure(has_medium, "the camera's medium is out of range")?;

        let count = if resources.tile_map.is_empty() { frame.tile_count() } else { resources.tile_map.len() as u32 };
        let are_in_image = tiles.end <= count.min(frame.tile_count())
            && resources.tile_map.iter().all(|&tile| tile < frame.tile_count());
        ensure(!tiles.is_empty() && are_in_image, "a tile is not in the picture")?;
        ensure(!samples.is_empty() && samples.end <= MAX_TOTAL_SAMPLES, "the samples are past the limits")?;

        ensure(is_valid_guiding(&resources.guiding), "the guiding field is malformed")?;
        let has_probes = frame.mode != Mode::Probes || !resources.irradiance_cache.probes.is_empty();
        ensure(is_valid_cache(&resources.irradiance_cache) && has_probes, "the irradiance cache is malformed")?;
        let PhotonData { nodes, discs, photons, .. } = &resources.photons;
        ensure(
            discs.len() == photons.len() && is_valid_threaded_bvh(nodes, discs.len()),
            "the photon map is malformed",
        )?;
        let has_texels = !frame.has(Frame::TEXELS) || are_valid_texels(&resources.texels, snapshot);
        ensure(has_texels, "the lightmap texels are malformed")?;
        ensure(is_valid_pose(&resources.previous_pose, snapshot), "the previous pose is malformed")?;
        restir(self)
    }
}

fn restir(Job { snapshot, resources, frame, .. }: &Job) -> Checked {
    let lights = &snapshot.lights;
    let has_same_count = resources.previous_lights.is_empty() || resources.previous_lights.len() == lights.all.len();
    ensure(has_same_count, "the previous frame has a different number of lights")?;
    let has_local_lights = lights.all.len() + 2 > lights.cdf.len();
    ensure(!frame.has(Frame::RESTIR) || has_local_lights, "ReSTIR has no local light to resample")?;
    let Some(history) = resources.reservoir_history else { return Ok(()) };
    let is_in_range = has_valid_size(&history.previous_frame) && history.max_candidates <= MAX_CANDIDATES;
    ensure(is_in_range, "the ReSTIR history is past the limits")?;
    // A tile map may repeat a tile, and two threads would then write the same reservoir.
    ensure(resources.tile_map.is_empty(), "ReSTIR history cannot be used with a tile map")
}

fn is_valid_guiding(GuidingData { nodes, cells, direction_tables }: &GuidingData) -> bool {
    let points_forward = |parent: usize, link: u32| match link.checked_sub(LEAF_FLAG) {
        Some(cell) => is_valid_index(cell, cells),
        None => (parent + 1..nodes.len()).contains(&(link as usize)),
    };
    let is_valid = |(parent, split): (usize, &KdNode)| {
        split.axis < 6 && split.children.iter().all(|&link| points_forward(parent, link))
    };
    direction_tables.len() == cells.len() * WORDS_PER_CELL as usize && nodes.iter().enumerate().all(is_valid)
}

fn is_valid_cache(IrradianceCacheData { probes, bucket_starts, probe_indices }: &IrradianceCacheData) -> bool {
    let Some(&end) = bucket_starts.last() else { return true };
    let has_valid_buckets = bucket_starts.len() == (GRID_SIZE * GRID_SIZE + 1) as usize
        && bucket_starts.is_sorted()
        && end as usize <= probe_indices.len();
    has_valid_buckets && probe_indices.iter().all(|&probe| is_valid_index(probe, probes))
}

fn are_valid_texels(TexelData { pieces, piece_starts }: &TexelData, snapshot: &Snapshot) -> bool {
    let has_valid_shape =
        |piece: &TexelPiece| match snapshot.instances.get(piece.instance as usize).map(|instance| instance.shape) {
            Some(Shape::Mesh(mesh)) => {
                is_valid_index(piece.primitive().triangle, &snapshot.meshes[mesh as usize].triangles)
            }
            shape => matches!(shape, Some(Shape::Sphere | Shape::Plane)),
        };
    let is_valid_range =
        |&[first, end]: &[u32; 2]| first < end && end - first <= MAX_PIECES && end as usize <= pieces.len();
    piece_starts.len() > 1 && piece_starts.array_windows().all(is_valid_range) && pieces.iter().all(has_valid_shape)
}

fn is_valid_pose(PreviousPoseData { positions, mesh_starts, .. }: &PreviousPoseData, snapshot: &Snapshot) -> bool {
    let mut meshes = mesh_starts.iter().zip(&snapshot.meshes);
    meshes.all(|(&start, mesh)| start == NONE || start as usize + mesh.vertices.len() <= positions.len())
}
