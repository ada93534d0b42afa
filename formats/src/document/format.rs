//! Writes values in scene file syntax.

use tandem_world::View;

/// Formats a single number or a tuple, to `f32` precision, or to four decimals where that is finer (far from the
/// origin, as on a terrain).
pub fn format_numbers(values: &[f64]) -> String {
    let write = |&value: &f64| {
        if value.abs() < 1024.0 { (value as f32 + 0.0).to_string() } else { ((value * 1e4).round() / 1e4).to_string() }
    };
    let joined = Vec::from_iter(values.iter().map(write)).join(", ");
    if values.len() == 1 { joined } else { format!("({joined})") }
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
    format!("(position: {position}, look_at: {look_at}, up: {up}, fov: {fov}, aperture: {aperture})")
}
