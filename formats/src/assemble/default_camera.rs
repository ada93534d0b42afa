//! Chooses the camera for a model that is opened on its own, so that the model can be seen.

use tandem_world::World;

/// A model that is out of sight at time 0 is looked for at this many later times in its clip.
const LATER_TIMES: u32 = 64;

/// Poses the model at the first time that it passes a test. Returns whether there is such a time.
fn pose_at_first(world: &mut World, test: impl Fn(&World) -> bool) -> bool {
    let duration = world.outline.clip_duration;
    let last_step = if duration > 0.0 { LATER_TIMES } else { 0 };
    (0..=last_step).any(|step| {
        world.set_time(duration * f64::from(step) / f64::from(LATER_TIMES));
        test(world)
    })
}

/// Uses the first of the model's cameras that ever sees any of it, or else frames it. The world is left at the first time
/// that the model is seen, which is when its light should be judged. Returns a warning if the picture will surprise.
pub fn choose_camera(world: &mut World) -> Option<String> {
    if !pose_at_first(world, |world| world.shown_renderables().next().is_some()) {
        return Some("all of its meshes are hidden; `tandem import` makes a scene whose `parts` can show them".into());
    }
    let size = world.settings.size();
    let cameras = Vec::from_iter(world.bookmarks.iter().map(|&(_, camera)| camera));
    let chosen = cameras.iter().position(|camera| {
        pose_at_first(world, |world| camera.view(&world.graph).is_some_and(|view| world.has_anything_in(&view, size)))
    });
    world.camera = chosen.map(|index| cameras[index]);
    if chosen.is_none() {
        pose_at_first(world, |world| world.shown_renderables().next().is_some());
    }
    world.choose_home();
    // Fix the automatic framing now, so that it does not depend on which frame is rendered first.
    world.view(size);
    let time = world.time();
    (time > 0.0).then(|| format!("nothing is in view at first; it appears by `--time {time:.2}`"))
}
