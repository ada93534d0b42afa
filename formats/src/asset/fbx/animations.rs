//! FBX takes, which ufbx bakes to linear keys.

use super::{Reader, caches, deformers, quaternion, triple, vector};
use crate::asset::{Clip, Property};
use crate::diagnostic::quoted;
use nalgebra::Vector3;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use tandem_world::animation::channels::{Channel, Interpolation};
use tandem_world::geometry::near_origin;

fn channel<const N: usize>(keys: impl Iterator<Item = (f64, [f32; N])>) -> Result<Channel, String> {
    let (times, values): (_, Vec<_>) = keys.map(|(time, value)| (time as f32, value)).unzip();
    Channel::new(times, values.into_flattened(), N, Interpolation::Linear)
}

fn position_channel(keys: &[(f64, Vector3<f64>)]) -> Result<Channel, String> {
    let origin = near_origin(keys.iter().map(|&(_, position)| position));
    let mut channel = channel(keys.iter().map(|&(time, position)| (time, (position - origin).cast().into())))?;
    channel.origin = origin;
    Ok(channel)
}

/// The weights of a blend channel's shapes. They bend where its percentage passes an in-between, so keys are added there.
fn weight_channel(blend: &ufbx::BlendChannel, percentages: &[ufbx::BakedVec3]) -> Result<Channel, String> {
    let mut keys = Vec::from_iter(percentages.iter().map(|key| (key.time, 0.01 * key.value.x)));
    if blend.keyframes.len() > 1 {
        for [(start, from), (end, to)] in Vec::from_iter(keys.array_windows().copied()) {
            let bends = blend.keyframes.iter().map(|key| key.target_weight).chain([0.0]);
            let passed = bends.filter(|&weight| from.min(to) < weight && weight < from.max(to));
            keys.extend(passed.map(|weight| (start + (end - start) * (weight - from) / (to - from), weight)));
        }
        keys.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    let values = keys.iter().flat_map(|&(_, weight)| deformers::shape_weights(blend, weight)).collect();
    Channel::new(keys.iter().map(|key| key.0 as f32).collect(), values, blend.keyframes.len(), Interpolation::Linear)
}

#[derive(Default)]
struct TransformKeys {
    positions: Vec<(f64, Vector3<f64>)>,
    rotations: Vec<(f64, [f32; 4])>,
    scales: Vec<(f64, [f32; 3])>,
}

impl TransformKeys {
    fn of(node: &ufbx::BakedNode) -> Self {
        Self {
            positions: node.translation_keys.iter().map(|key| (key.time, vector(key.value))).collect(),
            rotations: node.rotation_keys.iter().map(|key| (key.time, quaternion(key.value))).collect(),
            scales: node.scale_keys.iter().map(|key| (key.time, triple(key.value))).collect(),
        }
    }
}

/// The part of the file's time that a take's clip plays.
fn time_range(stack: &ufbx::AnimStack) -> [f64; 2] {
    let start = stack.time_begin.max(0.0);
    [start, stack.time_end.max(start)]
}

/// The ids of the elements with a curve that cycles or keeps its slope beyond its keys. Baking stops at the keys.
fn extrapolated_elements(stack: &ufbx::AnimStack) -> HashSet<u32> {
    let goes_on = |curve: &ufbx::AnimCurve| {
        [&curve.pre_extrapolation, &curve.post_extrapolation]
            .iter()
            .any(|end| end.mode != ufbx::ExtrapolationMode::Constant)
    };
    let properties = stack.layers.iter().flat_map(|layer| &layer.anim_props);
    let extrapolated =
        properties.filter(|property| property.anim_value.curves.iter().flatten().any(|curve| goes_on(curve)));
    extrapolated.map(|property| property.element.element_id).collect()
}

/// A switch cannot be blended, so the top layer that has keys for it decides.
fn visibility_curve<'a>(stack: &'a ufbx::AnimStack, node: &'a ufbx::Node) -> Option<&'a ufbx::AnimCurve> {
    let properties = stack.layers.iter().filter_map(|layer| layer.find_anim_prop(&node.element, "Visibility"));
    let mut curves = properties.filter_map(|property| property.anim_value.curves[0].as_deref());
    curves.rfind(|curve| !curve.keyframes.is_empty())
}

impl Reader<'_> {
    fn warn_of_animated_materials(&mut self, stack: &ufbx::AnimStack) {
        let changes = |curve: &ufbx::AnimCurve| curve.min_value != curve.max_value;
        let mut names = BTreeSet::new();
        for property in stack.layers.iter().flat_map(|layer| &layer.anim_props) {
            let is_material = property.element.type_ == ufbx::ElementType::Material;
            if is_material && property.anim_value.curves.iter().flatten().any(|curve| changes(curve)) {
                names.insert(&*property.element.name);
            }
        }
        for name in names {
            self.warn(format!("material {}: its animation is not played", quoted(name)));
        }
    }

    /// Curves are sampled on every frame of the file's, and halfway between.
    fn sample_rate(&self) -> f64 {
        let fps = self.scene.settings.frames_per_second;
        2.0 * if (1.0..=240.0).contains(&fps) { fps } else { 30.0 }
    }

    fn sample_take(&mut self, stack: &ufbx::AnimStack, node: &ufbx::Node) -> Result<TransformKeys, String> {
        /// A longer take is sampled more sparsely.
        const MAX_SAMPLES: usize = 1 << 15;
        let [start, end] = time_range(stack);
        let duration = end - start;
        let intervals = ((duration * self.sample_rate()).round() as usize).clamp(1, MAX_SAMPLES);
        self.reserve(intervals * size_of::<ufbx::Transform>())?;
        let mut keys = TransformKeys::default();
        for step in 0..=intervals {
            let time = start + duration * step as f64 / intervals as f64;
            let transform = node.evaluate_transform(&stack.anim, time);
            keys.positions.push((time, vector(transform.translation)));
            keys.rotations.push((time, quaternion(transform.rotation)));
            keys.scales.push((time, triple(transform.scale)));
        }
        Ok(keys)
    }

    /// The channels that play all geometry caches, for a clip that begins at `start`.
    pub(super) fn cache_channels(&self, start: f64) -> Result<Vec<(usize, Property, Arc<Channel>)>, String> {
        let mut channels = Vec::new();
        for (index, node) in self.scene.nodes.iter().enumerate() {
            let Some(times) = node.mesh.as_ref().and_then(|mesh| self.cache_times.get(&mesh.element.element_id)) else {
                continue;
            };
            for (frame, channel) in caches::weight_channels(times).enumerate() {
                channels.push((index, Property::Weights(frame), Arc::new(channel?.starting_at(start))));
            }
        }
        Ok(channels)
    }

    pub(super) fn add_clip(&mut self, stack: &ufbx::AnimStack) -> Result<(), String> {
        let options = ufbx::BakeOpts {
            temp_allocator: self.limit.allocator(),
            result_allocator: self.limit.allocator(),
            resample_rate: self.sample_rate(),
            ..Default::default()
        };
        let baked = ufbx::bake_anim(self.scene, &stack.anim, options).map_err(|error| self.limit.describe(error))?;
        // ufbx can subtract the start, but then reads a parent's scale at the wrong times.
        let [start, end] = time_range(stack);
        let mut channels = Vec::new();
        let mut add = |node: u32, property, channel: Channel| {
            channels.push((node as usize, property, Arc::new(channel.starting_at(start))))
        };
        let extrapolated = extrapolated_elements(stack);
        for node in &baked.nodes {
            let keys = if extrapolated.contains(&node.element_id) {
                self.sample_take(stack, &self.scene.nodes[node.typed_id as usize])?
            } else {
                TransformKeys::of(node)
            };
            add(node.typed_id, Property::Position, position_channel(&keys.positions)?);
            add(node.typed_id, Property::Rotation, channel(keys.rotations.into_iter())?);
            add(node.typed_id, Property::Scale, channel(keys.scales.into_iter())?);
        }

        let mut properties = HashMap::new();
        for element in &baked.elements {
            properties
                .extend(element.props.iter().map(|property| ((element.element_id, &*property.name), &*property.keys)));
        }
        for node in &self.scene.nodes {
            let index = node.element.typed_id;
            if let Some(curve) = visibility_curve(stack, node)
                && !self.always_hidden.contains(&index)
            {
                let (times, values) = curve.keyframes.iter().map(|key| (key.time as f32, key.value as f32)).unzip();
                add(index, Property::Visibility, Channel::new(times, values, 1, Interpolation::Step)?);
            }
            let mut first_target = 0;
            let uncached = node.mesh.as_deref().filter(|mesh| !self.cache_times.contains_key(&mesh.element.element_id));
            let Some(mesh) = uncached else { continue };
            for blend in deformers::blend_channels(mesh) {
                // The oldest files animate a property of the mesh that is named after the channel.
                let names =
                    [(blend.element.element_id, "DeformPercent"), (mesh.element.element_id, &*blend.element.name)];
                if let Some(keys) = names.iter().find_map(|name| properties.get(name))
                    && !blend.keyframes.is_empty()
                {
                    add(index, Property::Weights(first_target), weight_channel(blend, keys)?);
                }
                first_target += blend.keyframes.len();
            }
        }
        channels.extend(self.cache_channels(start)?);
        self.warn_of_animated_materials(stack);
        let duration = if channels.is_empty() { 0.0 } else { end - start };
        self.asset.clips.push(Clip { name: stack.element.name.to_string(), duration, channels });
        Ok(())
    }
}
