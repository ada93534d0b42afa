//! Translates minifb's keyboard and mouse input into egui events and, while no text is being typed, into shortcuts and
//! held keys.

use crate::desktop::{ButtonEvent, Desktop, PlacedKey};
use egui::{Event, Modifiers, MouseWheelUnit, PointerButton, Pos2, TouchPhase, vec2};
use minifb::{InputCallback, Key, MouseButton, MouseMode, Window};
use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, Sender, channel};

const BUTTONS: [(MouseButton, PointerButton); 3] = [
    (MouseButton::Left, PointerButton::Primary),
    (MouseButton::Middle, PointerButton::Middle),
    (MouseButton::Right, PointerButton::Secondary),
];

const MOVEMENT_KEYS: [Key; 6] = [Key::W, Key::A, Key::S, Key::D, Key::Q, Key::E];

/// The keyboard and mouse state. Keys arrive by callback, since polling misses a key that is pressed and released
/// within one tick.
pub struct Input {
    key_events: Receiver<KeyEvent>,
    held: HashSet<Key>,
    /// Keys that were pressed with Ctrl. They never move the camera, even if Ctrl is released first.
    chorded: HashSet<Key>,
    /// The keys that are down and go by their place, each with whether it was pressed with Ctrl.
    held_by_place: HashMap<Key, bool>,
    had_focus: bool,
    pointer: Option<Pos2>,
    buttons: [bool; 3],
    /// Wheel movement since the last read, in notches.
    pub wheel: f32,
}

/// The input of one tick.
#[derive(Default)]
pub struct InputFrame {
    pub events: Vec<Event>,
    /// The keys that were pressed, without auto-repeats.
    pub shortcuts: Vec<(Key, Modifiers)>,
    /// The keys that are down, or were at any time during the tick, without Ctrl.
    pub held: HashSet<Key>,
    pub modifiers: Modifiers,
    pub wheel: f32,
    /// The number of keys that were released.
    pub key_releases: usize,
}

enum KeyEvent {
    Key(Key, bool),
    Text(char),
}

struct KeyForwarder(Sender<KeyEvent>);

impl InputCallback for KeyForwarder {
    fn add_char(&mut self, code: u32) {
        if let Some(character) = char::from_u32(code)
            && !character.is_control()
        {
            let _ = self.0.send(KeyEvent::Text(character));
        }
    }

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        let _ = self.0.send(KeyEvent::Key(key, is_down));
    }
}

impl Input {
    pub fn attach(window: &mut Window) -> Self {
        let (sender, key_events) = channel();
        window.set_input_callback(Box::new(KeyForwarder(sender)));
        Self {
            key_events,
            held: HashSet::new(),
            chorded: HashSet::new(),
            held_by_place: HashMap::new(),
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
        let shift = is_held(&[Key::LeftShift, Key::RightShift]);
        let alt = is_held(&[Key::LeftAlt]);
        Modifiers { alt, ctrl, shift, mac_cmd: false, command: ctrl }
    }

    /// Returns the input since the last call. `scale` is in pixels per point.
    pub fn read(&mut self, window: &mut Window, desktop: &Desktop, scale: f32, is_typing: bool) -> InputFrame {
        let held_before = self.held.clone();
        let mut input = InputFrame::default();
        let mut has_had_ctrl = self.modifiers().ctrl;
        while let Ok(event) = self.key_events.try_recv() {
            let modifiers = self.modifiers();
            has_had_ctrl |= modifiers.ctrl;
            match event {
                KeyEvent::Text(character) if is_typing && !modifiers.ctrl => {
                    input.events.push(Event::Text(character.into()))
                }
                KeyEvent::Text(_) => {}
                KeyEvent::Key(key, pressed) => {
                    let is_fresh_press = pressed && self.held.insert(key) && !held_before.contains(&key);
                    if is_fresh_press && modifiers.ctrl {
                        self.chorded.insert(key);
                    }
                    if !pressed {
                        self.held.remove(&key);
                        input.key_releases += 1;
                    }
                    if is_typing && let Some(key) = egui::Key::from_name(&format!("{key:?}")) {
                        input.events.push(Event::Key { key, physical_key: None, pressed, repeat: false, modifiers });
                    }
                    // Ctrl+S and Ctrl+Q still work while typing. They first commit the text, by a synthetic Enter.
                    let ends_typing = is_fresh_press && is_typing && modifiers.ctrl && matches!(key, Key::S | Key::Q);
                    if ends_typing {
                        let key = egui::Key::Enter;
                        let modifiers = Modifiers::NONE;
                        for pressed in [true, false] {
                            input.events.push(Event::Key {
                                key,
                                physical_key: None,
                                pressed,
                                repeat: false,
                                modifiers,
                            });
                        }
                    }
                    if ends_typing || (is_fresh_press && !is_typing) {
                        input.shortcuts.push((key, modifiers));
                        if !modifiers.ctrl {
                            input.held.insert(key);
                        }
                    }
                }
            }
        }
        // After a loss of focus, the key releases go to another window.
        if std::mem::replace(&mut self.had_focus, window.is_active()) && !self.had_focus {
            self.held.clear();
            self.held_by_place.clear();
        }
        input.modifiers = self.modifiers();
        input.wheel = std::mem::take(&mut self.wheel);
        self.chorded.retain(|key| self.held.contains(key));
        if !is_typing && !input.modifiers.ctrl {
            input.held.extend(self.held.difference(&self.chorded));
        }
        if let Some(placed_keys) = desktop.placed_keys(window) {
            self.apply_places(&placed_keys, has_had_ctrl, is_typing, &mut input);
        }
        self.read_mouse(window, desktop.button_events(), scale, &mut input);
        input
    }

    /// Replaces the movement keys and the digits of the layout with those at their places on a US keyboard. Shortcuts
    /// with Ctrl and a letter stay as they are labelled.
    fn apply_places(&mut self, events: &[PlacedKey], has_ctrl: bool, is_typing: bool, input: &mut InputFrame) {
        input.held.retain(|key| !MOVEMENT_KEYS.contains(key));
        for &PlacedKey { key, character, is_down } in events {
            if !is_down {
                self.held_by_place.remove(&key);
                continue;
            }
            let is_repeat = self.held_by_place.contains_key(&key);
            self.held_by_place.entry(key).or_insert(has_ctrl);
            if is_repeat || is_typing {
                continue;
            }
            if !MOVEMENT_KEYS.contains(&key) {
                // AZERTY has other characters there, one of which is the minus.
                if !character.is_some_and(|character| character.is_ascii_digit()) {
                    input.shortcuts.retain(|&(other, _)| character != Some('-') || other != Key::Minus);
                    input.shortcuts.push((key, Modifiers { ctrl: has_ctrl, ..input.modifiers }));
                }
            } else if !has_ctrl {
                // On Dvorak and Colemak, a movement key may carry the letter of a shortcut.
                let letter = character.map(|character| character.to_ascii_uppercase().to_string());
                input.shortcuts.retain(|(other, _)| Some(format!("{other:?}")) != letter);
                input.held.insert(key);
            }
        }
        if !is_typing && !input.modifiers.ctrl {
            input.held.extend(self.held_by_place.iter().filter(|&(_, &is_chord)| !is_chord).map(|(&key, _)| key));
        }
    }

    fn move_pointer(&mut self, [x, y]: [f32; 2], scale: f32, events: &mut Vec<Event>) -> Pos2 {
        let pos = Pos2::new(x / scale, y / scale);
        if self.pointer.replace(pos) != Some(pos) {
            events.push(Event::PointerMoved(pos));
        }
        pos
    }

    fn read_mouse(
        &mut self,
        window: &Window,
        button_events: Option<Vec<ButtonEvent>>,
        scale: f32,
        input: &mut InputFrame,
    ) {
        let InputFrame { events, modifiers, wheel, .. } = input;
        let pointer = window.get_unscaled_mouse_pos(MouseMode::Pass).map(|(x, y)| [x, y]);
        let polled = (1..)
            .zip(BUTTONS)
            .filter_map(|(number, (button, _))| Some((number, window.get_mouse_down(button), pointer?)));
        let button_events = button_events.unwrap_or_else(|| polled.collect());
        for (number, pressed, position) in button_events.into_iter().filter(|event| (1..=3).contains(&event.0)) {
            let pos = self.move_pointer(position, scale, events);
            let index = number as usize - 1;
            if std::mem::replace(&mut self.buttons[index], pressed) != pressed {
                events.push(Event::PointerButton { pos, button: BUTTONS[index].1, pressed, modifiers: *modifiers });
            }
        }
        if let Some(position) = pointer {
            self.move_pointer(position, scale, events);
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
