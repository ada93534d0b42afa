//! `tandem info`: prints a scene's primitive counts, memory use and bounds.

use crate::console;
use crate::flags::Memory;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::Path;
use tandem_api::internal;

pub fn print(file: &Path, memory: &Memory, as_json: bool) -> Result<()> {
    let load_options = internal::load_options(&memory.loader());
    let mut warnings = Vec::new();
    let summary = tandem_formats::load(file, &load_options, &mut warnings)?.summary();
    for warning in &warnings {
        console::warn(warning);
    }
    // Convert through the shortest decimal form, or 0.1 would print as 0.10000000149.
    let corner = |point: [f32; 3]| point.map(|coordinate| coordinate.to_string().parse::<f64>().ok());
    let bounds = (!summary.bounds.is_empty()).then(|| [corner(summary.bounds.min), corner(summary.bounds.max)]);
    let fields = [
        ("triangles", json!(summary.triangles)),
        ("degenerate_triangles", json!(summary.degenerate_triangles)),
        ("stored_triangles", json!(summary.stored_triangles)),
        ("primitives", json!(summary.primitives)),
        ("instances", json!(summary.instances)),
        ("meshes", json!(summary.meshes)),
        ("textures", json!(summary.textures)),
        ("memory_mib", json!(load_options.cache.memory.peak().div_ceil(1 << 20))),
        ("bounds", json!(bounds)),
    ];
    if as_json {
        console::print(&Value::from_iter(fields).to_string())
    } else {
        console::print_table(fields.map(|(name, value)| (name.replace('_', " "), value.to_string())).into())
    }
}
