//! From keys and the mouse to [`Controls`].

use super::pilot::Controls;
use minifb::{InputCallback, Key, MouseButton, MouseMode, Window};
use std::collections::HashSet;
use std::sync::mpsc::{Receiver, Sender, channel};

/// Keys come by callback, since polling misses one that goes down and up within a tick.
pub struct Input {
    events: Receiver<(Key, bool)>,
    held: HashSet<Key>,
    had_focus: bool,
    dragged_from: Option<(f32, f32)>,
}

struct Forwarder(Sender<(Key, bool)>);

impl InputCallback for Forwarder {
    fn add_char(&mut self, _: u32) {}

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        let _ = self.0.send((key, is_down));
    }
}

impl Input {
    pub fn attach(window: &mut Window) -> Self {
        let (sender, events) = channel();
        window.set_input_callback(Box::new(Forwarder(sender)));
        Self { events, held: HashSet::new(), had_focus: false, dragged_from: None }
    }

    /// The keys that went down since the last call, without auto-repeats, and the state of the controls.
    pub fn read(&mut self, window: &mut Window) -> (Vec<Key>, Controls) {
        let (held_before, mut pressed) = (self.held.clone(), Vec::new());
        for (key, is_down) in self.events.try_iter() {
            if !is_down {
                self.held.remove(&key);
            } else if self.held.insert(key) && !held_before.contains(&key) {
                pressed.push(key);
            }
        }
        // Their releases will go to another window.
        if std::mem::replace(&mut self.had_focus, window.is_active()) && !self.had_focus {
            self.held.clear();
        }

        let is_down = |key| self.held.contains(&key) || pressed.contains(&key);
        let axis = |less, more| f64::from(is_down(more)) - f64::from(is_down(less));
        let is_dragging =
            [MouseButton::Left, MouseButton::Right].into_iter().any(|button| window.get_mouse_down(button));
        let pointer = window.get_unscaled_mouse_pos(MouseMode::Pass).filter(|_| is_dragging);
        let height = window.get_size().1.max(1) as f64;
        let drag = std::mem::replace(&mut self.dragged_from, pointer).zip(pointer);
        let controls = Controls {
            movement: [axis(Key::A, Key::D), axis(Key::Q, Key::E), axis(Key::S, Key::W)],
            turn: [axis(Key::Left, Key::Right), axis(Key::Down, Key::Up)],
            drag: drag
                .map_or([0.0; 2], |(from, to)| [f64::from(to.0 - from.0) / height, f64::from(from.1 - to.1) / height]),
            is_dragging,
            wheel: window.get_scroll_wheel().map_or(0.0, |(_, notches)| notches.clamp(-1.0, 1.0).into()),
            hurry: is_down(Key::LeftShift) || is_down(Key::RightShift),
        };
        (pressed, controls)
    }
}
