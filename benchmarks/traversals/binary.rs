//! A binary tree over the same leaves, made by splitting each wide node's children at the least SAH cost.

use tandem_bvh::topology::LEAF;
use tandem_bvh::wide::{Alone, BoxRay, LeafRay, Simd, Triangles, WideBvh};
use tandem_bvh::{Aabb, Hit, Nearest, Ray};

pub type Child = (Aabb, u32);

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Node(pub [Child; 2]);

pub struct BinaryTree<'a> {
    wide: &'a WideBvh<Triangles>,
    pub nodes: Vec<Node>,
    pub root: u32,
}

fn around(children: &[Child]) -> Aabb {
    Aabb::around(children.iter().flat_map(|(bounds, _)| [bounds.min, bounds.max]))
}

impl<'a> BinaryTree<'a> {
    pub fn new(wide: &'a WideBvh<Triangles>) -> Self {
        let mut tree = Self { wide, nodes: Vec::new(), root: 0 };
        tree.root = tree.add(&mut [(wide.bounds(), wide.parts().0.expect("the scene has triangles"))]);
        tree
    }

    fn add(&mut self, children: &mut [Child]) -> u32 {
        if let [(_, link)] = *children {
            let Some(node) = self.wide.parts().1.get(link as usize) else { return link };
            return self.add(&mut Vec::from_iter(
                node.children().iter().enumerate().map(|(slot, &link)| (node.bounds(slot), link)),
            ));
        }
        let sort = |children: &mut [Child], axis: usize| {
            children.sort_by(|(a, _), (b, _)| (a.min[axis] + a.max[axis]).total_cmp(&(b.min[axis] + b.max[axis])))
        };
        let mut best = (f32::INFINITY, 0, 1);
        for axis in 0..3 {
            sort(children, axis);
            for middle in 1..children.len() {
                let cost = |part: &[Child]| around(part).half_area() * part.len() as f32;
                let cost = cost(&children[..middle]) + cost(&children[middle..]);
                best = if cost < best.0 { (cost, axis, middle) } else { best };
            }
        }
        sort(children, best.1);
        let (index, (left, right)) = (self.nodes.len(), children.split_at_mut(best.2));
        self.nodes.push(Node([(Aabb::EMPTY, 0); 2]));
        self.nodes[index] = Node([left, right].map(|part| (around(part), self.add(part))));
        index as u32
    }

    #[inline(always)]
    pub fn trace(&self, simd: impl Simd, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let mut stack = Vec::new();
        for (ray, hit) in rays.iter().zip(hits) {
            let (leaf_ray, mut best) = (LeafRay::new(ray, &BoxRay::new(ray)), Nearest::within(ray.far));
            let inverse = ray.direction.map(|along| 1.0 / along.abs().max(1e-12).copysign(along));
            stack.push((0.0, self.root));
            while let Some((distance, mut link)) = stack.pop() {
                while distance <= best.far {
                    if link >= LEAF {
                        leaf_ray.offer_hits(simd, &self.wide.parts().2[(link - LEAF) as usize], 0, &Alone, &mut best);
                        break;
                    }
                    let [first, second] = &self.nodes[link as usize].0;
                    let (a, b) = (enter(first, ray, inverse, best.far), enter(second, ray, inverse, best.far));
                    let (near, far) = if a.0 <= b.0 { (a, b) } else { (b, a) };
                    if near.0 == f32::INFINITY {
                        break;
                    }
                    if far.0 < f32::INFINITY {
                        stack.push(far);
                    }
                    link = near.1;
                }
            }
            *hit = best.hit();
        }
    }
}

/// Where the ray enters it, or infinity; and its link.
#[inline(always)]
fn enter((bounds, link): &Child, ray: &Ray, inverse: [f32; 3], far: f32) -> (f32, u32) {
    let (least, most) = (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a > b { a } else { b });
    let (mut enter, mut leave) = (0.0, far);
    for (axis, inverse) in inverse.into_iter().enumerate() {
        let (low, high) =
            ((bounds.min[axis] - ray.origin[axis]) * inverse, (bounds.max[axis] - ray.origin[axis]) * inverse);
        (enter, leave) = (most(least(low, high), enter), least(most(low, high), leave));
    }
    (if enter <= leave { enter } else { f32::INFINITY }, *link)
}
