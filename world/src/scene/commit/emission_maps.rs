//! Measures emission textures, so that light sampling follows them: between triangles by their mean, and within a
//! triangle by a table of [cells](TriangleCells).

use super::build_cdf;
use crate::scene::World;
use crate::texture::approximate_mean;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::TriangleCells;
use tandem_kernels::material::Input;
use tandem_kernels::math::luminance;
use tandem_kernels::scene::Triangle;
use tandem_kernels::texture::TextureMap;
use tandem_tiles::{MeshData, TextureData};

/// A texture is scaled down to at most this many texels before it is measured.
const MAX_TEXELS: usize = 256 * 256;
const MAX_SIDE: f32 = 128.0;
/// The cells of all of a mesh's triangles, beyond one for each.
const MAX_MESH_CELLS: f32 = (1 << 18) as f32;
/// Each cell's weight gains this fraction of the texture's mean, so that nothing that emits goes unsampled.
const WEIGHT_FLOOR: f32 = 0.02;
/// A triangle gets no table unless a cell is this much brighter than its mean.
const MIN_CONTRAST: f32 = 2.0;
/// Where a cell is measured.
const CELL_SAMPLES: [[f32; 2]; 4] = [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]];

/// A material's emission map that can be measured: an image that is laid by the first UVs.
pub struct MapKey {
    material: u32,
    map: TextureMap,
    image: TextureData,
}

impl PartialEq for MapKey {
    fn eq(&self, other: &Self) -> bool {
        (self.material, self.map) == (other.material, other.map) && Arc::ptr_eq(&self.image.words, &other.image.words)
    }
}

impl MapKey {
    pub fn all_of(world: &World) -> Vec<Self> {
        let mut keys = Vec::new();
        for (material, record) in (0..).zip(&*world.commit_state.materials) {
            let map = record.map(Input::Emission);
            if record.emits()
                && map.is_some()
                && map.projection == 0
                && !world.textures[map.texture].format.is_pattern()
            {
                keys.push(Self { material, map, image: world.textures[map.texture].clone() });
            }
        }
        keys
    }
}

/// A small copy of an emission map's luminance.
struct CoarseMap {
    map: TextureMap,
    size: [u32; 2],
    luminances: Vec<f32>,
    floor: f32,
}

/// The mean luminance over a texel's square. Bilinear filtering spreads some of its neighbours' light into it.
fn filtered_luminance(image: &TextureData, index: usize) -> f32 {
    let [width, height] = [image.width, image.height].map(|side| side as usize);
    let taps = |at: usize, size: usize| [((at + size - 1) % size, 0.125), (at, 0.75), ((at + 1) % size, 0.125)];
    let mut sum = 0.0;
    for (row, row_weight) in taps(index / width, height) {
        for (column, column_weight) in taps(index % width, width) {
            sum += row_weight * column_weight * luminance(image.texel(row * width + column));
        }
    }
    sum
}

impl CoarseMap {
    fn new(MapKey { map, mut image, .. }: MapKey) -> Self {
        while image.texel_count() > MAX_TEXELS {
            image = image.downsampled();
        }
        // Scaling down may round a few dim texels to black.
        let floor = (WEIGHT_FLOOR * luminance(approximate_mean(&image, |texel| texel))).max(1e-6);
        let luminances = (0..image.texel_count()).map(|index| filtered_luminance(&image, index)).collect();
        Self { map, size: [image.width, image.height], luminances, floor }
    }

    /// The number of cells that would give a triangle one for each texel.
    fn cells_for(&self, [a, b, c]: [[f32; 2]; 3]) -> f32 {
        let uv_area = 0.5 * ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]));
        let texels = (uv_area * self.map.determinant()).abs() * self.luminances.len() as f32;
        (2.0 * texels).min(MAX_SIDE * MAX_SIDE)
    }

    fn cell_weights(&self, [a, b, c]: [[f32; 2]; 3], cells: TriangleCells) -> Vec<f64> {
        let luminance_at = |[u, v]: [f32; 2]| {
            let uv = [0, 1].map(|axis| a[axis] + u * (b[axis] - a[axis]) + v * (c[axis] - a[axis]));
            self.luminances[self.map.texel_at(uv, self.size)]
        };
        let weight = |cell: u32| {
            let sum: f32 = CELL_SAMPLES.iter().map(|&u| luminance_at(cells.point_in(cell, u))).sum();
            f64::from(sum / CELL_SAMPLES.len() as f32 + self.floor)
        };
        (0..cells.count()).map(weight).collect()
    }
}

#[derive(Clone, Copy)]
pub struct TexturedTriangle {
    /// The texture's mean luminance over it.
    pub mean: f32,
    /// Where its table is in [`EmissionMaps::tables`], if it has one.
    pub table_start: Option<u32>,
}

struct TexturedMesh {
    /// By triangle index. Their tables' starts are relative to `tables`.
    triangles: HashMap<u32, TexturedTriangle>,
    tables: Vec<u32>,
    /// Where `tables` is in [`EmissionMaps::tables`].
    offset: u32,
}

/// A mesh's revision, and the material that overrides its own.
type MeshKey = (u64, u32);

/// The measurements for one set of [`MapKey`]s. Those of a mesh are kept for as long as it only moves.
#[derive(Default)]
pub struct EmissionMaps {
    coarse: HashMap<u32, CoarseMap>,
    meshes: HashMap<MeshKey, TexturedMesh>,
    pub tables: Arc<[u32]>,
}

fn mesh_key(world: &World, instance: &Instance) -> Option<(MeshKey, u32)> {
    let Shape::Mesh(mesh) = instance.shape else { return None };
    instance.has(Instance::EMISSION_MAPS).then(|| ((world.meshes[mesh].revision, instance.material), mesh))
}

impl EmissionMaps {
    pub fn update<'a>(&mut self, world: &World, emitters: impl Iterator<Item = &'a Instance>) {
        if self.coarse.is_empty() {
            self.coarse = MapKey::all_of(world).into_iter().map(|key| (key.material, CoarseMap::new(key))).collect();
        }
        let mut known = std::mem::take(&mut self.meshes);
        let mut tables = Vec::new();
        for instance in emitters {
            let Some((key, mesh)) = mesh_key(world, instance) else { continue };
            if !self.meshes.contains_key(&key) {
                let mut measured =
                    known.remove(&key).unwrap_or_else(|| self.measure(world.meshes[mesh].data(), instance));
                measured.offset = tables.len() as u32;
                tables.extend(&measured.tables);
                self.meshes.insert(key, measured);
            }
        }
        if *self.tables != tables {
            self.tables = tables.into();
        }
    }

    fn measure(&self, mesh: &MeshData, instance: &Instance) -> TexturedMesh {
        let textured = |(index, triangle): (u32, &Triangle)| {
            let map = self.coarse.get(&instance.material_or(triangle.material))?;
            Some((index, map, triangle.vertices.map(|vertex| mesh.vertices[vertex as usize].uv)))
        };
        let triangles = Vec::from_iter((0..).zip(&*mesh.triangles).filter_map(textured));
        let wanted_cells: f32 = triangles.iter().map(|&(_, map, uvs)| map.cells_for(uvs)).sum();
        let affordable = (MAX_MESH_CELLS / wanted_cells).min(1.0);
        let measure_triangle = |&(index, map, uvs): &(u32, &CoarseMap, _)| {
            let side = ((map.cells_for(uvs) * affordable).sqrt() as u32).max(1);
            let weights = map.cell_weights(uvs, TriangleCells { side });
            let mean = weights.iter().sum::<f64>() / weights.len() as f64;
            let has_contrast = weights.iter().any(|&weight| weight > f64::from(MIN_CONTRAST) * mean);
            (index, mean as f32, has_contrast.then(|| [vec![side], build_cdf(&weights)].concat()))
        };

        let mut measured = TexturedMesh { triangles: HashMap::new(), tables: Vec::new(), offset: 0 };
        for (index, mean, table) in triangles.par_iter().map(measure_triangle).collect::<Vec<_>>() {
            let table_start = table.as_ref().map(|_| measured.tables.len() as u32);
            measured.triangles.insert(index, TexturedTriangle { mean, table_start });
            measured.tables.extend(table.into_iter().flatten());
        }
        measured
    }

    /// `None` if the triangle has no texture that can be measured.
    pub fn get(&self, world: &World, instance: &Instance, triangle: u32) -> Option<TexturedTriangle> {
        let mesh = self.meshes.get(&mesh_key(world, instance)?.0)?;
        let triangle = *mesh.triangles.get(&triangle)?;
        Some(TexturedTriangle { table_start: triangle.table_start.map(|start| mesh.offset + start), ..triangle })
    }
}
