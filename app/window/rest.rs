//! Sleeping until the window has an event, which minifb cannot do: it only polls.

use minifb::Window;
use std::time::Duration;

/// So that Ctrl-C is noticed.
const LONGEST: Duration = Duration::from_millis(500);

#[cfg(all(unix, not(target_os = "macos")))]
pub use x11::Rest;

#[cfg(all(unix, not(target_os = "macos")))]
mod x11 {
    use super::*;
    use raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle};
    use x11_dl::xlib::{Display, ExposureMask, XWindowAttributes, Xlib};

    pub struct Rest(Option<Xlib>);

    fn handles(window: &Window) -> Option<(*mut Display, std::ffi::c_ulong)> {
        match (window.display_handle().ok()?.as_raw(), window.window_handle().ok()?.as_raw()) {
            (RawDisplayHandle::Xlib(display), RawWindowHandle::Xlib(own)) => {
                Some((display.display?.as_ptr().cast(), own.window))
            }
            _ => None,
        }
    }

    impl Rest {
        /// Also asks for an event when the window is uncovered, which minifb does not.
        pub fn new(window: &Window) -> Self {
            let xlib = Xlib::open().ok();
            if let Some((xlib, (display, own))) = xlib.as_ref().zip(handles(window)) {
                // SAFETY: the handles are of a live window, on the thread that owns it; the attributes are plain data.
                unsafe {
                    let mut attributes: XWindowAttributes = std::mem::zeroed();
                    if (xlib.XGetWindowAttributes)(display, own, &mut attributes) != 0 {
                        (xlib.XSelectInput)(display, own, attributes.your_event_mask | ExposureMask);
                    }
                }
            }
            Self(xlib)
        }

        /// Says whether the window may need to be painted again.
        pub fn wait(&self, window: &Window) -> bool {
            let Some((xlib, (display, _))) = self.0.as_ref().zip(handles(window)) else { return nap() };
            // SAFETY: the display is that of a live window, on the thread that owns it, and `poll` gets one entry.
            unsafe {
                let mut socket =
                    libc::pollfd { fd: (xlib.XConnectionNumber)(display), events: libc::POLLIN, revents: 0 };
                (xlib.XPending)(display) > 0 || libc::poll(&mut socket, 1, LONGEST.as_millis() as i32) > 0
            }
        }
    }
}

#[cfg(not(all(unix, not(target_os = "macos"))))]
pub struct Rest;

#[cfg(not(all(unix, not(target_os = "macos"))))]
impl Rest {
    pub fn new(_: &Window) -> Self {
        Self
    }

    pub fn wait(&self, _: &Window) -> bool {
        nap()
    }
}

/// Where there is nothing to wait on. Those systems keep a covered window's picture.
fn nap() -> bool {
    std::thread::sleep(LONGEST / 10);
    false
}
