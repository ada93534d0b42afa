//! Validates volumes and their grids.

use super::materials::find_texture;
use super::{Checked, ensure, is_valid_index, is_valid_threaded_bvh};
use crate::Snapshot;
use tandem_kernels::NONE;
use tandem_kernels::texture::Format;
use tandem_kernels::volume::grid::{BRICK_WORDS, HEADER_WORDS};

/// The kernels count bricks in `f32` along each axis.
const MAX_BRICKS_ALONG_AXIS: u32 = 1 << 20;

pub fn grid(words: &[u32]) -> Checked {
    let Some((&[width, height, depth, ..], body)) = words.split_first_chunk::<{ HEADER_WORDS as usize }>() else {
        return ensure(false, "a grid has no header");
    };
    let size = [width, height, depth];
    ensure(size.iter().all(|side| (1..=MAX_BRICKS_ALONG_AXIS).contains(side)), "a grid is too large")?;
    let table = body.get(..2 * size.map(|side| side as usize).iter().product::<usize>());
    let has_brick = |entry: &[u32]| entry[0] as usize + BRICK_WORDS as usize <= words.len();
    ensure(table.is_some_and(|table| table.chunks(2).all(has_brick)), "a grid lacks a brick")
}

pub fn volumes(snapshot: &Snapshot) -> Checked {
    ensure(is_valid_threaded_bvh(&snapshot.volume_nodes, snapshot.volumes.len()), "the volumes' BVH is malformed")?;
    for volume in &*snapshot.volumes {
        ensure(is_valid_index(volume.instance, &snapshot.instances), "a volume's instance is out of range")?;
        let has_mesh = volume.closed_mesh == NONE || is_valid_index(volume.closed_mesh, &snapshot.meshes);
        ensure(has_mesh, "a volume's mesh is out of range")?;
        for field in [volume.density, volume.heat].iter().filter(|field| !field.is_even()) {
            let is_solid = find_texture(snapshot, field.texture)
                .is_some_and(|texture| texture.format.is_pattern() || texture.format == Format::Grid);
            ensure(is_solid, "a volume's texture is not a grid or a pattern")?;
        }
    }
    Ok(())
}
