//! Writes values in scene file syntax.

use tandem_world::view::{Frustum, Projection, View};

/// Formats a single number or a tuple, to `f32` precision, or to four decimals where that is finer (far from the
/// origin, as on a terrain).
pub fn format_numbers(values: &[f64]) -> String {
    let write = |&value: &f64| {
        if value.abs() < 1024.0 { (value as f32 + 0.0).to_string() } else { ((value * 1e4).round() / 1e4).to_string() }
    };
    let joined = Vec::from_iter(values.iter().map(write)).join(", ");
    if values.len() == 1 { joined } else { format!("({joined})") }
}

/// Like [`format_numbers`], to about a ten-thousandth of `magnitude`, which keeps computed values readable.
pub fn format_rounded(values: &[f64], magnitude: f64) -> String {
    let steps_per_unit = 10f64.powf(4.0 - magnitude.abs().max(1e-30).log10().round());
    format_numbers(&Vec::from_iter(values.iter().map(|value| (value * steps_per_unit).round() / steps_per_unit)))
}

pub fn format_string(text: &str) -> String {
    ron::to_string(text).unwrap_or_default()
}

/// Formats the camera in scene file syntax.
pub fn format_view(view: &View) -> String {
    let look_at = view.position + view.focus_distance * view.forward;
    let [position, look_at, up] = [view.position, look_at, view.up].map(|it| format_numbers(it.as_slice()));
    let fov = view.fov as f32;
    let aperture = view.aperture as f32;
    let mut text = format!("(position: {position}, look_at: {look_at}, up: {up}, fov: {fov}, aperture: {aperture}");
    let Frustum { projection, height, shift, near, far } = view.frustum;
    let optional_fields = [
        ("projection", (projection != Projection::Perspective).then(|| format!("{projection:?}"))),
        ("height", height.map(|height| format_numbers(&[height]))),
        ("shift", (shift != [0.0; 2]).then(|| format_numbers(&shift))),
        ("near", (near > 0.0).then(|| format_numbers(&[near]))),
        ("far", far.map(|far| format_numbers(&[far]))),
    ];
    for (name, value) in optional_fields {
        if let Some(value) = value {
            text += &format!(", {name}: {value}");
        }
    }
    text + ")"
}
