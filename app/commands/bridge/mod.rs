//! `tandem bridge`: renders for the Blender add-on, which sends requests to its standard input.

mod protocol;
mod still;
mod viewport;

use crate::flags::Bridge;
use anyhow::Result;
use protocol::{Reply, Request};
use tandem::{Loader, Scene};
use viewport::Viewport;

/// What diagnostics call the scene, which is not in a file.
const SCENE_NAME: &str = "scene";

fn load(loader: &Loader, text: &str) -> Result<Scene> {
    let mut scene = loader.parse(text, SCENE_NAME)?;
    for warning in scene.take_warnings() {
        Reply::Warning { text: &warning.to_string() }.send();
    }
    Ok(scene)
}

pub fn run(flags: &Bridge) -> Result<()> {
    let requests = protocol::read_requests()?;
    let options = flags.machine.options(&flags.remotes)?;
    let mut viewport = Viewport::default();
    loop {
        let first = if viewport.is_refining() { None } else { Some(requests.recv()?) };
        // Only the latest scene matters, however many have come during a frame.
        let mut latest_scene = None;
        for request in first.into_iter().chain(requests.try_iter()) {
            match request? {
                Request::Render { scene, seed, layers } => return still::render(&scene, seed, &layers, flags, options),
                Request::Scene { scene } => latest_scene = Some(scene),
                Request::View(view) => viewport.set_view(view),
            }
        }
        let loaded = latest_scene.map_or(Ok(()), |text| viewport.set_scene(text));
        if let Err(error) = loaded.and_then(|()| viewport.refine(flags, &options)) {
            Reply::Error { text: &format!("{error:#}") }.send();
        }
    }
}
