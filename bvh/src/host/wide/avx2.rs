use super::traverse::{BoxRay, Hits, Simd};
use super::{Node, Triangles, WIDTH};
use crate::Shear;
use std::arch::x86_64::*;
use std::mem::transmute;

/// AVX2 with FMA. Its steps are fast only within [`Simd::run`].
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let vectors = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        (vectors && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2")).then_some(Self(()))
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features, or there would be no `self`.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn intersect_boxes(self, node: &Node, ray: &BoxRay, far: f32) -> (u32, [f32; WIDTH]) {
        // SAFETY: `self` proves the instructions. Rows are 32 bytes at 32-byte alignment, as is `__m256`.
        unsafe {
            let (mut enter, mut leave) = ([_mm256_setzero_ps(); 3], [_mm256_setzero_ps(); 3]);
            for axis in 0..3 {
                let (near_planes, far_planes) = ray.planes(node, axis);
                let inverse = _mm256_set1_ps(ray.inverse[axis]);
                enter[axis] = _mm256_fmadd_ps(
                    _mm256_load_ps(near_planes.as_ptr()),
                    inverse,
                    _mm256_set1_ps(ray.near_offset[axis]),
                );
                leave[axis] =
                    _mm256_fmadd_ps(_mm256_load_ps(far_planes.as_ptr()), inverse, _mm256_set1_ps(ray.far_offset[axis]));
            }
            let enter = _mm256_max_ps(_mm256_max_ps(enter[0], enter[1]), _mm256_max_ps(enter[2], _mm256_setzero_ps()));
            let leave = _mm256_min_ps(_mm256_min_ps(leave[0], leave[1]), _mm256_min_ps(leave[2], _mm256_set1_ps(far)));
            let mask = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(enter, leave));
            (mask as u32, transmute::<__m256, [f32; WIDTH]>(enter))
        }
    }

    #[inline(always)]
    fn at_most(self, low: [f32; 8], high: [f32; 8]) -> u32 {
        // SAFETY: `self` proves the instructions, and each array is as long as the vector.
        unsafe {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(
                _mm256_loadu_ps(low.as_ptr()),
                _mm256_loadu_ps(high.as_ptr()),
            )) as u32
        }
    }

    /// [`Shear::intersect`] on four lanes.
    #[inline(always)]
    fn intersect_triangles(self, leaf: &Triangles, ray: &Shear, far: f32) -> Option<Hits> {
        let axis = ray.axis as usize;
        let rows = [&leaf.coordinates[(axis + 1) % 3], &leaf.coordinates[(axis + 2) % 3], &leaf.coordinates[axis % 3]];
        // SAFETY: `self` proves the instructions. Lanes are 16 bytes at 16-byte alignment, as is `__m128`.
        unsafe {
            let zero = _mm_setzero_ps();
            let (mut x, mut y, mut z) = ([zero; 3], [zero; 3], [zero; 3]);
            for corner in 0..3 {
                x[corner] = _mm_sub_ps(_mm_load_ps(rows[0][corner].as_ptr()), _mm_set1_ps(ray.origin[0]));
                y[corner] = _mm_sub_ps(_mm_load_ps(rows[1][corner].as_ptr()), _mm_set1_ps(ray.origin[1]));
                z[corner] = _mm_sub_ps(_mm_load_ps(rows[2][corner].as_ptr()), _mm_set1_ps(ray.origin[2]));
                x[corner] = _mm_fmadd_ps(_mm_set1_ps(ray.factors[0]), z[corner], x[corner]);
                y[corner] = _mm_fmadd_ps(_mm_set1_ps(ray.factors[1]), z[corner], y[corner]);
            }
            let w = _mm_sub_ps(_mm_mul_ps(x[2], y[1]), _mm_mul_ps(y[2], x[1]));
            let u = _mm_sub_ps(_mm_mul_ps(x[0], y[2]), _mm_mul_ps(y[0], x[2]));
            let v = _mm_sub_ps(_mm_mul_ps(x[1], y[0]), _mm_mul_ps(y[1], x[0]));
            let none_negative = _mm_cmpge_ps(_mm_min_ps(_mm_min_ps(u, v), w), zero);
            let none_positive = _mm_cmple_ps(_mm_max_ps(_mm_max_ps(u, v), w), zero);
            // The XOR also drops unused lanes, where all three are zero.
            let inside = _mm_xor_ps(none_negative, none_positive);
            if _mm_movemask_ps(inside) == 0 {
                return None;
            }
            let scale = _mm_div_ps(_mm_set1_ps(1.0), _mm_add_ps(_mm_add_ps(w, u), v));
            let depth = _mm_fmadd_ps(w, z[0], _mm_fmadd_ps(u, z[1], _mm_mul_ps(v, z[2])));
            let t = _mm_mul_ps(_mm_mul_ps(depth, scale), _mm_set1_ps(ray.factors[2]));
            let in_range = _mm_and_ps(_mm_cmpgt_ps(t, zero), _mm_cmplt_ps(t, _mm_set1_ps(far)));
            Some(Hits {
                mask: _mm_movemask_ps(_mm_and_ps(inside, in_range)) as u32,
                front_mask: !_mm_movemask_ps(_mm_xor_ps(scale, _mm_set1_ps(ray.factors[2]))) as u32,
                t: transmute::<__m128, [f32; 4]>(t),
                u: transmute::<__m128, [f32; 4]>(_mm_mul_ps(u, scale)),
                v: transmute::<__m128, [f32; 4]>(_mm_mul_ps(v, scale)),
            })
        }
    }
}
