//! What minifb lacks: sleeping until an event arrives, catching a click that starts and ends within one tick, knowing
//! where a key is, and finding the display's scale. On Windows and macOS minifb names keys by their
//! place, and the system keeps a covered window's contents and scales it.

use minifb::{Key, Window};
use std::time::Duration;

/// The longest sleep, so that Ctrl-C and file changes are still noticed.
const MAX_WAIT: Duration = Duration::from_millis(500);

/// Assume an 8K screen when its size cannot be queried.
const FALLBACK_SCREEN_SIZE: [u32; 2] = [7680, 4320];

/// A mouse button event: the button, numbered from 1 as in X11, whether it is down, and the position in pixels.
pub type ButtonEvent = (u32, bool, [f32; 2]);

/// A key that goes by its place on the keyboard, whatever the layout.
pub struct PlacedKey {
    /// What a US layout has there.
    pub key: Key,
    /// What the user's layout has there.
    pub character: Option<char>,
    pub is_down: bool,
}

#[cfg_attr(all(unix, not(target_os = "macos")), path = "x11.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_os = "macos", path = "polled.rs")]
mod platform;

pub use platform::{Desktop, screen_size};

/// What minifb reports for one notch of the mouse wheel.
pub const WHEEL_NOTCH: f32 = if cfg!(windows) { 12.0 } else { 1.0 };

/// The fallback where there is no event source to wait on.
#[cfg(not(windows))]
fn sleep_briefly() -> bool {
    std::thread::sleep(MAX_WAIT / 25);
    false
}
