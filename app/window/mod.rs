//! The window. This thread reads input, poses the scene and shows pictures; the painter's thread draws them.

mod director;
mod input;
mod pilot;
mod rest;
mod screenshot;
mod title;

use crate::flags::Flags;
use crate::session::{self, Session};
use crate::timings::Timings;
use crate::{console, output};
use anyhow::{Result, anyhow, ensure};
use director::Director;
use input::Input;
use minifb::{Key, ScaleMode, Window, WindowOptions};
use pilot::Pilot;
use rest::Rest;
use std::time::{Duration, Instant};
use tandem_renderer::{Painter, Picture, Tally};
use title::Title;

/// More than any screen has, and less than a window system refuses.
const LARGEST_SIDE: u32 = 16_384;
/// Input is read this often, and whenever a picture arrives.
const TICK: Duration = Duration::from_millis(10);
const WITHOUT_WINDOW: &str = "use --screenshot FILE to render without a window";

pub fn open(flags: &Flags) -> Result<()> {
    let uses_x11 = cfg!(all(unix, not(target_os = "macos")));
    ensure!(
        !uses_x11 || std::env::var_os("DISPLAY").is_some_and(|name| !name.is_empty()),
        "there is no display; {WITHOUT_WINDOW}"
    );
    flags.stats.as_deref().map_or(Ok(()), output::check_writable)?;
    let mut upgrade = None;
    let Session { world, devices, frame, treatment, mut stats } =
        Session::start(&flags.setup, flags.at, true, |world| upgrade = world.defer_best_trees())?;
    let mut size = frame.size();
    let mut pilot = Pilot::new(world.radius().into());
    let name = flags.setup.scene.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    let mut title = Title::new(name.as_deref());
    let mut window = create_window(&title.text(), size, world.duration() > 0.0)?;
    let (mut input, rest) = (Input::attach(&mut window), Rest::new(&window));

    let interrupted = console::catch_ctrl_c()?;
    let mut director = Director::new(flags, world, upgrade, devices.committer.clone(), frame, treatment);
    let mut painter = Painter::new(devices)?;
    let mut picture = Picture::black([2, 2]);
    let (mut timings, mut last_tick, mut last_in_motion) = (Timings::default(), Instant::now(), None::<Instant>);
    while window.is_open() && !interrupted.is_requested() {
        let (pressed, controls) = input.read(&mut window);
        pilot.fly(director.own_view(), &controls, std::mem::replace(&mut last_tick, Instant::now()).elapsed());
        for key in &pressed {
            match key {
                Key::R | Key::Home => pilot.jump_to(None),
                Key::I => pilot.jump_to(Some(director.world.view_from_inside())),
                Key::Space => director.pause_or_play(),
                Key::Backspace => director.rewind(),
                Key::P | Key::F12 => {
                    title.announce(screenshot::save(&picture, size, &pilot.view().unwrap_or(director.own_view())));
                }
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
        let is_cut = pressed.iter().any(|key| matches!(key, Key::R | Key::Home | Key::I | Key::Backspace));
        director.update(&mut painter, pilot.view(), size, is_cut);

        let mut needs_painting = false;
        if painter.pending() > 0 {
            if let Some(newest) = painter.collect(TICK).transpose()? {
                // Only a frame that follows another without a pause says how smoothly things move.
                let before = std::mem::replace(&mut last_in_motion, newest.is_new.then(Instant::now));
                if let Some(before) = before.filter(|_| newest.is_new) {
                    timings.record(before.elapsed(), &newest);
                }
                (stats.spp, stats.render) = (newest.samples, stats.render + newest.times.busy());
                Tally::add(&mut stats.tallies, &newest.tallies);
                title.count(&newest);
                director.note(&newest);
                (picture, needs_painting) = (newest, true);
            }
        } else if director.is_idle() && controls.is_at_rest() {
            needs_painting = rest.wait(&window);
            last_tick = Instant::now();
        } else {
            last_in_motion = None;
            std::thread::sleep(TICK);
        }
        if let Some(text) = title.update() {
            window.set_title(&text);
        }
        if needs_painting {
            window.update_with_buffer(
                &picture.display,
                picture.shown_size[0] as usize,
                picture.shown_size[1] as usize,
            )?;
        } else {
            window.update();
        }
    }
    drop(window);
    let mut stats = stats.to_json();
    stats["motion"] = timings.to_json(director.budget());
    session::write_stats(flags.stats.as_deref(), &stats)
}

fn create_window(title: &str, [width, height]: [u32; 2], is_animated: bool) -> Result<Window> {
    ensure!(width.max(height) <= LARGEST_SIDE, "a window is at most {LARGEST_SIDE} pixels on a side; {WITHOUT_WINDOW}");
    let options = WindowOptions { resize: true, scale_mode: ScaleMode::Stretch, ..WindowOptions::default() };
    let mut window = Window::new(title, width as usize, height as usize, options).map_err(|error| {
        let reason = if let minifb::Error::WindowCreate(reason) = error { reason } else { error.to_string() };
        anyhow!("cannot open a window on the display ({reason}); {WITHOUT_WINDOW}")
    })?;
    // The loop has its own pace.
    window.set_target_fps(0);
    console::say(
        "W A S D Q E move, arrows or a drag look, I goes inside, R goes back, P saves a screenshot, Esc quits",
    );
    if is_animated {
        console::say("Space pauses and plays, Backspace rewinds");
    }
    Ok(window)
}
