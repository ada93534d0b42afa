//! glTF animation clips.

use super::{ReadResult, Reader, get, valid};
use crate::asset::{Clip, Property};
use gltf::json::animation as json;
use std::sync::Arc;
use tandem_world::animation::channels::{Channel, Interpolation};

impl Reader<'_> {
    /// `node_indices` maps glTF node indices to the asset's.
    pub(super) fn add_clip(&mut self, source: &json::Animation, node_indices: &[Option<usize>]) -> ReadResult {
        let mut channels = Vec::new();
        for json::Channel { sampler, target, .. } in &source.channels {
            let (Some(&Some(node)), Ok(path)) = (node_indices.get(target.node.value()), valid(&target.path, "path"))
            else {
                continue;
            };
            let (property, width) = match path {
                json::Property::Translation => (Property::Position, 3),
                json::Property::Rotation => (Property::Rotation, 4),
                json::Property::Scale => (Property::Scale, 3),
                json::Property::MorphTargetWeights => (Property::Weights(0), self.asset.nodes[node].weights.len()),
            };
            let sampler = get(&source.samplers, *sampler, "sampler")?;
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
        self.asset.clips.push(Clip { name: source.name.clone().unwrap_or_default(), channels });
        Ok(())
    }
}
