//! Evaluates a material's inputs at a hit: its texture maps, including normal and bump maps, and their effect on the BSDF.

mod layers;

pub use layers::{SeparateTransmission, orient_layers};

use crate::features::Feature;
use crate::instance::{InstanceTransform, Shape};
use crate::material::{Bsdf, Glass, Input, Material, Principled};
use crate::math::*;
use crate::procedural;
use crate::scene::Scene;
use crate::surface::{self, LocalInteraction};
use crate::texture::{MapUsage, TextureLookup, TextureMap};
use core::f32::consts::{PI, TAU};

use tandem_bvh::Hit;

/// Minimum cosine between the geometric normal and a reflection about a perturbed shading normal.
const MIN_REFLECTION_COS: f32 = 0.02;

/// Texture values at a hit. Each multiplies the material parameter of the same name.
pub struct MaterialInputs {
    pub color: Rgb,
    pub roughness: f32,
    pub metallic: f32,
    pub specular: f32,
    pub transmission: f32,
    pub emission: Rgb,
    /// This one multiplies `ior - 1`.
    pub ior_factor: f32,
    pub dispersion: f32,
}

/// What texture evaluation needs to know about a hit, besides its [`LocalInteraction`].
pub struct TextureEvalContext<'a> {
    pub scene: &'a Scene<'a>,
    pub hit: &'a Hit,
    pub material: u32,
    pub uv: [f32; 2],
    pub direction: Vec3,
    /// Width of the ray cone at the hit; 0 selects the finest mip level.
    pub cone_width: f32,
    /// Uniform random number that picks between the two nearest mip levels.
    pub u_level: f32,
}

impl MaterialInputs {
    pub const UNTEXTURED: Self = Self {
        color: splat(1.0),
        roughness: 1.0,
        metallic: 1.0,
        specular: 1.0,
        transmission: 1.0,
        emission: splat(1.0),
        ior_factor: 1.0,
        dispersion: 1.0,
    };

    /// Evaluates a single input at a hit, at the finest mip level. The emission includes any vertex colour.
    #[inline(always)]
    pub fn evaluate_one(input: Input, scene: &Scene, hit: &Hit, origin: Vec3, direction: Vec3) -> Self {
        let (mut local, material, vertex_color, uv) = LocalInteraction::from_hit(scene, hit, origin, direction);
        let context = TextureEvalContext { scene, hit, material, uv, direction, cone_width: 0.0, u_level: 0.0 };
        let inputs = context.evaluate(&mut local, input.bit());
        Self { emission: inputs.emission_with(&scene.materials.get(material), vertex_color), ..inputs }
    }

    /// The factor for the material's emission.
    #[inline(always)]
    pub fn emission_with(&self, material: &Material, vertex_color: Rgb) -> Rgb {
        let has_vertex_emission = Feature::AdvancedTextures.is_on() && material.has_vertex_emission();
        select(has_vertex_emission, mul(self.emission, vertex_color), self.emission)
    }

    /// The material's index of refraction at this hit.
    #[inline(always)]
    pub fn mapped_ior(&self, ior: f32) -> f32 {
        mix(1.0, ior, clamp(self.ior_factor, 0.0, 1.0))
    }

    /// Applies the inputs other than the colour to the metallic-roughness part of a material.
    #[inline(always)]
    pub fn apply(&self, principled: Principled) -> Principled {
        let ggx = principled.ggx.scaled(self.roughness);
        let metallic = min(principled.metallic * self.metallic, 1.0);
        Principled { ggx, metallic, ..principled.with_specular_weight(self.specular) }
    }

    /// Applies the inputs to a principled material, and picks its glass lobe with probability `(1 - metallic) *
    /// transmission`, or else its opaque lobes. `u_lobe` supplies the random number for that, if one is needed.
    #[inline(always)]
    pub fn resolve_principled(&self, principled: Principled, transmission: f32, u_lobe: impl FnOnce() -> f32) -> Bsdf {
        let principled = self.apply(principled);
        let glass_probability = (1.0 - principled.metallic) * min(transmission * self.transmission, 1.0);
        if glass_probability > 0.0 && u_lobe() < glass_probability {
            return Bsdf::Glass(solid_glass(&principled));
        }
        let metallic = min(div(principled.metallic, 1.0 - glass_probability), 1.0);
        Bsdf::Principled(Principled { metallic, ..principled })
    }
}

/// The glass of a principled material, before its index of refraction is known. A ray crosses two surfaces, so each tints
/// by `sqrt(color)`.
#[inline(always)]
pub(crate) fn solid_glass(&Principled { color, ggx, .. }: &Principled) -> Glass {
    Glass::new(1.0, vec3(sqrt(color.x), sqrt(color.y), sqrt(color.z)), ggx)
}

/// A hit in the space of texture lookups: object space with the instance's scale applied.
#[derive(Clone, Copy, Default)]
pub struct TextureSpace {
    lookup: TextureLookup,
    scale: Vec3,
    geometric_normal: Vec3,
    view: Vec3,
}

impl TextureSpace {
    /// The shading normal for a [`LocalInteraction`], after a normal or bump map has added `perturbation`.
    #[inline(always)]
    fn perturbed_normal(&self, perturbation: Vec3) -> Vec3 {
        let side = 1f32.copysign(dot(self.view, self.geometric_normal));
        let normal = normalize(self.lookup.normal + perturbation) * side;
        mul(ensure_valid_reflection(normal, self.geometric_normal * side, self.view), self.scale)
    }
}

impl TextureEvalContext<'_> {
    /// `[dp/du, dp/dv]` in object space.
    #[inline(always)]
    fn tangents(&self, point: Vec3) -> [Vec3; 2] {
        match self.scene.instances.get(self.hit.instance).shape {
            Shape::Mesh(mesh) => {
                let mesh = self.scene.meshes.get(mesh);
                let [a, b, c] = mesh.triangle_vertices(mesh.triangles.get(self.hit.triangle));
                let edge1 = b.position - a.position;
                let edge2 = c.position - a.position;
                let [du1, dv1, du2, dv2] = [b.uv[0] - a.uv[0], b.uv[1] - a.uv[1], c.uv[0] - a.uv[0], c.uv[1] - a.uv[1]];
                let uv_determinant = mad(du1, dv2, -dv1 * du2);
                let scale = if uv_determinant.abs() > 1e-20 { rcp(uv_determinant) } else { 0.0 };
                [scale_add(edge1, dv2, edge2 * -dv1) * scale, scale_add(edge2, du1, edge1 * -du2) * scale]
            }
            Shape::Sphere => {
                let east = vec3(point.z, 0.0, -point.x);
                [east * TAU, cross(point, east) * (PI * rsqrt(max(dot(east, east), 1e-12)))]
            }
            Shape::Solid(solid) if Feature::Procedurals.is_on() => {
                solid.uv_and_tangents(point, procedural::decode_normal(self.hit)).1
            }
            Shape::Plane | Shape::Solid(_) | Shape::Procedural(_) => [vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, -1.0)],
        }
    }

    /// The mesh's interpolated tangent in object space, and its handedness, if it has one here.
    #[inline(always)]
    fn mesh_tangent(&self) -> Option<(Vec3, f32)> {
        let Shape::Mesh(mesh) = self.scene.instances.get(self.hit.instance).shape else { return None };
        let mesh = self.scene.meshes.get(mesh);
        if mesh.tangents.is_empty() || self.scene.materials.get(self.material).ignores_tangents() {
            return None;
        }
        let tangents = mesh.tangents.get(self.hit.triangle);
        let corners = tangents.at_corners(&mesh.triangle_vertices(mesh.triangles.get(self.hit.triangle)));
        let tangent = surface::interpolate(corners, self.hit);
        (tangents.is_some() & (dot(tangent, tangent) > 0.0)).then_some((tangent, tangents.handedness))
    }

    #[inline(always)]
    pub fn texture_space(&self, local: &LocalInteraction) -> TextureSpace {
        let InstanceTransform { to_local, to_world: Mat3([x, y, z]), .. } =
            self.scene.instances.get(self.hit.instance).transform;
        let scale2 = mul(x, x) + mul(y, y) + mul(z, z);
        let inv_scale = vec3(rsqrt(scale2.x), rsqrt(scale2.y), rsqrt(scale2.z));
        let scale = mul(scale2, inv_scale);
        let geometric_normal = normalize(mul(local.normal_and_size().0, inv_scale));
        let vertex_normal = mul(local.shading_normal, inv_scale);
        let normal = select(
            max_component(abs(vertex_normal)) > 0.0,
            normalize(vertex_normal) * 1f32.copysign(dot(vertex_normal, geometric_normal)),
            geometric_normal,
        );
        let [dpdu, dpdv] = self.tangents(local.point);
        let mut tangents = [mul(dpdu, scale), mul(dpdv, scale)];
        if let Some((tangent, handedness)) = self.mesh_tangent() {
            let area = cross(tangents[0], tangents[1]);
            let area = sqrt(dot(area, area));
            let tangent = normalize(mul(tangent, scale)) * if area > 0.0 { sqrt(area) } else { 1.0 };
            tangents = [tangent, cross(normal, tangent) * handedness];
        }
        let view = -normalize(mul(to_local.apply(self.direction), scale));
        let lookup = TextureLookup {
            point: mul(local.point, scale),
            normal,
            uv: self.uv,
            tangents,
            // The cone's footprint is an ellipse. Use the circle of equal area: `width / sqrt(cos)`.
            footprint: self.cone_width * rsqrt(max(dot(view, geometric_normal).abs(), 0.01)),
            u_level: self.u_level,
        };
        TextureSpace { lookup, scale, geometric_normal, view }
    }

    /// The value of the map of the input with this index, and the channel of it that a scalar input reads.
    ///
    /// # Safety
    /// The index must be below [`Input::COUNT`].
    #[inline(always)]
    unsafe fn read_map(&self, input: u32, space: &TextureSpace, usage: MapUsage) -> (Vec3, f32) {
        // SAFETY: guaranteed by the caller.
        let map = unsafe { Material::load_map(&self.scene.materials, self.material, input) };
        let [mut u, mut v] = space.lookup.uv;
        if map.projection != 0 && map.projection != TextureMap::TRIPLANAR {
            [u, v] = surface::extra_uv(self.scene, self.hit, map.projection.into()).unwrap_or([u, v]);
        }
        let value = self.scene.textures.evaluate(&map, &TextureLookup { uv: [u, v], ..space.lookup }, usage);
        (value, component(value, map.channel.into()))
    }

    /// Evaluates the maps of those of [`Input::BASE_BITS`] that are in `mask`. Normal and bump maps perturb
    /// the shading normal of `local`.
    #[inline(always)]
    pub fn evaluate(&self, local: &mut LocalInteraction, mask: u32) -> MaterialInputs {
        let has_normal_map = self.scene.materials.get(self.material).mapped & mask & Input::NORMAL_BITS != 0;
        self.evaluate_in(&self.texture_space_or_uv(local, has_normal_map), local, mask)
    }

    /// [`Self::texture_space`], or just its UV if the material's maps need no more. On a GPU the branch would cost registers.
    #[inline(always)]
    fn texture_space_or_uv(&self, local: &LocalInteraction, needs_tangents: bool) -> TextureSpace {
        let is_projected = self.scene.materials.get(self.material).has_flag(Material::PROJECTED_MAPS);
        if cfg!(target_arch = "nvptx64") | needs_tangents | is_projected | (self.cone_width != 0.0) {
            self.texture_space(local)
        } else {
            TextureSpace {
                lookup: TextureLookup { uv: self.uv, ..TextureLookup::default() },
                ..TextureSpace::default()
            }
        }
    }

    /// [`Self::evaluate`], for a caller that has the hit's [texture space](Self::texture_space).
    #[inline(always)]
    pub fn evaluate_in(&self, space: &TextureSpace, local: &mut LocalInteraction, mask: u32) -> MaterialInputs {
        let materials = self.scene.materials;
        let wanted = mask & Input::BASE_BITS;
        // A GPU has no register to spare for this, and finds the texels in its cache anyway.
        let is_packed = cfg!(not(target_arch = "nvptx64"))
            && wanted & Input::Roughness.bit() != 0
            && materials.get(self.material).has_flag(Material::PACKED_METALLIC);
        let mapped = wanted & materials.get(self.material).mapped & !(Input::Metallic.bit() * u32::from(is_packed));
        let mut result = MaterialInputs::UNTEXTURED;
        let mut perturbation = splat(0.0);
        for input in set_bits(mapped) {
            // `wanted` is mostly a constant, so the other inputs are compiled out.
            let is = |other: Input| wanted & other.bit() != 0 && input == other as u32;
            let usage = match (is(Input::Normal), is(Input::Bump)) {
                (true, _) => MapUsage::Normal,
                (_, true) => MapUsage::Bump,
                _ => MapUsage::Color,
            };
            // SAFETY: `mapped` has bits only for inputs.
            let (value, scalar) = unsafe { self.read_map(input, space, usage) };
            let Material { normal_strength, bump_height, .. } = materials.get(self.material);
            if usage != MapUsage::Color {
                perturbation =
                    scale_add(value, if is(Input::Normal) { normal_strength } else { bump_height }, perturbation);
            }
            if is(Input::Roughness) && is_packed {
                result.metallic = component(value, materials.get(self.material).map(Input::Metallic).channel.into());
            }
            let set = |other: Input, old: f32| if is(other) { scalar } else { old };
            result = MaterialInputs {
                color: select(is(Input::Color), value, result.color),
                roughness: set(Input::Roughness, result.roughness),
                metallic: set(Input::Metallic, result.metallic),
                specular: set(Input::Specular, result.specular),
                transmission: set(Input::Transmission, result.transmission),
                emission: select(is(Input::Emission), value, result.emission),
                ior_factor: set(Input::Ior, result.ior_factor),
                dispersion: set(Input::Dispersion, result.dispersion),
            };
        }
        if mapped & Input::NORMAL_BITS != 0 {
            local.shading_normal = space.perturbed_normal(perturbation);
        }
        result
    }
}

/// Bends a shading normal until the view's reflection is above the geometric surface, which would otherwise be black
/// there: Keller et al., "The Iray Light Transport Simulation and Rendering System" (2017).
#[inline(always)]
fn ensure_valid_reflection(normal: Vec3, geometric_normal: Vec3, view: Vec3) -> Vec3 {
    let reflected = reflect(view, normal);
    let shortfall = MIN_REFLECTION_COS - dot(reflected, geometric_normal);
    let corrected = normalize(view + normalize(scale_add(geometric_normal, shortfall, reflected)));
    select(shortfall > 0.0, corrected, normal)
}
