//! The hybrid from Bikker's Brigade poster (2010). Rays queue at the cells of a shallow octree. The longest queue is
//! traced as a stream through its cell's own BVH, and the rays that miss join the neighbouring cells' queues.

use crate::build;
use crate::streams::Streams;
use std::array::from_fn;
use tandem_bvh::wide::{Simd, Triangle4, WideBvh};
use tandem_bvh::{Aabb, Hit, Ray, TriangleVertices};

/// Voxels, the finest cells, along each edge.
const RESOLUTION: i32 = 16;
/// A cell is split while it has more triangles than this. Their BVH about fills one core's part of a last-level cache.
const MAX_TRIANGLES: usize = 32_768;

type Voxel = [i32; 3];

struct Cell {
    low: Voxel,
    size: i32,
    bvh: WideBvh<Triangle4>,
    /// Each triangle's index in the whole scene.
    triangles: Vec<u32>,
}

pub struct Octree {
    origin: [f32; 3],
    step: [f32; 3],
    cells: Vec<Cell>,
    /// The cell that contains each voxel, which finds a neighbouring cell in one lookup.
    cell_of_voxel: Vec<u32>,
}

fn index([x, y, z]: Voxel) -> usize {
    ((z * RESOLUTION + y) * RESOLUTION + x) as usize
}

impl Octree {
    pub fn new(triangles: &[TriangleVertices], bounds: Aabb) -> Self {
        let step = from_fn(|axis| (bounds.max[axis] - bounds.min[axis]) / RESOLUTION as f32);
        let mut octree =
            Self { origin: bounds.min, step, cells: Vec::new(), cell_of_voxel: vec![0; RESOLUTION.pow(3) as usize] };
        octree.add(triangles, &Vec::from_iter(0..triangles.len() as u32), [0; 3], RESOLUTION);
        octree
    }

    fn plane(&self, axis: usize, coordinate: i32) -> f32 {
        self.origin[axis] + self.step[axis] * coordinate as f32
    }

    fn add(&mut self, all_triangles: &[TriangleVertices], candidates: &[u32], low: Voxel, size: i32) {
        let overlaps = |&triangle: &u32| {
            let Aabb { min, max } = Aabb::from_points(all_triangles[triangle as usize]);
            let margin = |axis: usize| 1e-3 * self.step[axis];
            (0..3).all(|axis| {
                min[axis] - margin(axis) <= self.plane(axis, low[axis] + size)
                    && max[axis] + margin(axis) >= self.plane(axis, low[axis])
            })
        };
        let triangles: Vec<_> = candidates.iter().copied().filter(overlaps).collect();
        if size > 1 && triangles.len() > MAX_TRIANGLES {
            for octant in 0..8 {
                self.add(
                    all_triangles,
                    &triangles,
                    from_fn(|axis| low[axis] + (octant >> axis & 1) * size / 2),
                    size / 2,
                );
            }
            return;
        }
        for offset in 0..size.pow(3) {
            self.cell_of_voxel[index(from_fn(|axis| low[axis] + offset / size.pow(axis as u32) % size))] =
                self.cells.len() as u32;
        }
        let bvh = build(&Vec::from_iter(triangles.iter().map(|&triangle| all_triangles[triangle as usize])));
        self.cells.push(Cell { low, size, bvh, triangles });
    }

    /// The voxel at a distance along a ray, clamped to a cell.
    #[inline(always)]
    fn voxel_at(&self, ray: &Ray, distance: f32, low: Voxel, size: i32) -> Voxel {
        from_fn(|axis| {
            let coordinate = (ray.origin[axis] + ray.direction[axis] * distance - self.origin[axis]) / self.step[axis];
            (coordinate as i32).clamp(low[axis], low[axis] + size - 1)
        })
    }

    /// The distance at which a ray exits a cell, and the voxel that it enters there.
    #[inline(always)]
    fn exit_cell(&self, ray: &Ray, &Cell { low, size, .. }: &Cell) -> (f32, Voxel) {
        let is_forwards = |axis: usize| ray.direction[axis].is_sign_positive();
        let distances: [f32; 3] = from_fn(|axis| {
            (self.plane(axis, low[axis] + size * i32::from(is_forwards(axis))) - ray.origin[axis]) / ray.direction[axis]
        });
        let axis = (1..3).fold(0, |best, axis| if distances[axis] < distances[best] { axis } else { best });
        let mut next_voxel = self.voxel_at(ray, distances[axis], low, size);
        next_voxel[axis] = low[axis] + if is_forwards(axis) { size } else { -1 };
        (distances[axis], next_voxel)
    }

    /// The rays must start within the scene's bounds.
    #[inline(always)]
    pub fn trace(&self, simd: impl Simd, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let mut queues = vec![Vec::new(); self.cells.len()];
        for (ray_index, ray) in rays.iter().enumerate() {
            queues[self.cell_of_voxel[index(self.voxel_at(ray, 0.0, [0; 3], RESOLUTION))] as usize].push(ray_index);
        }
        let mut streams = Streams::default();
        let mut clipped = Vec::new();
        let mut next_voxels = Vec::new();
        let mut cell_hits = Vec::new();
        while let Some(longest) = (0..queues.len())
            .filter(|&cell_index| !queues[cell_index].is_empty())
            .max_by_key(|&cell_index| queues[cell_index].len())
        {
            let cell = &self.cells[longest];
            for ray_indices in std::mem::take(&mut queues[longest]).chunks(4096) {
                for &ray_index in ray_indices {
                    let (distance, voxel) = self.exit_cell(&rays[ray_index], cell);
                    clipped.push(Ray { t_max: distance * (1.0 + 1e-5), ..rays[ray_index] });
                    next_voxels.push(voxel);
                }
                cell_hits.resize(ray_indices.len(), None);
                streams.trace(simd, &cell.bvh, &clipped, &mut cell_hits);
                clipped.clear();
                for ((&ray_index, hit), voxel) in ray_indices.iter().zip(cell_hits.drain(..)).zip(next_voxels.drain(..))
                {
                    match hit {
                        Some(hit) => {
                            hits[ray_index] = Some(Hit { triangle: cell.triangles[hit.triangle as usize], ..hit })
                        }
                        None if voxel.iter().all(|coordinate| (0..RESOLUTION).contains(coordinate)) => {
                            queues[self.cell_of_voxel[index(voxel)] as usize].push(ray_index)
                        }
                        None => {}
                    }
                }
            }
        }
    }
}
