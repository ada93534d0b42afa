//! FBX materials. ufbx maps each exporter's shading model to one set of PBR inputs.

use super::Reader;
use super::textures::{TextureBinder, UvSetRef, texture_of};
use crate::asset::uv_sets::UvSets;
use crate::asset::{AssetMaterial, clamp_non_negative, saturate};
use crate::images::Role;
use tandem_world::description::material::VertexAlpha;
use tandem_world::description::{Input, MaterialDesc, MaterialKind};
use tandem_world::math::Rgb;
use ufbx::{MaterialMap, ShaderType};

fn scalar(property: &MaterialMap) -> Option<f32> {
    property.has_value.then(|| clamp_non_negative(property.value_vec4.x as f32))
}

fn color(property: &MaterialMap) -> Option<Rgb> {
    let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
    property.has_value.then(|| Rgb::from([x, y, z].map(|channel| clamp_non_negative(channel as f32))))
}

impl Reader<'_> {
    /// Adds the file's materials, which keep their indices, and then the [defaults](Self::default_material).
    pub(super) fn add_materials(&mut self) {
        let no_textures = UvSets::new(UvSetRef::Index(1));
        for material in &self.scene.materials {
            let mut binder = TextureBinder { reader: self, material, uv_sets: no_textures.clone() };
            let converted = convert(&mut binder);
            let uv_sets = binder.uv_sets;
            self.uv_sets.push(uv_sets);
            self.asset.materials.push(converted);
        }
        let blended = MaterialDesc::vertex_colored().with_vertex_alpha(VertexAlpha::Blend);
        for desc in [MaterialDesc::grey(), MaterialDesc::vertex_colored(), blended] {
            self.uv_sets.push(no_textures.clone());
            self.asset.materials.push(AssetMaterial::new("default", desc));
        }
        let needs_default = self.scene.meshes.iter().any(|mesh| mesh.materials.is_empty());
        self.asset.unlisted_materials = if needs_default { 2 } else { 3 };
    }

    /// The material for a mesh's faces that have none. It shows their vertex colours.
    pub(super) fn default_material(&self, mesh: &ufbx::Mesh) -> u32 {
        let [grey, colored, blended] = [0, 1, 2].map(|offset| self.scene.materials.len() as u32 + offset);
        let alphas = || mesh.vertex_color.values.iter().map(|color| color.w);
        // An alpha that is all 0 is not in use.
        let is_blended = alphas().any(|alpha| alpha < 1.0) && alphas().any(|alpha| alpha > 0.0);
        match (has_colors(mesh), is_blended) {
            (false, _) => grey,
            (true, false) => colored,
            (true, true) => blended,
        }
    }
}

/// A colour set that has never been painted is all black.
pub(super) fn has_colors(mesh: &ufbx::Mesh) -> bool {
    mesh.vertex_color.exists && mesh.vertex_color.values.iter().any(|color| color.x + color.y + color.z > 0.0)
}

fn convert(binder: &mut TextureBinder) -> AssetMaterial {
    let source = binder.material;
    let pbr = &source.pbr;
    let is_lambert = source.shader_type == ShaderType::FbxLambert;
    let mut material = MaterialDesc::new(if is_lambert { MaterialKind::Diffuse } else { MaterialKind::Principled });
    // The opacity is first, since it can read only the first UV set.
    add_opacity(binder, &mut material);
    for (input, property, factor) in [
        (Input::Color, &pbr.base_color, &pbr.base_factor),
        (Input::Emission, &pbr.emission_color, &pbr.emission_factor),
    ] {
        material.set_texture(input, binder.bind(property, Role::Color));
        // In FBX a texture replaces the constant instead of multiplying it.
        let constant = color(property).filter(|_| !material.has_texture(input)).unwrap_or(material.color(input));
        let clamp = if input == Input::Color { saturate } else { clamp_non_negative };
        material.set(input, (constant * scalar(factor).unwrap_or(1.0)).map(clamp));
    }
    // FBX does not say whether a material shows vertex colours. A plain grey one is a placeholder, as on a painted sculpt.
    let base_color = material.color(Input::Color);
    material.uses_vertex_colors = !material.has_texture(Input::Color) && base_color.min() == base_color.max();
    if !is_lambert {
        add_specular(binder, &mut material);
    }
    if source.features.pbr.enabled && source.shader_type != ShaderType::BlenderPhong && !is_lambert {
        add_layers(binder, &mut material);
    }
    let bump_as_normal_strength = add_relief(binder, &mut material);

    if [&pbr.displacement_map, &source.fbx.displacement, &source.fbx.vector_displacement]
        .map(texture_of)
        .iter()
        .any(Option::is_some)
    {
        binder.warn("its displacement is not drawn");
    }
    if scalar(&pbr.subsurface_factor) > Some(0.0) {
        binder.warn("its subsurface scattering is not drawn");
    }
    AssetMaterial { bump_as_normal_strength, ..AssetMaterial::new(source.element.name.to_string(), material) }
}

fn add_opacity(binder: &mut TextureBinder, material: &mut MaterialDesc) {
    let ufbx::Material { element, fbx, pbr, features, .. } = binder.material;
    let maps = [&pbr.opacity, &fbx.transparency_color, &fbx.transparency_factor];
    if let Some(map) = maps.into_iter().find(|map| texture_of(map).is_some()) {
        material.set_texture(Input::Opacity, binder.bind(map, Role::Opacity));
    }
    let opacity = scalar(&pbr.opacity).or_else(|| {
        // A physical material's transparency is its transmission.
        if features.pbr.enabled || maps.iter().any(|map| texture_of(map).is_some()) {
            return None;
        }
        // Maya puts the amount in the colour, and 3ds Max in the factor. Both also write the result.
        let stated = ufbx::find_prop(&element.props, "Opacity").map(|property| property.value_vec4.x as f32);
        let tint = color(&fbx.transparency_color).map_or(1.0, |color| color.mean());
        let factor = scalar(&fbx.transparency_factor).unwrap_or(f32::from(fbx.transparency_color.has_value));
        stated.or(Some(1.0 - factor * tint))
    });
    // As in MTL, an opacity of 0 nearly always means opaque.
    if let Some(opacity) = opacity.filter(|&opacity| opacity > 0.0) {
        material.set(Input::Opacity, saturate(opacity));
    }
}

/// Sets a roughness from the file's, or else from its glossiness. A texture replaces the constant.
fn add_roughness(
    binder: &mut TextureBinder,
    material: &mut MaterialDesc,
    input: Input,
    [roughness, glossiness]: [&MaterialMap; 2],
) {
    // Phong's shininess map holds gloss. Blender puts a roughness map there, but its files have another shader type.
    let role = if binder.material.shader_type == ShaderType::FbxPhong { Role::Inverse } else { Role::Data };
    let binding = binder.bind(roughness, role).or_else(|| binder.bind(glossiness, Role::Inverse));
    material.set_texture(input, binding);
    if let (None, Some(value)) = (binding, scalar(roughness).or(scalar(glossiness).map(|gloss| 1.0 - gloss))) {
        material.set(input, saturate(value));
    }
}

fn add_specular(binder: &mut TextureBinder, material: &mut MaterialDesc) {
    let pbr = &binder.material.pbr;
    add_roughness(binder, material, Input::Roughness, [&pbr.roughness, &pbr.glossiness]);
    material.set_texture(Input::Metallic, binder.bind(&pbr.metalness, Role::Data));
    if let Some(metalness) = scalar(&pbr.metalness).filter(|_| !material.has_texture(Input::Metallic)) {
        material.set(Input::Metallic, saturate(metalness));
    }
    if let Some(ior) = scalar(&pbr.specular_ior) {
        material.set(Input::Ior, ior.clamp(1.0, 100.0));
    }
    if binder.material.shader_type == ShaderType::FbxPhong {
        let map = [&pbr.specular_color, &pbr.specular_factor].into_iter().find(|map| texture_of(map).is_some());
        material.set_texture(Input::Specular, map.and_then(|map| binder.bind(map, Role::Data)));
    }
}

/// Binds the normal map or the bump map. Most materials have one slot for both, so its texels must tell which it is: then
/// this returns the strength that it has as a normal map.
fn add_relief(binder: &mut TextureBinder, material: &mut MaterialDesc) -> Option<f32> {
    let ufbx::Material { fbx, pbr, shader_type, .. } = binder.material;
    let has_shared_slot = matches!(
        shader_type,
        ShaderType::OslStandardSurface
            | ShaderType::ArnoldStandardSurface
            | ShaderType::E3DsMaxPhysicalMaterial
            | ShaderType::OpenpbrMaterial
    );
    if !has_shared_slot && texture_of(&pbr.normal_map).is_some() {
        material.set_texture(Input::Normal, binder.bind(&pbr.normal_map, Role::Data));
        return None;
    }
    // A map that the physical material has switched off is still in the legacy slot.
    let map = if pbr.normal_map.texture.is_some() { &pbr.normal_map } else { &fbx.bump };
    material.set_texture(Input::Bump, Some(binder.bind(map, Role::Data)?));
    let amount = if map.value_components == 1 { scalar(map) } else { scalar(&fbx.bump_factor) };
    let strength = amount.filter(|&amount| amount > 0.0).unwrap_or(1.0);
    material.set(Input::Bump, material.scalar(Input::Bump) * strength);
    Some(strength)
}

/// Reads the transmission and the layers of a physically based material. A texture replaces the constant.
fn add_layers(binder: &mut TextureBinder, material: &mut MaterialDesc) {
    let source = binder.material;
    let pbr = &source.pbr;
    let is_set = |property: &MaterialMap| texture_of(property).is_some() || property.value_vec4.x > 0.0;
    let factor = |property: &MaterialMap| if property.has_value { property.value_vec4.x } else { 1.0 };
    let mut properties = vec![
        (Input::Transmission, &pbr.transmission_factor, 1.0),
        (Input::Specular, &pbr.specular_factor, 1.0),
        (Input::SpecularColor, &pbr.specular_color, 1.0),
        (Input::Anisotropy, &pbr.specular_anisotropy, 1.0),
        (Input::AnisotropyRotation, &pbr.specular_rotation, 360.0),
    ];
    if is_set(&pbr.coat_factor) {
        properties.extend([
            (Input::Coat, &pbr.coat_factor, 1.0),
            (Input::CoatColor, &pbr.coat_color, 1.0),
            (Input::CoatIor, &pbr.coat_ior, 1.0),
        ]);
        add_roughness(binder, material, Input::CoatRoughness, [&pbr.coat_roughness, &pbr.coat_glossiness]);
        material.set_texture(Input::CoatNormal, binder.bind(&pbr.coat_normal, Role::Data));
    }
    if is_set(&pbr.sheen_factor) {
        properties.push((Input::Sheen, &pbr.sheen_color, factor(&pbr.sheen_factor)));
        properties.push((Input::SheenRoughness, &pbr.sheen_roughness, 1.0));
    }
    if is_set(&pbr.thin_film_thickness) && factor(&pbr.thin_film_factor) > 0.0 {
        // OpenPBR, which alone has a weight for its film, gives the thickness in micrometres.
        let to_nanometres = if pbr.thin_film_factor.has_value { 1000.0 } else { 1.0 };
        material.set(Input::Iridescence, Input::Iridescence.clamp(factor(&pbr.thin_film_factor)));
        properties.push((Input::IridescenceThickness, &pbr.thin_film_thickness, to_nanometres));
        if pbr.thin_film_ior.has_value {
            material.set(Input::IridescenceIor, Input::IridescenceIor.clamp(pbr.thin_film_ior.value_vec4.x));
        }
    }
    for (input, property, scale) in properties {
        let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
        if input != Input::CoatIor {
            material.set_texture(input, binder.bind(property, Role::of(input)));
        }
        if property.has_value && !material.has_texture(input) {
            let value = if input.is_color() && property.value_components > 1 { [x, y, z] } else { [x; 3] };
            material.set(input, input.clamp(value.map(|number| scale * number)));
        }
    }
    if source.features.thin_walled.enabled {
        material.set(Input::ThinWalled, true);
    }
}
