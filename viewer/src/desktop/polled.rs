//! The desktop on macOS, where input is polled.

use super::{ButtonEvent, FALLBACK_SCREEN_SIZE, PlacedKey, Window, sleep_briefly};

pub fn screen_size() -> [u32; 2] {
    FALLBACK_SCREEN_SIZE
}

pub struct Desktop;

impl Desktop {
    /// The system keeps a window within the screen by itself.
    pub fn new(_: &Window, _max_size: [u32; 2]) -> Self {
        Self
    }

    pub fn wait(&self, _: &Window) -> bool {
        sleep_briefly()
    }

    pub fn button_events(&self) -> Option<Vec<ButtonEvent>> {
        None
    }

    pub fn placed_keys(&self, _: &Window) -> Option<Vec<PlacedKey>> {
        None
    }

    pub fn scale(&self, _: &Window) -> f32 {
        1.0
    }
}
