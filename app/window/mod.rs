//! The window. This thread only reads input and shows pictures, so it stays responsive however slow a frame is.

mod painter;
mod pilot;
mod screenshot;
mod title;

use crate::console;
use crate::flags::Flags;
use crate::session::Session;
use anyhow::{Result, anyhow, ensure};
use minifb::{InputCallback, Key, MouseButton, MouseMode, ScaleMode, Window, WindowOptions};
use painter::{Painter, Picture};
use pilot::{Controls, Pilot};
use std::sync::mpsc::{Receiver, Sender, channel};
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
    let (session, world) = Session::start(flags, DEFAULT_SPP)?;
    let mut size = [session.renderer.frame().width, session.renderer.frame().height];
    let home = world.view(size);
    let mut pilot = Pilot::new(home, world.radius().into());
    let name = flags.scene.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    let mut title = Title::new(name.as_deref());
    let mut window = create_window(&title.text(), size)?;
    let mut input = Input::attach(&mut window);

    let mut painter = Painter::start(session)?;
    let mut picture = Picture::black();
    let (mut ordered, mut last_tick, mut last_paint) = (None, Instant::now(), Instant::now());
    while window.is_open() && !painter.has_failed() {
        let pressed: Vec<_> = input.presses.try_iter().collect();
        let controls = input.controls(&window, &pressed);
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
    let uses_x11 = cfg!(all(unix, not(target_os = "macos")));
    ensure!(
        !uses_x11 || std::env::var_os("DISPLAY").is_some_and(|name| !name.is_empty()),
        "there is no display; {WITHOUT_WINDOW}"
    );
    ensure!(width.max(height) <= LARGEST_SIDE, "a window is at most {LARGEST_SIDE} pixels on a side; {WITHOUT_WINDOW}");
    let options = WindowOptions { resize: true, scale_mode: ScaleMode::Stretch, ..WindowOptions::default() };
    let mut window = Window::new(title, width as usize, height as usize, options)
        .map_err(|error| anyhow!("cannot open a window on the display ({error:?}); {WITHOUT_WINDOW}"))?;
    window.set_target_fps(INPUTS_PER_SECOND);
    console::say(
        "W A S D Q E move, arrows or a drag look, I goes inside, R goes back, P saves a screenshot, Esc quits",
    );
    Ok(window)
}

/// Keys come by callback too, since polling misses one that goes down and up within a tick.
struct Input {
    presses: Receiver<Key>,
    dragged_from: Option<(f32, f32)>,
}

struct Presses(Sender<Key>);

impl InputCallback for Presses {
    fn add_char(&mut self, _: u32) {}

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        if is_down {
            let _ = self.0.send(key);
        }
    }
}

impl Input {
    fn attach(window: &mut Window) -> Self {
        let (sender, presses) = channel();
        window.set_input_callback(Box::new(Presses(sender)));
        Self { presses, dragged_from: None }
    }

    fn controls(&mut self, window: &Window, pressed: &[Key]) -> Controls {
        let is_down = |key| window.is_key_down(key) || pressed.contains(&key);
        let axis = |less, more| f64::from(is_down(more)) - f64::from(is_down(less));
        let is_dragging =
            [MouseButton::Left, MouseButton::Right].into_iter().any(|button| window.get_mouse_down(button));
        let pointer = window.get_unscaled_mouse_pos(MouseMode::Pass).filter(|_| is_dragging);
        let height = window.get_size().1.max(1) as f64;
        let drag = std::mem::replace(&mut self.dragged_from, pointer).zip(pointer);
        Controls {
            movement: [axis(Key::A, Key::D), axis(Key::Q, Key::E), axis(Key::S, Key::W)],
            turn: [axis(Key::Left, Key::Right), axis(Key::Down, Key::Up)],
            drag: drag
                .map_or([0.0; 2], |(from, to)| [f64::from(to.0 - from.0) / height, f64::from(from.1 - to.1) / height]),
            wheel: window.get_scroll_wheel().map_or(0.0, |(_, notches)| notches.clamp(-1.0, 1.0).into()),
            hurry: is_down(Key::LeftShift) || is_down(Key::RightShift),
        }
    }
}
