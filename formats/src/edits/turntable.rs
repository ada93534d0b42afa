//! A turntable: the subject turns about its vertical axis, while the camera, the lights and the ground stay.

use super::{is_named, is_plane, items_of, set_camera};
use crate::document::{DocPath, Element, SceneText, format_numbers, format_rounded, format_string};
use nalgebra::{Rotation3, Vector3};
use std::ops::RangeInclusive;
use tandem_world::view::Projection;
use tandem_world::{View, World};

/// The name of the node that turns.
pub const TURNTABLE: &str = "turntable";
pub const TURNTABLE_SECONDS: RangeInclusive<f64> = 0.01..=86_400.0;
/// How much larger the frame is than the subject, at its widest.
const FRAME_MARGIN: f64 = 1.06;
/// The angles at which the subject is tested against the frame.
const TESTED_ANGLES: u32 = 36;
/// The subject is taken for a stack of this many cylinders.
const SLICES: usize = 16;

/// Makes the subject of `world` turn once in `seconds`, seen from `view` in a picture of `size`. If there is a
/// turntable already, it gets the new time and whatever has been added since. Returns the view that has been fitted to
/// the turn, or `None` if the text is malformed.
pub fn add_turntable(text: &mut SceneText, world: &World, view: &View, size: [u32; 2], seconds: f64) -> Option<View> {
    let nodes = DocPath::of("nodes");
    let earlier = items_of(text.get(&nodes)).position(is_turntable);
    let roots = items_of(text.get(&nodes)).enumerate();
    let subject = roots.filter(|&(index, node)| Some(index) != earlier && !is_ground(node));
    let subject = Vec::from_iter(subject.map(|(index, _)| nodes.item(index)));
    let turntable = match earlier {
        Some(index) => nodes.item(index),
        None => append_turntable(text, world)?,
    };
    let animation = format!(
        "(repeat: Loop, keys: [(time: 0, rotation: (0, 0, 0)), (time: {}, rotation: (0, 360, 0))])",
        format_numbers(&[seconds])
    );
    text.set(&turntable.field("animation"), &animation)?;

    let axis = text.get(&turntable.field("position")).and_then(Element::vector).unwrap_or_default();
    if !subject.is_empty() {
        let mut list = turntable.field("children");
        if axis != Vector3::zeros() {
            // This group undoes the turntable's offset, so that the subject starts where it was.
            let group = format!("(name: \"subject\", position: {})", format_numbers((-axis).as_slice()));
            list = text.append(&list, &group)?.field("children");
        }
        text.move_items(&Vec::from_iter(subject.into_iter().map(|node| (node, list.clone()))))?;
    }

    // A model's camera would turn with it, so the scene needs one of its own.
    let fitted = view_of_whole_turn(world, view, size, Vector3::new(axis.x, 0.0, axis.z));
    if text.get(&DocPath::of("camera").field("animation")).is_none() {
        set_camera(text, &fitted)?;
    }
    Some(fitted)
}

/// The name alone might be that of a user's record player.
fn is_turntable(node: Element) -> bool {
    is_named(node, TURNTABLE) && !node.has_field("shape") && node.has_field("animation")
}

/// A plane, or a group of nothing else.
fn is_ground(node: Element) -> bool {
    let is_group = !node.has_field("shape") && items_of(node.field("children")).next().is_some();
    is_plane(node) || (is_group && items_of(node.field("children")).all(is_ground))
}

/// Adds an empty node on the subject's vertical axis.
fn append_turntable(text: &mut SceneText, world: &World) -> Option<DocPath> {
    let bounds = world.framing_bounds();
    let radius = 0.5 * Vector3::from(bounds.extent()).cast::<f64>().norm();
    let axis = Vector3::new(bounds.centre()[0], 0.0, bounds.centre()[2]).cast::<f64>();
    let turntable = text.append(&DocPath::of("nodes"), &format!("(name: {})", format_string(TURNTABLE)))?;
    if axis.norm() > 1e-3 * radius {
        text.set(&turntable.field("position"), &format_rounded(axis.as_slice(), radius))?;
    }
    Some(turntable)
}

/// If the whole subject is in view, moves back until it stays so while it turns.
fn view_of_whole_turn(world: &World, view: &View, [width, height]: [u32; 2], axis: Vector3<f64>) -> View {
    let [right, up, forward] = view.axes();
    let aspect = f64::from(width) / f64::from(height);
    let slope = 0.5 * view.height_at(1.0);
    let distance_to_fit = |point: Vector3<f64>, margin: f64| {
        let offset = point - view.position;
        (offset.dot(&right).abs() / aspect).max(offset.dot(&up).abs()) * margin / slope - offset.dot(&forward)
    };
    let is_in_view = world.hull_points(None).all(|point| distance_to_fit(point, 1.0) <= 0.0);
    if view.frustum.projection != Projection::Perspective || !is_in_view {
        return *view;
    }

    let bounds = world.framing_bounds();
    let bottom = f64::from(bounds.min[1]);
    let slice_height = f64::from(bounds.extent()[1]) / SLICES as f64;
    let mut radii = [0f64; SLICES];
    for point in world.hull_points(None) {
        let slice = (((point.y - bottom) / slice_height) as usize).min(SLICES - 1);
        radii[slice] = radii[slice].max((point - axis).xz().norm());
    }
    let mut distance = 0f64;
    for step in 0..TESTED_ANGLES {
        let angle = std::f64::consts::TAU * f64::from(step) / f64::from(TESTED_ANGLES);
        let outwards = Rotation3::new(angle * Vector3::y()) * Vector3::x();
        for (slice, radius) in radii.into_iter().enumerate() {
            for level in [slice, slice + 1] {
                let point = axis + radius * outwards + Vector3::y() * (bottom + level as f64 * slice_height);
                distance = distance.max(distance_to_fit(point, FRAME_MARGIN));
            }
        }
    }
    View { position: view.position - distance * forward, focus_distance: view.focus_distance + distance, ..*view }
}
