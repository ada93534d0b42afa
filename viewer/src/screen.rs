//! The OS window: reads its input, and composites the panels over the rendered image.

use crate::control_list::ControlList;
use crate::desktop::{self, Desktop};
use crate::frame_buffer::FrameBuffer;
use crate::input::{Input, InputFrame};
use anyhow::{Result, anyhow, ensure};
use egui::{ClippedPrimitive, Context, Event, RawInput, Rect, TexturesDelta, Ui, ViewportId, vec2};
use egui_software_backend::{BufferMutRef, ColorFieldOrder, EguiSoftwareRender};
use minifb::{ScaleMode, Window, WindowOptions};
use std::time::{Duration, Instant};
use tandem_renderer::nearest_index;

/// A window may always be this large. It may be larger only on a larger screen, since that would just waste memory.
const ALWAYS_ALLOWED_SIZE: [u32; 2] = [2560, 1600];
const HEADLESS_HINT: &str = "use --screenshot FILE to render without a window";

pub struct Screen {
    /// It is dropped before the window.
    frame_buffer: FrameBuffer,
    window: Window,
    desktop: Desktop,
    input: Input,
    size: [u32; 2],
    /// The area that the panels leave for the image, in points.
    pub viewport: Rect,
    /// Pixels per point.
    pub scale: f32,
    context: Context,
    opened: Instant,
    /// The panels, as last laid out.
    shapes: Vec<ClippedPrimitive>,
    /// Texture updates that the rasteriser has yet to apply.
    textures: TexturesDelta,
    /// When egui wants the panels to be laid out again.
    next_layout: Option<Instant>,
    rasteriser: EguiSoftwareRender,
    control_list: Option<ControlList>,
}

pub fn check_display() -> Result<()> {
    let uses_x11 = cfg!(all(unix, not(target_os = "macos")));
    ensure!(
        !uses_x11 || std::env::var_os("DISPLAY").is_some_and(|name| !name.is_empty()),
        "there is no display; {HEADLESS_HINT}"
    );
    Ok(())
}

impl Screen {
    /// Opens the window. A size that is too large is scaled down to fit the screen.
    pub fn open(title: &str, requested: [u32; 2], scale: Option<f32>) -> Result<Self> {
        let screen = desktop::screen_size();
        let max_size = [0, 1].map(|axis| screen[axis].max(ALWAYS_ALLOWED_SIZE[axis]));
        let mut size = requested;
        if requested[0] > max_size[0] || requested[1] > max_size[1] {
            let [x_scale, y_scale] = [0, 1].map(|axis| f64::from(screen[axis]) / f64::from(requested[axis]));
            size = requested.map(|side| ((f64::from(side) * x_scale.min(y_scale)).round() as u32).max(1));
            tandem_output::console::note(&format!(
                "a window of {}x{} is too large for the screen; it is {}x{}",
                requested[0], requested[1], size[0], size[1]
            ));
        }
        let [width, height] = size;
        let options = WindowOptions { resize: true, scale_mode: ScaleMode::Stretch, ..WindowOptions::default() };
        let mut window = Window::new(title, width as usize, height as usize, options).map_err(|error| {
            let reason = if let minifb::Error::WindowCreate(reason) = error { reason } else { error.to_string() };
            anyhow!("cannot open a window on the display ({reason}); {HEADLESS_HINT}")
        })?;
        // The event loop does its own pacing.
        window.set_target_fps(0);
        let desktop = Desktop::new(&window, max_size);
        let input = Input::attach(&mut window);
        let context = Context::default();
        context.options_mut(|options| options.zoom_with_keyboard = false);
        // Turn off all animation, or the window would never sleep.
        context.all_styles_mut(|style| {
            style.animation_time = 0.0;
            style.visuals.text_cursor.blink = false;
            style.interaction.selectable_labels = false;
            style.visuals.window_shadow = egui::Shadow::NONE;
            style.visuals.popup_shadow = egui::Shadow::NONE;
            style.visuals.widgets.noninteractive.fg_stroke.color = egui::Color32::from_gray(200);
        });
        let control_list = ControlList::from_env()?;
        if control_list.is_some() {
            context.enable_accesskit();
        }
        let scale = scale.unwrap_or_else(|| desktop.scale(&window));
        let opened = Instant::now();
        Ok(Self {
            // SAFETY: fields are dropped in order.
            frame_buffer: unsafe { FrameBuffer::new(&window) },
            window,
            desktop,
            input,
            size,
            viewport: Rect::EVERYTHING,
            scale,
            context,
            opened,
            shapes: Vec::new(),
            textures: TexturesDelta::default(),
            next_layout: Some(opened),
            rasteriser: EguiSoftwareRender::new(ColorFieldOrder::Bgra),
            control_list,
        })
    }

    pub fn is_open(&self) -> bool {
        self.window.is_open()
    }

    pub fn set_title(&mut self, title: &str) {
        self.window.set_title(title);
    }

    /// While there is a dialog, keys are no shortcuts.
    pub fn read_input(&mut self, has_dialog: bool) -> InputFrame {
        // A minimised window may have no size at all.
        if let (width @ 1.., height @ 1..) = self.window.get_size() {
            let size = [width as u32, height as u32];
            if std::mem::replace(&mut self.size, size) != size {
                self.next_layout = Some(self.opened);
            }
        }
        let is_typing =
            has_dialog || self.context.egui_wants_keyboard_input() || egui::Popup::is_any_open(&self.context);
        let input = self.input.read(&mut self.window, &self.desktop, self.scale, is_typing);
        if let Some(list) = &mut self.control_list {
            let is_click = |event: &&Event| matches!(event, Event::PointerButton { pressed: false, .. });
            list.input_count += input.key_releases + input.events.iter().filter(is_click).count();
        }
        input
    }

    /// Writes the list of controls, if one has been asked for.
    pub fn list_controls(&mut self, is_busy: bool) -> Result<()> {
        let is_busy = is_busy || self.is_layout_due();
        self.control_list.as_mut().map_or(Ok(()), |list| list.write(is_busy))
    }

    /// Whether it is time for a layout that egui has asked for.
    pub fn is_layout_due(&self) -> bool {
        self.next_layout.is_some_and(|next_layout| next_layout <= Instant::now())
    }

    /// Whether egui has asked for no further layout.
    pub fn is_settled(&self) -> bool {
        self.next_layout.is_none()
    }

    pub fn lay_out(&mut self, frame_input: &InputFrame, panels: impl FnMut(&mut Ui)) {
        let points = vec2(self.size[0] as f32, self.size[1] as f32) / self.scale;
        let mut input = RawInput {
            screen_rect: Some(Rect::from_min_size(egui::Pos2::ZERO, points)),
            time: Some(self.opened.elapsed().as_secs_f64()),
            modifiers: frame_input.modifiers,
            events: frame_input.events.clone(),
            ..RawInput::default()
        };
        input.viewports.entry(ViewportId::ROOT).or_default().native_pixels_per_point = Some(self.scale);
        let output = self.context.run_ui(input, panels);
        let delay = output.viewport_output.get(&ViewportId::ROOT).map(|root| root.repaint_delay);
        self.next_layout = delay.filter(|&delay| delay < Duration::from_secs(60)).map(|delay| Instant::now() + delay);
        if let (Some(list), Some(tree)) = (&mut self.control_list, output.platform_output.accesskit_update) {
            list.set_tree(tree, self.scale);
        }
        self.shapes = self.context.tessellate(output.shapes, output.pixels_per_point);
        self.textures.append(output.textures_delta);
    }

    /// Returns the viewport's first pixel, and the one past its last. It is never empty.
    fn viewport_bounds(&self) -> [[u32; 2]; 2] {
        let Rect { min, max } = self.viewport * self.scale;
        let start = [0, 1].map(|axis| (min[axis].floor() as u32).min(self.size[axis] - 1));
        [start, [0, 1].map(|axis| (max[axis].ceil() as u32).clamp(start[axis] + 1, self.size[axis]))]
    }

    pub fn viewport_size(&self) -> [u32; 2] {
        let [start, end] = self.viewport_bounds();
        [end[0] - start[0], end[1] - start[1]]
    }

    /// Stretches an image of `0xTTRRGGBB` pixels over the viewport, and paints the panels on top. This also pumps the
    /// window's events.
    pub fn present(&mut self, image: &[u32], size: [u32; 2]) -> Result<()> {
        let [width, height] = self.size.map(|side| side as usize);
        let [[left, top], [right, bottom]] = self.viewport_bounds().map(|corner| corner.map(|x| x as usize));
        self.frame_buffer.present(&mut self.window, self.size, |pixels| {
            let rows = pixels.chunks_mut(width).take(bottom).skip(top).map(|row| &mut row[left..right]);
            stretch(image, size, rows, [right - left, bottom - top]);
            if !self.shapes.is_empty() {
                let mut buffer = BufferMutRef::new(bytemuck::cast_slice_mut(pixels), width, height);
                let textures = std::mem::take(&mut self.textures);
                self.rasteriser.render(&mut buffer, &self.shapes, &textures, self.context.pixels_per_point());
            }
        })?;
        self.accumulate_wheel();
        Ok(())
    }

    pub fn pump_events(&mut self) {
        self.window.update();
        self.accumulate_wheel();
    }

    fn accumulate_wheel(&mut self) {
        let notches = self.window.get_scroll_wheel().map_or(0.0, |(_, vertical)| vertical / desktop::WHEEL_NOTCH);
        self.input.wheel += notches.clamp(-3.0, 3.0);
    }

    /// Sleeps for up to half a second. Returns whether an event woke it.
    pub fn wait_for_event(&self) -> bool {
        self.desktop.wait(&self.window)
    }
}

/// Resamples an image into `rows` with a nearest-neighbour filter, and puts a checkerboard behind it. It takes one pass, since
/// a large window does not fit in the cache.
fn stretch<'a>(image: &[u32], size: [u32; 2], rows: impl Iterator<Item = &'a mut [u32]>, [width, height]: [usize; 2]) {
    let [image_width, image_height] = size.map(|side| side as usize);
    let columns = Vec::from_iter((0..width).map(|x| nearest_index(x, width, image_width)));
    let mut stretched = vec![0; width];
    let mut stretched_y = None;
    let mut is_transparent = false;
    for (y, row) in rows.enumerate() {
        let image_y = nearest_index(y, height, image_height);
        let Some(source) = image.get(image_y * image_width..(image_y + 1) * image_width) else { return };
        if stretched_y.replace(image_y) != Some(image_y) {
            // The top byte of a pixel is its transparency.
            is_transparent = source.iter().fold(0, |all, pixel| all | pixel) >> 24 != 0;
            if width != image_width {
                for (pixel, &x) in stretched.iter_mut().zip(&columns) {
                    *pixel = source[x];
                }
            }
        }
        row.copy_from_slice(if width == image_width { source } else { &stretched });
        if is_transparent {
            for (x, pixel) in row.iter_mut().enumerate() {
                *pixel = over_checkerboard(*pixel, [x, y]);
            }
        }
    }
}

fn over_checkerboard(pixel: u32, [x, y]: [usize; 2]) -> u32 {
    let grey = if (x / 12 + y / 12) % 2 == 0 { 0x99_9999 } else { 0x77_7777 };
    blend(pixel, grey, pixel >> 24)
}

/// Blends two `0xRRGGBB` colours. `weight` is that of `second`, from 0 to 255.
pub fn blend(first: u32, second: u32, weight: u32) -> u32 {
    let channel =
        |shift: u32| (((first >> shift & 0xff) * (255 - weight) + (second >> shift & 0xff) * weight) / 255) << shift;
    channel(16) | channel(8) | channel(0)
}

/// Shows an error in a window, for a user who has no terminal.
pub fn show_error(message: &str) {
    let show = || {
        check_display()?;
        let mut screen = Screen::open("tandem: error", [640, 240], None)?;
        let mut is_dismissed = false;
        while screen.is_open() && !is_dismissed {
            let frame_input = screen.read_input(false);
            screen.lay_out(&frame_input, |ui| {
                egui::CentralPanel::default().show_inside(ui, |ui| {
                    ui.heading("tandem cannot go on");
                    ui.label(message);
                    is_dismissed = ui.button("Close").clicked() || frame_input.held.contains(&minifb::Key::Escape);
                });
            });
            screen.present(&[0], [1, 1])?;
            std::thread::sleep(Duration::from_millis(30));
        }
        anyhow::Ok(())
    };
    // If no window can be opened either, there is no way left to report the error.
    let _ = show();
}
