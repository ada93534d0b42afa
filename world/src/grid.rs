//! Builds the sparse voxel grids that give volumes their density and temperature.

use crate::Affine;
use crate::affine::to_mat3;
use crate::limits;
use crate::math::Vec3;
use crate::memory::MemoryBudget;
use nalgebra::Vector3;
use rayon::prelude::*;
use tandem_kernels::texture::Format;
use tandem_kernels::volume::grid::{BRICK_SIDE, BRICK_SIZE, BRICK_WORDS, GridHeader, HEADER_WORDS};
use tandem_tiles::TextureData;

/// A source's voxels come in blocks of this many along each axis.
pub const BLOCK_SIZE: usize = BRICK_SIZE as usize;
const SIDE: usize = BRICK_SIDE as usize;
const NO_PART: u32 = u32::MAX;

pub enum Voxels {
    /// One block. X varies fastest.
    Block(Box<[f32; BLOCK_SIZE.pow(3)]>),
    /// A cube of this many blocks along each axis, with one value.
    Tile { blocks: i64, value: f32 },
}

pub struct GridPart {
    /// Its lowest corner, in blocks.
    pub corner: Vector3<i64>,
    pub voxels: Voxels,
}

/// A grid as a file or a program gives it. It is 0 wherever it has no part.
pub struct GridSource {
    pub parts: Vec<GridPart>,
    /// From voxel coordinates, whose integers are the voxels' centres, to the grid's own space.
    pub transform: Affine,
}

/// The corners of the box, in a grid's own space, that is fitted into a volume's shape.
pub type Domain = [Vector3<f64>; 2];

impl GridPart {
    fn side(&self) -> i64 {
        if let Voxels::Tile { blocks, .. } = self.voxels { blocks } else { 1 }
    }

    fn values(&self) -> &[f32] {
        match &self.voxels {
            Voxels::Block(values) => &values[..],
            Voxels::Tile { value, .. } => std::slice::from_ref(value),
        }
    }
}

enum Brick {
    Constant(f32),
    Varying { majorant: f32, mean: f32, words: Box<[u32]> },
}

/// Which part each block is in. It has an empty block on its lower sides, where the filtered values fall to 0.
struct BlockTable<'a> {
    parts: &'a [GridPart],
    corner: Vector3<i64>,
    size: [usize; 3],
    indices: Vec<u32>,
}

impl<'a> BlockTable<'a> {
    fn new(parts: &'a [GridPart], memory: &MemoryBudget) -> Result<Self, String> {
        let corner = parts.iter().map(|part| part.corner).reduce(|a, b| a.inf(&b)).unwrap_or_default().add_scalar(-1);
        let ends = parts.iter().map(|part| part.corner.add_scalar(part.side()));
        let extent = ends.reduce(|a, b| a.sup(&b)).unwrap_or_default() - corner;
        if extent.cast::<f64>().product() > limits::GRID_BRICKS as f64 || extent.max() > limits::GRID_SIDE / 8 {
            let [x, y, z] = (8 * extent.add_scalar(-1)).into();
            let limit = limits::GRID_BRICKS as f64 * 512.0;
            return Err(format!("a grid of {x}x{y}x{z} voxels is past the limit of {limit:.1e}"));
        }
        let size @ [width, height, _] = extent.map(|side| side as usize).into();
        let count: usize = size.iter().product();
        // A block takes part in up to eight bricks, but seldom makes more than two. Each is copied once.
        let bytes = count * (size_of::<Brick>() + 20) + parts.len() * 16 * BRICK_WORDS as usize;
        memory.check(bytes as u64, "this grid")?;

        let mut indices = vec![NO_PART; count];
        for (index, part) in (0..).zip(parts) {
            let [x, y, z] = (part.corner - corner).map(|offset| offset as usize).into();
            let side = part.side() as usize;
            for row in (z..z + side).flat_map(|z| (y..y + side).map(move |y| z * height + y)) {
                indices[row * width + x..][..side].fill(index);
            }
        }
        Ok(Self { parts, corner, size, indices })
    }

    fn block(&self, [x, y, z]: [usize; 3]) -> &[f32] {
        let [width, height, depth] = self.size;
        let index =
            if x < width && y < height && z < depth { self.indices[(z * height + y) * width + x] } else { NO_PART };
        self.parts.get(index as usize).map_or(&[0.0], GridPart::values)
    }

    fn brick(&self, index: usize) -> Brick {
        let [width, height, _] = self.size;
        let [x, y, z] = [index % width, index / width % height, index / (width * height)];
        // A brick's last layer on each axis is the first of the next block.
        let blocks: [_; 8] =
            std::array::from_fn(|next| self.block([x + (next & 1), y + (next >> 1 & 1), z + (next >> 2)]));
        if blocks.iter().all(|block| block.len() == 1 && *block == blocks[0]) {
            return Brick::Constant(blocks[0][0].max(0.0));
        }
        let values: [f32; SIDE.pow(3)] = std::array::from_fn(|voxel| {
            let [x, y, z] = [voxel % SIDE, voxel / SIDE % SIDE, voxel / (SIDE * SIDE)];
            let block = blocks[x / BLOCK_SIZE + 2 * (y / BLOCK_SIZE) + 4 * (z / BLOCK_SIZE)];
            let within = (z % BLOCK_SIZE * BLOCK_SIZE + y % BLOCK_SIZE) * BLOCK_SIZE + x % BLOCK_SIZE;
            block.get(within).unwrap_or(&block[0]).max(0.0)
        });
        let majorant = values.into_iter().fold(0.0, f32::max);
        if values.iter().all(|&value| value == majorant) {
            return Brick::Constant(majorant);
        }
        let quantise = |value: &f32| (value / majorant * 65_535.0 + 0.5) as u32;
        let words = values.chunks(2).map(|pair| quantise(&pair[0]) | pair.get(1).map_or(0, quantise) << 16).collect();
        Brick::Varying { majorant, mean: values.iter().sum::<f32>() / values.len() as f32, words }
    }
}

impl GridSource {
    /// A grid of unit voxels, with X varying fastest and then Y.
    pub fn dense(size: [usize; 3], values: &[f32]) -> Self {
        let [width, height, depth] = size;
        let [across, up, deep] = size.map(|side| side.div_ceil(BLOCK_SIZE));
        let part = |index: usize| {
            let corner = Vector3::new(index % across, index / across % up, index / (across * up));
            let block = std::array::from_fn(|voxel| {
                let within =
                    Vector3::new(voxel, voxel / BLOCK_SIZE, voxel / BLOCK_SIZE.pow(2)).map(|it| it % BLOCK_SIZE);
                let [x, y, z] = (corner * BLOCK_SIZE + within).into();
                if x < width && y < height && z < depth { values[(z * height + y) * width + x] } else { 0.0 }
            });
            GridPart { corner: corner.map(|it| it as i64), voxels: Voxels::Block(Box::new(block)) }
        };
        Self { parts: (0..across * up * deep).into_par_iter().map(part).collect(), transform: Affine::IDENTITY }
    }

    /// Negative values count as 0. Without a `domain`, the grid keeps its own size and position in a shape.
    pub fn build(mut self, domain: Option<Domain>, memory: &MemoryBudget) -> Result<TextureData, String> {
        let is_valid = |value: &f32| f64::from(value.abs()) <= limits::MAGNITUDE;
        if let Some(value) = self.parts.iter().flat_map(GridPart::values).find(|value| !is_valid(value)) {
            return Err(format!("a voxel is {value}, and not a number within {:e}", limits::MAGNITUDE));
        }
        self.parts.retain(|part| part.values().iter().any(|&value| value > 0.0));
        let to_voxels = self.transform.try_inverse().ok_or("the grid's voxels have no size")?;
        let table = BlockTable::new(&self.parts, memory)?;
        let bricks: Vec<_> = (0..table.indices.len()).into_par_iter().map(|index| table.brick(index)).collect();

        // All constant bricks share the first one.
        let first_brick = HEADER_WORDS as usize + 2 * bricks.len();
        let mut words = vec![0; first_brick];
        words.extend([u32::MAX; BRICK_WORDS as usize]);
        let mut max = 0.0;
        let mut sum = 0.0;
        for (index, brick) in bricks.into_iter().enumerate() {
            let (first_word, majorant, mean) = match brick {
                Brick::Constant(value) => (first_brick, value, value),
                Brick::Varying { majorant, mean, words: voxels } => {
                    words.extend(voxels);
                    (words.len() - BRICK_WORDS as usize, majorant, mean)
                }
            };
            words[HEADER_WORDS as usize + 2 * index..][..2].copy_from_slice(&[first_word as u32, majorant.to_bits()]);
            max = majorant.max(max);
            sum += f64::from(mean);
        }
        if words.len() > limits::GRID_WORDS {
            return Err(format!("the grid is past the limit of {} GiB", limits::GRID_WORDS >> 28));
        }
        let header = GridHeader {
            bricks: table.size.map(|side| side as u32),
            max,
            mean: (sum / table.indices.len() as f64) as f32,
            to_voxels: to_mat3(to_voxels.linear),
            offset: (to_voxels.position - table.corner.cast::<f64>() * BLOCK_SIZE as f64).cast(),
            domain: domain.map_or([Vec3::zeros(); 2], |corners| corners.map(|corner| corner.cast())),
        };
        words[..HEADER_WORDS as usize].copy_from_slice(bytemuck::cast_slice(&[header]));
        Ok(TextureData { words: words.into(), width: 1, height: 1, format: Format::Grid, levels: 1, tiles: [1; 2] })
    }
}

pub(crate) fn header(grid: &TextureData) -> GridHeader {
    bytemuck::cast_slice(&grid.words[..HEADER_WORDS as usize])[0]
}
