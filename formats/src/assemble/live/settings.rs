//! Live edits of the render and film settings.

use super::{NeedsReload, Outcome, parse, require, with_fields};
use crate::AssetCache;
use crate::document::Element;
use crate::scene_file::{LineIndex, Scene, Source};
use std::path::Path;
use tandem_world::World;
use tandem_world::settings::Settings;

/// The settings that name a file, or that decide how files are read.
const LOAD_TIME_FIELDS: [&str; 3] = ["lut", "relief", "texture_memory"];

pub fn update_settings(world: &mut World, scene: Element, field: &str, cache: &AssetCache) -> Outcome {
    require(!LOAD_TIME_FIELDS.contains(&field))?;
    let section = |name| match scene.field(name) {
        Some(section) => with_fields(section, |field| !LOAD_TIME_FIELDS.contains(&field)),
        None => "()".into(),
    };
    let text = format!("(render: {}, film: {})", section("render"), section("film"));
    let source = Source { path: Path::new(""), text: &text, lines: &LineIndex::of(&text), cache };
    let parsed = parse::<Scene>(&text)?;
    let settings = source.settings(&parsed.render, parsed.film.as_ref()).map_err(|_| NeedsReload)?;
    let loaded = &world.settings;
    world.settings = Settings {
        lut: loaded.lut.clone(),
        normal_maps: loaded.normal_maps,
        texture_memory: loaded.texture_memory,
        ..settings
    };
    Ok(())
}
