//! The window's pixels. On X11 they are in memory that the server shares, since minifb would scale each frame again and
//! then send it down the socket.

use anyhow::Result;
use minifb::Window;

pub struct FrameBuffer {
    shared: Option<shared::Surface>,
    /// Used where there is no shared memory.
    pixels: Vec<u32>,
}

impl FrameBuffer {
    /// # Safety
    /// It must be dropped before the window.
    pub unsafe fn new(window: &Window) -> Self {
        // SAFETY: guaranteed by the caller.
        Self { shared: unsafe { shared::Surface::new(window) }, pixels: Vec::new() }
    }

    /// Has `paint` fill all the pixels, shows them, and pumps the window's events.
    pub fn present(&mut self, window: &mut Window, size: [u32; 2], paint: impl FnOnce(&mut [u32])) -> Result<()> {
        if let Some(surface) = &mut self.shared {
            surface.present(size, paint)?;
            window.update();
            return Ok(());
        }
        let [width, height] = size.map(|side| side as usize);
        self.pixels.resize(width * height, 0);
        paint(&mut self.pixels);
        Ok(window.update_with_buffer(&self.pixels, width, height)?)
    }
}

#[cfg(all(unix, not(target_os = "macos")))]
mod shared {
    use anyhow::{Result, anyhow};
    use minifb::Window;
    use raw_window_handle::{DisplayHandle, HasDisplayHandle, HasWindowHandle, WindowHandle};
    use softbuffer::{Context, SoftBufferError};

    pub struct Surface(softbuffer::Surface<DisplayHandle<'static>, WindowHandle<'static>>);

    impl Surface {
        /// # Safety
        /// It must be dropped before the window.
        pub unsafe fn new(window: &Window) -> Option<Self> {
            let display = window.display_handle().ok()?.as_raw();
            let window = window.window_handle().ok()?.as_raw();
            // SAFETY: the handles are valid for as long as the window is, which outlives the result.
            let (display, window) = unsafe { (DisplayHandle::borrow_raw(display), WindowHandle::borrow_raw(window)) };
            softbuffer::Surface::new(&Context::new(display).ok()?, window).ok().map(Self)
        }

        pub fn present(&mut self, [width, height]: [u32; 2], paint: impl FnOnce(&mut [u32])) -> Result<()> {
            let failed = |error: SoftBufferError| anyhow!("cannot draw the window: {error}");
            self.0.resize(width.try_into()?, height.try_into()?).map_err(failed)?;
            let mut buffer = self.0.buffer_mut().map_err(failed)?;
            paint(&mut buffer);
            buffer.present().map_err(failed)
        }
    }
}

/// Elsewhere minifb hands the pixels straight to the system.
#[cfg(not(all(unix, not(target_os = "macos"))))]
mod shared {
    pub enum Surface {}

    impl Surface {
        /// # Safety
        /// None needed.
        pub unsafe fn new(_: &minifb::Window) -> Option<Self> {
            None
        }

        pub fn present(&mut self, _: [u32; 2], _: impl FnOnce(&mut [u32])) -> anyhow::Result<()> {
            match *self {}
        }
    }
}
