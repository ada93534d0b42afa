//! The desktop on X11.

use super::{ButtonEvent, FALLBACK_SCREEN_SIZE, Key, MAX_WAIT, PlacedKey, Window, sleep_briefly};
use raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle};
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_ulong};
use x11_dl::xlib::*;

type Decoder = unsafe extern "C" fn(*mut Display, *mut XEvent, *mut xEvent) -> c_int;

/// The keys that go by their place, with the codes that X servers give them on a PC keyboard.
const PLACED_KEYS: [(u32, Key); 15] = {
    use Key::*;
    [
        (24, Q),
        (25, W),
        (26, E),
        (38, A),
        (39, S),
        (40, D),
        (10, Key1),
        (11, Key2),
        (12, Key3),
        (13, Key4),
        (14, Key5),
        (15, Key6),
        (16, Key7),
        (17, Key8),
        (18, Key9),
    ]
};
/// A server that has the space bar elsewhere has other codes altogether.
const SPACE_CODE: u32 = 65;

thread_local! {
    /// Each key's code, and whether it is down.
    static KEY_EVENTS: RefCell<Vec<(u32, bool)>> = const { RefCell::new(Vec::new()) };
    /// Xlib's default wire-to-event decoder, which is the same for all core events.
    static DECODER: Cell<Option<Decoder>> = const { Cell::new(None) };
    static MAX_SIZE: Cell<[u32; 2]> = const { Cell::new(FALLBACK_SCREEN_SIZE) };
    static BUTTON_EVENTS: RefCell<Vec<ButtonEvent>> = const { RefCell::new(Vec::new()) };
}

/// Records each button event as Xlib decodes it. Peeking at the queue would miss those that arrive while minifb
/// paints.
unsafe extern "C" fn record_button_event(display: *mut Display, event: *mut XEvent, wire: *mut xEvent) -> c_int {
    // SAFETY: these are Xlib's arguments for its decoder, which makes a whole button event if it succeeds.
    unsafe {
        let is_decoded = DECODER.get().map_or(False, |decode| decode(display, event, wire));
        if is_decoded != False {
            let XButtonEvent { type_, button, x, y, .. } = (*event).button;
            BUTTON_EVENTS.with_borrow_mut(|button_events| {
                button_events.push((button, type_ == ButtonPress, [x as f32, y as f32]))
            });
        }
        is_decoded
    }
}

/// Records each key's code, which minifb drops.
unsafe extern "C" fn record_key_event(display: *mut Display, event: *mut XEvent, wire: *mut xEvent) -> c_int {
    // SAFETY: these are Xlib's arguments for its decoder, which makes a whole key event if it succeeds.
    unsafe {
        let is_decoded = DECODER.get().map_or(False, |decode| decode(display, event, wire));
        if is_decoded != False {
            let XKeyEvent { type_, keycode, .. } = (*event).key;
            KEY_EVENTS.with_borrow_mut(|key_events| key_events.push((keycode, type_ == KeyPress)));
        }
        is_decoded
    }
}

/// Clamps resize events to `MAX_SIZE`, because minifb allocates a buffer of whatever size it is given.
unsafe extern "C" fn limit_size(display: *mut Display, event: *mut XEvent, wire: *mut xEvent) -> c_int {
    // SAFETY: these are Xlib's arguments for its decoder, which makes a whole configure event if it succeeds.
    unsafe {
        let is_decoded = DECODER.get().map_or(False, |decode| decode(display, event, wire));
        if is_decoded != False {
            let [max_width, max_height] = MAX_SIZE.get().map(|side| side as c_int);
            let configure = &mut (*event).configure;
            configure.width = configure.width.min(max_width);
            configure.height = configure.height.min(max_height);
        }
        is_decoded
    }
}

/// Returns the size of the screen in pixels, across all monitors.
pub fn screen_size() -> [u32; 2] {
    let Ok(xlib) = Xlib::open() else { return FALLBACK_SCREEN_SIZE };
    // SAFETY: the display is checked for null, and is used only until it is closed.
    unsafe {
        // minifb calls this too, and it must come before any other call.
        (xlib.XInitThreads)();
        let display = (xlib.XOpenDisplay)(std::ptr::null());
        if display.is_null() {
            return FALLBACK_SCREEN_SIZE;
        }
        let screen = (xlib.XDefaultScreen)(display);
        let size = [(xlib.XDisplayWidth)(display, screen), (xlib.XDisplayHeight)(display, screen)];
        (xlib.XCloseDisplay)(display);
        size.map(|side| side as u32)
    }
}

pub struct Desktop(Option<Xlib>);

impl Desktop {
    /// Subscribes to expose and pointer motion events, sets the window's class, and installs the event decoders.
    pub fn new(window: &Window, max_size: [u32; 2]) -> Self {
        MAX_SIZE.set(max_size);
        let desktop = Self(Xlib::open().ok());
        if let Some((xlib, display, x_window)) = desktop.handles(window) {
            let name = c"tandem".as_ptr().cast_mut();
            // SAFETY: the handles are of a live window, on the thread that owns it; the attributes are plain data,
            // the names are only read, and each decoder is given only its own kind of event.
            unsafe {
                let mut attributes: XWindowAttributes = std::mem::zeroed();
                if (xlib.XGetWindowAttributes)(display, x_window, &mut attributes) != 0 {
                    (xlib.XSelectInput)(
                        display,
                        x_window,
                        attributes.your_event_mask | ExposureMask | PointerMotionMask,
                    );
                }
                (xlib.XSetClassHint)(display, x_window, &mut XClassHint { res_name: name, res_class: name });
                for kind in [ButtonPress, ButtonRelease] {
                    DECODER.set((xlib.XESetWireToEvent)(display, kind, Some(record_button_event)));
                }
                for kind in [KeyPress, KeyRelease] {
                    (xlib.XESetWireToEvent)(display, kind, Some(record_key_event));
                }
                (xlib.XESetWireToEvent)(display, ConfigureNotify, Some(limit_size));
            }
        }
        desktop
    }

    fn handles(&self, window: &Window) -> Option<(&Xlib, *mut Display, c_ulong)> {
        match (window.display_handle().ok()?.as_raw(), window.window_handle().ok()?.as_raw()) {
            (RawDisplayHandle::Xlib(display), RawWindowHandle::Xlib(x_window)) => {
                Some((self.0.as_ref()?, display.display?.as_ptr().cast(), x_window.window))
            }
            _ => None,
        }
    }

    /// Sleeps until an event arrives, for up to `MAX_WAIT`. Returns whether the window may need repainting.
    pub fn wait(&self, window: &Window) -> bool {
        let Some((xlib, display, _)) = self.handles(window) else { return sleep_briefly() };
        // SAFETY: the display is that of a live window, on the thread that owns it, and `poll` gets one entry.
        unsafe {
            let mut socket = libc::pollfd { fd: (xlib.XConnectionNumber)(display), events: libc::POLLIN, revents: 0 };
            (xlib.XPending)(display) > 0 || libc::poll(&mut socket, 1, MAX_WAIT.as_millis() as i32) > 0
        }
    }

    /// Returns the button events since the last call, or `None` if the buttons have to be polled.
    pub fn button_events(&self) -> Option<Vec<ButtonEvent>> {
        DECODER.get().map(|_| BUTTON_EVENTS.take())
    }

    /// Returns the events of the movement keys and the digits since the last call, or `None` if their places are
    /// unknown.
    pub fn placed_keys(&self, window: &Window) -> Option<Vec<PlacedKey>> {
        let events = KEY_EVENTS.take();
        let (xlib, display, _) = self.handles(window)?;
        // SAFETY: as in `wait`. Xlib accepts any code.
        let symbol_of = |code: u32| unsafe { (xlib.XkbKeycodeToKeysym)(display, code as u8, 0, 0) };
        // The symbols of Latin-1 are its characters.
        let character_of = |code| u8::try_from(symbol_of(code)).ok().map(char::from);
        let placed = |(code, is_down)| {
            let (_, key) = PLACED_KEYS.into_iter().find(|&(known, _)| known == code)?;
            Some(PlacedKey { key, character: character_of(code), is_down })
        };
        (character_of(SPACE_CODE) == Some(' ')).then(|| events.into_iter().filter_map(placed).collect())
    }

    /// Returns the pixels per point, from the `Xft.dpi` that desktops set, or else from the screen's height.
    pub fn scale(&self, window: &Window) -> f32 {
        let Some((xlib, display, _)) = self.handles(window) else { return 1.0 };
        // SAFETY: as in `wait`. The text is Xlib's, and is copied at once.
        let (resources, height) = unsafe {
            let text = (xlib.XResourceManagerString)(display);
            let text = if text.is_null() { c"" } else { CStr::from_ptr(text) };
            (text.to_string_lossy().into_owned(), (xlib.XDisplayHeight)(display, (xlib.XDefaultScreen)(display)))
        };
        let dpi = resources.lines().find_map(|line| line.strip_prefix("Xft.dpi:")?.trim().parse::<f32>().ok());
        dpi.filter(|dpi| dpi.is_finite()).map_or((height / 1000) as f32, |dpi| dpi / 96.0).clamp(1.0, 4.0)
    }
}
