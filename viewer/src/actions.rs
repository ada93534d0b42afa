//! User actions, and their keyboard shortcuts.

use crate::debug_views::ViewMode;
use crate::editor::DocumentOrigin;
use egui::{Modifiers, Pos2};
use minifb::Key;
use tandem_formats::document::DocPath;

#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    /// A node, and the material that was clicked on it, if any.
    Node(u32, Option<u32>),
    Light(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum DialogKind {
    Open,
    SaveAs,
    Sky,
}

#[derive(Clone)]
pub enum Action {
    Set(DocPath, String),
    Remove(DocPath),
    /// Sets a field of the camera.
    SetLens(&'static str, String),
    SetCameraToView,
    Undo,
    Redo,
    Revert,
    Save,
    ShowDialog(DialogKind),
    Open(DocumentOrigin),
    Screenshot,
    /// Starts a background render, or stops and saves the one that is running.
    BackgroundRender,
    Select(Option<Selection>),
    /// Selects what is at a point of the viewport, with coordinates from 0 to 1.
    SelectAt(Pos2),
    FocusAt(Pos2),
    FrameSelection,
    ResetView,
    GoInside,
    GoToBookmark(String),
    SetBookmark(String),
    PlayOrPause,
    Rewind,
    ToggleDevice(String),
    ToggleViewMode(ViewMode),
    Toggle(UiToggle),
    ScaleUi(f32),
    /// Closes the help, or deselects. Under `--no-panels` it then quits.
    Escape,
    Quit,
}

#[derive(Clone, Copy)]
pub enum UiToggle {
    Panels,
    Statistics,
    Help,
    Orbit,
    ClickToFocus,
}

pub const HELP: [(&str, &str); 23] = [
    ("Click", "Select, then drag an arrow to move it"),
    ("Ctrl+click", "Focus there"),
    ("Drag, arrows", "Look around, or orbit"),
    ("O", "Orbit or fly. Alt and a drag always orbit."),
    ("W A S D, Q E", "Move; down and up (Shift: faster)"),
    ("Middle drag", "Slide the view"),
    ("Wheel", "Set the speed, or in orbit go closer"),
    ("F", "Frame the selection, or everything"),
    ("I", "Go inside"),
    ("R, Home", "Back to the scene's camera"),
    ("1 to 9", "Go to a bookmark (Ctrl: set it)"),
    ("Space, Backspace", "Pause or play; rewind"),
    ("Ctrl+Z, Ctrl+Y", "Undo; redo"),
    ("Ctrl+O, Ctrl+S", "Open; save"),
    ("P, F12", "Save the picture as it is shown"),
    ("Shift+P", "Render a large snapshot in the background"),
    ("Tab", "Hide or show the panels"),
    ("F3", "Statistics and devices"),
    ("F4, F5", "Tint tiles by device; BVH heat map"),
    ("Ctrl+plus, minus", "Larger or smaller panels"),
    ("H, F1", "This list"),
    ("Esc", "Close this list, or deselect"),
    ("Ctrl+Q", "Quit"),
];

impl Action {
    pub fn from_key(key: Key, Modifiers { ctrl, shift, .. }: Modifiers) -> Option<Self> {
        let digit = (Key::Key1..=Key::Key9).contains(&key).then(|| (key as u32 - Key::Key0 as u32).to_string());
        Some(match (key, ctrl) {
            (_, true) if let Some(name) = digit => Self::SetBookmark(name),
            _ if let Some(name) = digit => Self::GoToBookmark(name),
            (Key::Z, true) if !shift => Self::Undo,
            (Key::Z | Key::Y, true) => Self::Redo,
            (Key::S, true) if shift => Self::ShowDialog(DialogKind::SaveAs),
            (Key::S, true) => Self::Save,
            (Key::O, true) => Self::ShowDialog(DialogKind::Open),
            (Key::Q, true) => Self::Quit,
            (Key::Equal | Key::NumPadPlus, true) => Self::ScaleUi(0.25),
            (Key::Minus | Key::NumPadMinus, true) => Self::ScaleUi(-0.25),
            (_, true) => return None,
            (Key::P | Key::F12, _) if shift => Self::BackgroundRender,
            (Key::P | Key::F12, _) => Self::Screenshot,
            (Key::R | Key::Home, _) => Self::ResetView,
            (Key::I, _) => Self::GoInside,
            (Key::F, _) => Self::FrameSelection,
            (Key::O, _) => Self::Toggle(UiToggle::Orbit),
            (Key::Space, _) => Self::PlayOrPause,
            (Key::Backspace, _) => Self::Rewind,
            (Key::Tab, _) => Self::Toggle(UiToggle::Panels),
            (Key::H | Key::F1, _) => Self::Toggle(UiToggle::Help),
            (Key::F3, _) => Self::Toggle(UiToggle::Statistics),
            (Key::F4, _) => Self::ToggleViewMode(ViewMode::DeviceTint),
            (Key::F5, _) => Self::ToggleViewMode(ViewMode::HeatMap),
            (Key::Escape, _) => Self::Escape,
            _ => return None,
        })
    }
}
