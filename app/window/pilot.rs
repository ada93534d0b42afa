//! Flying the camera, or swinging it about a point.

use nalgebra::{Rotation3, Unit, Vector3};
use std::f64::consts::PI;
use std::time::Duration;
use tandem_world::{View, World};

/// In scene radii per second.
const SPEED: f64 = 0.4;
/// In clearances per second; and in radii, so that a camera that touches the ground can leave it.
const CLOSING: f64 = 1.5;
const LEAST_PACE: f64 = 3e-7;
const HURRY: f64 = 4.0;
const SPEED_PER_NOTCH: f64 = 1.25;
/// In fields of view: per second for a key, and per window height for a drag.
const TURN_RATE: f64 = 1.5;
const DRAG_RATE: f64 = 1.5;
/// Stands in for the field of view while it goes round, in radians.
const ORBIT_ANGLE: f64 = 2.0;
/// What is left of the way to the pivot.
const ZOOM_PER_NOTCH: f64 = 0.85;
/// The least angle between the view and `up`, in radians.
const POLE: f64 = 0.01;
/// A longer gap is a stall, not a wish to go far.
const LONGEST_TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Controls {
    /// Right, up and forward, each from -1 to 1.
    pub movement: [f64; 3],
    /// Right and up: from -1 to 1, and in window heights.
    pub turn: [f64; 2],
    pub drag: [f64; 2],
    /// Likewise: a drag that slides the view.
    pub slide: [f64; 2],
    /// If there is one, turning goes round it, and the wheel goes towards it.
    pub pivot: Option<Vector3<f64>>,
    pub wheel: f64,
    pub hurry: bool,
}

impl Controls {
    pub fn is_steering(&self) -> bool {
        let is_zooming = self.pivot.is_some() && self.wheel != 0.0;
        is_zooming
            || self.movement.iter().chain(&self.turn).chain(&self.drag).chain(&self.slide).any(|&amount| amount != 0.0)
    }
}

pub struct Pilot {
    /// `None` while it rides with the bookmark, or else with the scene's camera.
    view: Option<View>,
    /// Until it is steered away. With a view too, it is one that has just been set there, and is yet to be loaded.
    pub bookmark: Option<String>,
    radius: f64,
    /// If there is one, it sets the speed in place of the radius.
    pub clearance: Option<f64>,
    notches: f64,
}

impl Pilot {
    pub fn new(radius: f64, bookmark: Option<String>) -> Self {
        Self { view: None, bookmark, radius, clearance: None, notches: 0.0 }
    }

    /// `None` for the scene's camera.
    pub fn view(&self, world: &World) -> Option<View> {
        self.view.or_else(|| world.bookmark(self.bookmark.as_ref()?))
    }

    pub fn is_free(&self) -> bool {
        self.view.is_some()
    }

    /// From one world to the same one loaded anew, whose own cameras have those views.
    pub fn follow(&mut self, [old_world, new_world]: [&World; 2], [old, new]: [View; 2]) {
        self.radius = new_world.radius().into();
        if let Some(name) = &self.bookmark {
            let is_gone = new_world.bookmark(name).is_none();
            self.view = self.view(old_world).filter(|_| is_gone);
            self.bookmark.take_if(|_| is_gone);
        } else if let Some(view) = self.view.as_mut() {
            for (own, old, new) in [
                (&mut view.fov, old.fov, new.fov),
                (&mut view.aperture, old.aperture, new.aperture),
                (&mut view.focus_distance, old.focus_distance, new.focus_distance),
            ] {
                *own = if old == new { *own } else { new };
            }
        }
    }

    pub fn jump_to(&mut self, view: Option<View>, bookmark: Option<String>) {
        (self.view, self.bookmark, self.notches) = (view, bookmark, 0.0);
    }

    /// Steering takes over from the scene's camera or bookmark, which is at `riding`.
    pub fn fly(&mut self, riding: View, controls: &Controls, tick: Duration) {
        if controls.pivot.is_none() {
            self.notches = (self.notches + controls.wheel).clamp(-40.0, 20.0);
        }
        if !controls.is_steering() {
            return;
        }
        self.bookmark = None;
        let (view, seconds) = (self.view.get_or_insert(riding), tick.min(LONGEST_TICK).as_secs_f64());
        let pace = self.clearance.map_or(SPEED * self.radius, |it| (CLOSING * it).max(LEAST_PACE * self.radius));
        let speed = pace * SPEED_PER_NOTCH.powf(self.notches) * if controls.hurry { HURRY } else { 1.0 };
        let [right, up, forward] = view.axes();
        let [sideways, upwards, onwards] = controls.movement;
        if let Some(heading) = (sideways * right + upwards * view.up + onwards * forward).try_normalize(1e-9) {
            view.position += speed * seconds * heading;
        }

        let offset = controls.pivot.map_or(forward * view.focus_distance, |pivot| pivot - view.position);
        let reach = 2.0 * (0.5 * view.fov).to_radians().tan() * offset.dot(&forward).abs();
        view.position -= reach * (controls.slide[0] * right + controls.slide[1] * up);
        if controls.pivot.is_some() {
            view.position += offset * (1.0 - ZOOM_PER_NOTCH.powf(controls.wheel));
        }

        let angle = if controls.pivot.is_some() { ORBIT_ANGLE } else { view.fov.to_radians() };
        let [yaw, pitch] =
            [0, 1].map(|i| angle * (TURN_RATE * seconds * controls.turn[i] + DRAG_RATE * controls.drag[i]));
        if yaw != 0.0 || pitch != 0.0 {
            let from_up = forward.angle(&view.up);
            let tilt = Rotation3::from_axis_angle(
                &Unit::new_unchecked(right),
                from_up - (from_up - pitch).clamp(POLE, PI - POLE),
            );
            let turn = Rotation3::from_axis_angle(&Unit::new_unchecked(view.up), -yaw) * tilt;
            view.forward = (turn * forward).normalize();
            view.position = controls.pivot.map_or(view.position, |pivot| pivot + turn * (view.position - pivot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_second(controls: &Controls, radius: f64, ticks: u32) -> View {
        let view = View {
            position: Vector3::zeros(),
            forward: -Vector3::z(),
            up: Vector3::y(),
            fov: 90.0,
            aperture: 0.0,
            focus_distance: 1.0,
        };
        let mut pilot = Pilot::new(radius, None);
        (0..ticks).for_each(|_| pilot.fly(view, controls, Duration::from_secs(1) / ticks));
        pilot.view.unwrap()
    }

    #[test]
    fn speed_follows_the_scene_and_not_the_frame_rate() {
        let onwards = Controls { movement: [0.0, 0.0, 1.0], ..Controls::default() };
        for (radius, ticks) in [(0.01, 5), (0.01, 200), (500.0, 5), (500.0, 200)] {
            assert!((after_a_second(&onwards, radius, ticks).position / radius - SPEED * -Vector3::z()).norm() < 1e-6);
        }
    }

    #[test]
    fn an_orbit_keeps_its_pivot_in_view_and_the_wheel_closes_in() {
        let pivot = Vector3::new(0.0, 0.0, -4.0);
        let swung = after_a_second(&Controls { drag: [0.1, -0.05], pivot: Some(pivot), ..Controls::default() }, 1.0, 5);
        assert!(
            (swung.position + 4.0 * swung.forward - pivot).norm() < 1e-9
                && swung.position.x < -1.0
                && swung.position.y > 1.0
        );
        let nearer = after_a_second(&Controls { wheel: 1.0, pivot: Some(pivot), ..Controls::default() }, 1.0, 5);
        assert!(((nearer.position - pivot).norm() - 4.0 * ZOOM_PER_NOTCH.powi(5)).abs() < 1e-9);
    }

    #[test]
    fn turns_go_the_way_of_the_key_and_stop_at_the_pole() {
        assert!(after_a_second(&Controls { turn: [1.0, 0.0], ..Controls::default() }, 1.0, 60).forward.x > 0.7);
        let raised = after_a_second(&Controls { turn: [0.0, 1.0], ..Controls::default() }, 1.0, 60);
        assert!((raised.forward.angle(&raised.up) - POLE).abs() < 1e-6 && raised.forward.z < 0.0);
    }
}
