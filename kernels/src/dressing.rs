//! What a material's maps say at a hit.

use crate::features::Feature;
use crate::figure;
use crate::instance::{Pose, Shape};
use crate::material::{Input, Material};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::Patch;
use crate::texture::{Map, Reading, Site};
use core::f32::consts::{PI, TAU};
use core::mem::offset_of;
use tandem_bvh::Hit;

/// A reflection off a tilted normal is kept at least so far above the true surface, as a cosine.
const LEAST_ELEVATION: f32 = 0.02;

/// What multiplies each input.
pub struct Dressing {
    pub color: Rgb,
    pub roughness: f32,
    pub metallic: f32,
    pub specular: f32,
    pub transmission: f32,
    pub emission: Rgb,
}

/// A hit, as [`Patch::at`] has found it.
pub struct Fitting<'a> {
    pub scene: &'a Scene,
    pub hit: &'a Hit,
    pub material: u32,
    pub uv: [f32; 2],
    pub direction: Vec3,
    /// Of the ray there; and a random number.
    pub width: f32,
    pub dither: f32,
}

impl Dressing {
    pub const PLAIN: Self = Self {
        color: splat(1.0),
        roughness: 1.0,
        metallic: 1.0,
        specular: 1.0,
        transmission: 1.0,
        emission: splat(1.0),
    };

    /// One input alone, at full sharpness, where a ray has hit.
    #[inline(always)]
    pub fn only(input: Input, scene: &Scene, hit: &Hit, origin: Vec3, direction: Vec3) -> Self {
        let (mut patch, material, _, uv) = Patch::at(scene, hit, origin, direction);
        Fitting { scene, hit, material, uv, direction, width: 0.0, dither: 0.0 }.dress(&mut patch, input.bit())
    }
}

impl Fitting<'_> {
    /// In the shape's own space.
    #[inline(always)]
    fn tangents(&self, point: Vec3) -> [Vec3; 2] {
        match self.scene.instances.get(self.hit.instance).shape {
            Shape::Mesh(mesh) => {
                let mesh = self.scene.meshes.get(mesh);
                let [a, b, c] = mesh.corners(mesh.triangles.get(self.hit.triangle));
                let (first, second) = (b.position - a.position, c.position - a.position);
                let [du, dv, eu, ev] = [b.uv[0] - a.uv[0], b.uv[1] - a.uv[1], c.uv[0] - a.uv[0], c.uv[1] - a.uv[1]];
                let area = mad(du, ev, -dv * eu);
                let scale = if area.abs() > 1e-20 { rcp(area) } else { 0.0 };
                [scale_add(first, ev, second * -dv) * scale, scale_add(second, du, first * -eu) * scale]
            }
            Shape::Sphere => {
                let east = vec3(point.z, 0.0, -point.x);
                [east * TAU, cross(point, east) * (PI * rsqrt(max(dot(east, east), 1e-12)))]
            }
            Shape::Solid(solid) if Feature::Figures.is_on() => solid.chart(point, figure::normal_of(self.hit)).1,
            Shape::Plane | Shape::Solid(_) | Shape::Figure(_) => [vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, -1.0)],
        }
    }

    /// Reads those of the `inputs` that have maps, and tilts the patch's shading normal.
    #[inline(always)]
    pub fn dress(&self, patch: &mut Patch, inputs: u32) -> Dressing {
        let (materials, Pose { to_local, to_world: Rows([x, y, z]), .. }) =
            (self.scene.materials, self.scene.instances.get(self.hit.instance).pose);
        let squares = times(x, x) + times(y, y) + times(z, z);
        let shrink = vec3(rsqrt(squares.x), rsqrt(squares.y), rsqrt(squares.z));
        let stretch = times(squares, shrink);
        let face = normalize(times(patch.normal_and_size().0, shrink));
        let smooth = times(patch.smooth, shrink);
        let normal = choose(largest(abs(smooth)) > 0.0, normalize(smooth) * 1f32.copysign(dot(smooth, face)), face);
        let ([along_u, along_v], view) =
            (self.tangents(patch.point), -normalize(times(to_local.apply(self.direction), stretch)));
        let site = Site {
            point: times(patch.point, stretch),
            normal,
            uv: self.uv,
            tangents: [times(along_u, stretch), times(along_v, stretch)],
            // A slanting ray's mark is an ellipse. This is the circle of that area.
            width: self.width * rsqrt(max(dot(view, face).abs(), 0.01)),
            dither: self.dither,
        };

        let (inputs, mut found, mut tilt) = (inputs & materials.get(self.material).mapped, Dressing::PLAIN, splat(0.0));
        for input in bits(inputs) {
            // SAFETY: `mapped` has bits only for inputs, and there is a map for each of those.
            let map: Map = unsafe {
                materials.part(self.material, offset_of!(Material, maps) + input as usize * size_of::<Map>())
            };
            let is = |other: Input| input == other as u32;
            let reading = match (is(Input::Normals), is(Input::Heights)) {
                (true, _) => Reading::Normals,
                (_, true) => Reading::Heights,
                _ => Reading::Color,
            };
            let value = self.scene.textures.read(&map, &site, reading);
            let ([slope, height], number) = (materials.get(self.material).relief, part_of(value, map.channel));
            if reading != Reading::Color {
                tilt = scale_add(value, if is(Input::Normals) { slope } else { height }, tilt);
            }
            let set = |other: Input, old: f32| if is(other) { number } else { old };
            found = Dressing {
                color: choose(is(Input::Color), value, found.color),
                roughness: set(Input::Roughness, found.roughness),
                metallic: set(Input::Metallic, found.metallic),
                specular: set(Input::Specular, found.specular),
                transmission: set(Input::Transmission, found.transmission),
                emission: choose(is(Input::Emission), value, found.emission),
            };
        }
        if inputs >= Input::Normals.bit() {
            let side = 1f32.copysign(dot(view, face));
            patch.smooth = times(keep_reflection_above(normalize(normal + tilt) * side, face * side, view), stretch);
        }
        found
    }
}

/// Turns a normal until the view's reflection clears the true surface, which else would be black there: Keller et al.,
/// "The Iray Light Transport Simulation and Rendering System" (2017).
#[inline(always)]
fn keep_reflection_above(normal: Vec3, face: Vec3, view: Vec3) -> Vec3 {
    let reflected = reflect(view, normal);
    let shortfall = LEAST_ELEVATION - dot(reflected, face);
    let turned = normalize(view + normalize(scale_add(face, shortfall, reflected)));
    choose(shortfall > 0.0, turned, normal)
}
