//! From minifb's keys and mouse to egui's events, and to shortcuts and held keys while no text is being typed.

use super::desktop::Press;
use egui::{Event, Modifiers, MouseWheelUnit, PointerButton, Pos2, TouchPhase, vec2};
use minifb::{InputCallback, Key, MouseButton, MouseMode, Window};
use std::collections::HashSet;
use std::sync::mpsc::{Receiver, Sender, channel};

const BUTTONS: [(MouseButton, PointerButton); 3] = [
    (MouseButton::Left, PointerButton::Primary),
    (MouseButton::Middle, PointerButton::Middle),
    (MouseButton::Right, PointerButton::Secondary),
];

/// Keys come by callback, since polling misses one that goes down and up within a tick.
pub struct Input {
    strokes: Receiver<Stroke>,
    held: HashSet<Key>,
    /// Those that went down with Ctrl. They move nothing, even if that is let go first.
    chorded: HashSet<Key>,
    had_focus: bool,
    pointer: Option<Pos2>,
    buttons: [bool; 3],
    /// In notches, since it was last read.
    pub wheel: f32,
}

#[derive(Default)]
pub struct Reading {
    pub events: Vec<Event>,
    /// The keys that went down, without auto-repeats.
    pub shortcuts: Vec<(Key, Modifiers)>,
    /// Those that are down, or were at some time since the last reading, with no Ctrl.
    pub held: HashSet<Key>,
    pub modifiers: Modifiers,
    pub wheel: f32,
}

enum Stroke {
    Key(Key, bool),
    Text(char),
}

struct Forwarder(Sender<Stroke>);

impl InputCallback for Forwarder {
    fn add_char(&mut self, code: u32) {
        let _ = char::from_u32(code).filter(|it| !it.is_control()).map(|it| self.0.send(Stroke::Text(it)));
    }

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        let _ = self.0.send(Stroke::Key(key, is_down));
    }
}

impl Input {
    pub fn attach(window: &mut Window) -> Self {
        let (sender, strokes) = channel();
        window.set_input_callback(Box::new(Forwarder(sender)));
        Self {
            strokes,
            held: HashSet::new(),
            chorded: HashSet::new(),
            had_focus: false,
            pointer: None,
            buttons: Default::default(),
            wheel: 0.0,
        }
    }

    fn modifiers(&self) -> Modifiers {
        let is_held = |keys: &[Key]| keys.iter().any(|key| self.held.contains(key));
        let ctrl = is_held(&[Key::LeftCtrl, Key::RightCtrl])
            || (cfg!(target_os = "macos") && is_held(&[Key::LeftSuper, Key::RightSuper]));
        let (shift, alt) = (is_held(&[Key::LeftShift, Key::RightShift]), is_held(&[Key::LeftAlt]));
        Modifiers { alt, ctrl, shift, mac_cmd: false, command: ctrl }
    }

    /// `scale` is in pixels to a point.
    pub fn read(&mut self, window: &mut Window, presses: Option<Vec<Press>>, scale: f32, is_typing: bool) -> Reading {
        let (held_before, mut reading) = (self.held.clone(), Reading::default());
        while let Ok(stroke) = self.strokes.try_recv() {
            let modifiers = self.modifiers();
            match stroke {
                Stroke::Text(letter) if is_typing && !modifiers.ctrl => reading.events.push(Event::Text(letter.into())),
                Stroke::Text(_) => {}
                Stroke::Key(key, pressed) => {
                    let is_new = pressed && self.held.insert(key) && !held_before.contains(&key);
                    self.chorded.extend((is_new && modifiers.ctrl).then_some(key));
                    if !pressed {
                        self.held.remove(&key);
                    }
                    if let (true, Some(key)) = (is_typing, egui::Key::from_name(&format!("{key:?}"))) {
                        reading.events.push(Event::Key { key, physical_key: None, pressed, repeat: false, modifiers });
                    }
                    // While typing, Ctrl+S and Ctrl+Q still work, and first enter what was typed.
                    let ends_typing = is_new && is_typing && modifiers.ctrl && matches!(key, Key::S | Key::Q);
                    for pressed in [true, false].into_iter().filter(|_| ends_typing) {
                        let (key, modifiers) = (egui::Key::Enter, Modifiers::NONE);
                        reading.events.push(Event::Key { key, physical_key: None, pressed, repeat: false, modifiers });
                    }
                    if ends_typing || (is_new && !is_typing) {
                        reading.shortcuts.push((key, modifiers));
                        reading.held.extend((!modifiers.ctrl).then_some(key));
                    }
                }
            }
        }
        // Their releases will go to another window.
        if std::mem::replace(&mut self.had_focus, window.is_active()) && !self.had_focus {
            self.held.clear();
        }
        (reading.modifiers, reading.wheel) = (self.modifiers(), std::mem::take(&mut self.wheel));
        self.chorded.retain(|key| self.held.contains(key));
        reading.held.extend(self.held.difference(&self.chorded).filter(|_| !is_typing && !reading.modifiers.ctrl));
        self.read_mouse(window, presses, scale, &mut reading);
        reading
    }

    fn move_pointer(&mut self, [x, y]: [f32; 2], scale: f32, events: &mut Vec<Event>) -> Pos2 {
        let pos = Pos2::new(x / scale, y / scale);
        if self.pointer.replace(pos) != Some(pos) {
            events.push(Event::PointerMoved(pos));
        }
        pos
    }

    fn read_mouse(&mut self, window: &Window, presses: Option<Vec<Press>>, scale: f32, reading: &mut Reading) {
        let Reading { events, modifiers, wheel, .. } = reading;
        let now = window.get_unscaled_mouse_pos(MouseMode::Pass).map(|(x, y)| [x, y]);
        let polled =
            (1..).zip(BUTTONS).filter_map(|(number, (button, _))| Some((number, window.get_mouse_down(button), now?)));
        let presses = presses.unwrap_or_else(|| polled.collect());
        for (number, pressed, place) in presses.into_iter().filter(|press| (1..=3).contains(&press.0)) {
            let (pos, at) = (self.move_pointer(place, scale, events), number as usize - 1);
            if std::mem::replace(&mut self.buttons[at], pressed) != pressed {
                events.push(Event::PointerButton { pos, button: BUTTONS[at].1, pressed, modifiers: *modifiers });
            }
        }
        if let Some(place) = now {
            self.move_pointer(place, scale, events);
        }
        if *wheel != 0.0 {
            events.push(Event::MouseWheel {
                unit: MouseWheelUnit::Line,
                delta: vec2(0.0, *wheel),
                phase: TouchPhase::Move,
                modifiers: *modifiers,
            });
        }
    }
}
