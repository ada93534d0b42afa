//! Tsakok, "Faster Incoherent Rays: Multi-BVH Ray Stream Tracing" (2009). All rays that reach a node are tested against
//! it in turn, and sorted into a list per child. Children are visited in order of mean entry distance.

use std::ops::Range;
use tandem_bvh::topology::{LEAF, WIDTH};
use tandem_bvh::wide::{BoxRay, LeafRay, Simd, SingleMesh, Triangle4, WideBvh};
use tandem_bvh::{ClosestHit, Hit, Ray};

#[derive(Default)]
pub struct Streams {
    box_rays: Vec<(BoxRay, f32)>,
    leaf_rays: Vec<(LeafRay, ClosestHit)>,
    /// A stack of ray indices for each child slot.
    lists: [Vec<u32>; WIDTH],
    /// A link, its slot, and the range of its rays at the top of that slot's stack.
    tasks: Vec<(u32, usize, Range<usize>)>,
    active: Vec<u32>,
}

impl Streams {
    #[inline(always)]
    pub fn trace(&mut self, simd: impl Simd, bvh: &WideBvh<Triangle4>, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let (Some(root), nodes, leaves) = bvh.parts() else { return };
        self.box_rays.clear();
        self.leaf_rays.clear();
        for ray in rays {
            let box_ray = BoxRay::new(ray);
            self.leaf_rays.push((LeafRay::new(ray, &box_ray), ClosestHit::new(ray.t_max)));
            self.box_rays.push((box_ray, ray.t_max));
        }
        self.lists[0].extend(0..rays.len() as u32);
        self.tasks.push((root, 0, 0..rays.len()));
        while let Some((link, slot, range)) = self.tasks.pop() {
            self.active.clear();
            self.active.extend_from_slice(&self.lists[slot][range.clone()]);
            self.lists[slot].truncate(range.start);
            if link >= LEAF {
                for &ray in &self.active {
                    let (leaf_ray, best) = &mut self.leaf_rays[ray as usize];
                    leaf_ray.intersect(simd, &leaves[(link - LEAF) as usize], 0, &SingleMesh, best);
                    self.box_rays[ray as usize].1 = best.t_max;
                }
                continue;
            }
            let node = &nodes[link as usize];
            let starts = self.lists.each_ref().map(Vec::len);
            let mut distances = [0.0; WIDTH];
            for &ray in &self.active {
                let (box_ray, t_max) = &self.box_rays[ray as usize];
                let (t_enter, t_exit) = box_ray.intersect(simd, node, *t_max);
                for slot in tandem_bvh::wide::set_bits(simd.le_mask(t_enter, t_exit).into()) {
                    self.lists[slot % WIDTH].push(ray);
                    distances[slot % WIDTH] += t_enter[slot % WIDTH];
                }
            }
            let base = self.tasks.len();
            for (slot, &link) in node.children().iter().enumerate() {
                if self.lists[slot].len() > starts[slot] {
                    self.tasks.push((link, slot, starts[slot]..self.lists[slot].len()));
                    distances[slot] /= (self.lists[slot].len() - starts[slot]) as f32;
                }
            }
            self.tasks[base..].sort_unstable_by(|a, b| distances[b.1].total_cmp(&distances[a.1]));
        }
        for (hit, (_, best)) in hits.iter_mut().zip(&self.leaf_rays) {
            *hit = best.hit();
        }
    }
}
