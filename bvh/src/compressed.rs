//! The GPU's tree: Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide
//! BVHs" (2017). Where the paper has a byte for each slot, this has a nibble in each of two masks, so that a leaf holds
//! four triangles, as the CPU's does.

use crate::ray::Nearest;
use crate::stack::Stack;
use crate::{Corners, Entry, Hit, Leaves, MAX_DEPTH, Ray, Shear, Traversal};
use core::mem::MaybeUninit;
use tandem_intrinsics::{Buffer, mad, max, min};

/// Eight children in 80 bytes, with their boxes on a grid of 256 steps.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Node {
    pub(crate) origin: [f32; 3],
    /// Bytes 0 to 2: the grid's steps, as float exponents.
    pub(crate) exponents: u32,
    pub(crate) first_child: u32,
    pub(crate) first_primitive: u32,
    /// The lowest bit of each slot's nibble is set if it holds an inner node.
    pub(crate) inner: u32,
    /// Each slot's nibble has a bit for each of its primitives, from the lowest up.
    pub(crate) primitives: u32,
    /// By axis, a byte for each slot.
    pub(crate) low: [[u32; 2]; 3],
    pub(crate) high: [[u32; 2]; 3],
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Triangle {
    pub corners: Corners,
    pub index: u32,
}

/// The nodes of a `CompressedBvh`, and its primitives in the order that it gave.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Tree<P> {
    nodes: Buffer<Node>,
    primitives: Buffer<P>,
}

impl<P> Tree<P> {
    /// # Safety
    /// `nodes` must be those of a `CompressedBvh`, whose depth the traversal stack relies on.
    pub unsafe fn new(nodes: Buffer<Node>, primitives: Buffer<P>) -> Self {
        Self { nodes, primitives }
    }
}

/// Both levels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Forest {
    pub top: Tree<u32>,
    pub meshes: Buffer<Tree<Triangle>>,
}

const NIBBLE_BOTTOMS: u32 = 0x1111_1111;
const NIBBLE_TOPS: u32 = 0x8888_8888;

/// Lets a box be entered a little after it is left, which covers rounding here and in the triangle test.
const SLACK: f32 = 1.0 + 16.0 * f32::EPSILON;

/// Siblings still to visit. For inner nodes the nibbles' top bits are the hits, nearest highest, and their bottom bits
/// are the parent's `inner`. For instances the bottom bits are the hits, and no top bit is set.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Group {
    first: u32,
    bits: u32,
}

#[inline(always)]
fn highest(bits: u32) -> u32 {
    31 - bits.leading_zeros()
}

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

    #[inline(always)]
    fn take_nearest_node(&mut self, ray: &BoxRay) -> u32 {
        let bit = highest(self.bits & NIBBLE_TOPS);
        self.bits ^= 1 << bit;
        self.first + count_below(self.bits & NIBBLE_BOTTOMS, (bit ^ (4 * ray.octant)) & 28)
    }
}

struct BoxRay {
    origin: [f32; 3],
    inverse: [f32; 3],
    /// A bit for each axis along which the ray moves forwards. A slot's number XOR this is its priority.
    octant: u32,
}

impl BoxRay {
    #[inline(always)]
    fn new(ray: &Ray) -> Self {
        let inverse = ray.inverse_direction();
        let forwards = |axis: usize| u32::from(inverse[axis] > 0.0) << axis;
        Self { origin: ray.origin, inverse, octant: forwards(0) | forwards(1) | forwards(2) }
    }

    /// Moves each slot's nibble to the place of its priority.
    #[inline(always)]
    fn by_priority(&self, nibbles: u32) -> u32 {
        let swap = |bits: u32, axis: u32, low: u32| {
            let distance = (self.octant & (1 << axis)) * 4;
            (bits & low) << distance | (bits & !low) >> distance
        };
        swap(swap(nibbles.rotate_left((self.octant & 4) * 4), 1, 0x00ff_00ff), 0, 0x0f0f_0f0f)
    }
}

#[inline(always)]
fn byte(word: u32, index: usize) -> u32 {
    (word >> (8 * index)) & 0xff
}

impl Node {
    /// The inner nodes and the primitives whose boxes the ray meets.
    #[inline(always)]
    fn intersect(&self, ray: &BoxRay, far: f32) -> (Group, Group) {
        let mask = self.intersect_half::<0>(ray, far) | self.intersect_half::<1>(ray, far);
        let nodes = ray.by_priority(mask & self.inner) << 3 | self.inner;
        (
            Group { first: self.first_child, bits: nodes },
            Group { first: self.first_primitive, bits: mask & self.primitives },
        )
    }

    /// A full nibble for each of four slots that is hit.
    #[inline(always)]
    fn intersect_half<const HALF: usize>(&self, ray: &BoxRay, far: f32) -> u32 {
        let slabs = [self.slabs(0, HALF, ray), self.slabs(1, HALF, ray), self.slabs(2, HALF, ray)];
        let test = |slot| {
            let [x, y, z] = [slabs[0].span(slot), slabs[1].span(slot), slabs[2].span(slot)];
            let enter = max(max(x.0, y.0), max(z.0, 0.0));
            let leave = min(min(x.1, y.1), min(z.1, far));
            if enter <= leave * SLACK { 0xf << (16 * HALF + 4 * slot) } else { 0 }
        };
        test(0) | test(1) | test(2) | test(3)
    }

    #[inline(always)]
    fn slabs(&self, axis: usize, half: usize, ray: &BoxRay) -> Slabs {
        let (low, high, inverse) = (self.low[axis][half], self.high[axis][half], ray.inverse[axis]);
        let (near, far) = if inverse > 0.0 { (low, high) } else { (high, low) };
        let step = f32::from_bits(byte(self.exponents, axis) << 23) * inverse;
        Slabs { near, far, step, start: (self.origin[axis] - ray.origin[axis]) * inverse }
    }
}

/// The planes of four slots along one axis, and the map from their grid to distances along the ray.
struct Slabs {
    near: u32,
    far: u32,
    step: f32,
    start: f32,
}

impl Slabs {
    #[inline(always)]
    fn span(&self, slot: usize) -> (f32, f32) {
        let distance = |planes| mad(byte(planes, slot) as f32, self.step, self.start);
        (distance(self.near), distance(self.far))
    }
}

/// A group for each level of both trees, and the instances left over when a mesh is entered.
const STACK_SIZE: usize = 2 * MAX_DEPTH + 1;
const OUTSIDE: u32 = u32::MAX;

impl Traversal for Forest {
    /// One loop serves both levels, so that the lanes of a warp test nodes together whichever level each is in.
    #[inline(always)]
    fn trace<const ANY: bool>(&self, ray: &Ray, leaves: &impl Leaves) -> Option<Hit> {
        let mut slots = [const { MaybeUninit::uninit() }; STACK_SIZE];
        let mut stack = Stack::new(&mut slots);
        let mut best = Nearest::within(ray.far);
        let (mut instance, mut floor) = (OUTSIDE, 0);
        let (mut nodes, mut triangles) = (self.top.nodes, Buffer::<Triangle>::EMPTY);
        let (mut box_ray, mut shear) = (BoxRay::new(ray), Shear::new(ray));
        let mut group = Group::ROOT;
        loop {
            let (mut primitives, mut present) = (group, 0);
            if group.has_nodes() {
                let node = nodes.get(group.take_nearest_node(&box_ray));
                if group.has_nodes() {
                    // SAFETY: one push for each level, which `STACK_SIZE` allows for.
                    unsafe { stack.push(group) };
                }
                (group, primitives) = node.intersect(&box_ray, best.far);
                present = node.primitives;
            } else {
                group = Group::EMPTY;
            }

            while primitives.bits != 0 {
                let bit = highest(primitives.bits);
                primitives.bits ^= 1 << bit;
                if instance != OUTSIDE {
                    let triangle = triangles.get(primitives.first + count_below(present, bit));
                    if let Some(hit) = shear.intersect(triangle.corners, best.far) {
                        let hit = Hit { triangle: triangle.index, instance, ..hit };
                        if best.is_beaten_by(&hit) && leaves.is_solid(&hit) {
                            best.keep(hit);
                        }
                    }
                } else {
                    let entered = self.top.primitives.get(primitives.first + bit / 4);
                    match leaves.enter(entered, &Ray { far: best.far, ..*ray }) {
                        Entry::Miss => {}
                        Entry::Surface(t) => best.offer(Hit::on_surface(entered, t)),
                        Entry::Mesh(mesh, local) => {
                            // SAFETY: this level's group and the leftovers, which `STACK_SIZE` allows for.
                            unsafe {
                                if group.has_nodes() {
                                    stack.push(group);
                                }
                                if primitives.bits != 0 {
                                    stack.push(primitives);
                                }
                            }
                            Tree { nodes, primitives: triangles } = self.meshes.get(mesh);
                            (box_ray, shear) = (BoxRay::new(&local), Shear::new(&local));
                            (instance, floor) = (entered, stack.len());
                            (group, primitives) = (Group::ROOT, Group::EMPTY);
                        }
                    }
                }
            }
            if ANY && best.hit().is_some() {
                break;
            }

            if !group.has_nodes() {
                let leaving = instance != OUTSIDE && stack.len() == floor;
                let Some(next) = stack.pop() else { break };
                group = next;
                if leaving {
                    (instance, nodes, box_ray) = (OUTSIDE, self.top.nodes, BoxRay::new(ray));
                }
            }
        }
        best.hit()
    }
}
