//! Shader graphs: textures that compute their value, as Blender's node trees do.
//!
//! The host compiles a graph to straight-line code for a machine with scalar registers, much like Cycles' SVM. The
//! texture's words are a header, the [instructions](Instruction), and then the tables that those read.

mod noise;
mod surface;
pub mod voronoi;

pub use surface::{Attribute, Surface, Transform};

use crate::math::*;
use crate::texture::{TextureMap, Textures};
use core::f32::consts::{LN_2, TAU};
use core::mem::MaybeUninit;
use tandem_intrinsics::Buffer;

pub const REGISTERS: u32 = 128;
const MAX_RESULTS: usize = 8;

/// The header's words. The first three hold the graph's mean colour, for exporters and previews.
pub mod header {
    /// The index of the word after the last instruction.
    pub const END: u32 = 3;
    /// Three operands.
    pub const RESULT: u32 = 4;
    pub const WORDS: u32 = 8;
}

/// The registers that hold a graph's inputs. Vectors take three, and are not normalised.
pub mod input {
    /// These five are in object space, and the normals are those of the front face.
    pub const POINT: u32 = 0;
    pub const SHADING_NORMAL: u32 = 3;
    pub const GEOMETRIC_NORMAL: u32 = 6;
    pub const TANGENT: u32 = 9;
    pub const BITANGENT: u32 = 12;
    /// The direction of the ray, in world space.
    pub const DIRECTION: u32 = 15;
    /// The ray's length.
    pub const DISTANCE: u32 = 18;
    /// A step for finite differences, in world units.
    pub const STEP: u32 = 19;
    /// A uniform random number that is the same for all of a material's graphs.
    pub const RANDOM: u32 = 20;
    pub const COUNT: u32 = 21;
}

/// Operation codes. The operands are called `a`, `b`, `c` and `d`. No operation gives NaN for finite ones.
pub mod op {
    /// `a * b + c`
    pub const MULTIPLY_ADD: u32 = 0;
    /// `a / b`, or 0 if `b` is.
    pub const DIVIDE: u32 = 1;
    pub const MIN: u32 = 2;
    pub const MAX: u32 = 3;
    pub const FLOOR: u32 = 4;
    /// 1 if `a < b`, and else 0.
    pub const LESS: u32 = 5;
    /// `b` if `a > 0`, and else `c`.
    pub const SELECT: u32 = 6;
    /// This and the logarithm are 0 unless `a > 0`.
    pub const SQRT: u32 = 7;
    pub const LOG: u32 = 8;
    pub const EXP: u32 = 9;
    /// Gives the sine and the cosine.
    pub const SIN_COS: u32 = 10;
    pub const ATAN2: u32 = 11;
    pub const NORMALIZE: u32 = 12;
    /// Two unit vectors that are perpendicular to the unit vector `(a, b, c)`, and to each other.
    pub const BASIS: u32 = 13;
    /// The colour at `a` in a table of `c` colours, which starts `b` words after the instructions. It is interpolated if the
    /// option is 1.
    pub const TABLE: u32 = 14;
    /// Texture `e`, at `(a * c, b * d)`. The option is its sampler.
    pub const IMAGE: u32 = 15;
    /// For these two, the option is the number of dimensions.
    pub const PERLIN: u32 = 16;
    pub const HASH: u32 = 17;
    /// See [`voronoi`](super::voronoi).
    pub const VORONOI: u32 = 18;
    /// Applies the instance's [`Transform`](super::Transform) that the option names to a vector.
    pub const TRANSFORM: u32 = 19;
    /// The instance's position, and its four attributes.
    pub const INSTANCE: u32 = 20;
    /// The mesh's [`Attribute`](super::Attribute) that the option names, `(a, b, c)` away from the hit in object space.
    pub const ATTRIBUTE: u32 = 21;
    /// The shade of the brick in column `a` and row `b`.
    pub const BRICK_HASH: u32 = 22;
    pub const COUNT: u32 = 23;

    /// The number of consecutive registers that it writes.
    pub const fn result_count(op: u32) -> u32 {
        match op {
            SIN_COS => 2,
            NORMALIZE | TABLE | IMAGE | TRANSFORM => 3,
            ATTRIBUTE => 4,
            BASIS => 6,
            INSTANCE => 7,
            VORONOI => 8,
            _ => 1,
        }
    }
}

/// An operand is the bits of a constant, or else this NaN plus the index of a register.
pub const REGISTER_TAG: u32 = !(REGISTERS - 1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    pub op: u32,
    /// The first register that it writes.
    pub destination: u32,
    pub option: u32,
    pub operands: [u32; Self::OPERANDS],
}

impl Instruction {
    pub const OPERANDS: usize = 7;
    pub const WORDS: usize = 8;
    /// Which operand of [`op::IMAGE`] is the texture's index.
    pub const TEXTURE_OPERAND: usize = 4;

    #[inline(always)]
    pub fn decode([code, a, b, c, d, e, f, g]: [u32; Self::WORDS]) -> Self {
        Self { op: code & 0xff, destination: code >> 8 & 0xff, option: code >> 16, operands: [a, b, c, d, e, f, g] }
    }

    pub fn encode(&self) -> [u32; Self::WORDS] {
        let [a, b, c, d, e, f, g] = self.operands;
        [self.op | self.destination << 8 | self.option << 16, a, b, c, d, e, f, g]
    }
}

/// There is room after the last register, so that one mask keeps all of an instruction's results in bounds.
pub struct Registers([MaybeUninit<f32>; REGISTERS as usize + MAX_RESULTS]);

impl Registers {
    /// The caller must then [set](Self::set) every [`input`] but the random number, which is 0.
    #[inline(always)]
    pub fn before_inputs() -> Self {
        let mut registers = Self([const { MaybeUninit::uninit() }; _]);
        // On a GPU they are in local memory, which is too slow to clear.
        #[cfg(not(target_arch = "nvptx64"))]
        registers.0.fill(MaybeUninit::new(0.0));
        registers.set(input::RANDOM, 0.0);
        registers
    }

    #[inline(always)]
    pub fn set(&mut self, register: u32, value: f32) {
        self.0[(register % REGISTERS) as usize].write(value);
    }

    #[inline(always)]
    pub fn set_vector(&mut self, first: u32, value: Vec3) {
        self.set_all(first, [value.x, value.y, value.z]);
    }

    #[inline(always)]
    fn set_all<const N: usize>(&mut self, first: u32, values: [f32; N]) {
        for index in 0..N {
            self.0[(first % REGISTERS) as usize + index].write(values[index]);
        }
    }

    #[inline(always)]
    fn value_of(&self, operand: u32) -> f32 {
        if operand < REGISTER_TAG {
            return f32::from_bits(operand);
        }
        // SAFETY: a CPU has cleared the registers. A launch on a GPU requires a valid scene, whose graphs write each register
        // before they read it.
        unsafe { self.0[(operand % REGISTERS) as usize].assume_init() }
    }
}

#[inline(always)]
fn look_up_table(words: &Buffer<u32>, first: u32, count: u32, x: f32, is_interpolated: bool) -> Rgb {
    let position = clamp(x, 0.0, 1.0) * (count - 1) as f32;
    let lower = floor_index(position, count);
    let entry = |index: u32| {
        let [r, g, b] = words.get_run(first + 3 * index);
        vec3(f32::from_bits(r), f32::from_bits(g), f32::from_bits(b))
    };
    lerp(entry(lower), entry((lower + 1).min(count - 1)), if is_interpolated { position - lower as f32 } else { 0.0 })
}

/// Runs the graph with these `words`, and returns its result. Without a surface, transforms do nothing and attributes are
/// 0. A CPU has one copy of this, so that the loops of scenes without graphs stay small.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub fn run(words: Buffer<u32>, registers: &mut Registers, textures: &Textures, surface: Option<&Surface>) -> Vec3 {
    let end = words.get(header::END);
    let mut next = header::WORDS;
    while next < end {
        let Instruction { op, destination, option, operands } = Instruction::decode(words.get_run(next));
        next += Instruction::WORDS as u32;
        let operand = |index: usize| registers.value_of(operands[index]);
        let [a, b, c] = [operand(0), operand(1), operand(2)];
        let vector = vec3(a, b, c);
        match op {
            op::MULTIPLY_ADD => registers.set(destination, mad(a, b, c)),
            op::DIVIDE => registers.set(destination, if b == 0.0 { 0.0 } else { div(a, b) }),
            op::MIN => registers.set(destination, min(a, b)),
            op::MAX => registers.set(destination, max(a, b)),
            op::FLOOR => registers.set(destination, floor(a)),
            op::LESS => registers.set(destination, f32::from(a < b)),
            op::SELECT => registers.set(destination, if a > 0.0 { b } else { c }),
            op::SQRT => registers.set(destination, sqrt(max(a, 0.0))),
            op::LOG => registers.set(destination, if a > 0.0 { log2(a) * LN_2 } else { 0.0 }),
            op::EXP => registers.set(destination, exp(a)),
            op::SIN_COS => {
                let (sin, cos) = sin_cos_turns(a * (1.0 / TAU));
                registers.set_all(destination, [sin, cos]);
            }
            op::ATAN2 => registers.set(destination, atan2(a, b)),
            op::NORMALIZE => registers.set_vector(destination, vector * rsqrt(max(dot(vector, vector), 1e-36))),
            op::BASIS => {
                let Mat3([u, v, _]) = Mat3::basis_around(vector);
                registers.set_all(destination, [u.x, u.y, u.z, v.x, v.y, v.z]);
            }
            op::TABLE => {
                registers
                    .set_vector(destination, look_up_table(&words, end + operands[1], operands[2], a, option == 1));
            }
            op::IMAGE => {
                let map = TextureMap { sampler: option as u16, ..TextureMap::NONE };
                let image = textures.all.get(operands[Instruction::TEXTURE_OPERAND]);
                let color = textures.bilinear(&map, &image, 0, [a * c, -b * operand(3)]);
                registers.set_vector(destination, color);
            }
            op::PERLIN => registers.set(destination, noise::perlin(option, [a, b, c, operand(3)])),
            op::HASH => registers.set(destination, noise::hash_floats(option, [a, b, c, operand(3)])),
            op::BRICK_HASH => registers.set(destination, noise::hash_brick(a, b)),
            op::VORONOI => {
                let parameters = voronoi::Parameters {
                    option,
                    randomness: operand(4),
                    smoothness: operand(5),
                    exponent: operand(6),
                };
                let voronoi::Cell { distance, color, point: [x, y, z, w] } = parameters.evaluate([a, b, c, operand(3)]);
                registers.set_all(destination, [distance, color.x, color.y, color.z, x, y, z, w]);
            }
            op::TRANSFORM => match surface {
                Some(surface) => registers.set_vector(destination, surface.transform(option, vector)),
                None => registers.set_vector(destination, vector),
            },
            op::INSTANCE => match surface {
                Some(surface) => registers.set_all(destination, surface.instance_values()),
                None => registers.set_all(destination, [0.0; 7]),
            },
            _ => match surface {
                Some(surface) => registers.set_all(destination, surface.attribute(option, vector)),
                None => registers.set_all(destination, [0.0; 4]),
            },
        }
    }
    let [x, y, z] = words.get_run(header::RESULT);
    vec3(registers.value_of(x), registers.value_of(y), registers.value_of(z))
}

/// Keeps a graph's result fit to be a colour, whatever it has computed. NaN becomes 0.
#[inline(always)]
pub fn as_color(value: Vec3) -> Rgb {
    const MAX_VALUE: f32 = 1e12;
    vec_min(vec_max(value, splat(0.0)), splat(MAX_VALUE))
}
