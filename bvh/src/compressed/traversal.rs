//! One ray's way through both levels, as steps of three kinds. Whoever runs it chooses when to take which, so that
//! the lanes of a warp take the same kind together.

use super::node::{BoxRay, NIBBLE_HIGH_BITS, NIBBLE_LOW_BITS};
use super::{BvhView, SceneBvh, Triangle};
use crate::{Hit, InstanceEntry, Intersector, MAX_DEPTH, Ray, Shear};
use core::mem::MaybeUninit;
use tandem_intrinsics::Buffer;

/// A group for each level of both trees, and the instances left over when a mesh is entered.
pub const STACK_SIZE: u32 = 2 * MAX_DEPTH as u32 + 1;

/// Room for [`STACK_SIZE`] pairs of words.
pub trait TraversalStack {
    /// # Safety
    /// `at` must be below [`STACK_SIZE`].
    unsafe fn write(&mut self, index: u32, entry: [u32; 2]);

    /// # Safety
    /// That entry must have been written.
    unsafe fn read(&self, index: u32) -> [u32; 2];
}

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
        // SAFETY: the caller's promise.
        unsafe { self.0.get_unchecked_mut(index as usize) }.write(entry);
    }

    #[inline(always)]
    unsafe fn read(&self, index: u32) -> [u32; 2] {
        // SAFETY: the caller's promise.
        unsafe { self.0.get_unchecked(index as usize).assume_init() }
    }
}

/// Siblings still to visit. For inner nodes the nibbles' top bits are the hits, nearest highest, and their bottom bits
/// are the parent's `inner`. For triangles each bit is a hit. For instances the bottom bits are, beside [`INSTANCE_FLAG`].
#[derive(Clone, Copy)]
struct Group {
    first: u32,
    bits: u32,
}

/// Among instances: the ray has to be set up for the top level, if it enters none of them.
const INSTANCE_FLAG: u32 = 2;
const NO_INSTANCE: u32 = u32::MAX;

#[inline(always)]
fn popcount_below(bits: u32, bit: u32) -> u32 {
    (bits & !(u32::MAX << bit)).count_ones()
}

impl Group {
    const EMPTY: Self = Self { first: 0, bits: 0 };
    const ROOT: Self = Self { first: 0, bits: 1 << 31 };

    #[inline(always)]
    fn has_nodes(self) -> bool {
        self.bits & NIBBLE_HIGH_BITS != 0
    }

    /// Clears the highest of its bits among those, of which there must be one, and gives its number.
    #[inline(always)]
    fn pop_highest(&mut self, mask: u32) -> u32 {
        let bit = 31u32.wrapping_sub((self.bits & mask).leading_zeros());
        self.bits ^= 1u32.wrapping_shl(bit);
        bit
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Into an instance, or back out.
    Instance,
    Node,
    Triangle,
}

/// What a walk is for. It is asked whenever that is needed, so that neither the ray nor the hit takes up registers.
pub trait RayQuery: Intersector {
    /// In the world.
    fn ray(&self) -> Ray;

    /// Rather than at the nearest hit.
    fn is_any_hit(&self) -> bool;

    /// Takes the best hit so far.
    fn set_hit(&mut self, hit: Hit);

    fn hit(&self) -> Hit;
}

/// A node's primitives that are yet to be tried.
#[derive(Clone, Copy)]
struct PendingPrimitives {
    group: Group,
    /// All that the node has.
    node_mask: u32,
}

impl PendingPrimitives {
    const NONE: Self = Self { group: Group::EMPTY, node_mask: 0 };

    #[inline(always)]
    fn has_work(&self) -> bool {
        self.group.bits != 0
    }
}

pub struct TraversalState {
    /// Of the last node, or off the stack.
    nodes: Group,
    /// Triangles can be put off while it visits more nodes, until one of those has found some too. Instances cannot.
    triangles: PendingPrimitives,
    new_primitives: PendingPrimitives,
    stack_len: u32,
    /// The one that it is in, or [`NO_INSTANCE`], and the tree and the ray there.
    instance: u32,
    bvh: BvhView<Triangle>,
    ray: BoxRay,
    shear: Shear,
    /// The distance of the best hit, or infinity; and that beyond which none can beat it.
    best_t: f32,
    t_max: f32,
}

impl TraversalState {
    /// One that is over.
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

    /// Starts again, for a ray that ends at `far`. The rest of that is not needed until the first step.
    #[inline(always)]
    pub fn restart(&mut self, scene_bvh: &SceneBvh, t_max: f32) {
        self.nodes = if scene_bvh.single_instance_bit == 0 { Group::ROOT } else { Group::EMPTY };
        (self.triangles.group.bits, self.new_primitives.group) =
            (0, Group { first: 0, bits: scene_bvh.single_instance_bit | INSTANCE_FLAG });
        (self.stack_len, self.instance, self.best_t, self.t_max) = (0, NO_INSTANCE, f32::INFINITY, t_max);
    }

    #[inline(always)]
    pub fn is_ready_for(&self, step: Step) -> bool {
        match step {
            Step::Instance => self.new_primitives.has_work() & (self.instance == NO_INSTANCE),
            Step::Node => !self.new_primitives.has_work() & self.nodes.has_nodes(),
            Step::Triangle => self.triangles.has_work(),
        }
    }

    /// Holds only after [`Self::resume`].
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
        // SAFETY: a tree's depth is bounded, and `STACK_SIZE` allows for all that the steps push.
        unsafe { stack.write(self.stack_len, [group.first, group.bits]) };
        self.stack_len += 1;
    }

    /// The hit must be before `far`.
    #[inline(always)]
    fn is_beaten_by(&self, hit: &Hit, query: &impl RayQuery) -> bool {
        query.is_any_hit() || hit.is_before(self.best_t) || hit.wins_tie(&query.hit())
    }

    #[inline(always)]
    fn commit_hit(&mut self, hit: Hit, query: &mut impl RayQuery) {
        query.set_hit(hit);
        (self.best_t, self.t_max) = (hit.t, hit.clip_t_max(self.t_max));
        if query.is_any_hit() {
            (self.nodes.bits, self.triangles.group.bits, self.new_primitives.group.bits, self.stack_len) = (0, 0, 0, 0);
        }
    }

    #[inline(always)]
    fn update_hit(&mut self, hit: Hit, query: &mut impl RayQuery) {
        if self.is_beaten_by(&hit, query) {
            self.commit_hit(hit, query);
        }
    }

    /// [`Step::Instance`]. Were it inlined at once, the unused words of an [`InstanceEntry`] would be carried round the loop.
    #[inline]
    pub fn switch_level(&mut self, scene_bvh: &SceneBvh, query: &mut impl RayQuery, stack: &mut impl TraversalStack) {
        let (mut ray, instances) = (Ray { t_max: self.t_max, ..query.ray() }, &mut self.new_primitives.group);
        self.bvh.nodes = scene_bvh.tlas.nodes;
        instances.bits &= NIBBLE_LOW_BITS;
        if instances.bits != 0 {
            let instance = scene_bvh.tlas.primitives.get(instances.first + instances.pop_highest(u32::MAX) / 4);
            let remaining = Group { bits: instances.bits | INSTANCE_FLAG, ..*instances };
            match query.enter_instance(instance, &ray) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => self.update_hit(Hit::analytic(instance, t), query),
                InstanceEntry::Procedural(local_hit) => self.update_hit(local_hit.with_instance(instance), query),
                // A ray that has overflowed would meet every box.
                InstanceEntry::Mesh(_, Ray { origin: [x, y, z], direction: [u, v, w], .. })
                    if (x + y + z + u + v + w).is_nan() => {}
                InstanceEntry::Mesh(mesh, local_ray) => {
                    if self.nodes.has_nodes() {
                        self.push(self.nodes, stack);
                    }
                    if self.stack_len > 0 || remaining.bits != INSTANCE_FLAG {
                        self.push(remaining, stack);
                    }
                    (self.nodes, self.new_primitives.group.bits) = (Group::ROOT, 0);
                    (self.instance, self.bvh, ray) = (instance, scene_bvh.blases.get(mesh), local_ray);
                }
            }
        }
        (self.ray, self.shear) = (BoxRay::new(&ray), Shear::new(&ray));
    }

    /// [`Step::Node`].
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
            bits: self.ray.to_traversal_order(hits & node.inner_mask << 3) | node.inner_mask,
        };
        let group = Group { first: node.first_primitive, bits: ((hits >> 3) * 0xf) & node.primitive_mask };
        self.new_primitives = PendingPrimitives { group, node_mask: node.primitive_mask };
        self.refill_triangles();
    }

    #[inline(always)]
    fn refill_triangles(&mut self) {
        if !self.triangles.has_work() & (self.instance != NO_INSTANCE) {
            self.triangles = self.new_primitives;
            self.new_primitives.group.bits = 0;
        }
    }

    /// [`Step::Triangle`].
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

    /// If it has no nodes in hand, takes what is on top of the stack.
    ///
    /// # Safety
    /// Every step must have been given this stack, and nothing else may have written it since the first.
    #[inline(always)]
    pub unsafe fn pop_stack(&mut self, stack: &impl TraversalStack) {
        if !self.nodes.has_nodes() & (self.stack_len > 0) {
            // SAFETY: `push` wrote every entry below the depth, as the caller vouches.
            let [first, bits] = unsafe { stack.read(self.stack_len - 1) };
            if bits & INSTANCE_FLAG == 0 {
                (self.nodes, self.stack_len) = (Group { first, bits }, self.stack_len - 1);
            } else if !self.triangles.has_work() {
                (self.new_primitives.group, self.instance, self.stack_len) =
                    (Group { first, bits }, NO_INSTANCE, self.stack_len - 1);
            }
        }
    }
}
