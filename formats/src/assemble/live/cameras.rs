//! Live edits of the camera and the bookmarks.

use super::{NeedsReload, Outcome, parse, require};
use crate::assemble::animation::{CameraSetup, static_view};
use crate::document::Element;
use tandem_world::World;
use tandem_world::view::CameraSource;

/// The cameras of the scene's models, which follow the file's own in the list of bookmarks.
fn model_cameras(world: &World) -> impl Iterator<Item = &(String, CameraSource)> {
    world.bookmarks.iter().filter(|(_, source)| matches!(source, CameraSource::Attached { .. }))
}

pub fn update_camera(world: &mut World, scene: Element) -> Outcome {
    let mut setup = match scene.field("camera") {
        Some(camera) => CameraSetup::new(parse(camera.text())?).map_err(|_| NeedsReload)?,
        None => CameraSetup::default(),
    };
    setup.camera = setup.camera.or(model_cameras(world).next().map(|&(_, source)| source));
    let needs_framing = setup.camera.is_none() && world.camera.is_some();
    require(!needs_framing || world.animations.is_empty())?;
    setup.install(world);
    Ok(())
}

pub fn update_bookmarks(world: &mut World, scene: Element) -> Outcome {
    let mut bookmarks = Vec::new();
    for entry in scene.field("bookmarks").into_iter().flat_map(Element::members) {
        let view = static_view(parse(entry.text())?).map_err(|_| NeedsReload)?;
        bookmarks.push((entry.name().to_string(), CameraSource::Fixed(view)));
    }
    bookmarks.extend(model_cameras(world).cloned());
    world.bookmarks = bookmarks;
    Ok(())
}
