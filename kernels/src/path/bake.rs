//! Paths that start at a lightmap's texels, and paths that end at them.

use super::{Connection, Path};
use crate::frame::{Frame, TILE_PIXELS};
use crate::instance::Shape;
use crate::light::{Pick, Source};
use crate::material::{Bsdf, Diffuse, Input, Media};
use crate::math::*;
use crate::sampler::unit;
use crate::scene::Scene;
use crate::surface::Patch;
use crate::texels::corner_for;
use core::f32::consts::FRAC_1_PI;
use tandem_bvh::Hit;

/// Light that comes in flatter than this, or from all round, does not make a normal map any stronger.
const LEAST_ELEVATION: f32 = 0.25;

impl Path {
    /// Under [`Frame::TEXELS`], a new path's ray is not traced.
    #[inline(always)]
    pub fn is_to_land(&self, frame: &Frame) -> bool {
        frame.has(Frame::TEXELS) && self.bounce == 0
    }

    /// In place of `arrive`: it comes straight down on a point of the texel, which is white.
    #[inline(always)]
    pub fn land(&mut self, scene: &Scene, texel: u32) -> (Patch, Bsdf) {
        let [u, v, ..] = self.sampler.pairs(0);
        let (piece, point) = scene.aids.texels.sample(texel, [unit(u), unit(v)]);
        let (patch, direction) = piece.patch(scene, point);
        (self.direction, self.from, self.media) = (direction, piece.primitive(), Media::AIR);
        (self.bounce, self.cone) = (1, 1e-20);
        (patch, Bsdf::Diffuse(Diffuse { color: splat(1.0) }))
    }

    /// Whether a bake does without what that light would bring straight to this path's texel.
    #[inline(always)]
    pub(super) fn leaves_out(&self, scene: &Scene, frame: &Frame, pick: &Pick) -> bool {
        let is_lamp =
            || matches!(scene.lights.all.get(pick.light).0, Source::Point(_) | Source::Spot(_) | Source::Sun(_));
        self.bounce == 1 && (frame.has(Frame::INDIRECT) || (frame.has(Frame::LAMPS_INDIRECT) && is_lamp()))
    }

    /// Under [`Frame::DIRECTIONAL`], after a bounce: moves a texel's two rays to the planes for their directions.
    #[inline(always)]
    pub fn sort_by_direction(&mut self, connection: Connection) -> Connection {
        let [.., for_light, for_path] = self.sampler.pairs(0);
        let step = if self.bounce == 1 { 2 * TILE_PIXELS as u32 } else { 0 };
        let to_light = normalize(connection.ray.direction.into());
        self.pixel = self.pixel.wrapping_add(step * corner_for(self.direction, unit(for_path)));
        Connection { pixel: connection.pixel.wrapping_add(step * corner_for(to_light, unit(for_light))), ..connection }
    }
}

/// What white reflects at a hit, by its material's lightmap. The patch's normal may have been tilted by a map.
#[inline(always)]
pub(super) fn baked_light(scene: &Scene, hit: &Hit, material: u32, patch: &Patch) -> Option<Rgb> {
    let Shape::Mesh(mesh) = scene.instances.get(hit.instance).shape else { return None };
    let (mesh, record) = (scene.meshes.get(mesh), || scene.materials.get(material));
    if mesh.second_uvs.is_empty() {
        return None;
    }
    let [a, b, c] = mesh.triangles.get(hit.triangle).vertices;
    let [a, b, c] = [mesh.second_uvs.get(a), mesh.second_uvs.get(b), mesh.second_uvs.get(c)];
    let along = |axis: usize| mad(b[axis] - a[axis], hit.u, mad(c[axis] - a[axis], hit.v, a[axis]));
    let is_tilted = record().mapped & (Input::Normals.bit() | Input::Heights.bit()) != 0;
    let has_direction = is_tilted && record().map(Input::LightDirection).is_some();
    let mut light = splat(FRAC_1_PI * record().map(Input::Light).scale[0]);
    // A loop, so that there is one copy of the code that reads a texture.
    for is_direction in bits(1 | u32::from(has_direction) << 1) {
        let map = if is_direction == 0 { record().map(Input::Light) } else { record().map(Input::LightDirection) };
        let value = scene.textures.bilinear(&map, &scene.textures.all.get(map.texture), 0, [along(0), -along(1)]);
        if is_direction == 0 {
            light = times(light, value);
            continue;
        }
        let (to_local, towards) = (scene.instances.get(hit.instance).pose.to_local, scale_add(value, 2.0, splat(-1.0)));
        let (plain, face) = (Patch::at(scene, hit, splat(0.0), splat(0.0)).0.smooth, patch.normal_and_size().0);
        let cosine = |normal: Vec3| {
            let normal = choose(largest(abs(normal)) > 0.0, normal * 1f32.copysign(dot(normal, face)), face);
            dot(normalize(to_local.apply_transposed(normal)), towards)
        };
        light *= max(1.0 + div(cosine(patch.smooth) - cosine(plain), max(cosine(plain), LEAST_ELEVATION)), 0.0);
    }
    Some(light)
}
