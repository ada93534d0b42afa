//! One ray's way through both levels, as steps of three kinds. Whoever runs it chooses when to take which, so that
//! the lanes of a warp take the same kind together.

use super::node::{BoxRay, NIBBLE_BOTTOMS, NIBBLE_TOPS};
use super::{Forest, Tree, Triangle};
use crate::{Entry, Hit, Leaves, MAX_DEPTH, Ray, Shear};
use core::mem::MaybeUninit;
use tandem_intrinsics::Buffer;

/// A group for each level of both trees, and the instances left over when a mesh is entered.
pub const STACK_SIZE: u32 = 2 * MAX_DEPTH as u32 + 1;

/// Room for [`STACK_SIZE`] pairs of words.
pub trait WalkStack {
    /// # Safety
    /// `at` must be below [`STACK_SIZE`].
    unsafe fn write(&mut self, at: u32, entry: [u32; 2]);

    /// # Safety
    /// That entry must have been written.
    unsafe fn read(&self, at: u32) -> [u32; 2];
}

#[repr(align(8))]
pub struct LocalStack([MaybeUninit<[u32; 2]>; STACK_SIZE as usize]);

impl Default for LocalStack {
    #[inline(always)]
    fn default() -> Self {
        Self([const { MaybeUninit::uninit() }; STACK_SIZE as usize])
    }
}

impl WalkStack for LocalStack {
    #[inline(always)]
    unsafe fn write(&mut self, at: u32, entry: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { self.0.get_unchecked_mut(at as usize) }.write(entry);
    }

    #[inline(always)]
    unsafe fn read(&self, at: u32) -> [u32; 2] {
        // SAFETY: the caller's promise.
        unsafe { self.0.get_unchecked(at as usize).assume_init() }
    }
}

/// Siblings still to visit. For inner nodes the nibbles' top bits are the hits, nearest highest, and their bottom bits
/// are the parent's `inner`. For triangles each bit is a hit. For instances the bottom bits are, beside [`CHANGE`].
#[derive(Clone, Copy)]
struct Group {
    first: u32,
    bits: u32,
}

/// Among instances: the ray has to be set up for the top level, if it enters none of them.
const CHANGE: u32 = 2;
const OUTSIDE: u32 = u32::MAX;

#[inline(always)]
fn count_below(bits: u32, bit: u32) -> u32 {
    (bits & !(u32::MAX << bit)).count_ones()
}

impl Group {
    const EMPTY: Self = Self { first: 0, bits: 0 };
    const ROOT: Self = Self { first: 0, bits: 1 << 31 };

    #[inline(always)]
    fn has_nodes(self) -> bool {
        self.bits & NIBBLE_TOPS != 0
    }

    /// Clears the highest of its bits among those, of which there must be one, and gives its number.
    #[inline(always)]
    fn take_highest(&mut self, among: u32) -> u32 {
        let bit = 31u32.wrapping_sub((self.bits & among).leading_zeros());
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
pub trait Errand: Leaves {
    /// In the world.
    fn ray(&self) -> Ray;

    /// Rather than at the nearest hit.
    fn stops_at_any(&self) -> bool;

    /// Takes the best hit so far.
    fn keep(&mut self, hit: Hit);

    fn kept(&self) -> Hit;
}

/// A node's primitives that are yet to be tried.
#[derive(Clone, Copy)]
struct Pending {
    group: Group,
    /// All that the node has.
    present: u32,
}

impl Pending {
    const NONE: Self = Self { group: Group::EMPTY, present: 0 };

    #[inline(always)]
    fn is_any(&self) -> bool {
        self.group.bits != 0
    }
}

pub struct Walk {
    /// Of the last node, or off the stack.
    nodes: Group,
    /// Triangles can be put off while it visits more nodes, until one of those has found some too. Instances cannot.
    triangles: Pending,
    found: Pending,
    depth: u32,
    /// The one that it is in, or [`OUTSIDE`], and the tree and the ray there.
    instance: u32,
    tree: Tree<Triangle>,
    ray: BoxRay,
    shear: Shear,
    /// The distance of the best hit, or infinity; and that beyond which none can beat it.
    best: f32,
    far: f32,
}

impl Walk {
    /// One that is over.
    #[inline(always)]
    pub fn none() -> Self {
        Self {
            nodes: Group::EMPTY,
            triangles: Pending::NONE,
            found: Pending::NONE,
            depth: 0,
            instance: OUTSIDE,
            tree: Tree { nodes: Buffer::EMPTY, primitives: Buffer::EMPTY },
            ray: BoxRay::default(),
            shear: Shear::default(),
            best: f32::INFINITY,
            far: 0.0,
        }
    }

    /// Starts again, for a ray that ends at `far`. The rest of that is not needed until the first step.
    #[inline(always)]
    pub fn restart(&mut self, forest: &Forest, far: f32) {
        self.nodes = if forest.lone_instance == 0 { Group::ROOT } else { Group::EMPTY };
        (self.triangles.group.bits, self.found.group) = (0, Group { first: 0, bits: forest.lone_instance | CHANGE });
        (self.depth, self.instance, self.best, self.far) = (0, OUTSIDE, f32::INFINITY, far);
    }

    #[inline(always)]
    pub fn wants(&self, step: Step) -> bool {
        match step {
            Step::Instance => self.found.is_any() & (self.instance == OUTSIDE),
            Step::Node => !self.found.is_any() & self.nodes.has_nodes(),
            Step::Triangle => self.triangles.is_any(),
        }
    }

    /// Holds only after [`Self::resume`].
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        (self.nodes.bits & NIBBLE_TOPS) | self.found.group.bits | self.triangles.group.bits == 0
    }

    #[inline(always)]
    pub fn has_hit(&self) -> bool {
        self.best < f32::INFINITY
    }

    #[inline(always)]
    fn push(&mut self, group: Group, stack: &mut impl WalkStack) {
        // SAFETY: a tree's depth is bounded, and `STACK_SIZE` allows for all that the steps push.
        unsafe { stack.write(self.depth, [group.first, group.bits]) };
        self.depth += 1;
    }

    /// The hit must be before `far`.
    #[inline(always)]
    fn is_beaten_by(&self, hit: &Hit, errand: &impl Errand) -> bool {
        errand.stops_at_any() || hit.is_before(self.best) || hit.outranks(&errand.kept())
    }

    #[inline(always)]
    fn keep(&mut self, hit: Hit, errand: &mut impl Errand) {
        errand.keep(hit);
        (self.best, self.far) = (hit.t, hit.cut(self.far));
        if errand.stops_at_any() {
            (self.nodes.bits, self.triangles.group.bits, self.found.group.bits, self.depth) = (0, 0, 0, 0);
        }
    }

    #[inline(always)]
    fn offer(&mut self, hit: Hit, errand: &mut impl Errand) {
        if self.is_beaten_by(&hit, errand) {
            self.keep(hit, errand);
        }
    }

    /// [`Step::Instance`]. Were it inlined at once, the unused words of an [`Entry`] would be carried round the loop.
    #[inline]
    pub fn change_tree(&mut self, forest: &Forest, errand: &mut impl Errand, stack: &mut impl WalkStack) {
        let (mut ray, instances) = (Ray { far: self.far, ..errand.ray() }, &mut self.found.group);
        self.tree.nodes = forest.top.nodes;
        instances.bits &= NIBBLE_BOTTOMS;
        if instances.bits != 0 {
            let instance = forest.top.primitives.get(instances.first + instances.take_highest(u32::MAX) / 4);
            let others = Group { bits: instances.bits | CHANGE, ..*instances };
            match errand.enter(instance, &ray) {
                Entry::Miss => {}
                Entry::Surface(t) => self.offer(Hit::on_surface(instance, t), errand),
                Entry::Figure(spot) => self.offer(spot.on(instance), errand),
                // A ray that has overflowed would meet every box.
                Entry::Mesh(_, Ray { origin: [x, y, z], direction: [u, v, w], .. })
                    if (x + y + z + u + v + w).is_nan() => {}
                Entry::Mesh(mesh, local) => {
                    if self.nodes.has_nodes() {
                        self.push(self.nodes, stack);
                    }
                    if self.depth > 0 || others.bits != CHANGE {
                        self.push(others, stack);
                    }
                    (self.nodes, self.found.group.bits) = (Group::ROOT, 0);
                    (self.instance, self.tree, ray) = (instance, forest.meshes.get(mesh), local);
                }
            }
        }
        (self.ray, self.shear) = (BoxRay::new(&ray), Shear::new(&ray));
    }

    /// [`Step::Node`].
    #[inline(always)]
    pub fn visit_node(&mut self, stack: &mut impl WalkStack) {
        let slot_bit = (self.nodes.take_highest(NIBBLE_TOPS) ^ self.ray.octant) & 28;
        let node = self.tree.nodes.get(self.nodes.first + count_below(self.nodes.bits & NIBBLE_BOTTOMS, slot_bit));
        if self.nodes.has_nodes() {
            self.push(self.nodes, stack);
        }
        let hits = node.intersect(&self.ray, self.far);
        self.nodes = Group { first: node.first_child, bits: self.ray.by_priority(hits & node.inner << 3) | node.inner };
        let group = Group { first: node.first_primitive, bits: ((hits >> 3) * 0xf) & node.primitives };
        self.found = Pending { group, present: node.primitives };
        self.take_up_triangles();
    }

    #[inline(always)]
    fn take_up_triangles(&mut self) {
        if !self.triangles.is_any() & (self.instance != OUTSIDE) {
            self.triangles = self.found;
            self.found.group.bits = 0;
        }
    }

    /// [`Step::Triangle`].
    #[inline]
    pub fn test_triangle(&mut self, errand: &mut impl Errand) {
        let Pending { group, present } = &mut self.triangles;
        let triangle = self.tree.primitives.get(group.first + count_below(*present, group.take_highest(u32::MAX)));
        self.take_up_triangles();
        if let Some(hit) = self.shear.intersect(triangle.corners, self.far) {
            let hit = Hit { triangle: triangle.index, instance: self.instance, ..hit };
            if self.is_beaten_by(&hit, errand) && errand.is_solid(&hit) {
                self.keep(hit, errand);
            }
        }
    }

    /// If it has no nodes in hand, takes what is on top of the stack.
    ///
    /// # Safety
    /// Every step must have been given this stack, and nothing else may have written it since the first.
    #[inline(always)]
    pub unsafe fn resume(&mut self, stack: &impl WalkStack) {
        if !self.nodes.has_nodes() & (self.depth > 0) {
            // SAFETY: `push` wrote every entry below the depth, as the caller vouches.
            let [first, bits] = unsafe { stack.read(self.depth - 1) };
            if bits & CHANGE == 0 {
                (self.nodes, self.depth) = (Group { first, bits }, self.depth - 1);
            } else if !self.triangles.is_any() {
                (self.found.group, self.instance, self.depth) = (Group { first, bits }, OUTSIDE, self.depth - 1);
            }
        }
    }
}
