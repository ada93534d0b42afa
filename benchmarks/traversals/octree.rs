//! The hybrid of Bikker's Brigade poster (2010). Rays queue at the cells of a shallow octree. The longest queue goes as
//! a stream through its cell's own tree, and the rays that pass through join the neighbours' queues.

use crate::build;
use crate::streams::Streams;
use std::array::from_fn;
use tandem_bvh::wide::{Simd, Triangles, WideBvh};
use tandem_bvh::{Aabb, Corners, Hit, Ray};

/// Of the finest cells, along an edge.
const SIDE: i32 = 16;
/// A cell is split while it has more triangles than this, whose tree about fills a last-level cache's share.
const MOST_TRIANGLES: usize = 32_768;

type Place = [i32; 3];

struct Cell {
    low: Place,
    size: i32,
    tree: WideBvh<Triangles>,
    /// Each one's index in the whole.
    triangles: Vec<u32>,
}

pub struct Octree {
    origin: [f32; 3],
    step: [f32; 3],
    cells: Vec<Cell>,
    /// The cell at each finest place, which links a cell to its neighbours in one step.
    links: Vec<u32>,
}

fn index([x, y, z]: Place) -> usize {
    ((z * SIDE + y) * SIDE + x) as usize
}

impl Octree {
    pub fn new(triangles: &[Corners], bounds: Aabb) -> Self {
        let step = from_fn(|axis| (bounds.max[axis] - bounds.min[axis]) / SIDE as f32);
        let mut octree = Self { origin: bounds.min, step, cells: Vec::new(), links: vec![0; SIDE.pow(3) as usize] };
        octree.add(triangles, &Vec::from_iter(0..triangles.len() as u32), [0; 3], SIDE);
        octree
    }

    fn plane(&self, axis: usize, at: i32) -> f32 {
        self.origin[axis] + self.step[axis] * at as f32
    }

    fn add(&mut self, all: &[Corners], candidates: &[u32], low: Place, size: i32) {
        let overlaps = |&triangle: &u32| {
            let Aabb { min, max } = Aabb::around(all[triangle as usize]);
            let slack = |axis: usize| 1e-3 * self.step[axis];
            (0..3).all(|axis| {
                min[axis] - slack(axis) <= self.plane(axis, low[axis] + size)
                    && max[axis] + slack(axis) >= self.plane(axis, low[axis])
            })
        };
        let triangles: Vec<_> = candidates.iter().copied().filter(overlaps).collect();
        if size > 1 && triangles.len() > MOST_TRIANGLES {
            return (0..8).for_each(|octant| {
                self.add(all, &triangles, from_fn(|axis| low[axis] + (octant >> axis & 1) * size / 2), size / 2)
            });
        }
        for within in 0..size.pow(3) {
            self.links[index(from_fn(|axis| low[axis] + within / size.pow(axis as u32) % size))] =
                self.cells.len() as u32;
        }
        let tree = build(&Vec::from_iter(triangles.iter().map(|&triangle| all[triangle as usize])));
        self.cells.push(Cell { low, size, tree, triangles });
    }

    /// The finest place at a distance along a ray, brought within a cell.
    #[inline(always)]
    fn place(&self, ray: &Ray, distance: f32, low: Place, size: i32) -> Place {
        from_fn(|axis| {
            let along = (ray.origin[axis] + ray.direction[axis] * distance - self.origin[axis]) / self.step[axis];
            (along as i32).clamp(low[axis], low[axis] + size - 1)
        })
    }

    /// Where a ray leaves a cell, and the place beyond.
    #[inline(always)]
    fn leave(&self, ray: &Ray, &Cell { low, size, .. }: &Cell) -> (f32, Place) {
        let is_forwards = |axis: usize| ray.direction[axis].is_sign_positive();
        let distances: [f32; 3] = from_fn(|axis| {
            (self.plane(axis, low[axis] + size * i32::from(is_forwards(axis))) - ray.origin[axis]) / ray.direction[axis]
        });
        let axis = (1..3).fold(0, |best, axis| if distances[axis] < distances[best] { axis } else { best });
        let mut beyond = self.place(ray, distances[axis], low, size);
        beyond[axis] = low[axis] + if is_forwards(axis) { size } else { -1 };
        (distances[axis], beyond)
    }

    /// The rays must start within the scene's bounds.
    #[inline(always)]
    pub fn trace(&self, simd: impl Simd, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let mut queues = vec![Vec::new(); self.cells.len()];
        for (number, ray) in rays.iter().enumerate() {
            queues[self.links[index(self.place(ray, 0.0, [0; 3], SIDE))] as usize].push(number);
        }
        let (mut streams, mut clipped, mut beyond, mut found) =
            (Streams::default(), Vec::new(), Vec::new(), Vec::new());
        while let Some(longest) =
            (0..queues.len()).filter(|&at| !queues[at].is_empty()).max_by_key(|&at| queues[at].len())
        {
            let cell = &self.cells[longest];
            for numbers in std::mem::take(&mut queues[longest]).chunks(4096) {
                for &number in numbers {
                    let (distance, place) = self.leave(&rays[number], cell);
                    clipped.push(Ray { far: distance * (1.0 + 1e-5), ..rays[number] });
                    beyond.push(place);
                }
                found.resize(numbers.len(), None);
                streams.trace(simd, &cell.tree, &clipped, &mut found);
                clipped.clear();
                for ((&number, hit), place) in numbers.iter().zip(found.drain(..)).zip(beyond.drain(..)) {
                    match hit {
                        Some(hit) => {
                            hits[number] = Some(Hit { triangle: cell.triangles[hit.triangle as usize], ..hit })
                        }
                        None if place.iter().all(|at| (0..SIDE).contains(at)) => {
                            queues[self.links[index(place)] as usize].push(number)
                        }
                        None => {}
                    }
                }
            }
        }
    }
}
