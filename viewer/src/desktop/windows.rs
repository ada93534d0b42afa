//! The desktop on Windows.

use super::{ButtonEvent, FALLBACK_SCREEN_SIZE, MAX_WAIT, PlacedKey, Window};
use std::cell::{Cell, RefCell};
use windows_sys::Win32::Foundation::{HWND, LPARAM, LRESULT, WAIT_TIMEOUT, WPARAM};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{ReleaseCapture, SetCapture};
use windows_sys::Win32::UI::Shell::{DefSubclassProc, SetWindowSubclass};
use windows_sys::Win32::UI::WindowsAndMessaging::*;

/// The messages for pressing and for releasing each button, in the order of X11's numbers.
const BUTTON_MESSAGES: [[u32; 2]; 3] =
    [[WM_LBUTTONDOWN, WM_LBUTTONUP], [WM_MBUTTONDOWN, WM_MBUTTONUP], [WM_RBUTTONDOWN, WM_RBUTTONUP]];
/// `MK_LBUTTON | MK_RBUTTON | MK_MBUTTON`.
const HELD_BUTTONS: WPARAM = 0x13;

thread_local! {
    static BUTTON_EVENTS: RefCell<Vec<ButtonEvent>> = const { RefCell::new(Vec::new()) };
    static POINTER: Cell<[f32; 2]> = const { Cell::new([0.0; 2]) };
}

/// Sees each of the window's messages before minifb does.
unsafe extern "system" fn record_button_event(
    window: HWND,
    message: u32,
    held: WPARAM,
    position: LPARAM,
    _: usize,
    _: usize,
) -> LRESULT {
    if (WM_MOUSEMOVE..=WM_MBUTTONUP).contains(&message) {
        POINTER.set([position as i16, (position >> 16) as i16].map(f32::from));
    }
    // After Alt+Tab during a drag, the release goes to another window.
    if message == WM_CAPTURECHANGED && position != window as LPARAM {
        BUTTON_EVENTS.with_borrow_mut(|events| events.extend((1..=3).map(|button| (button, false, POINTER.get()))));
    }
    if let Some((button, [press, _])) = (1..).zip(BUTTON_MESSAGES).find(|(_, messages)| messages.contains(&message)) {
        BUTTON_EVENTS.with_borrow_mut(|events| events.push((button, message == press, POINTER.get())));
        // Without the capture, a drag that ends outside the window would never end.
        // SAFETY: the window is alive, and belongs to this thread.
        unsafe {
            if held & HELD_BUTTONS == 0 {
                ReleaseCapture();
            } else {
                SetCapture(window);
            }
        }
    }
    // SAFETY: these are the system's arguments, unchanged.
    unsafe { DefSubclassProc(window, message, held, position) }
}

/// The system keeps a window within the screen by itself.
pub fn screen_size() -> [u32; 2] {
    FALLBACK_SCREEN_SIZE
}

pub struct Desktop {
    records_buttons: bool,
}

impl Desktop {
    pub fn new(window: &Window, _max_size: [u32; 2]) -> Self {
        // SAFETY: the handle is that of a live window of this thread, and the function is static.
        let result = unsafe { SetWindowSubclass(window.get_window_handle().cast(), Some(record_button_event), 0, 0) };
        Self { records_buttons: result != 0 }
    }

    /// Sleeps until a message arrives, for up to `MAX_WAIT`. Returns whether one has.
    pub fn wait(&self, _: &Window) -> bool {
        let timeout = MAX_WAIT.as_millis() as u32;
        // SAFETY: there are no handles to wait for.
        unsafe {
            MsgWaitForMultipleObjectsEx(0, std::ptr::null(), timeout, QS_ALLINPUT, MWMO_INPUTAVAILABLE) != WAIT_TIMEOUT
        }
    }

    /// Returns the button events since the last call, or `None` if the buttons have to be polled.
    pub fn button_events(&self) -> Option<Vec<ButtonEvent>> {
        self.records_buttons.then(|| BUTTON_EVENTS.take())
    }

    pub fn placed_keys(&self, _: &Window) -> Option<Vec<PlacedKey>> {
        None
    }

    pub fn scale(&self, _: &Window) -> f32 {
        1.0
    }
}
