//! User actions, and their keyboard shortcuts.

use crate::background_render::RenderRequest;
use crate::debug_views::ViewMode;
use crate::dialog::{Choice, DialogKind};
use crate::editor::DocumentOrigin;
use crate::edits::presets::Preset;
use crate::edits::{Addition, Delta, Surroundings, TextureChoice};
use crate::selection::Item;
use egui::{Modifiers, Pos2};
use minifb::Key;
use std::path::PathBuf;
use tandem_formats::document::DocPath;
use tandem_formats::edits::{Assignment, Studio};
use tandem_world::description::material::Slot;

#[derive(Clone)]
pub enum Action {
    Value(ValueEdit),
    Command(Command),
    Undo,
    Redo,
    Revert,
    Save,
    ShowDialog(DialogKind),
    FileChosen(DialogKind, Choice),
    Open(DocumentOrigin),
    Screenshot,
    /// Starts a large render of the view, or stops and saves the render that is running.
    Snapshot,
    Render(RenderRequest),
    CancelRender,
    Select(Item, SelectMode),
    /// Selects what is at a point of the viewport, with coordinates from 0 to 1.
    SelectAt(Pos2, SelectMode),
    ChooseMaterial(u32),
    SetClickMode(ClickMode),
    FrameSelection,
    ResetView,
    GoInside,
    GoToBookmark(String),
    PlayOrPause,
    Rewind,
    Seek(f64),
    ToggleDevice(String),
    ToggleViewMode(ViewMode),
    Toggle(UiToggle),
    NextGizmo,
    ScaleUi(f32),
    /// Closes what is open, or deselects. Under `--no-panels` it then quits.
    Escape,
    Quit,
}

/// An edit that a drag repeats, and that moves no item in the scene's text.
#[derive(Clone)]
pub enum ValueEdit {
    Set(DocPath, String),
    /// Sets a field of a node, or its key at the current time if it has keys.
    SetOrKey(DocPath, &'static str, String),
    /// Sets a field of the camera.
    SetLens(&'static str, String),
    /// Applies to the selection, as it was when the drag began.
    Transform(Delta),
    /// Makes the background follow the studio's ground and the sky.
    MatchBackground,
}

/// An edit that is one undo step. It waits until the displayed world matches the text. Most apply to the selection.
#[derive(Clone)]
pub enum Command {
    Remove(DocPath),
    Assign(Assignment),
    SetCameraToView,
    SetBookmark(String),
    FocusAt(Pos2),
    SetSky(PathBuf),
    Add(Addition),
    Import(PathBuf),
    /// The second half of an import, once the model has loaded.
    PlaceImport(Box<Surroundings>),
    Studio(Studio),
    Turntable(f64),
    Rename(String),
    Duplicate,
    Delete,
    Group,
    Reparent(Option<u32>),
    DropToFloor,
    AimLightAt(Pos2),
    PlaceHighlightAt(Pos2),
    KeySelection,
    KeyCamera,
    RemoveKeys,
    NewMaterial,
    AssignMaterial(String),
    MakeMaterialOwn,
    ApplyPreset(Preset),
    SetTexture(Slot, TextureChoice),
    RemoveUnusedMaterials,
}

impl From<Command> for Action {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}

impl From<ValueEdit> for Action {
    fn from(edit: ValueEdit) -> Self {
        Self::Value(edit)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SelectMode {
    Replace,
    /// Adds the item, or takes it out.
    Toggle,
}

/// What the next click in the viewport does.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ClickMode {
    #[default]
    Select,
    Focus,
    AimLight,
    PlaceHighlight,
}

#[derive(Clone, Copy)]
pub enum UiToggle {
    Panels,
    Statistics,
    Help,
    Orbit,
    RenderDialog,
    FrameGuide,
}

pub const HELP: [(&str, &str); 28] = [
    ("Click", "Select; again for a model's part (Shift: add)"),
    ("G", "Move, turn or scale the selection (Ctrl: snap)"),
    ("Ctrl+D, Delete", "Duplicate; delete"),
    ("Ctrl+G", "Group"),
    ("End", "Drop to the floor"),
    ("K, Shift+K", "Key the selection; key the camera"),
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
    ("Ctrl+N, O, I, S", "New; open; import; save"),
    ("Ctrl+R", "Render to a file"),
    ("P, F12", "Save the picture as it is shown"),
    ("Shift+P", "Render a large snapshot in the background"),
    ("Tab", "Hide or show the panels"),
    ("F3, F4, F5", "Statistics; tiles by device; BVH heat map"),
    ("Ctrl+plus, minus", "Larger or smaller panels"),
    ("H, F1", "This list"),
    ("Esc", "Close this list, or deselect"),
    ("Ctrl+Q", "Quit"),
];

impl Action {
    pub fn from_key(key: Key, Modifiers { ctrl, shift, .. }: Modifiers) -> Option<Self> {
        let digit = (Key::Key1..=Key::Key9).contains(&key).then(|| (key as u32 - Key::Key0 as u32).to_string());
        Some(match (key, ctrl) {
            (_, true) if let Some(name) = digit => Command::SetBookmark(name).into(),
            _ if let Some(name) = digit => Self::GoToBookmark(name),
            (Key::Z, true) if !shift => Self::Undo,
            (Key::Z | Key::Y, true) => Self::Redo,
            (Key::S, true) if shift => Self::ShowDialog(DialogKind::SaveAs),
            (Key::S, true) => Self::Save,
            (Key::O, true) => Self::ShowDialog(DialogKind::Open),
            (Key::I, true) => Self::ShowDialog(DialogKind::Import),
            (Key::N, true) => Self::Open(DocumentOrigin::New),
            (Key::R, true) => Self::Toggle(UiToggle::RenderDialog),
            (Key::D, true) => Command::Duplicate.into(),
            (Key::G, true) => Command::Group.into(),
            (Key::Q, true) => Self::Quit,
            (Key::Equal | Key::NumPadPlus, true) => Self::ScaleUi(0.25),
            (Key::Minus | Key::NumPadMinus, true) => Self::ScaleUi(-0.25),
            (_, true) => return None,
            (Key::P | Key::F12, _) if shift => Self::Snapshot,
            (Key::P | Key::F12, _) => Self::Screenshot,
            (Key::R | Key::Home, _) => Self::ResetView,
            (Key::G, _) => Self::NextGizmo,
            (Key::Delete, _) => Command::Delete.into(),
            (Key::End, _) => Command::DropToFloor.into(),
            (Key::K, _) if shift => Command::KeyCamera.into(),
            (Key::K, _) => Command::KeySelection.into(),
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
