//! Flying the camera.

use nalgebra::{Rotation3, Unit};
use std::f64::consts::PI;
use std::time::Duration;
use tandem_world::View;

/// In scene radii per second.
const SPEED: f64 = 0.4;
const HURRY: f64 = 4.0;
const SPEED_PER_NOTCH: f64 = 1.25;
/// In fields of view: per second for a key, and per window height for a drag.
const TURN_RATE: f64 = 1.5;
const DRAG_RATE: f64 = 1.5;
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
    pub is_dragging: bool,
    pub wheel: f64,
    pub hurry: bool,
}

impl Controls {
    fn is_steering(&self) -> bool {
        self.movement.iter().chain(&self.turn).chain(&self.drag).any(|&amount| amount != 0.0)
    }

    /// Whether only an event can change them: a pointer that moves sends none.
    pub fn is_at_rest(&self) -> bool {
        !self.is_steering() && !self.is_dragging
    }
}

pub struct Pilot {
    /// `None` while it rides with the scene's camera.
    view: Option<View>,
    radius: f64,
    notches: f64,
}

impl Pilot {
    pub fn new(radius: f64) -> Self {
        Self { view: None, radius, notches: 0.0 }
    }

    pub fn view(&self) -> Option<View> {
        self.view
    }

    pub fn jump_to(&mut self, view: Option<View>) {
        (self.view, self.notches) = (view, 0.0);
    }

    /// Steering takes over from the scene's camera, which is at `riding`.
    pub fn fly(&mut self, riding: View, controls: &Controls, tick: Duration) {
        self.notches = (self.notches + controls.wheel).clamp(-40.0, 20.0);
        if !controls.is_steering() {
            return;
        }
        let (view, seconds) = (self.view.get_or_insert(riding), tick.min(LONGEST_TICK).as_secs_f64());
        let speed = SPEED * self.radius * SPEED_PER_NOTCH.powf(self.notches) * if controls.hurry { HURRY } else { 1.0 };
        let [right, _, forward] = view.axes();
        let [sideways, upwards, onwards] = controls.movement;
        if let Some(heading) = (sideways * right + upwards * view.up + onwards * forward).try_normalize(1e-9) {
            view.position += speed * seconds * heading;
        }

        let [yaw, pitch] = [0, 1]
            .map(|i| view.fov.to_radians() * (TURN_RATE * seconds * controls.turn[i] + DRAG_RATE * controls.drag[i]));
        if yaw != 0.0 || pitch != 0.0 {
            let from_up = forward.angle(&view.up);
            let tilt = Rotation3::from_axis_angle(
                &Unit::new_unchecked(right),
                from_up - (from_up - pitch).clamp(POLE, PI - POLE),
            );
            view.forward =
                (Rotation3::from_axis_angle(&Unit::new_unchecked(view.up), -yaw) * tilt * forward).normalize();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nalgebra::Vector3;

    fn after_a_second(controls: &Controls, radius: f64, ticks: u32) -> View {
        let view = View {
            position: Vector3::zeros(),
            forward: -Vector3::z(),
            up: Vector3::y(),
            fov: 90.0,
            aperture: 0.0,
            focus_distance: 1.0,
        };
        let mut pilot = Pilot::new(radius);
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
    fn turns_go_the_way_of_the_key_and_stop_at_the_pole() {
        assert!(after_a_second(&Controls { turn: [1.0, 0.0], ..Controls::default() }, 1.0, 60).forward.x > 0.7);
        let raised = after_a_second(&Controls { turn: [0.0, 1.0], ..Controls::default() }, 1.0, 60);
        assert!((raised.forward.angle(&raised.up) - POLE).abs() < 1e-6 && raised.forward.z < 0.0);
    }
}
