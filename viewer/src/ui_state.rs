//! Which parts of the UI are shown, and what the panels ask of the app.

use crate::actions::{Action, ClickMode, UiToggle};
use crate::debug_views::ViewMode;
use crate::outline_tree::OutlineTree;
use crate::previews::{PresetPreviews, Thumbnails};
use crate::selection::Item;
use egui::{Rect, Vec2};
use tandem_api::Layer;

/// The panels' sizes, in points.
pub const SIDE_WIDTH: f32 = 310.0;
pub const MENU_HEIGHT: f32 = 22.0;
pub const TIMELINE_HEIGHT: f32 = 26.0;

pub struct UiState {
    pub has_panels: bool,
    pub has_statistics: bool,
    pub has_help: bool,
    pub has_render_dialog: bool,
    /// Whether the viewport has the shape of the scene's picture.
    pub has_frame_guide: bool,
    pub is_orbiting: bool,
    pub click_mode: ClickMode,
    pub view_mode: ViewMode,
    /// Pixels per point.
    pub scale: f32,
    pub tab: Tab,
    pub gizmo: Gizmo,
    pub is_snapping: bool,
    pub outline: OutlineTree,
    /// The selected item that the outliner has last scrolled to.
    pub revealed: Option<Item>,
    /// In seconds. The timeline is longer if the scene's animation is.
    pub min_timeline_length: f64,
    pub turntable_seconds: f64,
    pub render_form: RenderForm,
    pub previews: Option<PresetPreviews>,
    pub thumbnails: Thumbnails,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Object,
    Material,
    Lighting,
    Camera,
    Film,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gizmo {
    Move,
    Turn,
    Scale,
}

impl Gizmo {
    pub fn next(self) -> Self {
        match self {
            Self::Move => Self::Turn,
            Self::Turn => Self::Scale,
            Self::Scale => Self::Move,
        }
    }
}

/// The fields of the render dialog that are not in the scene.
pub struct RenderForm {
    /// Empty for the default name.
    pub file: String,
    pub is_timed: bool,
    pub seconds: f64,
    pub denoise: bool,
    pub layers: Vec<Layer>,
    pub is_animation: bool,
}

/// What one layout of the panels asks the app to do.
#[derive(Default)]
pub struct UiOutput {
    pub actions: Vec<Action>,
    /// The area that the panels leave for the image, if they were laid out.
    pub viewport: Option<Rect>,
    /// Drags that turn and pan the camera, in viewport heights.
    pub drag: Vec2,
    pub pan: Vec2,
    pub is_over_viewport: bool,
    /// The panels were laid out with no button down and no text being typed, so any gesture has ended.
    pub is_released: bool,
}

impl UiState {
    pub fn new(has_panels: bool) -> Self {
        Self {
            has_panels,
            has_statistics: false,
            has_help: false,
            has_render_dialog: false,
            has_frame_guide: false,
            is_orbiting: false,
            click_mode: ClickMode::default(),
            view_mode: ViewMode::default(),
            scale: 1.0,
            tab: Tab::Object,
            gizmo: Gizmo::Move,
            is_snapping: false,
            outline: OutlineTree::default(),
            revealed: None,
            min_timeline_length: 4.0,
            turntable_seconds: 4.0,
            render_form: RenderForm {
                file: String::new(),
                is_timed: false,
                seconds: 30.0,
                denoise: true,
                layers: Vec::new(),
                is_animation: false,
            },
            previews: None,
            thumbnails: Thumbnails::default(),
        }
    }

    pub fn toggle_mut(&mut self, toggle: UiToggle) -> &mut bool {
        match toggle {
            UiToggle::Panels => &mut self.has_panels,
            UiToggle::Statistics => &mut self.has_statistics,
            UiToggle::Help => &mut self.has_help,
            UiToggle::Orbit => &mut self.is_orbiting,
            UiToggle::RenderDialog => &mut self.has_render_dialog,
            UiToggle::FrameGuide => &mut self.has_frame_guide,
        }
    }

    /// Returns the size of a window that fits the panels and an image of this size.
    pub fn window_size_for(&self, [width, height]: [u32; 2], scale: f32) -> [u32; 2] {
        let scale = if self.has_panels { scale } else { 0.0 };
        [width + (SIDE_WIDTH * scale) as u32, height + ((MENU_HEIGHT + TIMELINE_HEIGHT) * scale) as u32]
    }

    /// Whether anything is visible that may change with every frame.
    pub fn shows_live_stats(&self) -> bool {
        self.has_panels || self.has_statistics
    }
}
