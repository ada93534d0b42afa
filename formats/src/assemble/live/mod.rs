//! Applies an edit of a scene's text to the world that was loaded from it, without loading it again.
//!
//! Only the edited item is parsed, by the code that loads it. The result must be what a reload would give, warnings
//! included. Whenever that is in doubt, and whenever the edit is an error, the caller is told to reload: so errors
//! and warnings have only one source.

mod cameras;
mod changes;
mod lights;
mod materials;
mod nodes;
mod settings;

pub use changes::apply_changes;

use crate::document::{DocPath, Element, SceneText, Step};
use crate::scene_file::options;
use crate::{AssetCache, outline};
use serde::Deserialize;
use tandem_world::World;

/// The edit was not applied, and the world is unchanged.
#[derive(Debug, PartialEq)]
pub struct NeedsReload;

type Outcome<T = ()> = Result<T, NeedsReload>;

/// Updates the item of `world` that holds the value at `path`, from the current `text`. The world must be the last one
/// that was loaded through `cache`, which must be [retaining](AssetCache::retaining).
pub fn apply_edit(world: &mut World, text: &SceneText, path: &DocPath, cache: &AssetCache) -> Outcome {
    use Step::{Field, Item, Key};
    require(cache.is_retaining())?;
    let scene = text.root().ok_or(NeedsReload)?;
    let (node, steps) = outline::enclosing_node(world, path.steps()).ok_or(NeedsReload)?;
    let container = || scene.get(&path.parent()).ok_or(NeedsReload);
    match (node, steps) {
        (_, [Field("lights"), Item(index), Field(field)]) => {
            lights::update_light(world, node, *index, field, container()?)
        }
        (Some(node), [Field(field)]) => nodes::update_node(world, node, field, container()?),
        (Some(node), [Field("shape"), Field("parts"), Key(name), Field(field)]) => {
            nodes::update_part(world, node, name, field, scene.get(&path.parent().parent()))
        }
        (None, [Field("materials"), Key(name), ..]) => materials::update_material(world, scene, name, cache),
        (None, [Field("sky"), ..]) => lights::update_sky(world, scene),
        (None, [Field("camera"), ..]) => cameras::update_camera(world, scene),
        (None, [Field("bookmarks"), ..]) => cameras::update_bookmarks(world, scene),
        (None, [Field("render" | "film"), Field(field), ..]) => settings::update_settings(world, scene, field, cache),
        _ => Err(NeedsReload),
    }
}

fn require(condition: bool) -> Outcome {
    if condition { Ok(()) } else { Err(NeedsReload) }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Outcome<T> {
    options().from_str(text).map_err(|_| NeedsReload)
}

/// The text of a struct, with only the fields that `keep` accepts.
fn with_fields(element: Element, keep: impl Fn(&str) -> bool) -> String {
    let kept = element.members().filter(|field| keep(field.name()));
    let fields = Vec::from_iter(kept.map(|field| format!("{}: {}", field.name(), field.text())));
    format!("({})", fields.join(", "))
}

/// A scene with no camera is framed as it is at time 0, which an animated world has left behind.
fn can_be_framed_again(world: &World) -> bool {
    world.camera.is_some() || world.animations.is_empty()
}
