//! `tandem info`: prints a scene's primitive counts, memory use and bounds, and the names in it.

use crate::console;
use crate::flags::Loading;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::Path;
use tandem_api::internal;

pub fn print(file: &Path, loading: &Loading, as_json: bool) -> Result<()> {
    let load_options = internal::load_options(&loading.loader());
    let mut warnings = Vec::new();
    let world = tandem_formats::load(file, &load_options, &mut warnings)?;
    let summary = world.summary_around(world.home());
    for warning in &warnings {
        console::warn(warning);
    }
    // Convert through the shortest decimal form, or 0.1 would print as 0.10000000149.
    let coordinate = |relative: f32, home: f64| relative.to_string().parse().ok().map(|relative: f64| home + relative);
    let corner = |point: [f32; 3]| [0, 1, 2].map(|axis| coordinate(point[axis], world.home()[axis]));
    let bounds = (!summary.bounds.is_empty()).then(|| [corner(summary.bounds.min), corner(summary.bounds.max)]);
    let outline = &world.outline;
    let fields = [
        ("triangles", json!(summary.triangles)),
        ("degenerate_triangles", json!(summary.degenerate_triangles)),
        ("points", json!(summary.points)),
        ("stored_triangles", json!(summary.stored_triangles)),
        ("primitives", json!(summary.primitives)),
        ("instances", json!(summary.instances)),
        ("meshes", json!(summary.meshes)),
        ("textures", json!(summary.textures)),
        ("memory_mib", json!(load_options.cache.memory.peak().div_ceil(1 << 20))),
        ("bounds", json!(bounds)),
        ("materials", json!(outline.material_names)),
        ("parts", json!(outline.part_names)),
        ("cameras", json!(Vec::from_iter(world.bookmarks().map(|(name, _)| name)))),
        ("clips", json!(outline.clip_names)),
        ("variants", json!(outline.variant_names)),
    ];
    if as_json {
        console::print(&Value::from_iter(fields).to_string())
    } else {
        console::print_table(fields.map(|(name, value)| (name.replace('_', " "), value.to_string())).into())
    }
}
