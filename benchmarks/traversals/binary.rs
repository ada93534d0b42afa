//! A binary BVH over the same leaves, made by splitting each wide node's children at minimum SAH cost.

use tandem_bvh::topology::LEAF;
use tandem_bvh::wide::{BoxRay, LeafRay, Simd, SingleMesh, Triangle4, WideBvh};
use tandem_bvh::{Aabb, ClosestHit, Hit, Ray};

pub type Child = (Aabb, u32);

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Node(pub [Child; 2]);

pub struct BinaryTree<'a> {
    wide: &'a WideBvh<Triangle4>,
    pub nodes: Vec<Node>,
    pub root: u32,
}

fn union_bounds(children: &[Child]) -> Aabb {
    Aabb::from_points(children.iter().flat_map(|(bounds, _)| [bounds.min, bounds.max]))
}

impl<'a> BinaryTree<'a> {
    pub fn new(wide: &'a WideBvh<Triangle4>) -> Self {
        let mut bvh = Self { wide, nodes: Vec::new(), root: 0 };
        bvh.root = bvh.add(&mut [(wide.bounds(), wide.parts().0.expect("the scene has triangles"))]);
        bvh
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
                let cost = |part: &[Child]| union_bounds(part).half_area() * part.len() as f32;
                let cost = cost(&children[..middle]) + cost(&children[middle..]);
                best = if cost < best.0 { (cost, axis, middle) } else { best };
            }
        }
        sort(children, best.1);
        let index = self.nodes.len();
        let (left, right) = children.split_at_mut(best.2);
        self.nodes.push(Node([(Aabb::EMPTY, 0); 2]));
        self.nodes[index] = Node([left, right].map(|part| (union_bounds(part), self.add(part))));
        index as u32
    }

    #[inline(always)]
    pub fn trace(&self, simd: impl Simd, rays: &[Ray], hits: &mut [Option<Hit>]) {
        let mut stack = Vec::new();
        for (ray, hit) in rays.iter().zip(hits) {
            let leaf_ray = LeafRay::new(ray, &BoxRay::new(ray));
            let mut best = ClosestHit::new(ray.t_max);
            let inv_direction = ray.direction.map(|component| 1.0 / component.abs().max(1e-12).copysign(component));
            stack.push((0.0, self.root));
            while let Some((distance, mut link)) = stack.pop() {
                while distance <= best.t_max {
                    if link >= LEAF {
                        leaf_ray.intersect(
                            simd,
                            &self.wide.parts().2[(link - LEAF) as usize],
                            0,
                            &SingleMesh,
                            &mut best,
                        );
                        break;
                    }
                    let [first, second] = &self.nodes[link as usize].0;
                    let a = intersect_child(first, ray, inv_direction, best.t_max);
                    let b = intersect_child(second, ray, inv_direction, best.t_max);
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

/// Returns the ray's entry distance, or infinity on a miss, and the child's link.
#[inline(always)]
fn intersect_child((bounds, link): &Child, ray: &Ray, inv_direction: [f32; 3], t_max: f32) -> (f32, u32) {
    let min = |a: f32, b: f32| if a < b { a } else { b };
    let max = |a: f32, b: f32| if a > b { a } else { b };
    let mut t_enter = 0.0;
    let mut t_exit = t_max;
    for (axis, inv_direction) in inv_direction.into_iter().enumerate() {
        let low = (bounds.min[axis] - ray.origin[axis]) * inv_direction;
        let high = (bounds.max[axis] - ray.origin[axis]) * inv_direction;
        t_enter = max(min(low, high), t_enter);
        t_exit = min(max(low, high), t_exit);
    }
    (if t_enter <= t_exit { t_enter } else { f32::INFINITY }, *link)
}
