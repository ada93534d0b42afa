//! The hierarchy, with its cameras, lights, skins and instances.

use super::{Outcome, Reader, extension, get, number, numbers};
use crate::animation::rig::Pose;
use crate::asset::{Node, amount, blenders_cone, is_sound};
use crate::scene_file::too_deep;
use crate::{Placement, lamps, limits};
use gltf::json::{self, Index};
use nalgebra::{Matrix4, Vector3};
use serde_json::Value;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::light::Source;
use tandem_kernels::math::Rgb;

/// From this version on, Blender's exporter multiplies lights by so many lumens to the watt, but not what glows.
const BLENDER_IN_LUMENS: ([u32; 2], f32) = ([3, 4], 683.0);

fn placement(columns: [f32; 16]) -> Outcome<Placement> {
    let matrix = Matrix4::from_column_slice(&columns).cast::<f64>();
    let placement = Placement { linear: matrix.fixed_view::<3, 3>(0, 0).into(), position: matrix.column(3).xyz() };
    columns
        .iter()
        .all(is_sound)
        .then_some(placement)
        .ok_or_else(|| "a matrix is not finite, or is past the limit".into())
}

impl Reader<'_> {
    /// Gives the place among the asset's nodes of each of the file's that is in its scene.
    pub(super) fn add_nodes(&mut self) -> Outcome<Vec<Option<usize>>> {
        let (root, mut places) = (self.root, vec![None; self.root.nodes.len()]);
        let roots = match root.scene {
            None if root.scenes.is_empty() => {
                let children: std::collections::HashSet<_> =
                    root.nodes.iter().flat_map(|node| node.children.iter().flatten()).collect();
                (0..root.nodes.len() as u32).map(Index::new).filter(|index| !children.contains(index)).collect()
            }
            index => get(&root.scenes, index.unwrap_or(Index::new(0)), "scene")?.nodes.clone(),
        };
        let mut pending: Vec<_> = roots.into_iter().rev().map(|index| (index, None, 1)).collect();
        while let Some((index, parent, depth)) = pending.pop() {
            let (source, place) = (get(&root.nodes, index, "node")?, self.asset.nodes.len());
            if places[index.value()].replace(place).is_some() {
                return Err(format!("node {index} is in the hierarchy twice"));
            }
            if depth > limits::NESTING {
                return Err(too_deep());
            }
            self.add_node(source, parent).map_err(|why| format!("node {index}: {why}"))?;
            pending.extend(source.children.iter().flatten().rev().map(|&child| (child, Some(place), depth + 1)));
        }
        let skins = root
            .skins
            .iter()
            .enumerate()
            .map(|(index, skin)| self.joints(skin, &places).map_err(|why| format!("skin {index}: {why}")));
        let skins: Vec<_> = skins.collect();
        for (skin, place) in root.nodes.iter().zip(&places).filter_map(|(source, place)| source.skin.zip(*place)) {
            self.asset.nodes[place].joints =
                skins.get(skin.value()).cloned().ok_or_else(|| format!("there is no skin {skin}"))??;
        }
        Ok(places)
    }

    fn add_node(&mut self, source: &json::Node, parent: Option<usize>) -> Outcome {
        let mesh = source.mesh.map(|index| get(&self.root.meshes, index, "mesh")).transpose()?;
        let part = source.mesh.map(|index| index.value());
        let mut weights = source.weights.clone().or_else(|| mesh?.weights.clone()).unwrap_or_default();
        self.buffers.spend(part.map_or(0, |part| self.asset.parts[part].targets.len() as u64))?;
        weights.resize(part.map_or(0, |part| self.asset.parts[part].targets.len()), 0.0);
        let camera = source.camera.map(|index| get(&self.root.cameras, index, "camera")).transpose()?;
        if camera.is_some_and(|camera| camera.perspective.is_none()) {
            self.warn("an orthographic camera is left out");
        }
        let lens = camera.and_then(|camera| camera.perspective.as_ref());
        let rotation = source.rotation.unwrap_or_default().0;
        let node = Node {
            name: source.name.clone().or_else(|| mesh?.name.clone()).unwrap_or_default(),
            parent,
            pose: Pose::new(source.translation.unwrap_or_default(), rotation, source.scale.unwrap_or([1.0; 3]))?,
            matrix: source.matrix.map(placement).transpose()?,
            part,
            weights,
            light: self.light(&extension!(source, "KHR_lights_punctual")["light"])?,
            camera: lens.map(|lens| (f64::from(lens.yfov).to_degrees(), lens.aspect_ratio.map(f64::from))),
            ..Node::default()
        };
        let Some(poses) = self.instances(&extension!(source, "EXT_mesh_gpu_instancing")["attributes"])? else {
            self.asset.nodes.push(node);
            return Ok(());
        };
        let copy = Node { name: node.name.clone(), parent: Some(self.asset.nodes.len()), part, ..Node::default() };
        self.asset.nodes.push(Node { part: None, ..node });
        self.asset.nodes.extend(poses.into_iter().map(|pose| Node { pose, ..copy.clone() }));
        Ok(())
    }

    fn instances(&self, attributes: &Value) -> Outcome<Option<Vec<Pose>>> {
        /// What a node weighs, in numbers.
        const WEIGHT: u64 = 256;
        let index = |name: &str| attributes[name].as_u64().map(|index| Index::new(index as u32));
        let Some(any) = ["TRANSLATION", "ROTATION", "SCALE"].into_iter().find_map(index) else { return Ok(None) };
        let count = self.buffers.vectors::<1>(any, None)?.len();
        self.buffers.spend(WEIGHT * count as u64)?;
        let triples = |name, usual| {
            index(name).map_or_else(|| Ok(vec![[usual; 3]; count]), |it| self.buffers.vectors(it, Some(count)))
        };
        let turns =
            index("ROTATION").map_or_else(|| Ok(vec![[0.0; 4]; count]), |it| self.buffers.vectors(it, Some(count)))?;
        let all = triples("TRANSLATION", 0.0)?.into_iter().zip(turns).zip(triples("SCALE", 1.0)?);
        all.map(|((position, rotation), scale)| Pose::new(position, rotation, scale)).collect::<Outcome<_>>().map(Some)
    }

    fn joints(&self, skin: &json::Skin, places: &[Option<usize>]) -> Outcome<Arc<[(usize, Placement)]>> {
        let matrices =
            skin.inverse_bind_matrices.map(|index| self.buffers.vectors(index, None)).transpose()?.unwrap_or_default();
        let joint = |(at, node): (usize, &Index<json::Node>)| {
            let place = places
                .get(node.value())
                .copied()
                .flatten()
                .ok_or_else(|| format!("its joint, node {node}, is not in the scene"))?;
            Ok((place, matrices.get(at).copied().map_or(Ok(Placement::IDENTITY), placement)?))
        };
        skin.joints.iter().enumerate().map(joint).collect()
    }

    fn light(&self, index: &Value) -> Outcome<Option<Source>> {
        let Some(index) = index.as_u64() else { return Ok(None) };
        let light = &extension!(self.root, "KHR_lights_punctual")["lights"][index as usize];
        let unit = if self.blender >= Some(BLENDER_IN_LUMENS.0) { BLENDER_IN_LUMENS.1 } else { 1.0 };
        let color = Rgb::from(
            numbers(&light["color"], 1.0).map(|channel| amount(channel * number(&light["intensity"], 1.0) / unit)),
        );
        let point = lamps::point(Vector3::zeros(), color, light["range"].as_f64().filter(|&range| range >= 1e-9));
        let angle =
            |name: &str, usual: f32| f64::from(number(&light["spot"][name], usual)).to_degrees().clamp(0.0, 180.0);
        let outer = angle("outerConeAngle", std::f32::consts::FRAC_PI_4);
        let inner = angle("innerConeAngle", 0.0).min(outer);
        // The format fades by a square, which lets as much through as a straight fade over two thirds of the way.
        let cone =
            if self.blender.is_some() { blenders_cone([inner, outer]) } else { [inner, inner + (outer - inner) / 1.5] };
        Ok(Some(match light["type"].as_str() {
            Some("point") => Source::Point(point),
            Some("directional") => lamps::sun(-Vector3::z(), color, 0.0)?,
            Some("spot") => lamps::spot(point, -Vector3::z(), cone, NONE)?,
            _ => return Err(format!("there is no light {index} of a known type")),
        }))
    }
}
