//! An OpenVDB tree: a root, two levels of internal nodes, and leaves of 8×8×8 voxels. The file has the nodes first, depth
//! first, and then the leaves' values in the same order. Within a node, Z varies fastest.

use super::archive::GridMetadata;
use super::stream::Stream;
use nalgebra::Vector3;
use tandem_world::grid::{BLOCK_SIZE, GridPart, Voxels};
use tandem_world::memory::MemoryBudget;

const ZIP: u32 = 1;
/// Only active values are stored.
const ACTIVE_MASK: u32 = 2;
const BLOSC: u32 = 4;

const LEAF_VOXELS: usize = BLOCK_SIZE.pow(3);
/// The children along each axis of the upper and the lower internal nodes.
const NODE_SIDES: [usize; 2] = [32, 16];
const BROKEN: &str = "its compressed voxels are broken";

struct Mask(Vec<u8>);

impl Mask {
    fn read(stream: &mut Stream, bits: usize) -> Result<Self, String> {
        stream.bytes(bits as u64 / 8).map(Self)
    }

    fn has(&self, index: usize) -> bool {
        self.0[index / 8] >> (index % 8) & 1 == 1
    }

    fn count(&self) -> usize {
        self.0.iter().map(|byte| byte.count_ones() as usize).sum()
    }
}

fn decode_value(bytes: &[u8]) -> f32 {
    match bytes.len() {
        2 => half::f16::from_bits(bytemuck::pod_read_unaligned(bytes)).into(),
        4 => bytemuck::pod_read_unaligned(bytes),
        _ => bytemuck::pod_read_unaligned::<f64>(bytes) as f32,
    }
}

/// Decompresses at most `capacity` bytes.
fn decompress_blosc(compressed: &[u8], capacity: usize) -> Option<Vec<u8>> {
    let mut length = 0;
    // SAFETY: it reads only the given bytes, and writes only `length`.
    let status =
        unsafe { blosc_src::blosc_cbuffer_validate(compressed.as_ptr().cast(), compressed.len(), &mut length) };
    if status != 0 || length > capacity {
        return None;
    }
    let mut bytes = vec![0u8; length];
    // SAFETY: validation has shown that the buffer is as long as its header says. It writes at most `length` bytes.
    let written =
        unsafe { blosc_src::blosc_decompress_ctx(compressed.as_ptr().cast(), bytes.as_mut_ptr().cast(), length, 1) };
    (usize::try_from(written) == Ok(length)).then_some(bytes)
}

struct TreeReader<'a> {
    stream: &'a mut Stream,
    header: &'a GridMetadata,
    memory: &'a MemoryBudget,
    background: f32,
    tiles: Vec<GridPart>,
    leaf_corners: Vec<Vector3<i64>>,
}

impl TreeReader<'_> {
    fn value(&mut self) -> Result<f32, String> {
        Ok(decode_value(&self.stream.bytes(self.header.value_bytes as u64)?))
    }

    /// A level set is filled where it is negative, with an edge one voxel wide.
    fn density(&self, value: f32, is_active: bool) -> f32 {
        if self.header.is_level_set {
            (0.5 - value / self.header.transform.linear.column(0).norm() as f32).clamp(0.0, 1.0)
        } else if is_active {
            value
        } else {
            0.0
        }
    }

    fn array(&mut self, count: usize) -> Result<Vec<f32>, String> {
        let GridMetadata { compression, value_bytes, array_value_bytes, .. } = *self.header;
        let length = count * array_value_bytes;
        let bytes = if compression & (ZIP | BLOSC) == 0 || (count == 0 && array_value_bytes != value_bytes) {
            Some(self.stream.bytes(length as u64)?)
        } else {
            // A length that is not positive marks data that did not compress.
            let stored_length = self.stream.u64()?.cast_signed();
            let stored = self.stream.bytes(stored_length.unsigned_abs())?;
            match stored_length {
                ..=0 => Some(stored),
                _ if compression & BLOSC != 0 => decompress_blosc(&stored, length),
                _ => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&stored, length).ok(),
            }
        };
        let bytes = bytes.filter(|bytes| bytes.len() == length).ok_or(BROKEN)?;
        Ok(bytes.chunks(array_value_bytes).map(decode_value).collect())
    }

    /// The densities of a node. Its first byte tells how the values that are not `active` are stored: most nodes have at
    /// most two of them, and a mask that selects one.
    fn densities(&mut self, active: &Mask) -> Result<Vec<f32>, String> {
        const ALL_STORED: u8 = 6;
        let count = 8 * active.0.len();
        let layout = self.stream.u8()?;
        let inactive = match layout {
            0 | ALL_STORED => [self.background; 2],
            1 | 3 => [-self.background, self.background],
            2 | 4 => [self.value()?, self.background],
            5 => [self.value()?, self.value()?],
            _ => return Err(BROKEN.into()),
        };
        let selection = matches!(layout, 3..=5).then(|| Mask::read(self.stream, count)).transpose()?;
        let stores_all = layout == ALL_STORED || self.header.compression & ACTIVE_MASK == 0;
        let mut stored = self.array(if stores_all { count } else { active.count() })?.into_iter();
        let density = |index: usize| {
            let value = if stores_all || active.has(index) { stored.next() } else { None };
            let selected = usize::from(selection.as_ref().is_some_and(|selection| selection.has(index)));
            self.density(value.unwrap_or(inactive[selected]), active.has(index))
        };
        Ok((0..count).map(density).collect())
    }

    fn add_tile(&mut self, corner: Vector3<i64>, blocks: i64, value: f32) {
        if value != 0.0 {
            self.tiles.push(GridPart { corner, voxels: Voxels::Tile { blocks, value } });
        }
    }

    /// `sides` has an entry for this node and for each internal level below it. The corner is in leaves.
    fn read_node(&mut self, corner: Vector3<i64>, sides: &[usize]) -> Result<(), String> {
        let Some((&side, below)) = sides.split_first() else {
            Mask::read(self.stream, LEAF_VOXELS)?;
            self.leaf_corners.push(corner);
            return Ok(());
        };
        let children = Mask::read(self.stream, side.pow(3))?;
        let active = Mask::read(self.stream, side.pow(3))?;
        let child_size = below.iter().product::<usize>() as i64;
        for (index, value) in self.densities(&active)?.into_iter().enumerate() {
            let offset = Vector3::new(index / side.pow(2), index / side % side, index % side);
            let corner = corner + offset.map(|it| it as i64) * child_size;
            if children.has(index) {
                self.read_node(corner, below)?;
            } else {
                self.add_tile(corner, child_size, value);
            }
        }
        let bytes = self.leaf_corners.len() * 4 * LEAF_VOXELS + 2 * self.tiles.len() * size_of::<GridPart>();
        self.memory.check(bytes as u64, "this grid")
    }

    fn corner(&mut self) -> Result<Vector3<i64>, String> {
        Ok(self.stream.coordinates()?.map(|voxel| i64::from(voxel).div_euclid(BLOCK_SIZE as i64)).into())
    }

    fn read_root(&mut self) -> Result<(), String> {
        let _buffer_count = self.stream.u32()?;
        self.background = self.value()?;
        let [tile_count, child_count] = [self.stream.u32()?, self.stream.u32()?];
        for _ in 0..tile_count {
            let corner = self.corner()?;
            let value = self.value()?;
            let is_active = self.stream.u8()? != 0;
            self.add_tile(corner, NODE_SIDES.iter().product::<usize>() as i64, self.density(value, is_active));
        }
        for _ in 0..child_count {
            let corner = self.corner()?;
            self.read_node(corner, &NODE_SIDES)?;
        }
        Ok(())
    }

    fn read_leaf(&mut self, corner: Vector3<i64>) -> Result<GridPart, String> {
        let active = Mask::read(self.stream, LEAF_VOXELS)?;
        let values = self.densities(&active)?;
        let transposed = std::array::from_fn(|index| {
            let [x, y, z] = [index % BLOCK_SIZE, index / BLOCK_SIZE % BLOCK_SIZE, index / BLOCK_SIZE.pow(2)];
            values[(x * BLOCK_SIZE + y) * BLOCK_SIZE + z]
        });
        Ok(GridPart { corner, voxels: Voxels::Block(Box::new(transposed)) })
    }
}

pub fn read(stream: &mut Stream, header: &GridMetadata, memory: &MemoryBudget) -> Result<Vec<GridPart>, String> {
    if header.shares_tree {
        return Err("it is an instance of another grid; name that one".into());
    }
    let mut reader =
        TreeReader { stream, header, memory, background: 0.0, tiles: Vec::new(), leaf_corners: Vec::new() };
    reader.read_root()?;
    let mut parts = std::mem::take(&mut reader.tiles);
    for corner in std::mem::take(&mut reader.leaf_corners) {
        parts.push(reader.read_leaf(corner)?);
    }
    Ok(parts)
}
