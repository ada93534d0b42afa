//! The GPU's tree: Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide
//! BVHs" (2017).

use crate::ray::Nearest;
use crate::stack::Stack;
use crate::{Corners, Entry, Hit, Leaves, MAX_DEPTH, Ray, Shear, Traversal};
use core::mem::MaybeUninit;
use tandem_intrinsics::{Buffer, mad, max, min};

/// Eight children in 80 bytes, with their boxes on a grid of 256 steps.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Node {
    pub(crate) origin: [f32; 3],
    /// Bytes 0 to 2: the grid's steps, as float exponents. Byte 3: which slots hold inner nodes.
    pub(crate) exponents_and_inner: u32,
    pub(crate) first_child: u32,
    pub(crate) first_primitive: u32,
    /// A byte for each slot, `bits << 5 | position`: what a hit on it sets in [`Node::intersect`]'s mask.
    pub(crate) meta: [u32; 2],
    /// By axis, a byte for each slot.
    pub(crate) low: [[u32; 2]; 3],
    pub(crate) high: [[u32; 2]; 3],
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Triangle {
    pub corners: Corners,
    pub index: u32,
}

/// The nodes of a `CompressedBvh`, and its primitives in the order that it gave.
#[derive(Clone, Copy)]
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

/// The part of a hit mask that stands for primitives. The top byte stands for inner nodes, nearest highest.
const PRIMITIVE_BITS: u32 = 0x00ff_ffff;

/// Lets a box be entered a little after it is left, which covers rounding here and in the triangle test.
const SLACK: f32 = 1.0 + 16.0 * f32::EPSILON;

/// Siblings still to visit: inner nodes if `bits` has any of the top byte set, else primitives. With inner nodes,
/// the low byte holds their parent's mask of inner slots.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Group {
    first: u32,
    bits: u32,
}

impl Group {
    const EMPTY: Self = Self { first: 0, bits: 0 };
    const ROOT: Self = Self { first: 0, bits: 1 << 31 };

    #[inline(always)]
    fn has_nodes(self) -> bool {
        self.bits > PRIMITIVE_BITS
    }

    #[inline(always)]
    fn take_highest(&mut self) -> u32 {
        let bit = 31 - self.bits.leading_zeros();
        self.bits ^= 1 << bit;
        bit
    }

    #[inline(always)]
    fn take_nearest_node(&mut self, ray: &BoxRay) -> u32 {
        let slot = (self.take_highest() ^ ray.octant) & 7;
        self.first + (self.bits & !(u32::MAX << slot)).count_ones()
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
        let nodes = (mask & !PRIMITIVE_BITS) | byte(self.exponents_and_inner, 3);
        (
            Group { first: self.first_child, bits: nodes },
            Group { first: self.first_primitive, bits: mask & PRIMITIVE_BITS },
        )
    }

    #[inline(always)]
    fn intersect_half<const HALF: usize>(&self, ray: &BoxRay, far: f32) -> u32 {
        // Four slots at once. An inner node's position is 24 or more, so it alone has bits 3 and 4 set.
        let meta = self.meta[HALF];
        let is_inner = ((meta & (meta << 1)) >> 4) & 0x0101_0101;
        let positions = (meta ^ (is_inner * ray.octant)) & 0x1f1f_1f1f;
        let bits = (meta >> 5) & 0x0707_0707;
        let slabs = [self.slabs(0, HALF, ray), self.slabs(1, HALF, ray), self.slabs(2, HALF, ray)];
        let test = |slot| {
            let [x, y, z] = [slabs[0].span(slot), slabs[1].span(slot), slabs[2].span(slot)];
            let enter = max(max(x.0, y.0), max(z.0, 0.0));
            let leave = min(min(x.1, y.1), min(z.1, far));
            if enter <= leave * SLACK { byte(bits, slot) << byte(positions, slot) } else { 0 }
        };
        test(0) | test(1) | test(2) | test(3)
    }

    #[inline(always)]
    fn slabs(&self, axis: usize, half: usize, ray: &BoxRay) -> Slabs {
        let (low, high, inverse) = (self.low[axis][half], self.high[axis][half], ray.inverse[axis]);
        let (near, far) = if inverse > 0.0 { (low, high) } else { (high, low) };
        let step = f32::from_bits(byte(self.exponents_and_inner, axis) << 23) * inverse;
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
            let mut primitives = group;
            if group.has_nodes() {
                let node = nodes.get(group.take_nearest_node(&box_ray));
                if group.has_nodes() {
                    // SAFETY: one push for each level, which `STACK_SIZE` allows for.
                    unsafe { stack.push(group) };
                }
                (group, primitives) = node.intersect(&box_ray, best.far);
            } else {
                group = Group::EMPTY;
            }

            while primitives.bits != 0 {
                let slot = primitives.first + primitives.take_highest();
                if instance != OUTSIDE {
                    let triangle = triangles.get(slot);
                    if let Some(hit) = shear.intersect(triangle.corners, best.far) {
                        let hit = Hit { triangle: triangle.index, instance, ..hit };
                        if best.is_beaten_by(&hit) && leaves.is_solid(&hit) {
                            best.keep(hit);
                        }
                    }
                } else {
                    let entered = self.top.primitives.get(slot);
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
