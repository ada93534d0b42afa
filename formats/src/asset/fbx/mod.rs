//! FBX reader, built on ufbx, which converts to metres with +Y up.

mod materials;
mod meshes;

use super::{Asset, Clip, Node, Property, blender_spot_angles, clamp_non_negative};
use crate::asset::Camera;
use crate::{AssetCache, Diagnostic, files};
use nalgebra::{Matrix3, Vector3};
use std::path::Path;
use std::sync::Arc;
use tandem_world::animation::channels::{Channel, Interpolation, Trs};
use tandem_world::memory::Bytes;
use tandem_world::view::Frustum;
use tandem_world::{Affine, limits};

use tandem_world::description::{LightDesc, MaterialDesc};

/// ufbx may allocate `BASE_MEMORY_LIMIT + MEMORY_PER_FILE_BYTE * file size` bytes.
const BASE_MEMORY_LIMIT: usize = 256 << 20;
const MEMORY_PER_FILE_BYTE: usize = 200;

fn triple(vector: ufbx::Vec3) -> [f32; 3] {
    [vector.x, vector.y, vector.z].map(|number| number as f32)
}

fn quaternion(rotation: ufbx::Quat) -> [f32; 4] {
    [rotation.x, rotation.y, rotation.z, rotation.w].map(|number| number as f32)
}

fn affine(m: &ufbx::Matrix) -> Affine {
    let linear = Matrix3::new(m.m00, m.m01, m.m02, m.m10, m.m11, m.m12, m.m20, m.m21, m.m22);
    Affine { linear, position: Vector3::new(m.m03, m.m13, m.m23) }
}

pub fn read(path: &Path, cache: &AssetCache) -> Result<Asset, Diagnostic> {
    files::check_memory(path, 2, &cache.memory)?;
    let bytes = files::read(path)?;
    // A third each for ufbx's two allocators and for the asset built from them.
    let budget = (cache.memory.available() / 3).max(1) as usize;
    let memory_limit = budget.min(BASE_MEMORY_LIMIT + MEMORY_PER_FILE_BYTE * bytes.len());
    let allocator = || ufbx::AllocatorOpts { memory_limit, ..Default::default() };
    let axes = ufbx::CoordinateAxes::right_handed_y_up();
    let options = ufbx::LoadOpts {
        temp_allocator: allocator(),
        result_allocator: allocator(),
        file_format: ufbx::FileFormat::Fbx,
        target_axes: axes,
        target_camera_axes: axes,
        target_light_axes: axes,
        target_unit_meters: 1.0,
        space_conversion: ufbx::SpaceConversion::AdjustTransforms,
        geometry_transform_handling: ufbx::GeometryTransformHandling::HelperNodes,
        inherit_mode_handling: ufbx::InheritModeHandling::Compensate,
        use_blender_pbr_material: true,
        clean_skin_weights: true,
        node_depth_limit: limits::NESTING as u32,
        ..Default::default()
    };
    let describe_error = |error: ufbx::Error| {
        if error.type_ == ufbx::ErrorType::MemoryLimit && memory_limit == budget {
            return format!(
                "this model needs more than the {} of memory that are left",
                Bytes(cache.memory.available())
            );
        }
        format!("not valid FBX: {} {}", error.description, error.info()).trim_end().to_string()
    };
    let read = || {
        let scene = ufbx::load_memory(&bytes, options).map_err(describe_error)?;
        let mut asset = Asset::default();
        for texture in &scene.textures {
            // Resolving the file records it as an input, even if no material uses it.
            materials::find_file(path, texture, &cache.resolver);
        }
        for material in &scene.materials {
            materials::add(&mut asset, path, &cache.resolver, material);
        }
        asset.materials.extend(
            [MaterialDesc::grey(), MaterialDesc::vertex_colored()]
                .map(|desc| super::AssetMaterial::new("default", desc)),
        );
        add_nodes(&mut asset, path, &scene)?;
        for stack in &scene.anim_stacks {
            let options = ufbx::BakeOpts {
                temp_allocator: allocator(),
                result_allocator: allocator(),
                trim_start_time: true,
                ..Default::default()
            };
            let baked = ufbx::bake_anim(&scene, &stack.anim, options).map_err(describe_error)?;
            asset.clips.push(Clip { name: stack.element.name.to_string(), channels: channels(&scene, &baked)? });
        }
        Ok(asset)
    };
    read().map_err(|why: String| Diagnostic::in_file(path, why))
}

/// Adds all nodes. ufbx lists parents first, so each keeps its ufbx index.
fn add_nodes(asset: &mut Asset, path: &Path, scene: &ufbx::Scene) -> Result<(), String> {
    let mut mesh_cache = meshes::MeshCache::default();
    for source in &scene.nodes {
        let local = &source.local_transform;
        let mesh = source.mesh.as_deref();
        let error = |why: String| format!("node {}: {why}", crate::diagnostic::quoted(&source.element.name));
        let clusters = mesh.and_then(|mesh| mesh.skin_deformers.first()).map_or(&[][..], |skin| &skin.clusters);
        let joint = |cluster: &ufbx::Ref<ufbx::SkinCluster>| {
            (
                cluster.bone_node.as_deref().unwrap_or(source).element.typed_id as usize,
                affine(&cluster.geometry_to_bone),
            )
        };
        let node = Node {
            name: if source.is_root { "root".into() } else { source.element.name.to_string() },
            parent: source
                .parent
                .as_ref()
                .map(|parent| parent.element.typed_id as usize)
                .filter(|&it| it < asset.nodes.len()),
            pose: Trs::new(triple(local.translation), quaternion(local.rotation), triple(local.scale))
                .map_err(error)?,
            matrix: None,
            is_hidden: !source.visible,
            mesh: mesh.map(|mesh| mesh_cache.index_of(asset, source, mesh)).transpose().map_err(error)?,
            shape: None,
            joints: clusters.iter().map(joint).collect(),
            weights: mesh.into_iter().flat_map(meshes::blend_channels).map(|channel| channel.weight as f32).collect(),
            light: source.light.as_deref().and_then(|fbx_light| light(asset, path, fbx_light, scene.metadata.exporter)),
            camera: source.camera.as_deref().map(|camera| convert_camera(camera, source)),
        };
        asset.nodes.push(node);
    }
    Ok(())
}

fn convert_camera(camera: &ufbx::Camera, node: &ufbx::Node) -> Camera {
    if camera.projection_mode == ufbx::ProjectionMode::Perspective {
        return Camera {
            fov: camera.field_of_view_deg.y,
            aspect: Some(camera.aspect_ratio),
            frustum: Frustum::default(),
        };
    }
    // The size is in the node's own units.
    let to_world = &node.node_to_world;
    let scale = Vector3::new(to_world.m01, to_world.m11, to_world.m21).norm();
    Camera::orthographic([camera.orthographic_size.x, camera.orthographic_size.y].map(|side| side * scale), 0.0)
}

/// Converts a light. Blender exports intensities in watts. For other exporters, an intensity of 1 renders a white
/// surface as white.
fn light(asset: &mut Asset, path: &Path, light: &ufbx::Light, exporter: ufbx::Exporter) -> Option<LightDesc> {
    use std::f32::consts::PI;
    let is_blender = matches!(exporter, ufbx::Exporter::BlenderBinary | ufbx::Exporter::BlenderAscii);
    let color =
        |unit: f32| triple(light.color).map(|channel| clamp_non_negative(channel * light.intensity as f32 * unit));
    let intensity = color(if is_blender { 0.25 / PI } else { PI });
    let direction = -Vector3::<f64>::z();
    let outer = f64::from(clamp_non_negative(0.5 * light.outer_angle as f32).min(180.0));
    match light.type_ {
        _ if !light.cast_light => None,
        ufbx::LightType::Point => Some(LightDesc::point(0.0, intensity)),
        ufbx::LightType::Directional => Some(LightDesc::sun(direction, color(if is_blender { 1.0 } else { PI }))),
        ufbx::LightType::Spot => {
            let cone = [f64::from(clamp_non_negative(0.5 * light.inner_angle as f32)).min(outer), outer];
            Some(LightDesc::spot(0.0, direction, intensity, if is_blender { blender_spot_angles(cone) } else { cone }))
        }
        _ => {
            asset.warn(path, "an area or volume light is left out; an emissive mesh can take its place".into());
            None
        }
    }
}

/// Converts a baked animation to node transform and morph weight channels.
fn channels(scene: &ufbx::Scene, baked: &ufbx::BakedAnim) -> Result<Vec<(usize, Property, Arc<Channel>)>, String> {
    fn channel<const N: usize>(keys: impl Iterator<Item = (f64, [f32; N])>) -> Result<Arc<Channel>, String> {
        let (times, values): (_, Vec<_>) = keys.map(|(time, value)| (time as f32, value)).unzip();
        Channel::new(times, values.into_flattened(), N, Interpolation::Linear).map(Arc::new)
    }
    let mut channels = Vec::new();
    let triples = |keys: &[ufbx::BakedVec3]| channel(keys.iter().map(|key| (key.time, triple(key.value))));
    for node in &baked.nodes {
        let rotations = channel(node.rotation_keys.iter().map(|key| (key.time, quaternion(key.value))))?;
        let trs = [
            (Property::Position, triples(&node.translation_keys)?),
            (Property::Rotation, rotations),
            (Property::Scale, triples(&node.scale_keys)?),
        ];
        channels.extend(trs.map(|(property, channel)| (node.typed_id as usize, property, channel)));
    }
    for (node, source) in scene.nodes.iter().enumerate() {
        for (target, blend) in source.mesh.as_deref().into_iter().flat_map(meshes::blend_channels).enumerate() {
            let elements = baked.elements.iter().filter(|element| element.element_id == blend.element.element_id);
            for percent in
                elements.flat_map(|element| &element.props).filter(|property| property.name == "DeformPercent")
            {
                channels.push((
                    node,
                    Property::Weights(target),
                    channel(percent.keys.iter().map(|key| (key.time, [0.01 * key.value.x as f32])))?,
                ));
            }
        }
    }
    Ok(channels)
}
