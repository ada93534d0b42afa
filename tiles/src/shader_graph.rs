//! Evaluates a shader graph on the host, away from any surface.

use crate::{TextureData, srgb_table};
use tandem_intrinsics::Buffer;
use tandem_kernels::math::{Rgb, Vec3, vec3};
use tandem_kernels::shader_graph::{self, Registers, input};
use tandem_kernels::texture::{Texture, Textures};

pub struct HostGraph<'a> {
    words: &'a [u32],
    textures: Vec<Texture<'a>>,
}

impl<'a> HostGraph<'a> {
    /// `textures` are all of the scene's, in order of index.
    pub fn new(graph: &'a TextureData, textures: impl IntoIterator<Item = &'a TextureData>) -> Self {
        let bind = |&TextureData { ref words, width, height, format, levels, .. }: &'a TextureData| Texture {
            words: Buffer::from_slice(words),
            width,
            height,
            format,
            levels,
        };
        Self { words: &graph.words, textures: textures.into_iter().map(bind).collect() }
    }

    /// The graph's value where the position is `point`, and the ray's direction too. The normals are +Y.
    pub fn evaluate(&self, point: Vec3) -> Rgb {
        const STEP: f32 = 1e-3;
        let mut registers = Registers::before_inputs();
        registers.set_vector(input::POINT, point);
        registers.set_vector(input::DIRECTION, point);
        registers.set_vector(input::SHADING_NORMAL, vec3(0.0, 1.0, 0.0));
        registers.set_vector(input::GEOMETRIC_NORMAL, vec3(0.0, 1.0, 0.0));
        registers.set(input::STEP, STEP);
        let textures =
            Textures { all: Buffer::from_slice(&self.textures), srgb_to_linear: Buffer::from_slice(srgb_table()) };
        shader_graph::as_color(shader_graph::run(Buffer::from_slice(self.words), &mut registers, &textures, None))
    }
}
