//! Which parts of the UI are shown, and what the panels ask of the app.

use crate::actions::{Action, UiToggle};
use crate::debug_views::ViewMode;
use egui::{Rect, Vec2};

/// The panels' sizes, in points.
pub const SIDE_WIDTH: f32 = 290.0;
pub const MENU_HEIGHT: f32 = 22.0;

pub struct UiState {
    pub has_panels: bool,
    pub has_statistics: bool,
    pub has_help: bool,
    pub is_orbiting: bool,
    /// The next click sets the focus distance.
    pub is_focusing: bool,
    pub view_mode: ViewMode,
    /// The size of a background render, as a multiple of the viewport's.
    pub background_render_scale: u32,
    pub background_render_spp: u32,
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
            is_orbiting: false,
            is_focusing: false,
            view_mode: ViewMode::default(),
            background_render_scale: 3,
            background_render_spp: 128,
        }
    }

    pub fn toggle_mut(&mut self, toggle: UiToggle) -> &mut bool {
        match toggle {
            UiToggle::Panels => &mut self.has_panels,
            UiToggle::Statistics => &mut self.has_statistics,
            UiToggle::Help => &mut self.has_help,
            UiToggle::Orbit => &mut self.is_orbiting,
            UiToggle::ClickToFocus => &mut self.is_focusing,
        }
    }

    /// Returns the size of a window that fits the panels and an image of this size.
    pub fn window_size_for(&self, [width, height]: [u32; 2], scale: f32) -> [u32; 2] {
        let scale = if self.has_panels { scale } else { 0.0 };
        [width + (SIDE_WIDTH * scale) as u32, height + (MENU_HEIGHT * scale) as u32]
    }

    /// Whether anything is visible that may change with every frame.
    pub fn shows_live_stats(&self) -> bool {
        self.has_panels || self.has_statistics
    }
}
