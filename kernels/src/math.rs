//! Vector maths on each device's fast instructions, and trigonometry that is the same on all devices.

use bytemuck::{Pod, Zeroable};
use core::f32::consts::{FRAC_PI_2, PI, TAU};

pub(crate) use tandem_intrinsics::{div, exp, floor, mad, max, min, rcp, rsqrt, sqrt};

pub type Vec3 = nalgebra::Vector3<f32>;
/// Linear, with sRGB primaries.
pub type Rgb = Vec3;

#[inline(always)]
pub const fn vec3(x: f32, y: f32, z: f32) -> Vec3 {
    Vec3::new(x, y, z)
}

#[inline(always)]
pub const fn splat(value: f32) -> Vec3 {
    vec3(value, value, value)
}

#[inline(always)]
pub fn dot(a: Vec3, b: Vec3) -> f32 {
    mad(a.x, b.x, mad(a.y, b.y, a.z * b.z))
}

#[inline(always)]
pub fn cross(a: Vec3, b: Vec3) -> Vec3 {
    vec3(mad(a.y, b.z, -a.z * b.y), mad(a.z, b.x, -a.x * b.z), mad(a.x, b.y, -a.y * b.x))
}

/// `v * scale + offset`.
#[inline(always)]
pub fn scale_add(v: Vec3, scale: f32, offset: Vec3) -> Vec3 {
    vec3(mad(v.x, scale, offset.x), mad(v.y, scale, offset.y), mad(v.z, scale, offset.z))
}

/// Component-wise product.
#[inline(always)]
pub fn mul(a: Vec3, b: Vec3) -> Vec3 {
    vec3(a.x * b.x, a.y * b.y, a.z * b.z)
}

/// Linear interpolation: `from` at `t = 0`, `to` at `t = 1`.
#[inline(always)]
pub fn mix(from: f32, to: f32, t: f32) -> f32 {
    mad(to - from, t, from)
}

/// [`mix`] for vectors.
#[inline(always)]
pub fn lerp(from: Vec3, to: Vec3, t: f32) -> Vec3 {
    scale_add(to - from, t, from)
}

#[inline(always)]
pub fn clamp(x: f32, low: f32, high: f32) -> f32 {
    min(max(x, low), high)
}

/// `v[axis]`, by selects: dynamic indexing would spill the vector to local memory on a GPU.
#[inline(always)]
pub fn component(v: Vec3, axis: u32) -> f32 {
    if axis == 0 {
        v.x
    } else if axis == 1 {
        v.y
    } else {
        v.z
    }
}

/// [`tandem_intrinsics::no_hoist`] for a vector.
#[inline(always)]
pub fn no_hoist(v: Vec3) -> Vec3 {
    let barrier = |x: f32| f32::from_bits(tandem_intrinsics::no_hoist(x.to_bits()));
    vec3(barrier(v.x), barrier(v.y), barrier(v.z))
}

/// The indices of the set bits, lowest first. The kernels also loop over this where a loop must not be unrolled.
#[inline(always)]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// Approximate, to within 2e-5 for `x > 0`. Returns -127 for 0.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    let mantissa = f32::from_bits(x.to_bits() & 0x007f_ffff | 1f32.to_bits());
    let t = div(mantissa - 1.0, mantissa + 1.0);
    let series = mad(mad(mad(1.0 / 6.5, t * t, 0.2), t * t, 1.0 / 3.0), t * t, 1.0);
    mad(series, t * (2.0 * core::f32::consts::LOG2_E), ((x.to_bits() >> 23 & 0xff) as i32 - 127) as f32)
}

/// `x^exponent` for `x >= 0` and a positive exponent, to the accuracy of [`log2`].
#[inline(always)]
pub fn pow(x: f32, exponent: f32) -> f32 {
    exp(log2(x) * exponent * core::f32::consts::LN_2)
}

/// `if condition { if_true } else { if_false }`, per component, so that a CPU can vectorise it across paths.
#[inline(always)]
pub fn select(condition: bool, if_true: Vec3, if_false: Vec3) -> Vec3 {
    let pick = |if_true: f32, if_false: f32| if condition { if_true } else { if_false };
    vec3(pick(if_true.x, if_false.x), pick(if_true.y, if_false.y), pick(if_true.z, if_false.z))
}

/// `floor(x)`, clamped to `0..end`. Unlike a saturating `as` cast, this vectorises on a CPU.
#[inline(always)]
pub fn floor_index(x: f32, end: u32) -> u32 {
    // SAFETY: `max` turns NaN into 0, and the upper bound fits in an `i32`.
    unsafe { min(max(x, 0.0), (end.clamp(1, 1 << 24) - 1) as f32).to_int_unchecked::<i32>() as u32 }
}

#[inline(always)]
pub fn abs(v: Vec3) -> Vec3 {
    vec3(v.x.abs(), v.y.abs(), v.z.abs())
}

#[inline(always)]
pub fn max_component(v: Vec3) -> f32 {
    max(max(v.x, v.y), v.z)
}

#[inline(always)]
pub fn min_component(v: Vec3) -> f32 {
    min(min(v.x, v.y), v.z)
}

/// The reciprocal of each component, kept finite so that a slab test never computes `0 * infinity`.
#[inline(always)]
pub fn safe_inverse(direction: Vec3) -> Vec3 {
    let invert = |x: f32| rcp(max(x.abs(), 1e-20).copysign(x));
    vec3(invert(direction.x), invert(direction.y), invert(direction.z))
}

/// The distances at which a line enters and leaves a box. It misses if the first is the greater.
#[inline(always)]
pub fn slab_distances(low: Vec3, high: Vec3, origin: Vec3, direction: Vec3) -> [f32; 2] {
    let to_low = mul(low - origin, safe_inverse(direction));
    let to_high = mul(high - origin, safe_inverse(direction));
    [max_component(vec_min(to_low, to_high)), min_component(vec_max(to_low, to_high))]
}

#[inline(always)]
pub fn vec_min(a: Vec3, b: Vec3) -> Vec3 {
    vec3(min(a.x, b.x), min(a.y, b.y), min(a.z, b.z))
}

#[inline(always)]
pub fn vec_max(a: Vec3, b: Vec3) -> Vec3 {
    vec3(max(a.x, b.x), max(a.y, b.y), max(a.z, b.z))
}

#[inline(always)]
pub fn mean(v: Vec3) -> f32 {
    (v.x + v.y + v.z) * (1.0 / 3.0)
}

#[inline(always)]
pub fn normalize(v: Vec3) -> Vec3 {
    v * rsqrt(dot(v, v))
}

#[inline(always)]
pub fn luminance(color: Rgb) -> f32 {
    dot(color, vec3(0.2126, 0.7152, 0.0722))
}

/// Reflects `w` about `normal`. Both `w` and the result point away from the surface.
#[inline(always)]
pub fn reflect(w: Vec3, normal: Vec3) -> Vec3 {
    scale_add(normal, 2.0 * dot(w, normal), -w)
}

/// A row-major 3x3 matrix.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Mat3(pub [Vec3; 3]);

impl Mat3 {
    #[inline(always)]
    pub fn apply(&self, v: Vec3) -> Vec3 {
        vec3(dot(self.0[0], v), dot(self.0[1], v), dot(self.0[2], v))
    }

    #[inline(always)]
    pub fn apply_transposed(&self, v: Vec3) -> Vec3 {
        scale_add(self.0[0], v.x, scale_add(self.0[1], v.y, self.0[2] * v.z))
    }

    #[inline(always)]
    pub fn abs(&self) -> Self {
        Self([abs(self.0[0]), abs(self.0[1]), abs(self.0[2])])
    }

    /// An orthonormal basis whose last row is `z`: Duff et al., "Building an Orthonormal Basis, Revisited" (2017).
    #[inline(always)]
    pub fn basis_around(z: Vec3) -> Self {
        let sign = 1f32.copysign(z.z);
        let a = -rcp(sign + z.z);
        let b = z.x * z.y * a;
        Self([vec3(mad(sign * z.x * z.x, a, 1.0), sign * b, -sign * z.x), vec3(b, mad(z.y * z.y, a, sign), -z.y), z])
    }

    /// An orthonormal basis with `z` as its third row, and its first row towards `tangent`, which must not be along `z`.
    #[inline(always)]
    pub fn basis_with_tangent(z: Vec3, tangent: Vec3) -> Self {
        let x = normalize(scale_add(z, -dot(tangent, z), tangent));
        Self([x, cross(z, x), z])
    }
}

/// `(sin x, cos x)` by Taylor series, for `|x| <= pi / 4`.
#[inline(always)]
pub(crate) fn sin_cos_small(x: f32) -> (f32, f32) {
    let s = x * x;
    let sin = mad(mad(mad(-1.0 / 5040.0, s, 1.0 / 120.0), s, -1.0 / 6.0) * s, x, x);
    let cos = mad(mad(mad(mad(1.0 / 40320.0, s, -1.0 / 720.0), s, 1.0 / 24.0), s, -0.5), s, 1.0);
    (sin, cos)
}

/// The sine and cosine of an angle in turns.
#[inline(always)]
pub fn sin_cos_turns(turns: f32) -> (f32, f32) {
    let quarters = floor(mad(turns, 4.0, 0.5));
    let (sin, cos) = sin_cos_small(mad(quarters, -0.25, turns) * TAU);
    let quarters = quarters as i32;
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    if quarters & 2 == 0 { (sin, cos) } else { (-sin, -cos) }
}

/// Accurate to 1e-6 radians.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    let low = min(x.abs(), y.abs());
    let high = max(x.abs(), y.abs());
    // Above pi / 8, use `atan(t) = pi / 4 + atan((t - 1) / (t + 1))`, so that the series converges as fast.
    let near_diagonal = low > (core::f32::consts::SQRT_2 - 1.0) * high;
    let (numerator, denominator, base_angle) =
        if near_diagonal { (low - high, low + high, PI / 4.0) } else { (low, high, 0.0) };
    let t = div(numerator, max(denominator, f32::MIN_POSITIVE));
    let s = t * t;
    let series = mad(mad(mad(mad(mad(-1.0 / 11.0, s, 1.0 / 9.0), s, -1.0 / 7.0), s, 0.2), s, -1.0 / 3.0), s, 1.0);
    let angle = mad(series, t, base_angle);
    let angle = if y.abs() > x.abs() { FRAC_PI_2 - angle } else { angle };
    (if x < 0.0 { PI - angle } else { angle }).copysign(y)
}
