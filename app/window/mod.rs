//! The window. This thread only reads input and shows pictures, so it stays responsive however slow a frame is.

mod input;
mod painter;
mod pilot;
mod screenshot;
mod title;

use crate::console;
use crate::flags::Flags;
use crate::session::Session;
use anyhow::{Result, anyhow, ensure};
use input::Input;
use minifb::{Key, ScaleMode, Window, WindowOptions};
use painter::{Painter, Picture};
use pilot::Pilot;
use std::time::{Duration, Instant};
use title::Title;

const DEFAULT_SPP: u32 = 1 << 16;
/// More than any screen has, and less than a window system refuses.
const LARGEST_SIDE: u32 = 16_384;
const INPUTS_PER_SECOND: usize = 60;
/// An unchanged picture is shown again this often, in case another window has covered it.
const REPAINT: Duration = Duration::from_millis(250);
const WITHOUT_WINDOW: &str = "use --screenshot FILE to render without a window";

pub fn open(flags: &Flags) -> Result<()> {
    let uses_x11 = cfg!(all(unix, not(target_os = "macos")));
    ensure!(
        !uses_x11 || std::env::var_os("DISPLAY").is_some_and(|name| !name.is_empty()),
        "there is no display; {WITHOUT_WINDOW}"
    );
    let (session, world) = Session::start(flags, DEFAULT_SPP)?;
    let mut size = [session.renderer.frame().width, session.renderer.frame().height];
    let home = world.view(size);
    let mut pilot = Pilot::new(home, world.radius().into());
    let name = flags.scene.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    let mut title = Title::new(name.as_deref());
    let mut window = create_window(&title.text(), size)?;
    let mut input = Input::attach(&mut window);

    let interrupted = console::catch_ctrl_c()?;
    let mut painter = Painter::start(session)?;
    let mut picture = Picture::black();
    let (mut ordered, mut last_tick, mut last_paint) = (None, Instant::now(), Instant::now());
    while window.is_open() && !painter.has_failed() && !interrupted.is_requested() {
        let (pressed, controls) = input.read(&mut window);
        pilot.fly(&controls, std::mem::replace(&mut last_tick, Instant::now()).elapsed());
        for key in &pressed {
            match key {
                Key::R | Key::Home => pilot.jump_to(home),
                Key::I => pilot.jump_to(world.view_from_inside()),
                Key::P | Key::F12 => title.announce(screenshot::save(&picture, size, pilot.view())),
                _ => {}
            }
        }
        if pressed.contains(&Key::Escape) {
            break;
        }
        // A minimised window may have no size at all.
        if let (width @ 1.., height @ 1..) = window.get_size() {
            size = [width, height].map(|side| side.min(LARGEST_SIDE as usize) as u32);
        }
        if ordered.replace((*pilot.view(), size)) != ordered {
            painter.order(pilot.view().camera(), size);
        }

        let newest = painter.pictures().inspect(|picture| title.count(picture)).last();
        if let Some(text) = title.update() {
            window.set_title(&text);
        }
        if newest.is_some() || last_paint.elapsed() > REPAINT {
            (picture, last_paint) = (newest.unwrap_or(picture), Instant::now());
            window.update_with_buffer(&picture.pixels, picture.size[0] as usize, picture.size[1] as usize)?;
        } else {
            window.update();
        }
    }
    drop(window);
    painter.finish()?.write_stats()
}

fn create_window(title: &str, [width, height]: [u32; 2]) -> Result<Window> {
    ensure!(width.max(height) <= LARGEST_SIDE, "a window is at most {LARGEST_SIDE} pixels on a side; {WITHOUT_WINDOW}");
    let options = WindowOptions { resize: true, scale_mode: ScaleMode::Stretch, ..WindowOptions::default() };
    let mut window = Window::new(title, width as usize, height as usize, options).map_err(|error| {
        let reason = if let minifb::Error::WindowCreate(reason) = error { reason } else { error.to_string() };
        anyhow!("cannot open a window on the display ({reason}); {WITHOUT_WINDOW}")
    })?;
    window.set_target_fps(INPUTS_PER_SECOND);
    console::say(
        "W A S D Q E move, arrows or a drag look, I goes inside, R goes back, P saves a screenshot, Esc quits",
    );
    Ok(window)
}
