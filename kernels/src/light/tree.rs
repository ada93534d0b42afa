//! The light tree, which picks a local light by its estimated contribution to a point: Conty Estevez and Kulla,
//! "Importance Sampling of Many Lights with Adaptive Tree Splitting" (2018). This one is 8 wide, so each level is one
//! SIMD step, and it bounds cosines by distances to planes, which needs no trigonometry.

use crate::NONE;
use crate::math::*;
use crate::sampler::{hash, to_unit_float};
use bytemuck::{Pod, Zeroable};
use core::f32::consts::FRAC_1_PI;
use tandem_intrinsics::Buffer;

pub const WIDTH: usize = 8;
/// Set in a child link that is a light index rather than a node index.
pub const LEAF_FLAG: u32 = 1 << 31;

/// Spatial and directional bounds of a set of lights. For each of their points `p`, with normal `n`, and any `x`:
/// - `|p - centre| <= radius`
/// - `n . (x - p) <= axis . (x - centre) + depth + spread * (|x - centre| + radius)`
#[derive(Clone, Copy, Debug, Default)]
pub struct LightBounds {
    pub centre: Vec3,
    pub radius: f32,
    /// As a fraction of the power of all local lights.
    pub power: f32,
    pub axis: Vec3,
    pub depth: f32,
    pub spread: f32,
}

/// The [`LightBounds`] of eight children, in SoA layout. An unused slot has zero power.
#[derive(Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(32))]
pub struct LightNode {
    centre: [[f32; WIDTH]; 3],
    radius: [f32; WIDTH],
    power: [f32; WIDTH],
    axis: [[f32; WIDTH]; 3],
    depth: [f32; WIDTH],
    spread: [f32; WIDTH],
}

/// A child is identified by its tree slot, `node * WIDTH + slot`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LightTree<'a> {
    /// The root comes first.
    pub nodes: Buffer<'a, LightNode>,
    /// The child link of each tree slot.
    pub children: Buffer<'a, u32>,
    /// The tree slot that links to each node; [`NONE`] for the root.
    pub parents: Buffer<'a, u32>,
}

/// The shading point that a light is picked for.
#[derive(Clone, Copy)]
pub struct LightSampleContext {
    pub position: Vec3,
    pub bsdf_proxy: BsdfProxy,
}

/// The part of a ray through a medium that a light is picked for.
#[derive(Clone, Copy)]
pub struct Segment {
    pub start: Vec3,
    pub direction: Vec3,
    pub length: f32,
}

/// A light that a descent of the tree has picked.
pub struct TreeSample {
    pub light: u32,
    pub tree_slot: u32,
    pub probability: f32,
    /// The random number, rescaled for reuse.
    pub u_remapped: f32,
}

/// A coarse model of a BSDF, for estimating how much a light matters to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BsdfProxy {
    /// Zero if the BSDF takes light from both sides.
    pub(super) normal: Vec3,
    /// `reflection direction / alpha` of the glossy lobe, or zero if there is none.
    pub(super) lobe: Vec3,
}

/// Rougher lobes than this are treated as diffuse.
const MAX_GLOSSY_ALPHA: f32 = 0.4;

impl BsdfProxy {
    pub const ISOTROPIC: Self = Self::diffuse(splat(0.0));

    #[inline(always)]
    pub const fn diffuse(normal: Vec3) -> Self {
        Self { normal, lobe: splat(0.0) }
    }

    #[inline(always)]
    pub fn glossy(normal: Vec3, wo: Vec3, alpha: f32) -> Self {
        let inv_alpha = if alpha < MAX_GLOSSY_ALPHA { rcp(max(alpha, 0.01)) } else { 0.0 };
        Self { normal, lobe: reflect(wo, normal) * inv_alpha }
    }
}

const MIN_SLACK: f32 = 1e-3;

/// The mean of `max(value + x, 0)` for `x` in `[-slack, slack]`. It is conservative: 0 only if every term is 0.
#[inline(always)]
pub(super) fn smooth_clamp_positive(value: f32, slack: f32) -> f32 {
    let overlap = min(max(value + slack, 0.0), 2.0 * slack);
    mad(overlap, div(overlap, 4.0 * slack), max(value - slack, 0.0))
}

impl LightNode {
    pub fn set(&mut self, slot: usize, bounds: &LightBounds) {
        for axis in 0..3 {
            self.centre[axis][slot] = bounds.centre[axis];
            self.axis[axis][slot] = bounds.axis[axis];
        }
        self.radius[slot] = bounds.radius;
        self.power[slot] = bounds.power;
        self.depth[slot] = bounds.depth;
        self.spread[slot] = bounds.spread;
    }

    /// Each child's importance, `power * bsdf_term * cos_emitter / distance^2`, with both cosines averaged over the
    /// child's bounds. `bsdf_term` takes the receiver's mean cosine, the direction to the child, and `radius /
    /// distance`.
    ///
    /// The loop over slots compiles to one 8-wide vector on a CPU.
    #[inline(always)]
    fn importance_with(&self, position: Vec3, normal: Vec3, bsdf_term: impl Fn(f32, Vec3, f32) -> f32) -> [f32; WIDTH] {
        let isotropic_bias = if dot(normal, normal) == 0.0 { 1.0 } else { 0.0 };
        let mut weights = [0.0; WIDTH];
        for (slot, weight) in weights.iter_mut().enumerate() {
            let to_centre = vec3(self.centre[0][slot], self.centre[1][slot], self.centre[2][slot]) - position;
            let axis = vec3(self.axis[0][slot], self.axis[1][slot], self.axis[2][slot]);
            let radius = self.radius[slot];
            let inv_distance = rsqrt(max(mad(0.25 * radius, radius, dot(to_centre, to_centre)), 1e-24));
            let angular_size = radius * inv_distance;
            let cos = smooth_clamp_positive(
                mad(dot(normal, to_centre), inv_distance, isotropic_bias),
                angular_size + MIN_SLACK,
            );
            let received = bsdf_term(cos, to_centre * inv_distance, angular_size);
            let slack = mad(self.spread[slot], 1.0 + angular_size, mad(self.depth[slot], inv_distance, MIN_SLACK));
            let emitted = smooth_clamp_positive(-dot(axis, to_centre) * inv_distance, slack);
            *weight = self.power[slot] * received * emitted * inv_distance * inv_distance;
        }
        weights
    }

    /// Each child's importance to a segment: its power, times roughly the integral of the inverse square of the distance.
    #[inline(always)]
    fn importance_to(&self, segment: &Segment) -> [f32; WIDTH] {
        let mut weights = [0.0; WIDTH];
        for (slot, weight) in weights.iter_mut().enumerate() {
            let to_centre = vec3(self.centre[0][slot], self.centre[1][slot], self.centre[2][slot]) - segment.start;
            let nearest = clamp(dot(to_centre, segment.direction), 0.0, segment.length);
            let offset = scale_add(segment.direction, -nearest, to_centre);
            let distance = sqrt(max(mad(0.25 * self.radius[slot], self.radius[slot], dot(offset, offset)), 1e-24));
            *weight = div(self.power[slot], distance * mad(segment.length, FRAC_1_PI, distance));
        }
        weights
    }
}

/// Inclusive prefix sums, added as a tree for a shorter dependency chain.
#[inline(always)]
fn prefix_sums([a, b, c, d, e, f, g, h]: [f32; WIDTH]) -> [f32; WIDTH] {
    let ab = a + b;
    let cd = c + d;
    let ef = e + f;
    let half = ab + cd;
    [a, ab, min(ab + c, half), half, half + e, half + ef, half + (ef + g), half + (ef + g + h)]
}

impl LightTree<'_> {
    /// The importance of a node's children. Each branch fetches the node itself, or a GPU would hold all of it in
    /// registers across the branch.
    #[inline(always)]
    fn importance(
        &self,
        node: u32,
        &LightSampleContext { position, bsdf_proxy: BsdfProxy { normal, lobe } }: &LightSampleContext,
    ) -> [f32; WIDTH] {
        let inv_alpha2 = dot(lobe, lobe);
        if inv_alpha2 == 0.0 {
            return self.nodes.get(node).importance_with(
                position,
                normal,
                #[inline(always)]
                |cos, _, _| cos,
            );
        }
        // A GGX-shaped lobe, widened by the child's angular size and cut off at the horizon, plus a tenth of a diffuse
        // one.
        let alpha = rsqrt(inv_alpha2);
        self.nodes.get(node).importance_with(
            position,
            normal,
            #[inline(always)]
            |cos, direction, angular_size| {
                let width = mad(alpha, alpha, 0.25 * angular_size * angular_size);
                let denominator = mad(0.5, max(1.0 - dot(lobe, direction) * alpha, 0.0), width);
                mad(min(4.0 * cos, 1.0), div(width, denominator * denominator), 0.4 * cos)
            },
        )
    }

    /// If there are exactly two lights, the probability of the first. They are usually the halves of a quad, so power
    /// alone decides.
    #[inline(always)]
    fn pair_probability(&self) -> Option<f32> {
        let power = self.nodes.get(0).power;
        (self.nodes.len() == 1 && power[1] > 0.0 && power[2] == 0.0).then_some(min(max(power[0], 0.05), 0.95))
    }

    /// Picks a light for a point.
    #[inline(always)]
    pub fn sample(&self, context: &LightSampleContext, random: f32, seed: u32) -> Option<TreeSample> {
        if let Some(p_first) = self.pair_probability() {
            let is_second = random >= p_first;
            // In arithmetic, because a CPU would branch to select between floats, and often mispredict.
            let start = f32::from(is_second) * p_first;
            let child_probability = (f32::from(is_second) - p_first).abs();
            return Some(TreeSample {
                light: self.children.get(is_second.into()) - LEAF_FLAG,
                tree_slot: is_second.into(),
                probability: child_probability,
                u_remapped: min(div(random - start, child_probability), 1.0),
            });
        }
        self.descend(
            random,
            seed,
            #[inline(always)]
            |node| self.importance(node, context),
        )
    }

    #[inline(always)]
    pub fn sample_for_segment(&self, segment: &Segment, random: f32, seed: u32) -> Option<TreeSample> {
        self.descend(
            random,
            seed,
            #[inline(always)]
            |node| self.nodes.get(node).importance_to(segment),
        )
    }

    /// Descends the tree, picking each child in proportion to its importance.
    #[inline(always)]
    fn descend(&self, mut random: f32, seed: u32, importance: impl Fn(u32) -> [f32; WIDTH]) -> Option<TreeSample> {
        let mut link = 0;
        let mut tree_slot = 0;
        let mut probability = 1.0;
        while link < LEAF_FLAG {
            let sums = prefix_sums(importance(link));
            let target = min(random, 1.0 - f32::EPSILON) * sums[WIDTH - 1];
            let mut slot = 0;
            let mut start = 0.0;
            let mut end = f32::INFINITY;
            for &sum in &sums {
                let is_passed = sum <= target;
                slot += u32::from(is_passed);
                start = max(if is_passed { sum } else { 0.0 }, start);
                end = min(if is_passed { f32::INFINITY } else { sum }, end);
            }
            if slot == WIDTH as u32 || !end.is_finite() {
                return None;
            }
            let child_probability = div(end - start, sums[WIDTH - 1]);
            tree_slot = link * WIDTH as u32 + slot;
            link = self.children.get(tree_slot);
            probability *= child_probability;
            // Rescaling uses up bits of the random number, so refill its low bits from a hash.
            random = div(target - start, end - start)
                + to_unit_float(hash(seed ^ link)) * min(div(0.5 * f32::EPSILON, child_probability), 1.0);
            random -= floor(random);
        }
        Some(TreeSample { light: link - LEAF_FLAG, tree_slot, probability, u_remapped: random })
    }

    /// The light in a tree slot, and the probability that `sample` picks it: the product of the child probabilities up
    /// to the root.
    #[inline(always)]
    pub fn pmf(&self, context: &LightSampleContext, mut tree_slot: u32) -> (u32, f32) {
        let light = self.children.get(tree_slot) - LEAF_FLAG;
        let mut probability = 1.0;
        if let Some(p_first) = self.pair_probability() {
            return (light, if tree_slot == 0 { p_first } else { 1.0 - p_first });
        }
        while tree_slot != NONE {
            let weights = self.importance(tree_slot / WIDTH as u32, context);
            let mut own_weight = 0.0;
            for (slot, &weight) in weights.iter().enumerate() {
                own_weight = if slot as u32 == tree_slot % WIDTH as u32 { weight } else { own_weight };
            }
            probability *= div(own_weight, max(prefix_sums(weights)[WIDTH - 1], f32::MIN_POSITIVE));
            tree_slot = self.parents.get(tree_slot / WIDTH as u32);
        }
        (light, probability)
    }
}
