use super::traverse::{BoxRay, Hits, Simd};
use super::{Node, Triangles, WIDTH};
use crate::Shear;
use std::array::from_fn;
use tandem_intrinsics::{mad, max, min};

/// Plain Rust, for any processor. The compiler vectorises the box test.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn intersect_boxes(self, node: &Node, ray: &BoxRay, far: f32) -> (u32, [f32; WIDTH]) {
        let (mut enter, mut leave) = ([0.0; WIDTH], [far; WIDTH]);
        for axis in 0..3 {
            let (near_planes, far_planes) = ray.planes(node, axis);
            enter = from_fn(|i| max(mad(near_planes[i], ray.inverse[axis], ray.near_offset[axis]), enter[i]));
            leave = from_fn(|i| min(mad(far_planes[i], ray.inverse[axis], ray.far_offset[axis]), leave[i]));
        }
        (self.at_most(enter, leave), enter)
    }

    #[inline(always)]
    fn at_most(self, low: [f32; 8], high: [f32; 8]) -> u32 {
        wide::f32x8::from(low).simd_le(wide::f32x8::from(high)).to_bitmask()
    }

    #[inline(always)]
    fn intersect_triangles(self, leaf: &Triangles, ray: &Shear, far: f32) -> Option<Hits> {
        let mut hits = Hits::default();
        for lane in 0..4 {
            if let Some(found) = ray.intersect(leaf.triangle(lane).1, far) {
                (hits.t[lane], hits.u[lane], hits.v[lane]) = (found.t, found.u, found.v);
                hits.front_mask |= u32::from(found.is_front) << lane;
                hits.mask |= 1 << lane;
            }
        }
        (hits.mask != 0).then_some(hits)
    }
}
