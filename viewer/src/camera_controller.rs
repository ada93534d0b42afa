//! Fly and orbit camera controls.

use nalgebra::{Rotation3, Unit, Vector3};
use std::f64::consts::PI;
use std::time::Duration;
use tandem_world::view::Projection;
use tandem_world::{View, World};

/// The fly speed, in scene radii per second.
const SPEED: f64 = 0.4;
/// The fly speed over terrain, in multiples of the clearance per second.
const CLEARANCE_SPEED: f64 = 1.5;
/// The min speed over terrain, in scene radii per second, so that a camera that touches the ground can leave it.
const MIN_SPEED: f64 = 3e-7;
const BOOST_FACTOR: f64 = 4.0;
const SPEED_PER_NOTCH: f64 = 1.25;
/// The turn rate for a key, in fields of view per second.
const TURN_RATE: f64 = 1.5;
/// The turn rate for a drag, in fields of view per viewport height.
const DRAG_RATE: f64 = 1.5;
/// Replaces the field of view in those rates while orbiting, in radians.
const ORBIT_ANGLE: f64 = 2.0;
/// The fraction of the distance to the pivot that remains after one wheel notch.
const ZOOM_PER_NOTCH: f64 = 0.85;
/// The min angle between the view direction and the vertical, in radians.
const MIN_POLAR_ANGLE: f64 = 0.01;
/// A longer tick is a stall, and is clamped so that the camera does not jump.
const MAX_TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct CameraInput {
    /// Right, up and forward, each from -1 to 1.
    pub movement: [f64; 3],
    /// Turning by keys: right and up, each from -1 to 1.
    pub turn: [f64; 2],
    /// Turning by a drag: right and up, in viewport heights.
    pub drag: [f64; 2],
    /// Panning by a drag, in the same units.
    pub pan: [f64; 2],
    /// If set, turning orbits this point, and the wheel zooms towards it.
    pub pivot: Option<Vector3<f64>>,
    pub wheel: f64,
    pub boost: bool,
}

impl CameraInput {
    pub fn is_moving(&self) -> bool {
        let is_zooming = self.pivot.is_some() && self.wheel != 0.0;
        is_zooming
            || self.movement.iter().chain(&self.turn).chain(&self.drag).chain(&self.pan).any(|&amount| amount != 0.0)
    }
}

/// The views of a world before it changed.
pub struct Views {
    pub shown: View,
    /// The view of the scene's own camera.
    pub scene: View,
}

pub struct CameraController {
    /// The free view. `None` while the camera follows the bookmark, or else the scene's camera.
    view: Option<View>,
    /// The active bookmark, until the user moves the camera. If `view` is set too, the bookmark has just been created
    /// there, and the scene has yet to get it.
    pub bookmark: Option<String>,
    scene_radius: f64,
    /// The distance to nearby terrain. If set, it determines the speed instead of the scene's radius.
    pub clearance: Option<f64>,
    speed_notches: f64,
}

impl CameraController {
    pub fn new(scene_radius: f64, bookmark: Option<String>) -> Self {
        Self { view: None, bookmark, scene_radius, clearance: None, speed_notches: 0.0 }
    }

    /// Returns the current view, or `None` to use the scene's camera.
    pub fn view(&self, world: &World) -> Option<View> {
        self.view.or_else(|| world.bookmark(self.bookmark.as_ref()?))
    }

    pub fn is_free(&self) -> bool {
        self.view.is_some()
    }

    pub fn scene_radius(&self) -> f64 {
        self.scene_radius
    }

    /// Carries the view over an edit or a reload. `new` is the view of the scene's own camera now: a free view takes on
    /// any of its lens settings that have changed.
    pub fn on_world_changed(&mut self, world: &World, before: Views, new: View) {
        self.scene_radius = world.radius().into();
        if let Some(name) = &self.bookmark {
            if world.bookmark(name).is_some() {
                self.view = None;
            } else {
                self.view = Some(before.shown);
                self.bookmark = None;
            }
        } else if let Some(view) = self.view.as_mut() {
            let old = before.scene;
            for (value, old, new) in [
                (&mut view.fov, old.fov, new.fov),
                (&mut view.aperture, old.aperture, new.aperture),
                (&mut view.focus_distance, old.focus_distance, new.focus_distance),
            ] {
                if old != new {
                    *value = new;
                }
            }
            if old.frustum != new.frustum {
                view.frustum = new.frustum;
            }
        }
    }

    pub fn jump_to(&mut self, view: Option<View>, bookmark: Option<String>) {
        self.view = view;
        self.bookmark = bookmark;
        self.speed_notches = 0.0;
    }

    /// Applies one tick of input. Any movement detaches the view from the bookmark or the scene's camera, starting at
    /// `current_view`.
    pub fn update(&mut self, current_view: View, input: &CameraInput, tick: Duration) {
        if input.pivot.is_none() {
            self.speed_notches = (self.speed_notches + input.wheel).clamp(-40.0, 20.0);
        }
        if !input.is_moving() {
            return;
        }
        self.bookmark = None;
        let view = self.view.get_or_insert(current_view);
        let seconds = tick.min(MAX_TICK).as_secs_f64();
        let base_speed = self.clearance.map_or(SPEED * self.scene_radius, |clearance| {
            (CLEARANCE_SPEED * clearance).max(MIN_SPEED * self.scene_radius)
        });
        let speed =
            base_speed * SPEED_PER_NOTCH.powf(self.speed_notches) * if input.boost { BOOST_FACTOR } else { 1.0 };
        let [right, up, forward] = view.axes();
        let [sideways, upwards, forwards] = input.movement;
        let ahead = if view.frustum.projection == Projection::Orthographic { 0.0 } else { forwards };
        if let Some(heading) = (sideways * right + upwards * view.up + ahead * forward).try_normalize(1e-9) {
            view.position += speed * seconds * heading;
        }

        let offset = input.pivot.map_or(forward * view.focus_distance, |pivot| pivot - view.position);
        let view_height = view.height_at(offset.dot(&forward).abs());
        view.position -= view_height * (input.pan[0] * right + input.pan[1] * up);
        let zoom = if input.pivot.is_some() { ZOOM_PER_NOTCH.powf(input.wheel) } else { 1.0 };
        if view.frustum.projection == Projection::Orthographic {
            // Coming closer would not enlarge anything, so flying forwards zooms too.
            let zoom = zoom * (-forwards * seconds).exp();
            view.frustum.height = Some((view_height * zoom).clamp(1e-9, 1e9));
        } else {
            view.position += offset * (1.0 - zoom);
        }

        let angle = if input.pivot.is_some() { ORBIT_ANGLE } else { view.fov.to_radians() };
        let [yaw, pitch] = [0, 1].map(|i| angle * (TURN_RATE * seconds * input.turn[i] + DRAG_RATE * input.drag[i]));
        if yaw != 0.0 || pitch != 0.0 {
            let polar_angle = forward.angle(&view.up);
            let tilt = Rotation3::from_axis_angle(
                &Unit::new_unchecked(right),
                polar_angle - (polar_angle - pitch).clamp(MIN_POLAR_ANGLE, PI - MIN_POLAR_ANGLE),
            );
            let rotation = Rotation3::from_axis_angle(&Unit::new_unchecked(view.up), -yaw) * tilt;
            view.forward = (rotation * forward).normalize();
            view.position = input.pivot.map_or(view.position, |pivot| pivot + rotation * (view.position - pivot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_second(input: &CameraInput, scene_radius: f64, ticks: u32) -> View {
        let view = View {
            position: Vector3::zeros(),
            forward: -Vector3::z(),
            up: Vector3::y(),
            fov: 90.0,
            aperture: 0.0,
            focus_distance: 1.0,
            frustum: Default::default(),
        };
        let mut controller = CameraController::new(scene_radius, None);
        (0..ticks).for_each(|_| controller.update(view, input, Duration::from_secs(1) / ticks));
        controller.view.unwrap()
    }

    #[test]
    fn speed_follows_the_scene_and_not_the_frame_rate() {
        let forwards = CameraInput { movement: [0.0, 0.0, 1.0], ..CameraInput::default() };
        for (scene_radius, ticks) in [(0.01, 5), (0.01, 200), (500.0, 5), (500.0, 200)] {
            assert!(
                (after_a_second(&forwards, scene_radius, ticks).position / scene_radius - SPEED * -Vector3::z()).norm()
                    < 1e-6
            );
        }
    }

    #[test]
    fn orbiting_keeps_the_pivot_centred_and_the_wheel_zooms_in() {
        let pivot = Vector3::new(0.0, 0.0, -4.0);
        let orbited =
            after_a_second(&CameraInput { drag: [0.1, -0.05], pivot: Some(pivot), ..CameraInput::default() }, 1.0, 5);
        assert!(
            (orbited.position + 4.0 * orbited.forward - pivot).norm() < 1e-9
                && orbited.position.x < -1.0
                && orbited.position.y > 1.0
        );
        let nearer = after_a_second(&CameraInput { wheel: 1.0, pivot: Some(pivot), ..CameraInput::default() }, 1.0, 5);
        assert!(((nearer.position - pivot).norm() - 4.0 * ZOOM_PER_NOTCH.powi(5)).abs() < 1e-9);
    }

    #[test]
    fn turning_follows_the_key_and_stops_at_the_pole() {
        assert!(after_a_second(&CameraInput { turn: [1.0, 0.0], ..CameraInput::default() }, 1.0, 60).forward.x > 0.7);
        let raised = after_a_second(&CameraInput { turn: [0.0, 1.0], ..CameraInput::default() }, 1.0, 60);
        assert!((raised.forward.angle(&raised.up) - MIN_POLAR_ANGLE).abs() < 1e-6 && raised.forward.z < 0.0);
    }
}
