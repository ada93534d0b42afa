//! Two-level traversal as a state machine with three kinds of step. The caller schedules the steps, so that the lanes
//! of a warp can take the same kind together.

use super::node::{BoxRay, NIBBLE_HIGH_BITS, NIBBLE_LOW_BITS};
use super::{BvhView, SceneBvh, Triangle};
use crate::{Hit, InstanceEntry, Intersector, MAX_DEPTH, Ray, Shear};
use core::mem::MaybeUninit;
use tandem_intrinsics::{Buffer, highest_bit, low_bits};

/// One group per level of the TLAS and of a BLAS, plus the instances left over on entering a BLAS.
pub const STACK_SIZE: u32 = 2 * MAX_DEPTH as u32 + 1;

/// Storage for [`STACK_SIZE`] entries of two words.
pub trait TraversalStack {
    /// # Safety
    /// `index` must be below [`STACK_SIZE`].
    unsafe fn write(&mut self, index: u32, entry: [u32; 2]);

    /// # Safety
    /// The entry must have been written.
    unsafe fn read(&self, index: u32) -> [u32; 2];
}

/// A stack in thread-local memory.
#[repr(align(8))]
pub struct LocalStack([MaybeUninit<[u32; 2]>; STACK_SIZE as usize]);

impl Default for LocalStack {
    #[inline(always)]
    fn default() -> Self {
        Self([const { MaybeUninit::uninit() }; STACK_SIZE as usize])
    }
}

impl TraversalStack for LocalStack {
    #[inline(always)]
    unsafe fn write(&mut self, index: u32, entry: [u32; 2]) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.0.get_unchecked_mut(index as usize) }.write(entry);
    }

    #[inline(always)]
    unsafe fn read(&self, index: u32) -> [u32; 2] {
        // SAFETY: guaranteed by the caller.
        unsafe { self.0.get_unchecked(index as usize).assume_init() }
    }
}

/// Siblings still to visit, as a base index and a mask: the paper's node group or triangle group.
///
/// - Inner nodes: the nibbles' high bits are the hits, nearest highest. Their low bits are the parent's `inner_mask`.
/// - Triangles: each bit is a triangle to test.
/// - Instances: the nibbles' low bits are the hits, and [`INSTANCE_FLAG`] may be set too.
#[derive(Clone, Copy)]
struct Group {
    first: u32,
    bits: u32,
}

/// Marks a group of instances. It forces a [`Step::Instance`] even if none is left, to set the ray up for the TLAS.
const INSTANCE_FLAG: u32 = 2;
const NO_INSTANCE: u32 = u32::MAX;

#[inline(always)]
fn popcount_below(bits: u32, bit: u32) -> u32 {
    low_bits(bits, bit).count_ones()
}

impl Group {
    const EMPTY: Self = Self { first: 0, bits: 0 };
    const ROOT: Self = Self { first: 0, bits: 1 << 31 };

    #[inline(always)]
    fn has_nodes(self) -> bool {
        self.bits & NIBBLE_HIGH_BITS != 0
    }

    /// Clears the highest set bit within `mask`, and returns its index. There must be one.
    #[inline(always)]
    fn pop_highest(&mut self, mask: u32) -> u32 {
        let bit = highest_bit(self.bits & mask);
        self.bits ^= 1u32.wrapping_shl(bit);
        bit
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Enters an instance, or returns to the TLAS.
    Instance,
    Node,
    Triangle,
}

/// The ray being traced and its best hit. Traversal fetches them on demand, so neither has to stay in registers.
pub trait RayQuery: Intersector {
    /// The ray, in world space.
    fn ray(&self) -> Ray;

    /// Whether traversal stops at the first hit found, rather than finding the closest.
    fn is_any_hit(&self) -> bool;

    /// Stores the best hit so far.
    fn set_hit(&mut self, hit: Hit);

    fn hit(&self) -> Hit;
}

/// A node's primitives that are still to be tested.
#[derive(Clone, Copy)]
struct PendingPrimitives {
    group: Group,
    /// The node's whole primitive mask, which maps a bit to an index.
    node_mask: u32,
}

impl PendingPrimitives {
    const NONE: Self = Self { group: Group::EMPTY, node_mask: 0 };

    #[inline(always)]
    fn has_work(&self) -> bool {
        self.group.bits != 0
    }
}

/// The state of one ray's traversal, apart from its stack.
pub struct TraversalState<'a> {
    /// Inner nodes to visit: the last node's children, or a group popped from the stack.
    nodes: Group,
    /// Triangles can be postponed while more nodes are visited, until one of those nodes yields `new_primitives`.
    /// Instances cannot be postponed.
    triangles: PendingPrimitives,
    new_primitives: PendingPrimitives,
    stack_len: u32,
    /// The current instance, or [`NO_INSTANCE`] in the TLAS. The next three fields belong to that level.
    instance: u32,
    bvh: BvhView<'a, Triangle>,
    ray: BoxRay,
    shear: Shear,
    /// Distance to the best hit, or infinity. No hit beyond `t_max` can beat it.
    best_t: f32,
    t_max: f32,
}

impl<'a> TraversalState<'a> {
    /// A state with nothing left to do.
    #[inline(always)]
    pub fn finished() -> Self {
        Self {
            nodes: Group::EMPTY,
            triangles: PendingPrimitives::NONE,
            new_primitives: PendingPrimitives::NONE,
            stack_len: 0,
            instance: NO_INSTANCE,
            bvh: BvhView { nodes: Buffer::EMPTY, primitives: Buffer::EMPTY },
            ray: BoxRay::default(),
            shear: Shear::default(),
            best_t: f32::INFINITY,
            t_max: 0.0,
        }
    }

    /// Starts a new ray. Only its `t_max` is needed until the first step.
    #[inline(always)]
    pub fn restart(&mut self, scene_bvh: &SceneBvh<'a>, t_max: f32) {
        self.nodes = if scene_bvh.single_instance_bit == 0 { Group::ROOT } else { Group::EMPTY };
        self.triangles.group.bits = 0;
        self.new_primitives.group = Group { first: 0, bits: scene_bvh.single_instance_bit | INSTANCE_FLAG };
        self.stack_len = 0;
        self.instance = NO_INSTANCE;
        self.best_t = f32::INFINITY;
        self.t_max = t_max;
    }

    #[inline(always)]
    pub fn is_ready_for(&self, step: Step) -> bool {
        match step {
            Step::Instance => self.new_primitives.has_work() & (self.instance == NO_INSTANCE),
            Step::Node => !self.new_primitives.has_work() & self.nodes.has_nodes(),
            Step::Triangle => self.triangles.has_work(),
        }
    }

    /// Valid only after [`Self::pop_stack`].
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        (self.nodes.bits & NIBBLE_HIGH_BITS) | self.new_primitives.group.bits | self.triangles.group.bits == 0
    }

    #[inline(always)]
    pub fn has_hit(&self) -> bool {
        self.best_t < f32::INFINITY
    }

    #[inline(always)]
    fn push(&mut self, group: Group, stack: &mut impl TraversalStack) {
        // SAFETY: BVH depth is bounded, and `STACK_SIZE` covers everything that the steps push.
        unsafe { stack.write(self.stack_len, [group.first, group.bits]) };
        self.stack_len += 1;
    }

    /// `hit` must be closer than `t_max`.
    #[inline(always)]
    fn is_beaten_by(&self, hit: &Hit, query: &impl RayQuery) -> bool {
        query.is_any_hit() || hit.is_before(self.best_t) || hit.wins_tie(&query.hit())
    }

    #[inline(always)]
    fn commit_hit(&mut self, hit: Hit, query: &mut impl RayQuery) {
        query.set_hit(hit);
        self.best_t = hit.t;
        self.t_max = hit.clip_t_max(self.t_max);
        if query.is_any_hit() {
            self.nodes.bits = 0;
            self.triangles.group.bits = 0;
            self.new_primitives.group.bits = 0;
            self.stack_len = 0;
        }
    }

    #[inline(always)]
    fn update_hit(&mut self, hit: Hit, query: &mut impl RayQuery) {
        if self.is_beaten_by(&hit, query) {
            self.commit_hit(hit, query);
        }
    }

    /// Takes a [`Step::Instance`]. Not `inline(always)`: inlining it early would keep the unused words of an
    /// [`InstanceEntry`] live around the loop.
    #[inline]
    pub fn switch_level(
        &mut self,
        scene_bvh: &SceneBvh<'a>,
        query: &mut impl RayQuery,
        stack: &mut impl TraversalStack,
    ) {
        let mut ray = Ray { t_max: self.t_max, ..query.ray() };
        let instances = &mut self.new_primitives.group;
        self.bvh.nodes = scene_bvh.tlas.nodes;
        instances.bits &= NIBBLE_LOW_BITS;
        if instances.bits != 0 {
            let instance = scene_bvh.tlas.primitives.get(instances.first + instances.pop_highest(u32::MAX) / 4);
            let remaining = Group { bits: instances.bits | INSTANCE_FLAG, ..*instances };
            match query.enter_instance(instance, &ray) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => self.update_hit(Hit::analytic(instance, t), query),
                InstanceEntry::Procedural(local_hit) => self.update_hit(local_hit.with_instance(instance), query),
                // A ray that overflowed to NaN would hit every box.
                InstanceEntry::Mesh(_, Ray { origin: [x, y, z], direction: [u, v, w], .. })
                    if (x + y + z + u + v + w).is_nan() => {}
                InstanceEntry::Mesh(mesh, local_ray) => {
                    if self.nodes.has_nodes() {
                        self.push(self.nodes, stack);
                    }
                    if self.stack_len > 0 || remaining.bits != INSTANCE_FLAG {
                        self.push(remaining, stack);
                    }
                    self.nodes = Group::ROOT;
                    self.new_primitives.group.bits = 0;
                    self.instance = instance;
                    self.bvh = scene_bvh.blases.get(mesh);
                    ray = local_ray;
                }
            }
        }
        self.ray = BoxRay::new(&ray);
        self.shear = Shear::new(&ray);
    }

    /// Takes a [`Step::Node`].
    #[inline(always)]
    pub fn visit_node(&mut self, stack: &mut impl TraversalStack) {
        let slot_bit = (self.nodes.pop_highest(NIBBLE_HIGH_BITS) ^ self.ray.octant) & 28;
        let node = self.bvh.nodes.get(self.nodes.first + popcount_below(self.nodes.bits & NIBBLE_LOW_BITS, slot_bit));
        if self.nodes.has_nodes() {
            self.push(self.nodes, stack);
        }
        let hits = node.intersect(&self.ray, self.t_max);
        self.nodes = Group {
            first: node.first_child,
            bits: self.ray.in_traversal_order(hits & node.inner_mask << 3) | node.inner_mask,
        };
        let group = Group { first: node.first_primitive, bits: ((hits >> 3) * 0xf) & node.primitive_mask };
        self.new_primitives = PendingPrimitives { group, node_mask: node.primitive_mask };
        self.refill_triangles();
    }

    #[inline(always)]
    fn refill_triangles(&mut self) {
        let is_free = !self.triangles.has_work() & (self.instance != NO_INSTANCE);
        let take = |new: u32, old: u32| core::hint::select_unpredictable(is_free, new, old);
        let (new, old) = (self.new_primitives, self.triangles);
        self.triangles = PendingPrimitives {
            group: Group { first: take(new.group.first, old.group.first), bits: take(new.group.bits, old.group.bits) },
            node_mask: take(new.node_mask, old.node_mask),
        };
        self.new_primitives.group.bits = take(0, new.group.bits);
    }

    /// Takes a [`Step::Triangle`].
    #[inline]
    pub fn test_triangle(&mut self, query: &mut impl RayQuery) {
        let PendingPrimitives { group, node_mask } = &mut self.triangles;
        let triangle = self.bvh.primitives.get(group.first + popcount_below(*node_mask, group.pop_highest(u32::MAX)));
        self.refill_triangles();
        if let Some(hit) = self.shear.intersect(triangle.vertices, self.t_max) {
            let hit = Hit { triangle: triangle.index, instance: self.instance, ..hit };
            if self.is_beaten_by(&hit, query) && query.accepts_hit(&hit) {
                self.commit_hit(hit, query);
            }
        }
    }

    /// Pops a group from the stack, if the current one has no nodes left.
    ///
    /// # Safety
    /// Every step must have been given this stack, and nothing else may have written to it since the first.
    #[inline(always)]
    pub unsafe fn pop_stack(&mut self, stack: &impl TraversalStack) {
        if !self.nodes.has_nodes() & (self.stack_len > 0) {
            // SAFETY: `push` wrote every entry below `stack_len`, as the caller guarantees.
            let [first, bits] = unsafe { stack.read(self.stack_len - 1) };
            if bits & INSTANCE_FLAG == 0 {
                self.nodes = Group { first, bits };
                self.stack_len -= 1;
            } else if !self.triangles.has_work() {
                self.new_primitives.group = Group { first, bits };
                self.instance = NO_INSTANCE;
                self.stack_len -= 1;
            }
        }
    }
}
