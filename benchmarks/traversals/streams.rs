//! Tsakok, "Faster Incoherent Rays: Multi-BVH Ray Stream Tracing" (2009). All rays that reach a node are tested against
//! it in a row, and dealt into a list for each child. The children are visited by their mean distance.

use std::ops::Range;
use tandem_bvh::topology::{LEAF, WIDTH};
use tandem_bvh::wide::{Alone, BoxRay, LeafRay, Simd, Triangles, WideBvh};
use tandem_bvh::{Hit, Nearest, Ray};

#[derive(Default)]
pub struct Streams {
    boxes: Vec<(BoxRay, f32)>,
    leaves: Vec<(LeafRay, Nearest)>,
    /// A stack of rays for each slot.
    lists: [Vec<u32>; WIDTH],
    /// A link, and its rays: at the top of a slot's stack.
    tasks: Vec<(u32, usize, Range<usize>)>,
    active: Vec<u32>,
}

impl Streams {
    #[inline(always)]
    pub fn trace(&mut self, simd: impl Simd, tree: &WideBvh<Triangles>, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let (Some(root), nodes, leaves) = tree.parts() else { return };
        self.boxes.clear();
        self.leaves.clear();
        for ray in rays {
            let boxes = BoxRay::new(ray);
            self.leaves.push((LeafRay::new(ray, &boxes), Nearest::within(ray.far)));
            self.boxes.push((boxes, ray.far));
        }
        self.lists[0].extend(0..rays.len() as u32);
        self.tasks.push((root, 0, 0..rays.len()));
        while let Some((link, slot, run)) = self.tasks.pop() {
            self.active.clear();
            self.active.extend_from_slice(&self.lists[slot][run.clone()]);
            self.lists[slot].truncate(run.start);
            if link >= LEAF {
                for &ray in &self.active {
                    let (leaf_ray, best) = &mut self.leaves[ray as usize];
                    leaf_ray.offer_hits(simd, &leaves[(link - LEAF) as usize], 0, &Alone, best);
                    self.boxes[ray as usize].1 = best.far;
                }
                continue;
            }
            let (node, starts, mut distances) =
                (&nodes[link as usize], self.lists.each_ref().map(Vec::len), [0.0; WIDTH]);
            for &ray in &self.active {
                let (boxes, far) = &self.boxes[ray as usize];
                let (enter, leave) = boxes.spans(simd, node, *far);
                for slot in tandem_bvh::wide::each_bit(simd.at_most(enter, leave).into()) {
                    self.lists[slot % WIDTH].push(ray);
                    distances[slot % WIDTH] += enter[slot % WIDTH];
                }
            }
            let floor = self.tasks.len();
            for (slot, &link) in node.children().iter().enumerate() {
                if self.lists[slot].len() > starts[slot] {
                    self.tasks.push((link, slot, starts[slot]..self.lists[slot].len()));
                    distances[slot] /= (self.lists[slot].len() - starts[slot]) as f32;
                }
            }
            self.tasks[floor..].sort_unstable_by(|a, b| distances[b.1].total_cmp(&distances[a.1]));
        }
        hits.iter_mut().zip(&self.leaves).for_each(|(hit, (_, best))| *hit = best.hit());
    }
}
