//! glTF animation clips.

use super::document::Target;
use super::{ReadResult, Reader, get, valid};
use crate::asset::{Clip, Property};
use crate::diagnostic::quoted;
use gltf::json::animation as json;
use std::sync::Arc;
use tandem_world::animation::channels::{Channel, Interpolation};

impl Target {
    fn pointer(&self) -> Option<&str> {
        self.extensions["KHR_animation_pointer"]["pointer"].as_str()
    }

    /// The glTF index of the node, and what of it is animated. `None` for anything else.
    fn node_property(&self) -> Option<(usize, Property)> {
        let (node, path) = match self.pointer() {
            Some(pointer) => {
                let (node, path) = pointer.strip_prefix("/nodes/")?.split_once('/')?;
                (node.parse().ok()?, path)
            }
            None => (self.node?, self.path.as_str()),
        };
        let property = match path {
            "translation" => Property::Position,
            "rotation" => Property::Rotation,
            "scale" => Property::Scale,
            "weights" => Property::Weights(0),
            "extensions/KHR_node_visibility/visible" => Property::Visibility,
            _ => Property::Weights(path.strip_prefix("weights/")?.parse().ok()?),
        };
        Some((node, property))
    }
}

impl Reader<'_> {
    /// `node_indices` maps glTF node indices to the asset's.
    pub(super) fn add_clip(&mut self, index: usize, node_indices: &[Option<usize>]) -> ReadResult {
        let source = &self.root.animations[index];
        let name = source.name.clone().unwrap_or_default();
        let mut channels = Vec::new();
        for (channel, target) in source.channels.iter().zip(&self.supplement.animations[index].channels) {
            let target = &target.target;
            let Some((node, property)) = target.node_property() else {
                let what = quoted(target.pointer().unwrap_or(&target.path));
                self.warn(format!("clip {} animates {what}, which stays as it is", quoted(&name)));
                continue;
            };
            let Some(&Some(node)) = node_indices.get(node) else { continue };
            let width = match property {
                Property::Position | Property::Scale => 3,
                Property::Rotation => 4,
                Property::Weights(_) if target.pointer().is_none_or(|pointer| pointer.ends_with("weights")) => {
                    self.asset.nodes[node].weights.len()
                }
                Property::Weights(_) | Property::Visibility => 1,
            };
            let sampler = get(&source.samplers, channel.sampler, "sampler")?;
            let interpolation = match valid(&sampler.interpolation, "interpolation")? {
                json::Interpolation::Step => Interpolation::Step,
                json::Interpolation::Linear => Interpolation::Linear,
                json::Interpolation::CubicSpline => Interpolation::Cubic,
            };
            if width > 0 {
                let times = self.buffers.floats(sampler.input)?;
                let values = self.buffers.floats(sampler.output)?;
                channels.push((node, property, Arc::new(Channel::new(times, values, width, interpolation)?)));
            }
        }
        self.asset.clips.push(Clip { name, duration: 0.0, channels });
        Ok(())
    }
}
