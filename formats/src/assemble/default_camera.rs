//! Chooses the camera for a model that is opened on its own, so that the model can be seen.

use tandem_world::World;

/// A model that is out of sight at time 0 is looked for at this many later times in its clip.
const LATER_TIMES: u32 = 64;

/// Time 0, and then evenly spaced times in the model's clip.
fn sample_times(world: &World) -> Vec<f64> {
    let duration = world.outline.clip_duration;
    let steps = if duration > 0.0 { LATER_TIMES } else { 0 };
    let later = (0..steps).map(|step| duration * (f64::from(step) + 0.5) / f64::from(LATER_TIMES));
    [0.0].into_iter().chain(later).collect()
}

/// Poses the model at the first time that it passes a test. Returns whether there is such a time.
fn pose_at_first(world: &mut World, test: impl Fn(&World) -> bool) -> bool {
    sample_times(world).into_iter().any(|time| {
        world.set_time(time);
        test(world)
    })
}

fn is_shown(world: &World) -> bool {
    world.shown_renderables().next().is_some()
}

/// Poses the model at time 0 if it is shown then, or else at its largest, since it may grow from nothing.
fn pose_for_framing(world: &mut World) {
    world.set_time(0.0);
    if is_shown(world) {
        return;
    }
    let times = sample_times(world);
    let with_extent = |time: f64| {
        world.set_time(time);
        let bounds = world.summary().bounds;
        (time, (0..3).map(|axis| bounds.max[axis] - bounds.min[axis]).fold(0.0, f32::max))
    };
    let largest =
        times.into_iter().map(with_extent).reduce(|largest, next| if next.1 > largest.1 { next } else { largest });
    world.set_time(largest.map_or(0.0, |(time, _)| time));
}

/// Uses the first of the model's cameras that ever sees any of it, or else frames it. The world is left at a time
/// when the model is seen, which is when its light should be judged. Returns a warning if the picture will surprise.
pub fn choose_camera(world: &mut World) -> Option<String> {
    if !pose_at_first(world, is_shown) {
        return Some(
            "none of its meshes is ever shown; `tandem import` makes a scene whose `parts` can show them".into(),
        );
    }
    let size = world.settings.size();
    let cameras = Vec::from_iter(world.bookmarks.iter().map(|&(_, camera)| camera));
    let chosen = cameras.iter().position(|camera| {
        pose_at_first(world, |world| camera.view(&world.graph).is_some_and(|view| world.has_anything_in(&view, size)))
    });
    world.camera = chosen.map(|index| cameras[index]);
    if chosen.is_none() {
        pose_for_framing(world);
    }
    world.choose_home();
    // Fix the automatic framing now, so that it does not depend on which frame is rendered first.
    world.view(size);
    let time = world.time();
    (time > 0.0).then(|| format!("nothing is in view at first; it is at `--at {time:.3}`"))
}
