//! The FBX node hierarchy, with its cameras, lights and skins.

use super::meshes::MeshCache;
use super::{Reader, deformers, quaternion, triple};
use crate::asset::{Camera, Node, blender_spot_angles, clamp_non_negative};
use crate::diagnostic::quoted;
use nalgebra::Vector3;
use std::collections::HashSet;
use tandem_world::animation::channels::Trs;
use tandem_world::description::{LightDesc, LightKind, light};
use tandem_world::view::Frustum;
use ufbx::ElementType;

impl Reader<'_> {
    /// Adds all nodes. ufbx lists parents first, so each keeps its ufbx index.
    pub(super) fn add_nodes(&mut self) -> Result<(), String> {
        let mut mesh_cache = MeshCache::default();
        for source in &self.scene.nodes {
            let node = self.convert_node(source, &mut mesh_cache);
            self.asset.nodes.push(node.map_err(|why| format!("node {}: {why}", quoted(name_of(source))))?);
        }
        Ok(())
    }

    pub(super) fn warn_of_node(&mut self, node: &ufbx::Node, message: &str) {
        self.warn(format!("node {}: {message}", quoted(name_of(node))));
    }

    fn convert_node(&mut self, source: &ufbx::Node, mesh_cache: &mut MeshCache) -> Result<Node, String> {
        let ufbx::Transform { translation, rotation, scale } = source.local_transform;
        let parent = source.parent.as_ref().map(|parent| parent.element.typed_id as usize);
        // The oldest files have visibility only as keys.
        let is_invisible = !source.visible && self.scene.metadata.version >= 6000;
        let mut node = Node {
            name: if source.is_root { "root".into() } else { source.element.name.to_string() },
            parent: parent.filter(|&parent| parent < self.asset.nodes.len()),
            pose: Trs::new([translation.x, translation.y, translation.z], quaternion(rotation), triple(scale))?,
            is_hidden: is_invisible || self.always_hidden.contains(&source.element.typed_id),
            mesh: mesh_cache.index_of(self, source)?,
            light: source.light.as_deref().and_then(|light| self.convert_light(light, source)),
            camera: source.camera.as_deref().map(|camera| convert_camera(camera, source)),
            ..Node::default()
        };
        if let Some(times) = source.mesh.as_ref().and_then(|mesh| self.cache_times.get(&mesh.element.element_id)) {
            node.weights = vec![0.0; times.len()];
        } else if let Some(mesh) = &source.mesh {
            node.joints = deformers::joints(mesh, source).into();
            node.bind_transform = deformers::bind_transform(self.scene, mesh, source);
            node.weights = deformers::blend_shapes(mesh).map(|(_, key)| key.effective_weight as f32).collect();
            if mesh.skin_deformers.len() > 1 {
                self.warn_of_node(source, "only the first of its skins moves it");
            }
        }
        match source.attrib_type {
            ElementType::LineCurve | ElementType::NurbsCurve if !node.is_hidden => {
                self.warn_of_node(source, "curves are not drawn");
            }
            ElementType::NurbsTrimSurface => {
                self.warn_of_node(source, "trimmed NURBS are not drawn; export them as polygons")
            }
            ElementType::ProceduralGeometry => self.warn_of_node(source, "procedural geometry is not drawn"),
            _ => {}
        }
        Ok(node)
    }

    /// Blender exports intensities in watts. For other exporters, an intensity of 1 renders a white surface as white.
    fn convert_light(&mut self, source: &ufbx::Light, node: &ufbx::Node) -> Option<LightDesc> {
        use std::f32::consts::PI;
        let is_blender = self.is_from_blender();
        let color = |blender_unit: f32| {
            let unit = if is_blender { blender_unit } else { PI };
            triple(source.color).map(|channel| clamp_non_negative(channel * source.intensity as f32 * unit))
        };
        let intensity = color(0.25 / PI);
        let direction = -Vector3::<f64>::z();
        Some(match source.type_ {
            _ if !source.cast_light => return None,
            ufbx::LightType::Point => LightDesc::point(0.0, intensity),
            ufbx::LightType::Directional => LightDesc::sun(direction, color(1.0)),
            ufbx::LightType::Spot => {
                let outer = f64::from(clamp_non_negative(0.5 * source.outer_angle as f32).min(180.0));
                let cone = [f64::from(clamp_non_negative(0.5 * source.inner_angle as f32)).min(outer), outer];
                LightDesc::spot(0.0, direction, intensity, if is_blender { blender_spot_angles(cone) } else { cone })
            }
            ufbx::LightType::Area if source.area_shape == ufbx::LightAreaShape::Sphere => {
                LightDesc::point(0.0, intensity).with(&light::RADIUS, 1.0)
            }
            // The file has no size. These are the programs' defaults, which the node then scales.
            ufbx::LightType::Area => LightDesc::new(LightKind::Rectangle)
                .with(&light::POSITION, 0.0)
                .with(&light::DIRECTION, direction)
                .with(&light::RECTANGLE_SIZE, if is_blender { 1.0 } else { 2.0 })
                .with(&light::INTENSITY, color(1.0 / PI)),
            ufbx::LightType::Volume => {
                self.warn_of_node(node, "a volume light is drawn as a point");
                LightDesc::point(0.0, intensity)
            }
        })
    }
}

/// ufbx moves some shapes to a child of their node, which has no name.
fn name_of(node: &ufbx::Node) -> &str {
    let owner = node.parent.as_deref().filter(|_| node.is_geometry_transform_helper);
    &owner.unwrap_or(node).element.name
}

/// The indices of the nodes that are on a hidden display layer, or are a coarser level of detail.
pub fn always_hidden(scene: &ufbx::Scene) -> HashSet<u32> {
    let hidden_layers = scene.display_layers.iter().filter(|layer| !layer.visible);
    let mut hidden = HashSet::from_iter(hidden_layers.flat_map(|layer| &layer.nodes).map(|node| node.element.typed_id));
    for group in &scene.lod_groups {
        let is_shown = |level: &ufbx::LodLevel| level.display != ufbx::LodDisplay::Hide;
        let finest = group.lod_levels.iter().position(is_shown).unwrap_or(0);
        for owner in &group.element.instances {
            let owner = owner.parent.as_deref().filter(|_| owner.is_geometry_transform_helper).unwrap_or(owner);
            let owner = owner.scale_helper.as_deref().unwrap_or(owner);
            let levels = owner.children.iter().filter(|child| !child.is_geometry_transform_helper);
            hidden.extend(
                levels.enumerate().filter(|&(level, _)| level != finest).map(|(_, node)| node.element.typed_id),
            );
        }
    }
    hidden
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
