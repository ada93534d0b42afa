//! The glTF node hierarchy, with its cameras, lights, skins and instances.

use super::{ReadResult, Reader, extension, get, number, numbers};
use crate::asset::Camera;
use crate::asset::{Node, blender_spot_angles, clamp_non_negative};
use crate::diagnostic::too_deep;
use tandem_world::animation::channels::Trs;
use tandem_world::view::Frustum;

use gltf::json::{self, Index};
use nalgebra::{Matrix4, Vector3};
use serde_json::Value;
use std::sync::Arc;
use tandem_world::{Affine, limits};

use tandem_world::description::{LightDesc, light::RANGE};
use tandem_world::math::Rgb;

/// From this version on, Blender's exporter scales punctual lights, but not emission, by this many lumens per watt.
const BLENDER_IN_LUMENS: ([u32; 2], f32) = ([3, 4], 683.0);

fn affine(columns: [f64; 16]) -> ReadResult<Affine> {
    let matrix = Matrix4::from_column_slice(&columns);
    let transform = Affine { linear: matrix.fixed_view::<3, 3>(0, 0).into(), position: matrix.column(3).xyz() };
    if columns.iter().all(|entry| entry.abs() <= limits::MAGNITUDE) {
        Ok(transform)
    } else {
        Err("a matrix is not finite, or is past the limit".into())
    }
}

fn convert_camera(camera: &json::Camera) -> Option<Camera> {
    if let Some(lens) = &camera.perspective {
        let frustum = Frustum { near: lens.znear.max(0.0).into(), ..Frustum::default() };
        return Some(Camera {
            fov: f64::from(lens.yfov).to_degrees(),
            aspect: lens.aspect_ratio.map(f64::from),
            frustum,
        });
    }
    let lens = camera.orthographic.as_ref()?;
    Some(Camera::orthographic(
        [lens.xmag, lens.ymag].map(|half| 2.0 * f64::from(half.abs())),
        lens.znear.max(0.0).into(),
    ))
}

impl Reader<'_> {
    /// Adds the nodes of the default scene. Returns each glTF node's index in the asset, or `None` if it is not in that
    /// scene.
    pub(super) fn add_nodes(&mut self) -> ReadResult<Vec<Option<usize>>> {
        let root = self.root;
        let mut node_indices = vec![None; self.root.nodes.len()];
        let roots = match root.scene {
            None if root.scenes.is_empty() => {
                let children: std::collections::HashSet<_> =
                    root.nodes.iter().flat_map(|node| node.children.iter().flatten()).collect();
                (0..root.nodes.len() as u32).map(Index::new).filter(|index| !children.contains(index)).collect()
            }
            None => {
                root.scenes.iter().map(|scene| scene.nodes.clone()).find(|nodes| !nodes.is_empty()).unwrap_or_default()
            }
            Some(index) => get(&root.scenes, index, "scene")?.nodes.clone(),
        };
        let centre = self.add_centre()?;
        let mut pending: Vec<_> = roots.into_iter().rev().map(|index| (index, centre, 1)).collect();
        while let Some((index, parent, depth)) = pending.pop() {
            let source = get(&root.nodes, index, "node")?;
            let node_index = self.asset.nodes.len();
            if node_indices[index.value()].replace(node_index).is_some() {
                return Err(format!("node {index} is in the hierarchy twice"));
            }
            if depth > limits::NESTING {
                return Err(too_deep());
            }
            self.add_node(index.value(), parent).map_err(|why| format!("node {index}: {why}"))?;
            pending.extend(source.children.iter().flatten().rev().map(|&child| (child, Some(node_index), depth + 1)));
        }
        let skins = root
            .skins
            .iter()
            .enumerate()
            .map(|(index, skin)| self.joints(skin, &node_indices).map_err(|why| format!("skin {index}: {why}")));
        let skins: Vec<_> = skins.collect();
        for (skin, node_index) in
            root.nodes.iter().zip(&node_indices).filter_map(|(source, node_index)| source.skin.zip(*node_index))
        {
            self.asset.nodes[node_index].joints =
                skins.get(skin.value()).cloned().ok_or_else(|| format!("there is no skin {skin}"))??;
        }
        Ok(node_indices)
    }

    /// Adds a root for `CESIUM_RTC`, which gives the model's place on the earth with +Z up. Returns its index.
    fn add_centre(&mut self) -> ReadResult<Option<usize>> {
        let centre = &extension!(self.root, "CESIUM_RTC")["center"];
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(|axis| centre[axis].as_f64()) else { return Ok(None) };
        let pose = Trs::new([x, z, -y], [0.0, 0.0, 0.0, 1.0], [1.0; 3])?;
        self.asset.nodes.push(Node { name: "centre".into(), pose, ..Node::default() });
        Ok(Some(self.asset.nodes.len() - 1))
    }

    fn add_node(&mut self, index: usize, parent: Option<usize>) -> ReadResult {
        let source = &self.root.nodes[index];
        let precise = &self.supplement.nodes[index];
        let mesh = source.mesh.map(|index| get(&self.root.meshes, index, "mesh")).transpose()?;
        let mesh_index = source.mesh.map(|index| index.value());
        let mut weights = source.weights.clone().or_else(|| mesh?.weights.clone()).unwrap_or_default();
        self.buffers.charge_values(
            mesh_index.map_or(0, |mesh_index| self.asset.meshes[mesh_index].morph_targets.len() as u64),
        )?;
        weights.resize(mesh_index.map_or(0, |mesh_index| self.asset.meshes[mesh_index].morph_targets.len()), 0.0);
        let camera = source.camera.map(|index| get(&self.root.cameras, index, "camera")).transpose()?;

        let rotation = source.rotation.unwrap_or_default().0;
        let node = Node {
            name: source.name.clone().or_else(|| mesh?.name.clone()).unwrap_or_default(),
            parent,
            pose: Trs::new(precise.translation.unwrap_or_default(), rotation, source.scale.unwrap_or([1.0; 3]))?,
            matrix: precise.matrix.map(affine).transpose()?,
            is_hidden: extension!(source, "KHR_node_visibility")["visible"] == false,
            mesh: mesh_index,
            weights,
            light: self.light(&extension!(source, "KHR_lights_punctual")["light"])?,
            camera: camera.and_then(convert_camera),
            ..Node::default()
        };
        let Some(poses) = self.instances(&extension!(source, "EXT_mesh_gpu_instancing")["attributes"])? else {
            self.asset.nodes.push(node);
            return Ok(());
        };
        let instance =
            Node { name: node.name.clone(), parent: Some(self.asset.nodes.len()), mesh: mesh_index, ..Node::default() };
        self.asset.nodes.push(Node { mesh: None, ..node });
        self.asset.nodes.extend(poses.into_iter().map(|pose| Node { pose, ..instance.clone() }));
        Ok(())
    }

    fn instances(&self, attributes: &Value) -> ReadResult<Option<Vec<Trs>>> {
        /// The cost of one instance node against the value budget.
        const VALUES_PER_NODE: u64 = 256;
        let index = |name: &str| attributes[name].as_u64().map(|index| Index::new(index as u32));
        let Some(any) = ["TRANSLATION", "ROTATION", "SCALE"].into_iter().find_map(index) else { return Ok(None) };
        let count = self.buffers.vectors::<1>(any, None)?.len();
        self.buffers.charge_values(VALUES_PER_NODE * count as u64)?;
        let triples = |name, default| {
            index(name).map_or_else(|| Ok(vec![[default; 3]; count]), |it| self.buffers.vectors(it, Some(count)))
        };
        let rotations =
            index("ROTATION").map_or_else(|| Ok(vec![[0.0; 4]; count]), |it| self.buffers.vectors(it, Some(count)))?;
        let all = triples("TRANSLATION", 0.0)?.into_iter().zip(rotations).zip(triples("SCALE", 1.0)?);
        all.map(|((position, rotation), scale)| Trs::new(position.map(f64::from), rotation, scale))
            .collect::<ReadResult<_>>()
            .map(Some)
    }

    fn joints(&self, skin: &json::Skin, node_indices: &[Option<usize>]) -> ReadResult<Arc<[(usize, Affine)]>> {
        let matrices =
            skin.inverse_bind_matrices.map(|index| self.buffers.vectors(index, None)).transpose()?.unwrap_or_default();
        let joint = |(index, node): (usize, &Index<json::Node>)| {
            let node_index = node_indices
                .get(node.value())
                .copied()
                .flatten()
                .ok_or_else(|| format!("its joint, node {node}, is not in the scene"))?;
            Ok((
                node_index,
                matrices
                    .get(index)
                    .copied()
                    .map_or(Ok(Affine::IDENTITY), |columns: [f32; 16]| affine(columns.map(f64::from)))?,
            ))
        };
        skin.joints.iter().enumerate().map(joint).collect()
    }

    fn light(&self, index: &Value) -> ReadResult<Option<LightDesc>> {
        let Some(index) = index.as_u64() else { return Ok(None) };
        let light = &extension!(self.root, "KHR_lights_punctual")["lights"][index as usize];
        let unit = if self.blender_version >= Some(BLENDER_IN_LUMENS.0) { BLENDER_IN_LUMENS.1 } else { 1.0 };
        let color = Rgb::from(
            numbers(&light["color"], 1.0)
                .map(|channel| clamp_non_negative(channel * number(&light["intensity"], 1.0) / unit)),
        );
        let range = light["range"].as_f64().filter(|&range| range >= 1e-9);
        let angle =
            |name: &str, default: f32| f64::from(number(&light["spot"][name], default)).to_degrees().clamp(0.0, 180.0);
        let outer = angle("outerConeAngle", std::f32::consts::FRAC_PI_4);
        let inner = angle("innerConeAngle", 0.0).min(outer);
        // glTF's spot falloff is quadratic. A linear falloff over two thirds of the range has the same integral.
        let cone = if self.blender_version.is_some() {
            blender_spot_angles([inner, outer])
        } else {
            [inner, inner + (outer - inner) / 1.5]
        };
        let forward = -Vector3::<f64>::z();
        let desc = match light["type"].as_str() {
            Some("point") => LightDesc::point(0.0, color),
            Some("directional") => return Ok(Some(LightDesc::sun(forward, color))),
            Some("spot") => LightDesc::spot(0.0, forward, color, cone),
            _ => return Err(format!("there is no light {index} of a known type")),
        };
        Ok(Some(match range {
            Some(range) => desc.with(&RANGE, range),
            None => desc,
        }))
    }
}
